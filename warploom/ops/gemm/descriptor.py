"""What ``matmul`` can compute, and the checks that turn its arguments into a `Product`."""

from dataclasses import dataclass

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import DTypeLike

from warploom.arch.errors import InputError
from warploom.ops.gemm.problem import is_matrix
from warploom.ops.layout import Layout, View, broadcast, end_of, transposed
from warploom.ops.library import ACTIVATIONS, device_of
from warploom.runtime import Array

FLOATS = [np.dtype(each) for each in (np.float32, np.float16, bfloat16)]
BYTES = [np.dtype(np.int8), np.dtype(np.uint8)]
INPUTS = [*FLOATS[1:], *BYTES]
TF32 = "tf32"  # An input that is no dtype: it is stored as float32.
_OUTPUTS = [*FLOATS, np.dtype(np.int32), np.dtype(np.int8)]


@dataclass(frozen=True, kw_only=True, eq=False)
class Descriptor:
    """``activation(alpha * row_scale * column_scale * (a @ b) + bias + beta * c)``, and its types.

    Attributes:
        inputs: What the array multiplies: float16, bfloat16, ``"tf32"``, int8 or uint8; by default
            the type of ``a``. Operands of another float type are rounded to it on the GPU.
        output: float32, float16, bfloat16, int32 or int8, which saturates; by default the sums'.
        transpose_a: ``a`` is given as ``(..., k, m)``.
        transpose_b: ``b`` is given as ``(..., n, k)``.
        transpose_d: The result is stored as ``(..., n, m)``.
        layout_a: Where ``a`` lies in its array, if it is not all of that.
        layout_b: The same for ``b``.
        layout_c: The same for ``c``.
        layout_d: The same for the result, in ``out``.
        alpha: Scales the product.
        beta: Scales ``c``.
        row_scale: ``m`` float32 factors.
        column_scale: ``n`` float32 factors.
        bias: ``n`` floats.
        activation: relu, gelu, gelu_tanh, silu, sigmoid or tanh.
    """

    inputs: DTypeLike | None = None
    output: DTypeLike | None = None
    transpose_a: bool = False
    transpose_b: bool = False
    transpose_d: bool = False
    layout_a: Layout | None = None
    layout_b: Layout | None = None
    layout_c: Layout | None = None
    layout_d: Layout | None = None
    alpha: float = 1.0
    beta: float = 1.0
    row_scale: Array | None = None
    column_scale: Array | None = None
    bias: Array | None = None
    activation: str | None = None

    def __post_init__(self) -> None:
        if self.inputs is not None and not is_tf32(self.inputs):
            require_one_of("inputs", self.inputs, INPUTS, TF32)
        if self.output is not None:
            require_one_of("output", self.output, _OUTPUTS)
        for name in ("alpha", "beta"):
            value = getattr(self, name)
            is_number = isinstance(value, int | float | np.integer | np.floating)
            if not (is_number and abs(float(value)) <= float(np.finfo(np.float32).max)):
                raise InputError(f"matmul: {name} must be a finite FP32 number, got {value!r}")
        if self.activation not in (None, *ACTIVATIONS):
            known = ", ".join(ACTIVATIONS)
            raise InputError(f"matmul: activation must be one of {known}, got {self.activation!r}")


def is_tf32(inputs: DTypeLike | None) -> bool:
    """Whether a descriptor's ``inputs`` ask for TF32."""
    return isinstance(inputs, str) and inputs == TF32


def require_one_of(name: str, dtype: DTypeLike, allowed: list[np.dtype], *others: str) -> None:
    """Refuse any other dtype. The message also names the ``others`` that the caller takes."""
    try:
        found = np.dtype(dtype)
    except (TypeError, ValueError):
        found = None
    if found is None or found not in allowed:
        *most, last = *map(str, allowed), *others
        known = f"{', '.join(most)} or {last}" if most else last
        raise InputError(f"matmul: {name} must be {known}, got {dtype if found is None else found}")


def matrices(name: str, array: Array, layout: Layout | None, transpose: bool) -> View:
    """An operand as the formula has it, ``(..., rows, columns)``."""
    if not isinstance(layout, Layout | None):
        raise InputError(f"matmul: the layout of {name} must be a Layout, got {layout!r}")
    layout = layout or Layout(array.shape)
    if len(layout.shape) < 2:
        raise InputError(f"matmul: {name} must be m x k, or a batch of such; got {layout.shape}")
    if 0 in layout.shape:
        raise InputError(f"matmul: every size must be at least 1, got {layout.shape} for {name}")
    if end_of(layout) > array.size:
        reach = f"reaches {end_of(layout)} elements, and its array has {array.size}"
        raise InputError(f"matmul: the layout of {name} {reach}")
    view = View(array.ptr, array.dtype, transposed(layout) if transpose else layout)
    if not is_matrix(view.layout):
        rule = f"one of the last two strides of {name} must be 1, since tiles move by rows"
        raise InputError(f"matmul: {rule}; got {layout.strides}")
    return view


def result_shape(a: View, b: View) -> tuple[int, ...]:
    """Leading dimensions broadcast as in NumPy."""
    shapes = f"got {a.shape} and {b.shape}"
    if a.shape[-1] != b.shape[-2]:
        raise InputError(f"matmul: a must be m x k and b k x n, {shapes}")
    try:
        return (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    except ValueError:
        raise InputError(f"matmul: the batches of a and b do not broadcast, {shapes}") from None


def batched(view: View, shape: tuple[int, ...]) -> View:
    """Repeated over the leading dimensions of ``shape``."""
    return view._replace(layout=broadcast(view.layout, (*shape[:-2], *view.shape[-2:])))


def vector(name: str, array: Array | None, beside: Array, length: int) -> View | None:
    """A scale or the bias, if there is one."""
    if array is None:
        return None
    device_of("matmul", a=beside, **{name: array})
    require_one_of(name, array.dtype, FLOATS if name == "bias" else FLOATS[:1])
    if array.shape != (length,):
        raise InputError(f"matmul: {name} must have the shape ({length},), got {array.shape}")
    return View.of(array)
