"""Which lines of the exported Verilog the tests of the whole chip run, as Verilator counts them.

The lines are those of ``always`` blocks and of conditional assignments, since any other ``assign``
always runs. A line counts only if every arm on it was taken. The figure for blocks and arms also
has each ``else`` that is not written, as after a clock enable. Block tests add nothing here.
``missed-PRESET.txt`` in the part's work folder lists what never ran.
"""

import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from warploom.arch.config import PRESETS
from warploom.sim.chip_build import COVERAGE_FOLDER, build_chip
from warploom.tb.signoff.part import Findings, Run, run_pytest

SHARE = 0.95

_FILES = ["random_programs", "faults", "chip", "lockstep"]
_TESTS = [f"tests/test_{name}.py" for name in _FILES]
_SOURCE = "top.v"


@dataclass(frozen=True)
class Point:
    """A block of statements, or an arm of an ``if``, ``case`` or ``?:``."""

    module: str
    line: int
    column: int
    kind: str
    lines: tuple[int, ...]


def read_counts(files: Iterable[Path]) -> Counter[Point]:
    """How often each point of the design ran, in all instances and all simulations."""
    counts: Counter[str] = Counter()
    for file in files:
        for key, count in re.findall(r"^C '(.*)' (\d+)$", file.read_text(), re.M):
            counts[key] += int(count)
    points: Counter[Point] = Counter()
    for key, count in counts.items():
        fields = dict(field.split("\x02") for field in key.split("\x01")[1:])
        if Path(fields["f"]).name == _SOURCE:
            spans = [
                [*map(int, span.split("-"))] for span in fields.get("S", "").split(",") if span
            ]
            lines = tuple(n for span in spans for n in range(span[0], span[-1] + 1))
            place = int(fields["l"]), int(fields.get("n", 0))
            points[Point(fields["page"].partition("/")[2], *place, fields["o"], lines)] += count
    return points


def without_initial_values(points: Counter[Point], verilog: str) -> Counter[Point]:
    """The statement that gives a register its first value runs whatever the tests do."""
    is_initial = [line.lstrip().startswith("initial ") for line in verilog.splitlines()]
    return Counter({point: n for point, n in points.items() if not is_initial[point.line - 1]})


def lines_run(points: Counter[Point]) -> dict[tuple[str, int], bool]:
    """For each line with a statement, by module: whether every block that has it has run."""
    lines: dict[tuple[str, int], bool] = defaultdict(lambda: True)
    for point, count in points.items():
        for line in point.lines:
            lines[point.module, line] &= count > 0
    return lines


def _share(ran: int, total: int) -> str:
    return f"{ran / max(total, 1):.1%} of {total:,}"


def _write_missed(path: Path, source: Path, points: Counter[Point]) -> None:
    text = source.read_text().splitlines()
    missed = sorted((p.line, p.module, p.kind, p.lines) for p, n in points.items() if not n)
    rows = (
        f"{module}:{line} {kind} {text[line - 1].strip()}"
        + "".join(f"\n    {text[n - 1].strip()}" for n in lines if n != line)
        for line, module, kind, lines in missed
    )
    path.write_text("\n".join([f"Never run in {source}:", *rows, ""]))


def check(run: Run) -> Findings:
    """Leaves a list of what never ran in its folder. The quick slice has only ``tiny``."""
    findings = Findings()
    for preset in ["tiny"] if run.quick else ["tiny", "default"]:
        folder = run.folder / preset
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        with patch.dict(os.environ, {COVERAGE_FOLDER: str(folder)}):
            source = build_chip(PRESETS[preset], progress=run.progress).with_name(_SOURCE)
            passed, failures = run_pytest(run, [*_TESTS, "-k", preset])
        findings.failures += failures
        points = without_initial_values(read_counts(folder.glob("*.dat")), source.read_text())
        _write_missed(run.folder / f"missed-{preset}.txt", source, points)
        lines = lines_run(points)
        ran, branches = sum(lines.values()), sum(count > 0 for count in points.values())
        met = ran >= SHARE * len(lines) > 0
        findings.figure(f"lines of `{preset}`", _share(ran, len(lines)), f"{SHARE:.0%}", met=met)
        findings.figure(
            f"its blocks and arms, in {len(passed)} tests", _share(branches, len(points))
        )
        missed = Counter(module for (module, _), has_run in lines.items() if not has_run)
        findings.table(f"missed_in_{preset}", ["module", ">lines not run"], missed.most_common())
    return findings
