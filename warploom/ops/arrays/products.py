"""``a @ b`` and ``dot``."""

import numpy as np

from warploom.arch.errors import InputError
from warploom.ops.arrays.elementwise import common_type, ufunc_term
from warploom.ops.arrays.evaluation import astype, evaluate, into, read
from warploom.ops.gemm.descriptor import Descriptor
from warploom.ops.gemm.matmul import matmul as on_the_tensor_core
from warploom.ops.general import terms
from warploom.ops.library import is_packed
from warploom.runtime import Array


def matmul(a: Array, b: Array) -> Array:
    """FP16 and BF16 go to the tensor core. It would round or refuse the rest: the lanes do it."""
    if not (isinstance(a, Array) and isinstance(b, Array) and a.ndim and b.ndim):
        raise InputError("@ takes two device arrays (asarray), each with at least one axis")
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    if left.shape[-1] != right.shape[-2]:
        raise InputError(f"@ takes m x k and k x n, got {a.shape} and {b.shape}")
    dtype = common_type(read(a), read(b))
    is_native = dtype == np.float16 or (dtype in terms.NARROW and a.device.config.bf16)
    if is_native and a.size and b.size:
        (left, turn_a), (right, turn_b) = _stored(left, dtype), _stored(right, dtype)
        what = Descriptor(output=dtype, transpose_a=turn_a, transpose_b=turn_b)
        result = on_the_tensor_core(left, right, descriptor=what)
    else:
        sums = terms.product(terms.cast(read(left), dtype), terms.cast(read(right), dtype))
        result = evaluate(a.device, terms.cast(sums, dtype))
    return result[..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)]


def _stored(x: Array, dtype: np.dtype) -> tuple[Array, bool]:
    """A row-major array, and whether it holds the transpose."""
    if x.dtype == dtype and not is_packed(x) and is_packed(x.mT):
        return x.mT, True
    return astype(x, dtype, copy=not is_packed(x)), False


def dot(a: Array, b: Array, out: Array | None = None) -> Array:
    """As in NumPy."""
    if not (np.ndim(a) and np.ndim(b)):
        device = a.device if isinstance(a, Array) else b.device
        return into(out, evaluate(device, ufunc_term(np.multiply, [a, b])))
    if isinstance(a, Array) and np.ndim(b) > 2:  # Each row of a meets each matrix of b.
        rows = a.reshape(*a.shape[:-1], *[1] * (b.ndim - 1), a.shape[-1])
        return into(out, matmul(rows, b)[..., 0, :])
    return into(out, matmul(a, b))
