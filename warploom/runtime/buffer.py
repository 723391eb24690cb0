"""The contents of an array in the GPU's memory."""

import math
from typing import NoReturn, Self

import numpy as np

from warploom.arch.errors import InputError
from warploom.runtime.memory import Memory


class Buffer:
    """Row-major elements at address ``ptr``, whose memory is freed with this object."""

    def __init__(self, memory: Memory, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._memory, self.shape, self.dtype = memory, shape, dtype
        self.ptr = memory.allocate(self, self.nbytes)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take."""
        return self.size * self.dtype.itemsize

    def get(self) -> np.ndarray:
        """Copy the array to the host."""
        raw = self._memory.download(self.ptr, self.nbytes)
        return raw.view(self.dtype).reshape(self.shape)

    # What Triton, and host code that was written for it, call on a tensor of PyTorch's.

    def data_ptr(self) -> int:
        """``ptr``."""
        return self.ptr

    def numel(self) -> int:
        """``size``."""
        return self.size

    def element_size(self) -> int:
        """In bytes."""
        return self.dtype.itemsize

    def stride(self, axis: int | None = None) -> int | tuple[int, ...]:
        """The elements from one index to the next: along an axis, or along each."""
        strides = tuple(math.prod(self.shape[n + 1 :]) for n in range(self.ndim))
        return strides if axis is None else strides[axis]

    def is_contiguous(self) -> bool:
        """Always."""
        return True

    @property
    def data(self) -> Self:
        """Itself."""
        return self

    def zero_(self) -> None:
        """Have the host copy zeros in."""
        self._memory.upload(self.ptr, np.broadcast_to(np.uint8(0), self.nbytes))

    def copy_(self, source: "Buffer") -> None:
        """Take the contents of an array of the same shape and type, through the host."""
        if (source.shape, source.dtype) != (self.shape, self.dtype):
            raise InputError(f"cannot copy {source!r} into {self!r}")
        self._memory.upload(self.ptr, source.get().reshape(-1).view(np.uint8))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no dimensions has no length")
        return self.shape[0]

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise InputError("a device array does not turn into a NumPy array by itself: call .get()")

    def __reduce__(self) -> NoReturn:
        raise InputError("a device array cannot be copied or pickled: call .get()")

    def __repr__(self) -> str:
        return f"<warploom.Array {self.shape} of {self.dtype} at {self.ptr:#x}>"
