"""Reading the arrays of other libraries, without importing any of them."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from warploom.arch.errors import InputError

_OWN_CONVERSIONS = ("__array__", "__array_interface__")


def numpy_dtype(dtype: DTypeLike) -> np.dtype:
    """Also by the name ``bfloat16``, whose library takes as long to import as a GPU to start."""
    if isinstance(dtype, str) and dtype == "bfloat16":
        from ml_dtypes import bfloat16

        return np.dtype(bfloat16)
    return np.dtype(dtype)


def as_numpy(data: Any, dtype: DTypeLike | None) -> np.ndarray:  # noqa: ANN401
    """A NumPy view or copy of a buffer, a DLPack tensor in host memory, or what NumPy takes."""
    try:
        dtype = None if dtype is None else numpy_dtype(dtype)
        if isinstance(data, bytes):  # NumPy would see one string.
            return np.asarray(memoryview(data), dtype)
        if getattr(data, "requires_grad", False):  # PyTorch keeps such a tensor from NumPy.
            data = data.detach()
        if str(getattr(data, "dtype", "")) == "torch.bfloat16":  # By way of FP32, which is exact.
            data = np.asarray(data.float()).astype(numpy_dtype("bfloat16"))
        if hasattr(data, "__dlpack__") and not any(hasattr(data, n) for n in _OWN_CONVERSIONS):
            return np.asarray(np.from_dlpack(data), dtype)
        return np.asarray(data, dtype)
    except (TypeError, ValueError, OverflowError, BufferError, RuntimeError) as error:
        raise InputError(f"cannot make an array of this {type(data).__name__}: {error}") from None
