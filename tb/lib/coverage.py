"""Functional coverage: whether the tests brought about the cases that they were written for.

A test that passes proves nothing about a full queue if its queue never filled. So a `Covergroup`
names the cases, the testbench counts them as they show on the block's ports, and
``simulate(..., covers=group)`` fails unless each was hit. ``tb/plan.py`` has the project's groups.
"""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TextIO

import cocotb

from warploom.tb.lib.bench import Bench

HITS_VARIABLE = "WARPLOOM_COVERAGE_HITS"
"""Names the file in which a simulator logs each hit, for the process that started it."""

Hits = dict[str, int]

measured: list[tuple[str, Hits]] = []
"""The title and hits of each group that this process has checked, until a report takes them."""


@dataclass(frozen=True)
class Covergroup:
    """Cases that belong together: the name of each, and a sentence that says what happens in it."""

    title: str
    cases: Mapping[str, str]

    def sample(self, **happens: object) -> None:
        """Count each case whose value is true."""
        for case, does in happens.items():
            if case not in self.cases:
                raise KeyError(f"{self.title!r} has no case {case!r} among {list(self.cases)}")
            if does:
                _log().write(f"{self.title}: {case}\n")

    def watch(self, tb: Bench, **conditions: Callable[[], object]) -> None:
        """Sample these cases at every clock edge, until the test ends."""

        async def run() -> None:
            while True:
                await tb.tick()
                self.sample(**{case: holds() for case, holds in conditions.items()})

        cocotb.start_soon(run())

    def check(self, log: Path) -> None:
        """Read what a simulator has logged, and raise if a case was never hit."""
        __tracebackhide__ = True
        logged = Counter(log.read_text("utf-8").splitlines() if log.exists() else [])
        hits = {case: logged[f"{self.title}: {case}"] for case in self.cases}
        measured.append((self.title, hits))
        if missed := [f"  {case}: {self.cases[case]}" for case in hits if not hits[case]]:
            raise AssertionError(
                "\n".join([f"no test hit these cases of {self.title!r}:", *missed])
            )


@cache
def _log() -> TextIO:
    return open(os.environ.get(HITS_VARIABLE, os.devnull), "a", buffering=1, encoding="utf-8")
