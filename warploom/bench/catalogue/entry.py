"""A line of the catalogue: enough about a kernel to pose its problem at any size."""

from collections.abc import Callable
from math import prod
from typing import Any

from warploom.bench.problem import Check, Family, Peak, Problem, Size, size_text
from warploom.bench.random_data import RandomData


def entry(
    name: str,
    form: str,
    usual: Size,
    small: Size,
    make: Callable[..., tuple[Any, ...]],
    solve: Callable[..., Any],
    model: Callable[..., Any],
    tolerance: float = 0,
    *,
    floor: float = 1,
    peak: Peak = "DRAM",
    products: Callable[..., float] = lambda *sides: prod(sides),
    stage: Callable[..., tuple[Any, ...]] | None = None,
    repeatable: bool = True,
) -> tuple[str, Family[RandomData]]:
    """The name, and the family of its problems.

    ``make`` gives the inputs from a `RandomData` and the sides of a size, and ``products`` gives
    the multiply-adds from the sides. ``tolerance`` is relative. For the rest, see `Problem` and
    `Check`.
    """

    def pose(data: RandomData, *sides: int) -> Problem:
        return Problem(
            name=name,
            size=size_text(*sides),
            inputs=make(data, *sides),
            solve=solve,
            model=model,
            stage=stage,
            check=Check(relative=tolerance, floor=floor),
            peak=peak,
            work=products(*sides) if peak in ("MACs", "FMAs") else None,
            repeatable=repeatable,
        )

    return name, Family(pose, form, usual, small)
