"""Random data that follows cocotb's seed, and masks of lanes, warps or bytes."""

import random
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

_AWKWARD = [0, 0x8000, 1, 0x83FF, 0x400, 0x7BFF, 0xFBFF]
_NOT_FINITE = [0x7C00, 0xFC00, 0x7E00, 0xFC01]


def generator() -> np.random.Generator:
    """NumPy's random numbers."""
    return np.random.default_rng(random.getrandbits(32))


def random_bytes(count: int) -> Bytes:
    """A memory full of noise."""
    return np.frombuffer(bytearray(random.randbytes(count)), np.uint8)


def random_words(count: int) -> list[int]:
    """Numbers of 32 bits."""
    return [random.getrandbits(32) for _ in range(count)]


def halves(shape: int | tuple[int, ...], not_finite: float = 0.002) -> NDArray[np.float16]:
    """FP16 values of many sizes, with zeros, subnormals and a few infinities and NaNs."""
    rng = generator()
    sizes = 2.0 ** rng.choice([0, 0, 0, -4, 4, -14], shape)
    bits, dice = (rng.standard_normal(shape) * sizes).astype("f2").view("u2"), rng.random(shape)
    bits = np.where(dice < 0.05, rng.choice(_AWKWARD, shape), bits)
    return np.where(dice < not_finite, rng.choice(_NOT_FINITE, shape), bits).astype("u2").view("f2")


def mask_of(bits: Iterable[int]) -> int:
    """The mask in which these bits are set."""
    return sum({1 << int(bit) for bit in bits})


def bits_of(mask: int) -> list[int]:
    """The bits that are set in a mask."""
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]


def random_mask(width: int, stall: float) -> int:
    """A mask in which each bit is clear with the probability ``stall``."""
    return mask_of(bit for bit in range(width) if random.random() >= stall)
