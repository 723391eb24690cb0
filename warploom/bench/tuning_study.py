"""Judges the autotuner on shapes that its calibration has not seen, against exhaustive searches."""

import json
from dataclasses import asdict, dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from warploom.files.documents import read_document
from warploom.files.figures import COLOURS, INK, drawing
from warploom.files.saving import replacing_text
from warploom.ops.gemm.problem import Problem
from warploom.ops.gemm.schedule import Schedule, candidates
from warploom.ops.gemm.tuner import Tuner, example

FORMAT, VERSION = "warploom tuning study", 1
HELD_OUT = [
    (112, 96, 208),
    (160, 144, 64),
    (57, 131, 177),
    (4, 640, 320),
    (80, 192, 192, "int8"),
    (32, 384, 192, "float16", True, "none"),
]


@dataclass(frozen=True)
class Search:
    """Every candidate of one shape, and the cycles of the tuner's ``trials``, the best first."""

    name: str
    predicted: list[int]
    measured: list[int]
    trials: list[int]

    @property
    def errors(self) -> np.ndarray:
        """Of the model, as shares of what was measured."""
        return abs(np.divide(self.predicted, self.measured) - 1)

    @property
    def loss(self) -> float:
        """By how much the tuner's choice is slower than the best of all."""
        return self.trials[0] / min(self.measured) - 1


def study(tuner: Tuner) -> list[Search]:
    """Run every candidate of every held-out shape."""
    searches, model = [], tuner.model()
    for shape in HELD_OUT:
        product = example(*shape)
        every = candidates(tuner.config, problem := Problem.of(product), Schedule())
        predicted = model.cycles(tuner.config, problem, every).round().astype(int).tolist()
        trials = [trial.cycles for trial in tuner.trials(product)]
        name = "x".join(map(str, shape[:3])) + " int8" * (problem.element == 1)
        name += " + bias" * problem.epilogue
        searches.append(Search(name, predicted, tuner.measure(product, every), trials))
    return searches


def table(searches: list[Search]) -> tuple[list[str], list[list[str]]]:
    """A row for each shape, and one for all. A title that starts with ``>`` heads numbers."""

    def row(name: str, some: list[Search], worst: str = "") -> list[str]:
        error = np.median(np.concatenate([search.errors for search in some]))
        runs = [sum(len(getattr(x, kind)) for x in some) for kind in ("measured", "trials")]
        return [name, f"{error:.1%}", *map(str, runs), f"{worst}{max(x.loss for x in some):.1%}"]

    rows = [row(search.name, [search]) for search in searches]
    titles = ["m x n x k", ">median error", ">candidates", ">tuner's runs", ">slower than the best"]
    return titles, [*rows, row("all", searches, "at most ")]


def save(searches: list[Search], path: Path) -> None:
    """As JSON."""
    with replacing_text(path) as file:
        json.dump({"format": FORMAT, "version": VERSION, "shapes": [*map(asdict, searches)]}, file)


def load(path: Path) -> list[Search]:
    """The reverse."""
    return [Search(**fields) for fields in read_document(path, FORMAT, VERSION)["shapes"]]


def draw(searches: list[Search], path: Path) -> None:
    """Predicted against measured cycles, and how near the best a search in that order gets."""
    with drawing(path, 10, 4.4) as figure:
        left, right = figure.subplots(1, 2)
        for search, colour in zip(searches, cycle(COLOURS), strict=False):
            left.loglog(search.measured, search.predicted, ".", color=colour, alpha=0.6, ms=5)
            in_order = np.array(search.measured)[np.argsort(search.predicted, kind="stable")]
            share = 100 * np.arange(1, len(in_order) + 1) / len(in_order)
            loss = 100 * (np.minimum.accumulate(in_order) / in_order.min() - 1)
            right.step(share, loss, where="post", color=colour, label=search.name)
            right.plot(share[len(search.trials) - 1], 100 * search.loss, "o", color=colour)
        for axis in (left.xaxis, left.yaxis):
            axis.set_ticks([5_000, 10_000, 20_000, 50_000], ["5k", "10k", "20k", "50k"])
            axis.set_minor_formatter("")
        left.axline((1e4, 1e4), (2e4, 2e4), color=INK, lw=1)
        left.set(xlabel="measured cycles", ylabel="predicted cycles", title="every candidate")
        right.axhline(3, color=INK, lw=1, ls=":")
        right.set(xlim=(0, 25), xlabel="% of the candidates run, in the model's order")
        right.set(ylabel="% slower than the best", title="a dot is where the tuner stops")
        right.legend(frameon=False)
