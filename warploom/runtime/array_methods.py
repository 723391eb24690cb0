"""The methods and operators that a device array shares with NumPy's and CuPy's."""

import operator
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from warploom.arch.errors import InputError
from warploom.runtime.buffer import Buffer, numpy_errors
from warploom.runtime.host_data import numpy_dtype

# The kernels are built on this package, so they plug in by name.
_OPERATIONS = "warploom.ops.arrays.dispatch"


def operate(name: str, *args: object, **options: object) -> Any:  # noqa: ANN401
    """Call a function of the module that has the kernels."""
    with numpy_errors():
        return getattr(pkgutil.resolve_name(_OPERATIONS), name)(*args, **options)


def _as_method(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Buffer, *args: object, **options: object) -> Any:  # noqa: ANN401
        return function(self, *args, **options)

    method.__name__, method.__doc__ = function.__name__, f"As ``np.{function.__name__}``."
    return method


def _is_comparable(other: object) -> bool:
    return isinstance(other, int | float | complex | list | np.generic) or hasattr(
        other, "__array_ufunc__"
    )


class ArrayMethods(Buffer, NDArrayOperatorsMixin):
    """Each of these makes a view, or launches kernels and waits for them."""

    sum = _as_method(np.sum)
    prod = _as_method(np.prod)
    mean = _as_method(np.mean)
    var = _as_method(np.var)
    std = _as_method(np.std)
    min = _as_method(np.min)
    max = _as_method(np.max)
    argmin = _as_method(np.argmin)
    argmax = _as_method(np.argmax)
    any = _as_method(np.any)
    all = _as_method(np.all)
    cumsum = _as_method(np.cumsum)
    nonzero = _as_method(np.nonzero)
    take = _as_method(np.take)
    dot = _as_method(np.dot)
    round = _as_method(np.round)
    squeeze = _as_method(np.squeeze)
    swapaxes = _as_method(np.swapaxes)
    diagonal = _as_method(np.diagonal)

    @property
    def T(self) -> Self:  # noqa: N802
        """A view with the axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> Self:  # noqa: N802
        """A view with the last two axes swapped."""
        return self._viewed(lambda host: host.mT)

    def transpose(self, *axes: Any) -> Self:  # noqa: ANN401
        """A view with the axes in this order."""
        return self._viewed(lambda host: host.transpose(*axes))

    def reshape(self, *shape: Any) -> Self:  # noqa: ANN401
        """The same elements in row-major order: a view, unless strides cannot say that."""
        view = self._viewed_if_possible(lambda host: host.reshape(*shape))
        return self.copy().reshape(*shape) if view is None else view

    def ravel(self) -> Self:
        """The elements as a contiguous vector: a view, if they are contiguous already."""
        return (self if self.is_contiguous() else self.copy()).reshape(-1)

    def flatten(self) -> Self:
        """A copy as a vector."""
        return self.copy().reshape(-1)

    def view(self, dtype: DTypeLike | None = None) -> Self:
        """The same bytes, as elements of another dtype."""
        return self._viewed(
            lambda host: host.view(self.dtype if dtype is None else numpy_dtype(dtype))
        )

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Self:
        """A row-major copy of another dtype."""
        return operate("astype", self, dtype, copy=copy)

    def copy(self) -> Self:
        """A row-major copy."""
        return self.astype(self.dtype)

    def clip(self, min: object = None, max: object = None, out: Self | None = None) -> Self:
        """As ``np.clip``."""
        return operate("function", self, np.clip, (self, min, max), {"out": out})

    def fill(self, value: object) -> None:
        """Set every element."""
        self[...] = value

    def get(self) -> np.ndarray:
        """Copy the array to the host. The GPU first packs a view that is not contiguous."""
        return Buffer.get(self if self.is_contiguous() else self.copy())

    def item(self) -> Any:  # noqa: ANN401
        """The only element, as a number of Python's."""
        if self.size != 1:
            raise InputError(f"only an array of one element is a number, and this has {self.size}")
        return self.get().item()

    def tolist(self) -> Any:  # noqa: ANN401
        """The elements, as nested lists."""
        return self.get().tolist()

    def zero_(self) -> None:
        """Have the host copy zeros in, or the GPU write them into a view with gaps."""
        if self.is_contiguous():
            self._memory.upload(self.ptr, np.broadcast_to(np.uint8(0), self.nbytes))
        else:
            self.fill(np.zeros((), self.dtype))

    def copy_(self, source: "ArrayMethods") -> None:
        """Take the contents of an array of the same shape and type, through the host."""
        if (source.shape, source.dtype) != (self.shape, self.dtype):
            raise InputError(f"cannot copy {source._summary} into {self._summary}")
        if self.is_contiguous():
            self._memory.upload(self.ptr, source.get().reshape(-1).view(np.uint8))
        else:
            self.fill(source.get())

    def __getitem__(self, index: object) -> Self:
        return operate("getitem", self, index)

    def __setitem__(self, index: object, value: object) -> None:
        operate("setitem", self, index, value)

    def __iter__(self) -> Iterator[Self]:
        return (self[n] for n in range(len(self)))

    def __contains__(self, value: object) -> bool:
        return _is_comparable(value) and bool((self == value).any())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:  # noqa: ANN401
        return operate("ufunc", self, ufunc, method, inputs, options)

    def __array_function__(self, function: object, _: object, args: object, options: object) -> Any:  # noqa: ANN401
        return operate("function", self, function, args, options)

    def __eq__(self, other: Any) -> Any:  # noqa: ANN401
        return super().__eq__(other) if _is_comparable(other) else NotImplemented

    def __ne__(self, other: Any) -> Any:  # noqa: ANN401
        return super().__ne__(other) if _is_comparable(other) else NotImplemented

    def __hash__(self) -> int:
        """By identity. No two arrays have the same hash, so a dictionary never compares them."""
        return id(self)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise InputError(f"{self.size} elements are neither true nor false: use any() or all()")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(f"only an integer array of no axes is an index, not {self._summary}")
        return operator.index(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)
