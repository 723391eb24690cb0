"""``ops.matmul``: one call for the plain product, a descriptor and an explicit schedule."""

import numpy as np
from ml_dtypes import bfloat16

from warploom.arch.errors import InputError
from warploom.ops import layers
from warploom.ops.gemm.descriptor import (
    BYTES,
    FLOATS,
    INPUTS,
    Descriptor,
    batched,
    is_tf32,
    matrices,
    require_one_of,
    result_shape,
    vector,
)
from warploom.ops.gemm.launch import gemm
from warploom.ops.gemm.problem import Product, is_turned
from warploom.ops.gemm.schedule import Schedule
from warploom.ops.layout import Layout, View, overlaps_itself
from warploom.ops.library import device_of, run
from warploom.runtime import Array


def matmul(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    descriptor: Descriptor | None = None,
    schedule: Schedule | str | None = None,
    out: Array | None = None,
) -> Array:
    """``c + a @ b``: FP16 or BF16 matrices into FP32, or bytes into INT32, batched as in NumPy.

    Each matrix of bytes is int8 or uint8 by itself. FP32 matrices need a descriptor that says what
    to round them to, such as TF32. The sums start from ``c`` and run in order of k, rounded as
    ``Config.numerics`` says.

    Args:
        a: ``(..., m, k)``.
        b: ``(..., k, n)``.
        c: ``(m, n)``, or of the result's shape.
        descriptor: Other types, transposes, strides, scales, a bias and an activation.
        schedule: A `Schedule` of tiles and the like, or ``"tuned"`` to have the best measured.
        out: An array for the result, in place of a new one.
    """
    others = {name: x for name, x in [("c", c), ("out", out)] if x is not None}
    device, what = device_of("matmul", a=a, b=b, **others), descriptor or Descriptor()
    if not isinstance(what, Descriptor):
        raise InputError(f"matmul: descriptor must be a Descriptor, got {type(what).__name__}")
    if not (isinstance(schedule, Schedule | None) or schedule == "tuned"):
        raise InputError(f"matmul: schedule must be a Schedule or 'tuned', got {schedule!r}")
    if out is not None and (_overlap(out, a) or _overlap(out, b)):
        raise InputError("matmul: out cannot be a or b, which are read while it is written")
    if out is not None and c is not None and out.ptr != c.ptr and _overlap(out, c):
        raise InputError("matmul: out can be c only with the same layout")

    inputs, tf32 = _inputs(a, b, what), is_tf32(what.inputs)
    left, right = (
        device.empty(x.shape, inputs) if tf32 or x.dtype not in (inputs, *BYTES) else x
        for x in (a, b)
    )
    product, out = _product(left, right, c, out, what)
    if schedule == "tuned":
        from warploom.ops.gemm.tuner import Tuner  # It brings the simulator with it.

        schedule = Tuner(device.config).best(product)
    assert not isinstance(schedule, str)
    rounding = "tf32" if tf32 else "copy"
    roundings = [
        launch
        for given, rounded in [(a, left), (b, right)]
        if given is not rounded
        for launch in layers.elementwise(device, rounding, View.of(rounded), View.of(given))
    ]
    run(*roundings, *gemm(device, product, schedule))
    return out


def _overlap(x: Array, y: Array) -> bool:
    return x.ptr < y.ptr + y.nbytes and y.ptr < x.ptr + x.nbytes


def _inputs(a: Array, b: Array, what: Descriptor) -> np.dtype:
    """The dtype in which the array is given ``a``."""
    if what.inputs is None and a.dtype == np.float32:
        raise InputError(
            "matmul: a must be float16, bfloat16 or int8, got float32; a Descriptor with"
            " inputs='tf32' or inputs='float16' has it rounded"
        )
    if what.inputs is None:
        require_one_of("a", inputs := a.dtype, INPUTS)
    else:
        inputs = np.dtype(np.float32 if is_tf32(what.inputs) else what.inputs)
    as_given = what.inputs is None or inputs in BYTES
    require_one_of("a", a.dtype, [inputs] if as_given else FLOATS)
    require_one_of("b", b.dtype, BYTES if inputs in BYTES else [inputs] if as_given else FLOATS)
    if inputs in (bfloat16, np.float32) and not a.device.config.bf16:
        name = what.inputs if is_tf32(what.inputs) else inputs
        raise InputError(f"matmul: {name} needs an array that has it: set bf16 in the config")
    return inputs


def _product(
    a: Array, b: Array, c: Array | None, out: Array | None, what: Descriptor
) -> tuple[Product, Array]:
    left = matrices("a", a, what.layout_a, what.transpose_a)
    right = matrices("b", b, what.layout_b, what.transpose_b)
    *batch, m, n = shape = result_shape(left, right)
    sums = np.dtype(np.int32 if a.dtype in BYTES else np.float32)
    output = np.dtype(what.output) if what.output else sums if out is None else out.dtype
    require_one_of("the result", output, [*FLOATS, *{sums} - {*FLOATS}, np.dtype(np.int8)])
    if out is None and what.layout_d:
        raise InputError("matmul: layout_d says where the result lies in out, so it needs out")
    if out is None:
        out = a.device.empty((*batch, n, m) if what.transpose_d else shape, output)
    require_one_of("out", out.dtype, [output])
    d = matrices("out", out, what.layout_d, what.transpose_d)
    if d.shape != shape or overlaps_itself(d.layout):
        raise InputError(f"matmul: out must have room of its own for {shape}, got {d.layout}")

    product = Product(
        a=batched(left, shape),
        b=batched(right, shape),
        c=None if c is None else _addend(c, what, d, sums),
        d=d,
        row_scale=vector("row_scale", what.row_scale, a, m),
        column_scale=vector("column_scale", what.column_scale, a, n),
        bias=vector("bias", what.bias, a, n),
        alpha=float(what.alpha),
        beta=float(what.beta),
        activation=what.activation,
    )
    extras = product.row_scale, product.column_scale, product.bias, product.activation
    if output == np.int32 and (any(extras) or product.alpha != 1 or product.beta != 1):
        raise InputError("matmul: scales, a bias and an activation need an output other than int32")
    return product, out


def _addend(c: Array, what: Descriptor, d: View, sums: np.dtype) -> View | None:
    require_one_of("c", c.dtype, [sums] if d.dtype == np.int32 else [*{sums} - {*FLOATS}, *FLOATS])
    if (found := (what.layout_c or Layout(c.shape)).shape) not in (d.shape, d.shape[-2:]):
        raise InputError(f"matmul: c must have the result's shape {d.shape}, got {found}")
    view = batched(matrices("c", c, what.layout_c, False), d.shape)
    if is_turned(view):
        raise InputError(f"matmul: the last stride of c must be 1, got {view.layout.strides}")
    if view.base == d.base and view.layout != d.layout:
        raise InputError("matmul: out can be c only with the same layout")
    return view if what.beta else None  # As in BLAS, even NaN in it does not count then.


def check_shapes(a: Array, b: Array) -> None:
    """Refuse operands that make no product of two single matrices."""
    if a.ndim != 2 or b.ndim != 2:
        raise InputError(f"matmul: a must be m x k and b k x n, got {a.shape} and {b.shape}")
    result_shape(matrices("a", a, None, False), matrices("b", b, None, False))
