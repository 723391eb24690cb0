"""A matrix product with all its shapes, types and strides known: what a schedule is chosen for."""

from dataclasses import dataclass

import numpy as np

from warploom.ops.layout import Layout, View


@dataclass(frozen=True, kw_only=True)
class Product:
    """``d = activation(alpha * row_scale * column_scale * (a @ b) + bias + beta * c)``.

    The matrices have the same leading dimensions, and `is_matrix` holds for each.
    """

    a: View
    b: View
    d: View
    c: View | None = None
    row_scale: View | None = None
    column_scale: View | None = None
    bias: View | None = None
    alpha: float = 1.0
    beta: float = 1.0
    activation: str | None = None

    @property
    def sums(self) -> np.dtype:
        """The type in the accumulators."""
        return np.dtype(np.int32 if self.a.dtype.kind in "iu" else np.float32)

    @property
    def has_epilogue(self) -> bool:
        """Whether the sums need the lanes. Otherwise they start from ``c``, and are the result."""
        extras = self.row_scale, self.column_scale, self.bias, self.activation
        plain_c = self.c is None or (self.c.dtype == self.sums and self.beta == 1)
        plain_d = self.d.dtype == self.sums and not is_turned(self.d)
        return any(extras) or self.alpha != 1 or not (plain_c and plain_d)


def is_turned(matrix: View) -> bool:
    """Whether it is stored column by column."""
    return matrix.layout.strides[-1] != 1


def is_matrix(layout: Layout) -> bool:
    """Whether the copy engines can move it: its rows or its columns are unbroken."""
    return layout.shape[-2] == 1 or 1 in layout.strides[-2:]


def pitch_of(matrix: View) -> int:
    """Elements from one row as stored to the next."""
    return matrix.layout.strides[-1 if is_turned(matrix) else -2]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """All of a `Product` that matters for its speed. Sizes and pitches of operands are in bytes."""

    m: int
    n: int
    k: int
    batch: int
    element: int
    result: int
    pitches: tuple[int, int, int]  # Of a, b and d.
    turned: tuple[bool, bool, bool]
    addend: bool
    epilogue: bool
    activation: bool

    @property
    def rows_at_once(self) -> int:
        """That a lane of the epilogue works on."""
        return 8 if self.m > 2 or not self.epilogue else 1

    @staticmethod
    def of(product: Product) -> "Problem":
        """Leave out where it lies and what it holds."""
        a, b, d = product.a, product.b, product.d
        return Problem(
            m=d.shape[-2],
            n=d.shape[-1],
            k=a.shape[-1],
            batch=int(np.prod(d.shape[:-2])),
            element=a.dtype.itemsize,
            result=d.dtype.itemsize,
            pitches=(_pitch_bytes(a), _pitch_bytes(b), _pitch_bytes(d)),
            turned=(is_turned(a), is_turned(b), is_turned(d)),
            addend=product.c is not None,
            epilogue=product.has_epilogue,
            activation=product.activation not in (None, "relu"),
        )


def _pitch_bytes(matrix: View) -> int:
    return pitch_of(matrix) * matrix.dtype.itemsize
