"""Random inputs for problems."""

from math import prod

import numpy as np

from warploom.arch.errors import InputError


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
