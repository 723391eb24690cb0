"""The contents of an array in the GPU's memory, and views of them."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, Self

import numpy as np

from warploom.arch.errors import Error, IndexingError, InputError
from warploom.runtime.memory import Memory


@contextmanager
def numpy_errors() -> Iterator[None]:
    """NumPy checks shapes, axes and types for us. Raise what it finds as our own errors."""
    try:
        yield
    except Error:
        raise
    except IndexError as error:
        raise IndexingError(str(error)) from error
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(str(error)) from error


class Buffer:
    """Elements from address ``ptr`` on, ``strides`` bytes apart.

    A new one is row-major, and its memory is freed with it. A view keeps its ``base`` alive.
    """

    def __init__(self, memory: Memory, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._memory, self.shape, self.dtype = memory, shape, dtype
        self.strides = tuple(dtype.itemsize * math.prod(shape[n + 1 :]) for n in range(self.ndim))
        self.base: Self | None = None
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

    @property
    def itemsize(self) -> int:
        """The bytes that an element takes."""
        return self.dtype.itemsize

    @property
    def _owner(self) -> Self:
        return self if self.base is None else self.base

    @property
    def _summary(self) -> str:
        return f"<warploom.Array {self.shape} of {self.dtype} at {self.ptr:#x}>"

    def get(self) -> np.ndarray:
        """Copy contiguous elements to the host."""
        raw = self._memory.download(self.ptr, self.nbytes)
        return raw.view(self.dtype).reshape(self.shape)

    def _stand_in(self, raw: np.ndarray | None = None) -> np.ndarray:
        """A NumPy array that lies in ``raw`` as this one does in its owner's bytes."""
        if not self.size:
            return np.empty(self.shape, self.dtype)
        raw = np.empty(self._owner.nbytes, np.uint8) if raw is None else raw
        return np.ndarray(self.shape, self.dtype, raw, self.ptr - self._owner.ptr, self.strides)

    def _viewed_if_possible(self, change: Callable[[np.ndarray], np.ndarray]) -> Self | None:
        """The view that ``change`` makes of a NumPy array, or None if it makes a copy."""
        before = self._stand_in()
        with numpy_errors():
            after = change(before)
        if not isinstance(after, np.ndarray):  # A scalar: NumPy's view of no axes.
            return self._viewed(lambda host: host)
        if after.size and not np.may_share_memory(before, after):
            return None
        view = object.__new__(type(self))
        vars(view).update(vars(self), base=self._owner, shape=after.shape, dtype=after.dtype)
        view.strides = after.strides
        view.ptr += after.ctypes.data - before.ctypes.data if after.size else 0
        return view

    def _viewed(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        view = self._viewed_if_possible(change)
        assert view is not None
        return view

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
        strides = tuple(stride // self.itemsize for stride in self.strides)
        return strides if axis is None else strides[axis]

    def is_contiguous(self) -> bool:
        """Whether the elements follow each other, in row-major order."""
        expected = self.itemsize
        for size, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            if size > 1 and stride != expected:
                return not self.size
            expected *= size
        return True

    @property
    def data(self) -> Self:
        """Itself."""
        return self

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no dimensions has no length")
        return self.shape[0]

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise InputError("a device array does not turn into a NumPy array by itself: call .get()")

    def __reduce__(self) -> NoReturn:
        raise InputError("a device array cannot be copied or pickled: call .get()")

    def _shown(self, show: Callable[[np.ndarray], str]) -> str:
        """Looking at an array launches nothing, and leaves no mark on a measurement."""
        try:
            with self._memory.lock:
                raw = np.array(self._memory.driver.view(self._owner.ptr, self._owner.nbytes))
        except Error:
            return self._summary
        return show(self._stand_in(raw))

    def __repr__(self) -> str:
        return self._shown(repr)

    def __str__(self) -> str:
        return self._shown(str)
