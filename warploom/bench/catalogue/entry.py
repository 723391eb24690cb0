"""What the catalogue knows about a kernel, and how that is enough to run and check it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from warploom.arch.errors import InputError
from warploom.bench.workloads import Outcome, largest_error
from warploom.runtime import Device


class RandomData:
    """Seeded arrays, none larger than ``most_bytes``."""

    def __init__(self, seed: int, most_bytes: int) -> None:
        self._random, self._most_bytes = np.random.default_rng(seed), most_bytes

    def _check(self, shape: tuple[int, ...], dtype: type) -> None:
        if prod(shape) * np.dtype(dtype).itemsize > self._most_bytes:
            raise InputError(f"an array of shape {shape} does not fit in the GPU's memory")

    def normal(self, *shape: int, dtype: type = np.float32) -> np.ndarray:
        """Floats of mean 0 and variance 1."""
        self._check(shape, dtype)
        return self._random.standard_normal(shape, np.float32).astype(dtype)

    def whole(self, least: int, most: int, *shape: int, dtype: type = np.int32) -> np.ndarray:
        """Integers from ``least`` to ``most``, both included."""
        self._check(shape, dtype)
        return self._random.integers(least, most, shape, dtype, endpoint=True)


@dataclass(frozen=True)
class Entry:
    """A kernel. ``launch`` and ``model`` take the same inputs, and give an array or a tuple."""

    name: str
    form: str  # How its size is written.
    usual: tuple[int, ...]
    small: tuple[int, ...]  # Ragged, and quick on any GPU.
    make: Callable[..., tuple[Any, ...]]  # The inputs, from RandomData and the sides of a size.
    launch: Callable[..., Any]
    model: Callable[..., Any]
    #: The error allowed, as a part of the answer's largest magnitude, or of ``floor`` if larger.
    tolerance: float = 0
    floor: float = 1
    #: Useful work is the bytes of inputs and outputs for "DRAM", and all instructions for "lanes".
    #: For "FMAs" and "MACs" it is ``products`` of the sides.
    peak: str = "DRAM"
    products: Callable[..., float] = lambda *sides: prod(sides)
    #: What the GPU does to the inputs before the measurement starts.
    stage: Callable[..., tuple[Any, ...]] = lambda *operands: operands
    float_atomics: bool = False

    def run(self, gpu: Device, sides: tuple[int, ...], inputs: tuple[object, ...]) -> Outcome:
        """Run and check. Several answers of one shape are stacked; else the first is the output."""
        operands = self.stage(*(gpu.asarray(x) if isinstance(x, np.ndarray) else x for x in inputs))
        with gpu.measure() as run:
            results = self.launch(*operands)
        got = [result.get() for result in _several(results)]
        errors, passed = [], True
        for mine, expected in zip(got, _several(self.model(*inputs)), strict=True):
            errors.append(largest_error(mine, expected) if mine.shape == expected.shape else np.inf)
            scale = max(self.floor, float(np.abs(expected).max()))
            passed &= errors[-1] <= self.tolerance * scale

        moved = sum(x.nbytes for x in (*inputs, *got) if isinstance(x, np.ndarray))
        work, rate = {
            "DRAM": (moved, gpu.info.dram_bytes_per_cycle),
            "lanes": (run.counters["thread_instructions"], gpu.info.fp32_fmas_per_cycle),
            "FMAs": (self.products(*sides), gpu.info.fp32_fmas_per_cycle),
            "MACs": (self.products(*sides), gpu.info.fp16_macs_per_cycle),
        }[self.peak]
        alike = len(got) > 1 and len({x.shape for x in got}) == 1
        return Outcome(
            name=self.name,
            size="x".join(map(str, sides)),
            cycles=run.cycles,
            share=work / rate / run.cycles,
            peak=self.peak,
            error=max(errors),
            passed=passed,
            output=np.stack(got) if alike else got[0],
        )


def _several(results: Any) -> tuple[Any, ...]:  # noqa: ANN401
    return results if isinstance(results, tuple) else (results,)
