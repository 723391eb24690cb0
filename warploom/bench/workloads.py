"""The workloads of ``warploom sim``: each runs on a device, and is checked against NumPy."""

from dataclasses import dataclass, field
from itertools import pairwise
from math import prod
from typing import Protocol

import numpy as np

from warploom import ops
from warploom.arch.errors import InputError
from warploom.refmodels import workloads as answers
from warploom.runtime import Device

ATTENTION_TOLERANCE = 1e-3
MOST_FRAMES = 200


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a workload gave. ``share`` is the part of the ``peak`` that it used."""

    name: str
    size: str
    cycles: int
    share: float
    peak: str
    error: float
    passed: bool
    output: np.ndarray
    frames: list[np.ndarray] = field(default_factory=list)


class Workload(Protocol):
    """Anything that ``warploom sim`` runs. It is pickled on its way into the simulator."""

    def run(self, gpu: Device) -> Outcome:
        """Run and check."""
        ...


def _shape(*sides: int) -> str:
    return "x".join(map(str, sides))


def largest_error(got: np.ndarray, expected: np.ndarray) -> float:
    """Equal infinities and NaNs are no error; a NaN on one side alone is an infinite one."""
    differ = (got != expected) & ~(np.isnan(got) & np.isnan(expected))
    gaps = np.abs(got[differ].astype(np.result_type(got, np.float64)) - expected[differ])
    return float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0))


def _same_bits(got: np.ndarray, expected: np.ndarray) -> bool:
    """NaNs may differ among themselves."""
    signs_agree = (np.signbit(got) == np.signbit(expected)) | np.isnan(got)
    return largest_error(got, expected) == 0 and bool(signs_agree.all())


def _require_elements(**arrays: np.ndarray) -> None:
    for name, array in arrays.items():
        if not array.size:
            raise InputError(f"{name} is empty: its shape is {array.shape}")


@dataclass(frozen=True)
class Gemm:
    """``a @ b`` on the tensor core. It must equal the model of the array bit for bit."""

    a: np.ndarray
    b: np.ndarray

    def __post_init__(self) -> None:
        a, b = self.a, self.b
        if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
            raise InputError(f"gemm takes shapes (m, k) and (k, n), got {a.shape} and {b.shape}")
        if a.dtype != b.dtype:
            raise InputError(f"gemm takes two matrices of one dtype, got {a.dtype} and {b.dtype}")
        _require_elements(a=a, b=b)

    def run(self, gpu: Device) -> Outcome:
        """Run and check."""
        a, b = gpu.asarray(self.a), gpu.asarray(self.b)
        with gpu.measure() as run:
            c = ops.matmul(a, b)
        got, expected = c.get(), answers.gemm(self.a, self.b, numerics=gpu.config.numerics)
        sides = (*got.shape, self.a.shape[1])
        return Outcome(
            name="gemm int8" if self.a.dtype == np.int8 else "gemm fp16",
            size=_shape(*sides),
            cycles=run.cycles,
            share=prod(sides) / gpu.info.fp16_macs_per_cycle / run.cycles,
            peak="MACs",
            error=largest_error(got, expected),
            passed=_same_bits(got, expected),
            output=got,
        )


@dataclass(frozen=True)
class Attention:
    """Fused attention. The tolerance grows with ``v`` once its largest magnitude passes 4."""

    q: np.ndarray
    k: np.ndarray
    v: np.ndarray
    causal: bool

    def __post_init__(self) -> None:
        shapes = [x.shape for x in (self.q, self.k, self.v)]
        if len(set(shapes)) > 1 or self.q.ndim < 2:
            got = ", ".join(map(str, shapes))
            raise InputError(f"attention takes q, k and v of one shape (..., n, d), got {got}")
        _require_elements(q=self.q)

    def run(self, gpu: Device) -> Outcome:
        """Run and check."""
        q, k, v = map(gpu.asarray, (self.q, self.k, self.v))
        with gpu.measure() as run:
            out = ops.attention(q, k, v, causal=self.causal)
        with np.errstate(all="ignore"):
            got, expected = out.get(), answers.attention(self.q, self.k, self.v, self.causal)
        n, error = got.shape[-2], largest_error(got, expected)
        macs = 2 * got.size * ((n + 1) / 2 if self.causal else n)
        scale = max(1.0, float(np.abs(self.v[np.isfinite(self.v)]).max(initial=0)) / 4)
        return Outcome(
            name="attention causal" if self.causal else "attention",
            size=_shape(*got.shape),
            cycles=run.cycles,
            share=macs / gpu.info.fp16_macs_per_cycle / run.cycles,
            peak="MACs",
            error=error,
            passed=error <= ATTENTION_TOLERANCE * scale,
            output=got,
        )


@dataclass(frozen=True)
class Life:
    """Life on a torus. With ``animate``, a second run stops for up to MOST_FRAMES frames."""

    board: np.ndarray
    generations: int
    animate: bool = False

    def __post_init__(self) -> None:
        if min(self.board.shape) < 3:
            raise InputError(f"a board is at least 3x3, got {_shape(*self.board.shape[::-1])}")

    def run(self, gpu: Device) -> Outcome:
        """Run and check."""
        board = gpu.asarray(self.board)
        with gpu.measure() as run:
            after = ops.life(board, self.generations)
        got, frames = after.get(), [self.board]
        error = largest_error(got, answers.life(self.board, self.generations))
        if self.animate:
            stride = max(1, -(-self.generations // MOST_FRAMES))
            for now, then in pairwise([*range(0, self.generations, stride), self.generations]):
                board = ops.life(board, then - now)
                frames.append(board.get())
                error = max(error, largest_error(frames[-1], answers.life(frames[-2], then - now)))
        return Outcome(
            name="life",
            size=f"{_shape(*got.shape[::-1])}, {self.generations} gen",
            cycles=run.cycles,
            share=run.counters["thread_instructions"] / gpu.info.fp32_fmas_per_cycle / run.cycles,
            peak="lanes",
            error=error,
            passed=error == 0,
            output=got,
            frames=frames,
        )


@dataclass(frozen=True)
class MatrixAdd:
    """``a + b`` in FP32."""

    a: np.ndarray
    b: np.ndarray

    def __post_init__(self) -> None:
        if self.a.shape != self.b.shape:
            raise InputError(f"matadd takes one shape twice, got {self.a.shape} and {self.b.shape}")
        _require_elements(a=self.a)

    def run(self, gpu: Device) -> Outcome:
        """Run and check."""
        a, b = gpu.asarray(self.a), gpu.asarray(self.b)
        with gpu.measure() as run:
            c = ops.add(a, b)
        got, expected = c.get(), np.asarray(answers.add(self.a, self.b))
        return Outcome(
            name="matadd",
            size=_shape(*got.shape) or "1",
            cycles=run.cycles,
            share=3 * got.nbytes / gpu.info.dram_bytes_per_cycle / run.cycles,
            peak="DRAM",
            error=largest_error(got, expected),
            passed=_same_bits(got, expected),
            output=got,
        )
