"""What each config of a sweep costs in area."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from warploom.arch.config import Config
from warploom.bench.sweep.plan import Point
from warploom.bench.sweep.results import Outcome
from warploom.external.toolchain import Progress
from warploom.verilog.synthesis.library import Library
from warploom.verilog.synthesis.report import synthesise_chip


def with_areas(
    points: Sequence[Point], outcomes: Sequence[Outcome], library: Library, progress: Progress
) -> list[Outcome]:
    """The areas are those of ``warploom synth --quick``. A point that has failed gets none."""

    @cache
    def area(config: Config) -> float:
        return round(synthesise_chip(config, library, None, progress).area_mm2, 5)

    return [
        outcome if outcome.cycles is None else replace(outcome, area_mm2=area(point.config()))
        for point, outcome in zip(points, outcomes, strict=True)
    ]
