"""A problem: its data, how the GPU solves it, what the answer is, and what counts as work.

``warploom sim``, the benchmarks, sweeps and the sign-off all run problems of this one type.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, Literal, TypeVar

import numpy as np

from warploom.runtime import Array, Device
from warploom.runtime.measurement import DeviceInfo

Size = tuple[int, ...]
Source = TypeVar("Source")

#: What a problem's speed is held against: the array's MACs, the lanes' multiply-adds, the bytes of
#: DRAM, or instructions on all lanes. Cells of Life have no peak.
Peak = Literal["MACs", "FMAs", "DRAM", "lanes", "cells"]


def size_text(*sides: int) -> str:
    """A size as the command line writes it."""
    return "x".join(map(str, sides))


@dataclass(frozen=True)
class Check:
    """How near the answer a result must be. By default it must be equal.

    Attributes:
        absolute: The error allowed, for all elements or for each.
        relative: A further error allowed, as a share of the answer's largest magnitude.
        floor: The least that this magnitude counts as.
        signed_zeros: Whether +0 and -0 differ, which makes equal results equal bit for bit.
    """

    absolute: float | np.ndarray = 0
    relative: float = 0
    floor: float = 1
    signed_zeros: bool = False

    def judge(self, got: np.ndarray, expected: np.ndarray) -> tuple[float, bool]:
        """The largest error, and whether ``got`` passes."""
        if got.shape != expected.shape:
            return np.inf, False
        # Equal infinities and NaNs are no error; a NaN on one side alone is an infinite one.
        differ = (got != expected) & ~(np.isnan(got) & np.isnan(expected))
        gaps = np.abs(got[differ].astype(np.result_type(got, np.float64)) - expected[differ])
        gaps = np.nan_to_num(gaps, nan=np.inf, posinf=np.inf)
        allowed = np.broadcast_to(self.absolute, got.shape)[differ]
        if self.relative:
            magnitude = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            allowed = allowed + self.relative * max(self.floor, float(magnitude))
        passed = (gaps <= allowed).all()
        if self.signed_zeros:
            passed &= ((np.signbit(got) == np.signbit(expected)) | np.isnan(got)).all()
        return float(gaps.max(initial=0)), bool(passed)


EQUAL, SAME_BITS = Check(), Check(signed_zeros=True)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a run of a problem gave. ``peak_rate`` is the most ``work`` that a cycle can do."""

    name: str
    size: str
    cycles: int
    counters: dict[str, int]
    work: float
    peak: Peak
    peak_rate: int | None
    error: float
    passed: bool
    output: np.ndarray

    @property
    def share(self) -> float:
        """Of the peak; 0 where there is none."""
        return self.work / self.peak_rate / self.cycles if self.peak_rate else 0


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One problem with its data.

    Attributes:
        name: Its name in a table.
        size: Its size in a table.
        inputs: NumPy arrays, and plain values.
        solve: Takes the inputs, with arrays on the device, and gives a result or a tuple of them.
        model: Takes the inputs as they are, and gives the answer to each result.
        model_takes: Fields of the GPU's config that ``model`` also takes, by name.
        stage: Turns the inputs on the device into those of ``solve``, before the measurement.
        check: What each result is held to.
        peak: What its speed is held against.
        work: The useful work of the problem as stated, in the unit of ``peak``. Without it, that is
            all instructions for ``"lanes"``, and else the bytes of the inputs and the results.
        repeatable: Whether every run gives the same bits. Float atomics do not.
    """

    name: str
    size: str
    inputs: tuple[Any, ...]
    solve: Callable[..., Any]
    model: Callable[..., Any]
    model_takes: tuple[str, ...] = ()
    stage: Callable[..., tuple[Any, ...]] | None = None
    check: Check = EQUAL
    peak: Peak = "DRAM"
    work: float | None = None
    repeatable: bool = True

    def run(self, gpu: Device) -> Outcome:
        """Load the data, solve under the cycle counter, and check against the model."""
        operands = [gpu.asarray(x) if isinstance(x, np.ndarray) else x for x in self.inputs]
        operands = self.stage(*operands) if self.stage else operands
        with gpu.measure() as run:
            results = self.solve(*operands)
        got = [x.get() if isinstance(x, Array) else x for x in _several(results)]

        settings = {name: getattr(gpu.config, name) for name in self.model_takes}
        with np.errstate(all="ignore"):
            answers = [np.asarray(x) for x in _several(self.model(*self.inputs, **settings))]
        verdicts = [self.check.judge(*pair) for pair in zip(got, answers, strict=True)]

        moved = sum(x.nbytes for x in (*self.inputs, *got) if isinstance(x, np.ndarray))
        usual_work = run.counters["thread_instructions"] if self.peak == "lanes" else moved
        alike = len(got) > 1 and len({x.shape for x in got}) == 1
        return Outcome(
            name=self.name,
            size=self.size,
            cycles=run.cycles,
            counters=run.counters,
            work=usual_work if self.work is None else self.work,
            peak=self.peak,
            peak_rate=peak_rates(gpu.info)[self.peak],
            error=max(error for error, _ in verdicts),
            passed=all(passed for _, passed in verdicts),
            output=np.stack(got) if alike else got[0],  # Results of one shape are stacked.
        )


@dataclass(frozen=True)
class Family(Generic[Source]):
    """Problems that differ only in size.

    Attributes:
        pose: Makes one from the sides of a size, after a first argument that is its source of data.
        form: How a size is written, such as ``MxNxK``.
        usual: The size that is run when none is given.
        small: A ragged size that is quick on any GPU, if there is one.
    """

    pose: Callable[Concatenate[Source, ...], Problem]
    form: str
    usual: Size
    small: Size | None = None


def _several(results: Any) -> tuple[Any, ...]:  # noqa: ANN401
    return results if isinstance(results, tuple) else (results,)


def peak_rates(info: DeviceInfo) -> dict[Peak, int | None]:
    """The most work of each kind that a cycle can do."""
    return {
        "MACs": info.fp16_macs_per_cycle,
        "FMAs": info.fp32_fmas_per_cycle,
        "lanes": info.fp32_fmas_per_cycle,
        "DRAM": info.dram_bytes_per_cycle,
        "cells": None,
    }
