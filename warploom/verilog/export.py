"""Verilog that stands alone, with a bench that runs a kernel on it."""

from pathlib import Path

import numpy as np
from amaranth.lib import wiring
from numpy.typing import NDArray

from warploom.arch.config import Config
from warploom.arch.counters import COUNTERS
from warploom.arch.errors import InputError
from warploom.arch.registers import (
    COUNTER_BASE,
    Register,
    Status,
)
from warploom.external.toolchain import Progress, quiet
from warploom.hw.chip import Chip
from warploom.hw.tensor.systolic_array import SystolicArray
from warploom.verilog.design import convert
from warploom.verilog.dram_device import DEVICE_FILE, device_parameters
from warploom.verilog.emitter import Style

_PREFIX = "warploom_"

_TITLE = "# A warploom GPU in Verilog-2005"
_ABOUT_CHIP = """\
`warploom_chip` is the top: the GPU and its DRAM controller, on one clock with a synchronous reset.
Its ports are `host__*` (AXI4-Lite), `irq`, `dram__*` and `trace__*`, which may be left open.
`files.f` lists its files. `bench/` has a model of the DRAM, and a bench that adds two matrices.

    verilator --lint-only -f files.f
    iverilog -I bench -o bench.vvp -c files.f bench/dram_device.v bench/bench.v && vvp -N bench.vvp
"""
_ABOUT_ARRAY = """\
`warploom_array` is the top: the systolic array of one core, with a latency of {latency} cycles.
`hw/tensor/systolic_array.py` describes its ports. `files.f` lists its files.

    verilator --lint-only -f files.f
"""


def _literal(line: NDArray[np.uint8]) -> str:
    return f"512'h{line.tobytes()[::-1].hex()}"


def store_line(number: int, line: NDArray[np.uint8]) -> str:
    """The bench's statement that puts a line into DRAM."""
    return f"dram.store('h{number:x}, {_literal(line)}, ~64'd0);"


def expect_line(number: int, line: NDArray[np.uint8]) -> str:
    """The bench's statement that checks a line of DRAM."""
    return f"expect_line('h{number:x}, {_literal(line)});"


def _task(name: str, statements: list[str]) -> str:
    return "\n".join(
        [f"task {name};", "  begin", *(f"    {s}" for s in statements), "  end\nendtask"]
    )


def bench_script(config: Config, title: str, most_cycles: int, **tasks: list[str]) -> str:
    """The text of ``launch.vh``, given the tasks ``load_dram``, ``launch`` and ``check_answer``."""
    cycles = COUNTER_BASE + 8 * [counter.name for counter in COUNTERS].index("cycles")
    parameters = ", ".join(f".{name}({n})" for name, n in device_parameters(config).items())
    parts = [
        "// What the host does: it loads code, arguments, packets and data, launches, and checks.",
        f"`define DRAM_PARAMETERS {parameters}",
        f'localparam KERNEL = "{title}", MOST_CYCLES = {most_cycles};',
        f"localparam STATUS = {Register.STATUS:d}, CYCLES = {cycles};",
        f"localparam READY = {Status.READY:d}, DONE = {Status.DONE:d};",
        *(_task(name, statements) for name, statements in tasks.items()),
    ]
    return "\n".join(parts) + "\n"


def exported_files(folder: Path) -> list[Path]:
    """The files of ``folder`` that `export` may write over."""
    fixed = ["files.f", "bench/launch.vh", "bench/bench.v", "bench/dram_device.v"]
    names = [_readme_name(folder), *fixed]
    return [*(folder / name for name in names), *folder.glob(f"{_PREFIX}*.v")]


def _readme_name(folder: Path) -> str:
    """The folder may be a project with a README of its own."""
    readme, title = folder / "README.md", _TITLE.encode()
    is_theirs = readme.is_file() and not readme.read_bytes().startswith(title)
    return "README.warploom.md" if is_theirs else "README.md"


def export(
    config: Config, folder: Path, script: str, progress: Progress = quiet, *, checks: bool = False
) -> None:
    """Write the chip's Verilog, a file list, a DRAM model and a bench that runs ``script``.

    With ``checks`` the Verilog keeps ``Assert`` and ``Print``, which synthesis does not see.
    """
    _make(folder, folder / "bench")
    files = {
        _readme_name(folder): _readme(_ABOUT_CHIP, config),
        "bench/launch.vh": script,
        "bench/bench.v": Path(__file__).with_name("bench.v").read_text(),
        "bench/dram_device.v": DEVICE_FILE.read_text(),
    }
    progress("elaborating the GPU")
    _write(folder, files | _verilog(Chip(config), "chip", checks))


def export_array(config: Config, folder: Path, *, checks: bool = False) -> None:
    """Write the Verilog of a core's systolic array, and a file list."""
    _make(folder, folder)
    array = SystolicArray(config.array_depth, config.array_columns, config.numerics, config.bf16)
    about = _ABOUT_ARRAY.format(latency=array.latency)
    _write(
        folder, {_readme_name(folder): _readme(about, config)} | _verilog(array, "array", checks)
    )


def _readme(about: str, config: Config) -> str:
    fields = "\n".join(f"    {name} = {value}" for name, value in vars(config).items())
    return f"{_TITLE}\n\n{about}\nIt was written for this configuration:\n\n{fields}\n"


def _verilog(top: wiring.Component, name: str, checks: bool) -> dict[str, str]:
    """A file for the top and for each shared block, the user's own files, and the list of all."""
    design = convert(top, name, Style.EXPORT, _PREFIX, checks=checks)
    files = design.with_files(
        {
            f"{block}.v": "\n".join(design.modules[scope.module] for scope in scopes)
            for block, scopes in design.blocks.items()
        }
    )
    return files | {"files.f": "".join(f"{name}\n" for name in files if not name.endswith("h"))}


def _make(folder: Path, deepest: Path) -> None:
    try:
        deepest.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        try:
            (folder / name).write_text(text)
        except OSError as error:
            raise InputError(f"cannot write {folder / name}: {error.strerror}") from None
