"""What a part of the sign-off is given, and what it gives back."""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import warploom
from warploom.arch.errors import InputError
from warploom.external.toolchain import Progress, quiet

ROOT = Path(warploom.__file__).parents[1]
"""The checkout, unless warploom was installed from a wheel."""

TALLY_VARIABLE, FULL_VARIABLE = "WARPLOOM_SIGNOFF_TALLY", "WARPLOOM_SIGNOFF_FULL"
"""What ``tb/lib/tally.py`` reads."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """How to run a part. With ``quick`` it does a slice that takes seconds, with smaller targets.

    ``folder`` is the part's own. It is the same in the next run of the same sources, seed and
    ``quick``, so a long part keeps there what it has done, and resumes.
    """

    folder: Path
    seed: int = 1
    quick: bool = False
    progress: Progress = quiet
    bench_record: Path | None = None
    cells: Path | None = None


@dataclass(frozen=True)
class Figure:
    """Something measured, and what it was to be. Both are text, with their units."""

    name: str
    value: str
    target: str = ""
    met: bool = True


@dataclass(frozen=True)
class Table:
    """Details. A column whose title starts with ``>`` holds numbers."""

    header: list[str]
    rows: list[list[str]]


@dataclass
class Findings:
    """What a part found. ``tools`` has the version of each tool that only this part uses."""

    figures: list[Figure] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    tools: dict[str, str] = field(default_factory=dict)

    def figure(self, name: str, value: object, target: str = "", *, met: bool = True) -> None:
        """Add a figure. One that has not ``met`` its target fails the part."""
        text = f"{value:,}" if isinstance(value, int) else str(value)
        self.figures.append(Figure(name, text, target, bool(met)))

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Add a table. A page of the docs shows it with ``<!-- table: signoff_PART_NAME -->``."""
        cells = [[f"{c:,}" if type(c) is int else str(c) for c in row] for row in rows]
        self.tables[name] = Table(list(header), cells)

    @property
    def problems(self) -> list[str]:
        """Why the part fails; empty if it passes."""
        missed = [f"{f.name}: {f.value}, not {f.target}" for f in self.figures if not f.met]
        return [*self.failures, *missed] or ([] if self.figures else ["nothing was measured"])


def checkout() -> Path:
    """The repository, for the parts that need its tests or records."""
    if not (ROOT / "tests" / "conftest.py").is_file():
        raise InputError("this part runs the repository's tests: use `make signoff` in a clone")
    return ROOT


def run_pytest(
    run: Run, tests: Sequence[str], variables: dict[str, str] | None = None
) -> tuple[list[str], list[str]]:
    """Run tests of the checkout with the run's seed. Gives those that passed, and the failures."""
    results, log = run.folder / "pytest.xml", run.folder / "pytest.log"
    results.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--timeout=0"]
    command += [f"--junitxml={results}", f"--hypothesis-seed={run.seed}", *tests]
    env = os.environ | {"COCOTB_RANDOM_SEED": str(run.seed)} | (variables or {})
    run.progress(f"running {' '.join(tests)}")
    with log.open("wb") as output:
        done = subprocess.run(command, cwd=checkout(), env=env, stdout=output, stderr=output)
    passed, failures = [], []
    for case in ElementTree.parse(results).iter("testcase") if results.exists() else []:
        name = f"{case.get('classname')}::{case.get('name')}"
        problems = [p for p in case if p.tag in ("failure", "error", "skipped")]
        if problems:
            cause = (problems[0].get("message") or "").partition("\n")[0]
            failures.append(f"{name}: {problems[0].tag}: {cause}")
        else:
            passed.append(name)
    if not failures and (done.returncode or not passed):
        failures.append(f"pytest ended with status {done.returncode}; see {log}")
    return passed, failures


def run_counting(run: Run, tests: Sequence[str], findings: Findings) -> Counter[str]:
    """Run tests, in full unless the run is quick. Gives their tally, and the ``tests`` passed."""
    path = run.folder / "tally"
    path.write_text("")
    variables = {TALLY_VARIABLE: str(path)} | ({} if run.quick else {FULL_VARIABLE: "1"})
    passed, failures = run_pytest(run, tests, variables)
    findings.failures += failures
    counts = Counter(tests=len(passed))
    for count, what in (line.split(" ", 1) for line in path.read_text().splitlines()):
        counts[what] += int(count)
    return counts
