"""GGUF's quantised formats: blocks of small integers that share a scale.

In each, a weight is a scale times an integer, plus a minimum if the format has one. The K formats
and IQ4_XS have blocks of 256 weights, with a small integer factor for every 16 or 32 of them.
"""

from typing import NamedTuple

import numpy as np

#: The integers among which four bits choose, in IQ4_NL and IQ4_XS.
_LEVELS = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113], "i1")


class Format(NamedTuple):
    """A block as files have it, and what becomes of it on the GPU."""

    name: str
    length: int  # In weights.
    fields: dict[str, int]  # Their bytes, in order. A ``scale`` and a ``minimum`` are FP16.
    bits: int  # That the GPU keeps for each integer.
    span: int = 32  # The weights that share a scale.

    @property
    def nbytes(self) -> int:
        """Of one block."""
        return sum(self.fields.values())

    @property
    def block(self) -> np.dtype:
        """The dtype of one block."""
        return np.dtype([(self.name, np.uint8, self.nbytes)])

    @property
    def minima(self) -> bool:
        """Whether a span also has a number that is added to its weights."""
        return "minimum" in self.fields

    @property
    def halves(self) -> list[int]:
        """Which of a block's pairs of bytes are FP16."""
        ends = zip(self.fields, np.cumsum([*self.fields.values()]), strict=True)
        return [end // 2 - 1 for name, end in ends if name in ("scale", "minimum")]


_SCALE, _BOTH = {"scale": 2}, {"scale": 2, "minimum": 2}
FORMATS = [
    Format("Q8_0", 32, _SCALE | {"low": 32}, bits=8),
    Format("Q4_0", 32, _SCALE | {"low": 16}, bits=4),
    Format("Q4_1", 32, _BOTH | {"low": 16}, bits=4),
    Format("Q5_0", 32, _SCALE | {"high": 4, "low": 16}, bits=8),
    Format("Q5_1", 32, _BOTH | {"high": 4, "low": 16}, bits=8),
    Format("Q2_K", 256, {"factors": 16, "low": 64} | _BOTH, bits=4, span=16),
    Format("Q3_K", 256, {"high": 32, "low": 64, "factors": 8, "tops": 4} | _SCALE, bits=4, span=16),
    Format("Q4_K", 256, _BOTH | {"factors": 12, "low": 128}, bits=4),
    Format("Q5_K", 256, _BOTH | {"factors": 12, "high": 32, "low": 128}, bits=8),
    Format("Q6_K", 256, {"low": 128, "high": 64, "factors": 16} | _SCALE, bits=8, span=16),
    Format("IQ4_NL", 32, _SCALE | {"low": 16}, bits=8),
    Format("IQ4_XS", 256, _SCALE | {"tops": 2, "factors": 4, "low": 128}, bits=8),
]
BLOCKS = {form.block: form for form in FORMATS}


class _Fields:
    """Of some blocks. Each has a row for each block."""

    def __init__(self, blocks: np.ndarray) -> None:
        self.form = form = BLOCKS[blocks.dtype]
        layout = np.dtype([(name, np.int8, (size,)) for name, size in form.fields.items()])
        self.bytes = blocks.reshape(-1).view(layout)

    def half(self, name: str) -> np.ndarray:
        return self.bytes[name].copy().view(np.float16).astype(np.float32)

    def bits(self, name: str, width: int, run: int) -> np.ndarray:
        """Integers of that width. The lowest bits of ``run`` bytes come first, then their next."""
        runs = self.bytes[name].reshape(len(self.bytes), -1, 1, run)
        shifts = np.arange(0, 8, width, dtype=np.int8)[:, None]
        return (runs >> shifts & (1 << width) - 1).reshape(len(runs), -1)

    def integers(self) -> np.ndarray:
        bits = self.bits
        match self.form.name:
            case "Q8_0":
                return self.bytes["low"]
            case "Q4_0" | "Q4_1":
                return bits("low", 4, 16) - (0 if self.form.minima else 8)
            case "Q5_0" | "Q5_1":
                return (
                    bits("low", 4, 16) + 16 * bits("high", 1, 1) - (0 if self.form.minima else 16)
                )
            case "Q2_K":
                return bits("low", 2, 32)
            case "Q3_K":
                return bits("low", 2, 32) + 4 * bits("high", 1, 32) - 4
            case "Q4_K":
                return bits("low", 4, 32)
            case "Q5_K":
                return bits("low", 4, 32) + 16 * bits("high", 1, 32)
            case "Q6_K":
                return bits("low", 4, 64) + 16 * bits("high", 2, 32) - 32
            case _:
                assert self.form.name in ("IQ4_NL", "IQ4_XS")
                return _LEVELS[bits("low", 4, 16)]

    def factors(self) -> list[np.ndarray] | list[int]:
        """For each span, those of the block's scale and of its minimum."""
        bits = self.bits
        match self.form.name:
            case "Q2_K":
                scales, minima = np.hsplit(bits("factors", 4, 16), 2)
                return [scales, -minima]
            case "Q3_K":
                return [bits("factors", 4, 8) + 16 * bits("tops", 2, 4) - 32]
            case "Q4_K" | "Q5_K":  # Of six bits. The last four keep their top two above the first.
                first = self.bytes["factors"][:, :8]
                last = bits("factors", 4, 4)[:, 16:] + 16 * (first >> 6 & 3)
                both = np.stack([first & 63, last], 1)
                return [both[..., :4].reshape(-1, 8), -both[..., 4:].reshape(-1, 8)]
            case "Q6_K":
                return [self.bytes["factors"]]
            case "IQ4_XS":
                return [bits("factors", 4, 1) + 16 * bits("tops", 2, 1) - 32]
            case _:
                return [1] * (1 + self.form.minima)


def unpacked(blocks: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Of a matrix of blocks: the integers, and for each span the scale and any minimum."""
    fields, rows = _Fields(blocks), len(blocks)
    factors = zip(["scale", "minimum"], fields.factors(), strict=False)
    return fields.integers().reshape(rows, -1), [
        (fields.half(name) * factor).reshape(rows, -1) for name, factor in factors
    ]
