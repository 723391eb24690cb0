"""A sweep's results as CSV, and as a picture for each workload."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from warploom.arch.counters import COUNTERS
from warploom.bench.sweep.plan import Point
from warploom.files.figures import COLOURS, INK, drawing, literal
from warploom.files.saving import replacing_text

_MOST_BARS = 60


@dataclass(frozen=True)
class Outcome:
    """A point has ``cycles`` once measured, an ``error`` if it failed, and else is pending."""

    cycles: int | None = None
    share_of_peak: float | None = None
    counters: dict[str, int] = field(default_factory=dict)
    error: str = ""
    area_mm2: float | None = None

    @property
    def status(self) -> str:
        """In a word."""
        return "failed" if self.error else "pending" if self.cycles is None else "ok"


def busy(point: Point, outcome: Outcome) -> dict[str, float]:
    """The share of the cycles in which each of three parts works. The busiest is the limit."""
    counters, cycles, cores = outcome.counters, max(1, outcome.cycles or 0), point.fields["cores"]
    bursts = counters["dram_reads"] + counters["dram_writes"]
    return {
        "array": counters["array_cycles"] / cores / cycles,
        "lanes": (counters["issued"] + counters["stall_passes"]) / cores / cycles,
        "DRAM": bursts / point.fields["dram_channels"] / cycles,
    }


def _cell(value: object) -> object:
    """A spreadsheet would run text that looks like a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else str(value).lower() if isinstance(value, bool) else value


def write_csv(points: Sequence[Point], outcomes: Sequence[Outcome], path: Path) -> None:
    """A row for each point, with a column for each field that varies and for each counter."""
    varied = [name for name in points[0].fields if len({x.fields[name] for x in points}) > 1]
    counted = [counter.name for counter in COUNTERS if counter.name != "cycles"]
    areas = ["area_mm2"] * any(x.area_mm2 for x in outcomes)
    with replacing_text(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        head = ["workload", "variant", *varied, "status", "cycles", "share_of_peak"]
        writer.writerow([*head, *areas, *counted, "error"])
        for point, x in zip(points, outcomes, strict=True):
            row = [point.workload.key, point.variant, *(point.fields[name] for name in varied)]
            row += [x.status, x.cycles, x.share_of_peak, *[x.area_mm2] * len(areas)]
            row += [*map(x.counters.get, counted), x.error]
            writer.writerow(map(_cell, row))


Measured = list[tuple[Point, Outcome]]


def _bars(left: Any, right: Any, measured: Measured) -> None:  # noqa: ANN401
    cycles, places = [x.cycles or 0 for _, x in measured], np.arange(len(measured))
    bars = left.barh(places, cycles, color=COLOURS[0])
    left.bar_label(bars, [f"{n:,}  ({cycles[0] / max(1, n):.2f}x)" for n in cycles], padding=4)
    left.set_yticks(places, [literal(point.label) for point, _ in measured])
    left.set(xlim=(0, 1.55 * max(1, *cycles)), xlabel="cycles (and speed over the first)")
    left.invert_yaxis()
    shares = [busy(*each) for each in measured]
    for n, part in enumerate(shares[0]):
        percent = [100 * share[part] for share in shares]
        right.barh(places + (n - 1) / 4, percent, 1 / 4, color=COLOURS[n + 1], label=part)
    right.set(xlim=(0, 100), xlabel="% of cycles at work")
    right.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)


def _lines(axes: Any, measured: Measured, along: str) -> None:  # noqa: ANN401
    """Cycles along one axis, with a line for each place on the others."""
    values, lines = (
        list(dict.fromkeys(point.axes[along] for point, _ in measured)),
        defaultdict(list),
    )
    for point, x in measured:
        others = point.variant, *(value for name, value in point.axes.items() if name != along)
        lines[others].append((values.index(point.axes[along]), x.cycles))
    for line in lines.values():
        axes.plot(*zip(*line, strict=True), "o-", color=COLOURS[0], alpha=0.6)
    axes.set_xticks(range(len(values)), [literal(str(value).lower()) for value in values])
    axes.set(xlabel=along, ylabel="cycles", ylim=(0, None))


def _against_area(axes: Any, measured: Measured) -> None:  # noqa: ANN401
    """A line joins, and the legend names, the configs that no smaller one beats."""
    points = sorted((x.area_mm2 or 0, x.cycles or 0, point.label) for point, x in measured)
    best: list[tuple[float, int, str]] = []
    fewest = math.inf
    for area, taken, label in points:
        if taken < fewest:
            best.append((area, taken, label))
            fewest = taken
    areas, cycles, _ = zip(*points, strict=True)
    axes.scatter(areas, cycles, color="lightgrey", zorder=2)
    axes.step([x[0] for x in best], [x[1] for x in best], where="post", color=INK, zorder=1)
    for n, (area, taken, label) in enumerate(best):
        style = {"color": COLOURS[n % len(COLOURS)], "marker": "os^"[n // len(COLOURS) % 3]}
        axes.scatter(area, taken, label=literal(label), zorder=3, **style)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    axes.set(xlabel="area of cells and RAMs, mm²", ylabel="cycles")
    axes.set(xlim=(0, 1.1 * max(areas)), ylim=(0, 1.1 * max(cycles)))


def write_plots(points: Sequence[Point], outcomes: Sequence[Outcome], folder: Path) -> list[Path]:
    """For each workload: its configs as bars, the fastest if there are many; axes; and area."""
    by_workload: dict[str, Measured] = defaultdict(list)
    for point, outcome in zip(points, outcomes, strict=True):
        if outcome.cycles is not None:
            by_workload[point.workload.key].append((point, outcome))
    paths: list[Path] = []
    for key, measured in by_workload.items():
        stem = re.sub(r"[^\w-]+", "_", key).strip("_")[:80]
        taken = folder / f"{stem}.png" in paths
        paths.append(folder / f"{stem}{f'_{len(paths)}' * taken}.png")
        fastest = sorted(measured[1:], key=lambda each: each[1].cycles or 0)[: _MOST_BARS - 1]
        shown = measured if len(measured) <= _MOST_BARS else [measured[0], *fastest]
        names, heights = list(measured[0][0].axes), [1.3 + 0.36 * len(shown), 2.6]
        has_area = bool(measured[0][1].area_mm2)
        heights = heights[: 1 + bool(names)] + [3.4] * has_area
        with drawing(paths[-1], 10, sum(heights)) as figure:
            figure.suptitle(literal(key), weight="bold")
            rows = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
            left, right = rows[0].subplots(1, 2, sharey=True, width_ratios=[2, 1])
            _bars(left, right, shown)
            panels = rows[1].subplots(1, len(names), squeeze=False)[0] if names else []
            for axes, name in zip(panels, names, strict=True):
                _lines(axes, measured, name)
            if has_area:
                _against_area(rows[-1].subplots(), measured)
    return paths
