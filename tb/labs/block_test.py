"""Runs a block's own test for a lab, and explains a failure."""

import inspect
import math
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from vcd.gtkw import GTKWSave

from warploom.arch.errors import SimulatorError
from warploom.hw.parts.sharing import Replacements
from warploom.sim.launch import CYCLE_PS, TOP, Case, read_results
from warploom.sim.wave_layout import layout_file
from warploom.sim.waves import remember
from warploom.tb.labs.catalogue import BlockLab
from warploom.tb.labs.student import LabFailed
from warploom.tb.lib.simulation import Attempt

_CYCLES_SHOWN = 12  # Before the one that failed.
_ZOOM = -12.8  # GTKWave's measure, at which those cycles and the marker fill the window.
_RESET_EDGES = 4  # Those of `clock.reset`.


def run_block_test(lab: BlockLab, replacements: Replacements, folder: Path) -> None:
    """Raises `LabFailed` unless it passes. Its log and waves go into ``folder``."""
    test = Path(lab.test).with_suffix("")
    module = import_module(".".join(["warploom.tb", *test.parts]))
    log, results, waves = (folder / name for name in ("test.log", "results.xml", "waves.vcd"))
    folder.mkdir(parents=True, exist_ok=True)
    results.unlink(missing_ok=True)
    try:
        with log.open("wb") as output:
            getattr(module, test.name)(Attempt(replacements, output, results, waves.absolute()))
    except SimulatorError:
        failed = next((case for case in read_results(results) if case.failed), None)
        if failed is None:
            raise
        lines = [f"the test {failed.name} of tb/{lab.test} failed:", f"    {_cause(failed, log)}"]
        if replacements:
            lines.append(_point_at(failed, waves, list(inspect.get_annotations(lab.block))))
        raise LabFailed("\n".join([*lines, f"The simulator's output is in {log}."])) from None


def _cause(failed: Case, log: Path) -> str:
    """Always with its cycle, which neither an ``Assert`` nor the handshake monitor names."""
    fired = re.search(r"assertion failed at .*", log.read_text(errors="replace"))
    cause = fired[0] if fired else failed.message.partition("\n")[0]
    edges = math.ceil(round((failed.stop - failed.start) * 1000) / CYCLE_PS)
    when = f"in cycle {edges - _RESET_EDGES} after the reset, "
    return cause if cause.startswith("in cycle") else when + cause


def _point_at(failed: Case, waves: Path, ports: list[str]) -> str:
    """Writes a layout of the ports and the student's signals, with a marker on the failure."""
    marker = round(failed.stop * 1000) - CYCLE_PS // 2
    size = re.search(r"size=(\w+)", failed.name)
    scope = ".".join([TOP, *(size.groups() if size else ()), "stand_in"])

    def place(name: str) -> tuple[int, str]:
        among = (n for n, port in enumerate(["rst", *ports]) if re.match(rf"{port}(\b|_)", name))
        return next(among, len(ports) + 1), name

    with waves.open("a") as file:  # GTKWave opens at time 0 if its window would pass the end.
        file.write(f"#{marker + 4 * _CYCLES_SHOWN * CYCLE_PS}\n")
    with layout_file(waves, None).open("w") as file:
        save = GTKWSave(file)
        save.dumpfile(str(waves.absolute()))
        save.size(1400, 850)
        save.zoom_markers(_ZOOM, marker)
        save.timestart(max(marker - _CYCLES_SHOWN * CYCLE_PS, 0))
        save.signals_width(280)
        save.trace(f"{TOP}.clk")
        for name in sorted(_signals(waves, scope), key=place):
            save.trace(f"{scope}.{name}")
    remember(waves.absolute())
    return f"`make waves` opens {waves}, with a marker on that cycle, at {marker / 1000:g} ns."


def _signals(waves: Path, wanted: str) -> Iterator[str]:
    """Those of one scope, from the head of a VCD file."""
    scope: list[str] = []
    with waves.open() as file:
        for line in file:
            match line.split():
                case ["$scope", _, name, _]:
                    scope.append(name)
                case ["$upscope", _]:
                    scope.pop()
                case ["$var", _, _, _, *name, _] if ".".join(scope) == wanted and name != ["clk"]:
                    yield "".join(name)
                case ["$enddefinitions", _]:
                    return
