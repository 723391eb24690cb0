"""Runs a block's own test for a lab, and explains a failure."""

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
        fired = re.search(r"assertion failed at .*", log.read_text(errors="replace"))
        cycle = f"in cycle {int(failed.stop - failed.start) * 1000 // CYCLE_PS - 4} after the reset"
        cause = f"{cycle}, {fired[0]}" if fired else failed.message.partition("\n")[0]
        lines = [f"the test {failed.name} of tb/{lab.test} failed:", f"    {cause}"]
        if replacements:
            lines.append(_point_at(failed, waves))
        raise LabFailed("\n".join([*lines, f"The simulator's output is in {log}."])) from None


def _point_at(failed: Case, waves: Path) -> str:
    """Writes a layout with the student's signals, and a marker on the cycle that failed."""
    marker = round(failed.stop * 1000) - CYCLE_PS // 2
    size = re.search(r"size=(\w+)", failed.name)
    scope = ".".join([TOP, *(size.groups() if size else ()), "stand_in"])
    with layout_file(waves, None).open("w") as file:
        save = GTKWSave(file)
        save.dumpfile(str(waves.absolute()))
        save.size(1400, 850)
        save.zoom_markers(-11.5, marker)
        save.timestart(max(marker - _CYCLES_SHOWN * CYCLE_PS, 0))
        save.signals_width(280)
        for name in [f"{TOP}.clk", *_signals(waves, scope)]:
            save.trace(name)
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
                    yield f"{wanted}.{''.join(name)}"
                case ["$enddefinitions", _]:
                    return
