"""The simulator of the whole chip, built once for each configuration.

There are two steps, each cached. The Verilog is found by a hash of the Python sources, so that a
warm start does not even import Amaranth. The program is found by a hash of the Verilog, so that an
edit that changes no hardware compiles nothing.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warploom.arch.config import Config
from warploom.arch.hashing import digest, sources_hash
from warploom.external.build_cache import cached
from warploom.external.toolchain import Progress, quiet
from warploom.sim.build import PROGRAM, Builder
from warploom.sim.hierarchy import Hierarchy
from warploom.verilog import TOP

if TYPE_CHECKING:
    from warploom.hw.parts.sharing import Replacements

COVERAGE_FOLDER = "WARPLOOM_COVERAGE"
"""The variable that names a folder, in which each simulator leaves its counts when it ends."""

_SIGNALS = "signals.json"


def hardware_hash() -> str:
    """Of all that the hardware is made from."""
    return sources_hash("arch", "hw", "verilog", "sim", tools=["amaranth"])


def _elaborate(
    config: Config,
    builder: Builder,
    progress: Progress,
    traced: bool,
    random_delays: bool,
    exported: bool,
    replacements: "Replacements | None" = None,
) -> dict[str, str]:
    """All that Verilator is given, by file name."""
    progress("elaborating the GPU")
    from warploom.sim.board import Board
    from warploom.sim.wave_views import add_views
    from warploom.verilog.design import convert
    from warploom.verilog.emitter import Style

    with builder.preparing():
        board = Board(config, random_delays=random_delays, views=traced)
        style = Style.TRACED if traced else Style.EXPORT if exported else Style.FAST
        design = convert(
            board,
            TOP,
            style,
            checks=not builder.coverage,
            dissolved=("chip", "gpu") if traced else (),
            replacements=replacements,
        )
    files = design.verilator_files() | design.with_files(board.sources())
    if traced:
        modules = design.signals()
        files["views.sv"] = add_views(modules, config)
        files[_SIGNALS] = json.dumps(modules)
    return files


def _verilog(
    config: Config,
    builder: Builder,
    progress: Progress,
    traced: bool,
    random_delays: bool = False,
    exported: bool = False,
) -> Path:
    """The cache's folder of those files."""

    def elaborate(folder: Path) -> None:
        files = _elaborate(config, builder, progress, traced, random_delays, exported)
        for name, text in files.items():
            (folder / name).write_text(text)

    key = digest(hardware_hash(), config, traced, exported, builder.coverage, random_delays)
    return cached(f"verilog-{key}", elaborate, progress)


def traced_modules(config: Config, waves: str, progress: Progress = quiet) -> dict[str, Any]:
    """The instances and wires that each module has in a waveform."""
    folder = _verilog(config, Builder(waves, progress), progress, traced=True)
    return json.loads((folder / _SIGNALS).read_text())


def build_chip(
    config: Config,
    waves: str | None = None,
    progress: Progress = quiet,
    *,
    random_delays: bool = False,
    inside: bool | Sequence[str] = False,
    exported: bool = False,
) -> Path:
    """The simulator program. With ``waves``, ``"fst"`` or ``"vcd"``, one that can record them.

    cocotb can read the signals of the blocks that ``inside`` names, or with True of all blocks.
    Others can be made of the ``exported`` Verilog, which has enables in place of gated clocks.
    While ``COVERAGE_FOLDER`` is set they all are, and count its lines.
    """
    traced = bool(waves or inside)
    builder = Builder(waves, progress, coverage=COVERAGE_FOLDER in os.environ and not traced)
    folder = _verilog(
        config, builder, progress, traced, random_delays, exported or builder.coverage
    )
    sources = sorted(folder.iterdir())
    files = {file.name: file.read_text() for file in sources if file.suffix not in ("", ".json")}
    if inside:
        files |= Hierarchy(json.loads((folder / _SIGNALS).read_text())).visible(inside)
    return _program(builder, files, progress)


def build_changed_chip(
    config: Config, replacements: "Replacements", progress: Progress = quiet
) -> Path:
    """The simulator program of a chip with stand-ins for some blocks.

    No hash of the package's sources covers those, so the chip is elaborated every time. The
    program is still found by its Verilog, and so is never that of an earlier design.
    """
    builder = Builder(None, progress)
    files = _elaborate(config, builder, progress, False, False, False, replacements)
    return _program(builder, files, progress)


def _program(builder: Builder, files: dict[str, str], progress: Progress) -> Path:
    name = f"chip-{digest(builder.key, files)}"
    return cached(name, lambda folder: builder.build(folder, TOP, files), progress) / PROGRAM
