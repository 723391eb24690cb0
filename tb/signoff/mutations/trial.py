"""Trying the suite's tests on mutants, the likeliest and cheapest first."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from warploom.arch.errors import SimulatorError
from warploom.external.toolchain import Progress
from warploom.files.saving import replacing_text
from warploom.tb.signoff.mutations.pytest_server import PytestServer, Test
from warploom.tb.signoff.mutations.sites import Site
from warploom.tb.signoff.mutations.switch import setting

_FIRST: Test = ("tests/test_random_programs.py", "machine_code and tiny")
_BRIEF: list[Test] = [
    ("tests/test_chip.py", "tiny"),
    ("tests/test_stability.py", "timing"),
]
_ON_THE_CHIP: list[Test] = [
    ("tests/test_faults.py", "rtl-tiny"),
    ("tests/test_random_programs.py", "machine_code and default"),
    ("tests/test_profile.py", "adds_up or blamed"),
    ("tests/test_counters.py", ""),
    ("tests/test_runtime.py", "rtl-default"),
]
_LAST: list[Test] = [("tests/test_bench.py", "recorded_cycles")]
_GROUP = 8  # Late in the ladder few are caught, so several are tried at once.
_BUILD_SECONDS = 40
PASSED, FAILED, HUNG = "passed", "failed", "hung"
_VERDICTS = {0: PASSED, 1: FAILED, None: HUNG}


@cache
def _imported(root: Path, file: str) -> frozenset[str]:
    """The files of ``hw/`` that a file needs, directly or not."""
    names = re.findall(
        r"^from warploom\.((?:hw|tb)\.[\w.]+) import", (root / file).read_text(), re.M
    )
    files = {path for name in names if (root / (path := name.replace(".", "/") + ".py")).is_file()}
    return frozenset(files.union(*(_imported(root, each) for each in files)))


def block_tests(root: Path, site: Site) -> list[Test]:
    """The test of the site's block, then those of the blocks around it, from the smallest."""
    own = re.sub(r"hw/(.*?)(\w+\.py)", r"tb/\1test_\2", site.file)
    tests = [path.relative_to(root).as_posix() for path in sorted(root.glob("tb/**/test_*.py"))]
    tests = [test for test in tests if site.file in _imported(root, test)]
    return [(test, "") for test in sorted(tests, key=lambda t: (t != own, len(_imported(root, t))))]


def ladder(root: Path, site: Site) -> list[Test]:
    """The tests to try. All are part of ``make test``, and every site has as many."""
    blocks = block_tests(root, site) or [_FIRST]
    nearest, around, *farther = (blocks + blocks[-1:] * 3)[:4]
    return [_FIRST, *_BRIEF, nearest, *_ON_THE_CHIP, around, *_LAST, *farther]


class Trial:
    """Runs tests in the mutated ``copy``. What it learns is ``kept``, so that it can resume."""

    def __init__(self, copy: Path, mutants: list[Site], kept: Path, progress: Progress) -> None:
        self._copy, self._mutants, self._kept, self._progress = copy, mutants, kept, progress
        self._pytest = PytestServer(copy)
        self._seconds: dict[Test, float] = {}
        self._known: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._known = json.loads(kept.read_text())

    def close(self) -> None:
        """End the processes."""
        self._pytest.close()

    def catchers(self, ladders: dict[Site, list[Test]]) -> dict[Site, tuple[str, str]]:
        """For each mutant that is caught: the first test of its ladder that did, and how."""
        caught: dict[Site, tuple[str, str]] = {}
        for rung in zip(*ladders.values(), strict=True):
            waiting = defaultdict(list)
            for site, test in zip(ladders, rung, strict=True):
                waiting[test] += [site] * (site not in caught)
            for test, sites in waiting.items():
                self._learn(test, [s for s in sites if self._key(test, s) not in self._known])
                verdicts = {site: self._known[self._key(test, site)] for site in sites}
                caught |= {site: (test[0], how) for site, how in verdicts.items() if how != PASSED}
        return caught

    def _learn(self, test: Test, sites: list[Site]) -> None:
        """Catches are believed once the test has passed again without mutants: a disk may fill."""
        size, verdicts = _GROUP if test in _BRIEF + _ON_THE_CHIP + _LAST else 1, {}
        for start in range(0, len(sites), size):
            self._progress(f"trying {test[0]} on {start + 1} of {len(sites)} mutants")
            verdicts |= self._try(test, sites[start : start + size])
        if set(verdicts.values()) - {PASSED}:
            self._unmutated(test)
        self._known |= {self._key(test, site): how for site, how in verdicts.items()}
        with replacing_text(self._kept) as file:
            json.dump(self._known, file, indent=0)

    def _key(self, test: Test, site: Site) -> str:
        return f"{site.name} {test[0]} {test[1]}"

    def _try(self, test: Test, sites: list[Site]) -> dict[Site, str]:
        """Several that pass together survive. One counts as caught only when it fails alone."""
        if test not in self._seconds:
            seconds = self._unmutated(test)
            built = test[0].startswith("tests/") and seconds > _BUILD_SECONDS
            self._seconds[test] = self._unmutated(test) if built else seconds
        numbers = [self._mutants.index(site) + 1 for site in sites]
        status, _ = self._pytest.run(test, setting(numbers), 2 * self._seconds[test] + 3)
        if status not in _VERDICTS:
            raise SimulatorError(f"pytest ended with status {status} on {test[0]}")
        if status != 0 and len(sites) > 1:
            half = len(sites) // 2
            return self._try(test, sites[:half]) | self._try(test, sites[half:])
        return dict.fromkeys(sites, _VERDICTS[status])

    def _unmutated(self, test: Test) -> float:
        """Run it with no mutation on, which also builds what it needs. Gives its seconds."""
        status, seconds = self._pytest.run(test, setting([]), float("inf"))
        if status:
            raise SimulatorError(f"{test[0]} fails with no mutation on: see {self._pytest.log}")
        return seconds
