"""``warploom sim``: run workloads on the GPU, and check them against NumPy."""

import os
import re
import shutil
from contextlib import ExitStack
from difflib import get_close_matches
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.cli.console import (
    ConfigOption,
    config_file,
    note,
    output,
    print_table,
    showing_progress,
    verdict,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np

    from warploom.bench.problem import Outcome, Problem
    from warploom.cli.sim_inputs import Inputs
    from warploom.sim.waves import Waves


class Backend(StrEnum):
    """What runs them."""

    RTL = "rtl"
    EMU = "emu"


#: The options that only some workloads take. The rest take ``size`` and ``out``.
_TAKES = {
    None: set(),
    "gemm": {"a", "b", "size", "int8", "out"},
    "attention": {"q", "k", "v", "size", "causal", "out"},
    "life": {"pattern", "size", "generations", "gif", "out"},
    "matadd": {"a", "b", "size", "out"},
}


def _file(help_text: str) -> object:
    return typer.Option(help=help_text, metavar="FILE")


def sim(
    workload: Annotated[
        str | None, typer.Argument(help="See --list. Without one: gemm, attention and life.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List all that can be run.")] = False,
    config: ConfigOption = "default",
    backend: Annotated[Backend, typer.Option(help="The RTL, or the emulator.")] = Backend.RTL,
    size: Annotated[str | None, typer.Option(help="As --list shows it, such as 64x64x32.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the random data.")] = 0,
    a: Annotated[Path | None, _file("gemm, matadd: the first matrix, as .npy.")] = None,
    b: Annotated[Path | None, _file("gemm, matadd: the second.")] = None,
    int8: Annotated[bool, typer.Option("--int8", help="gemm: random INT8, not FP16.")] = False,
    q: Annotated[Path | None, _file("attention: queries, (..., n, d), as .npy.")] = None,
    k: Annotated[Path | None, _file("attention: keys.")] = None,
    v: Annotated[Path | None, _file("attention: values.")] = None,
    causal: Annotated[bool, typer.Option("--causal", help="attention: mask the future.")] = False,
    pattern: Annotated[Path | None, _file("life: RLE, .cells, .lif, .gz or .npy.")] = None,
    generations: Annotated[int | None, typer.Option(min=0, help="life: how many.")] = None,
    gif: Annotated[Path | None, _file("life: write an animation.")] = None,
    out: Annotated[Path | None, _file("Write the GPU's answer, as .npy.")] = None,
    waves: Annotated[Path | None, _file("Record a waveform: .fst or .vcd.")] = None,
    window: Annotated[str | None, typer.Option(help="Record only cycles FIRST:LAST.")] = None,
    blocks: Annotated[str | None, typer.Option(help="Record only these, as a,b,c.")] = None,
    max_cycles: Annotated[int | None, typer.Option(min=1, help="Bound each launch.")] = None,
    results: Annotated[
        Path | None, _file("Write cocotb's results here, not to results.xml.")
    ] = None,
) -> None:
    """Run GEMM, attention, Life or a library kernel on the GPU, and check it against NumPy."""
    from warploom.cli.sim_inputs import SIZES, Inputs
    from warploom.files.arrays import is_array, write_array
    from warploom.files.overwriting import check_apart
    from warploom.files.pictures import write_gif
    from warploom.files.saving import check_writable

    if workload is not None and workload not in SIZES:
        close = "".join(f"; try {name}" for name in get_close_matches(workload, SIZES, 1))
        raise typer.BadParameter(f"{workload!r} is not one of the workloads in --list{close}")
    if listing:
        _show_list()
        return

    taken = _TAKES.get(workload, {"size", "out"})
    files = {"a": a, "b": b, "q": q, "k": k, "v": v, "pattern": pattern, "gif": gif, "out": out}
    others = {"size": size, "generations": generations, "int8": int8, "causal": causal}
    for option, value in (files | others).items():
        if value is not None and value is not False and option not in taken:
            if option in ("size", "out"):
                raise InputError(f"--{option} goes with a workload: see --list")
            takers = " or ".join(str(name) for name, takes in _TAKES.items() if option in takes)
            raise InputError(f"--{option} goes with the workload {takers}")
    if results and backend is not Backend.RTL:
        raise InputError("--results needs the rtl back end: the emulator runs without cocotb")
    for target in filter(None, [out, gif, waves, results]):
        check_writable(target)

    machine, recording = Config.load(config), _recording(waves, window, blocks, backend)
    read = {f"--{name}": path for name, path in files.items() if name not in ("gif", "out")}
    written = {"--out": out, "--gif": gif, "--waves": recording.files() if recording else None}
    if backend is Backend.RTL:
        results = results or _usual_results()
    check_apart(
        written | {"--results": results},
        read | config_file(config),
        updates=[("--out", option) for option, path in read.items() if path and is_array(path)],
    )
    inputs = Inputs(machine, size, seed, brief=recording is not None)
    make = {
        "gemm": lambda: [inputs.gemm(a, b, int8)],
        "attention": lambda: [inputs.attention(q, k, v, causal)],
        "life": lambda: inputs.life(pattern, generations, animate=gif is not None),
        "matadd": lambda: [inputs.matadd(a, b)],
        None: inputs.showcase,
    }
    workloads = make[workload]() if workload in make else [inputs.kernel(str(workload))]
    if backend is Backend.RTL:
        warm_up_on = config if workload is None and recording is None else None
        outcomes = _simulate(inputs, machine, max_cycles, recording, results, warm_up_on)
    else:
        outcomes = _emulate(workloads, machine, max_cycles)

    if out:
        write_array(out, outcomes[0].output)
    if gif:
        write_gif(gif, list(outcomes[1].output))
        outcomes = outcomes[:1] if outcomes[1].passed else outcomes  # That run is not counted.
    if workload == "life":
        _show_board(outcomes[0].output)
    _show_table(outcomes, backend)
    for target in filter(None, [out, gif, waves, results]):
        note(f"wrote {target}")
    if not all(outcome.passed for outcome in outcomes):
        raise typer.Exit(1)


def _recording(
    path: Path | None, window: str | None, blocks: str | None, backend: Backend
) -> "Waves | None":
    if path is None:
        if window or blocks:
            raise InputError("--window and --blocks go with --waves")
        return None
    if backend is not Backend.RTL:
        raise InputError("--waves needs the rtl back end: the emulator has no signals")
    from warploom.sim.waves import Waves

    cycles = re.fullmatch(r"(\d{0,18})[:-](\d{0,18})", window or ":")
    if not cycles:
        raise InputError(f"--window must be like 1000:2000, got {window!r}")
    span = (int(cycles[1] or 0), int(cycles[2] or 2**62)) if window else None
    return Waves(path, span, tuple(filter(None, re.split(r"[,\s]+", blocks or ""))))


def _usual_results() -> Path | None:
    """``results.xml``, unless it cannot be written or holds something else than test results."""
    path = Path("results.xml")
    if path.is_file() and os.access(path, os.R_OK):
        with path.open("rb") as file:
            is_free = b"<testsuites" in file.read(256)
    else:
        is_free = not path.exists()
    if is_free and os.access(".", os.W_OK):
        return path
    note(f"{path} will not be written in this folder; --results names another file")
    return None


def _simulate(
    inputs: "Inputs",
    config: Config,
    max_cycles: int | None,
    waves: "Waves | None",
    results: Path | None,
    warm_up_on: str | None,
) -> "list[Outcome]":
    from warploom.cli.sim_warm_up import compiling_kernels
    from warploom.sim.rtl import chip_simulator
    from warploom.tb.lib.gpu_run import run_for_table

    with ExitStack() as stack:
        # After this block, cocotb writes to the terminal.
        with showing_progress() as progress, ExitStack() as building:
            if warm_up_on:
                progress = building.enter_context(compiling_kernels(warm_up_on, progress))
            simulator = stack.enter_context(chip_simulator(config, progress, waves))
        settings = inputs.settings | {"max_cycles": max_cycles}
        outcomes = run_for_table(simulator, config, inputs.testbenches, settings, results)
    print()
    return outcomes


def _emulate(
    problems: "Sequence[Problem]", config: Config, max_cycles: int | None
) -> "list[Outcome]":
    from warploom.runtime import Device

    with showing_progress() as progress, Device("emu", config, max_cycles) as gpu:
        progress("emulating")
        return [problem.run(gpu) for problem in problems]


def _show_list() -> None:
    from warploom.cli.sim_inputs import SIZES

    rows = [
        [name, form, *("x".join(map(str, sides)) for sides in sizes)]
        for name, (form, *sizes) in SIZES.items()
    ]
    print_table(["workload", "--size", "usual", "small"], rows)


def _show_board(board: "np.ndarray") -> None:
    from rich.panel import Panel

    from warploom.files.pictures import board_as_text

    console, (columns, rows) = output(), shutil.get_terminal_size((132, 72))
    lines, scale = board_as_text(board, max(columns - 2, 8), max(rows - 8, 32))
    if not console.encoding.startswith("utf"):
        lines = [line.translate(str.maketrans("▀▄█", "'.:")) for line in lines]
    console.print(Panel.fit("\n".join(lines), padding=0))
    shrunk = f"; a dot is {scale}x{scale} cells" if scale > 1 else ""
    console.print(f"{int(board.sum()):,} cells alive{shrunk}\n")


def _show_table(outcomes: "list[Outcome]", backend: Backend) -> None:
    timed = backend is Backend.RTL
    cost = ">cycles" if timed else ">instructions"
    columns = ["workload", "size", cost, ">share of peak", ">largest error", "verdict"]
    rows = [
        [
            o.name,
            o.size,
            f"{o.cycles:,}",
            f"{o.share:.1%} {o.peak}" if timed else "-",
            f"{o.error:.2g}",
            verdict(o.passed),
        ]
        for o in outcomes
    ]
    print_table(columns, rows)
