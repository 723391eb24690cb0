"""``ops.fuse``: a function of arrays as one launch."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from warploom.arch.errors import InputError
from warploom.ops.arrays import elementwise
from warploom.ops.arrays.evaluation import address_of, execute, read
from warploom.ops.general import terms
from warploom.ops.general.source import Store
from warploom.runtime import Array
from warploom.runtime.buffer import numpy_errors


class Traced(NDArrayOperatorsMixin):
    """Stands for an array inside a fused function, and notes what is done to it."""

    def __init__(self, term: terms.Term) -> None:
        self._term, self.shape, self.ndim, self.dtype = term, term.shape, term.ndim, term.dtype

    def astype(self, dtype: DTypeLike) -> "Traced":
        """Converted."""
        return Traced(terms.cast(self._term, dtype))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:  # noqa: ANN401
        if method != "__call__" or set(options) - {"dtype"}:
            _refuse(f"{ufunc.__name__} in place, with options or as a reduction")
        with numpy_errors():
            return Traced(elementwise.ufunc_term(ufunc, [*map(_term, inputs)], **options))

    def __array_function__(self, function: Any, _: object, args: Any, options: Any) -> "Traced":  # noqa: ANN401
        if function not in elementwise.FUNCTIONS:
            _refuse(function.__name__)
        with numpy_errors():
            options = {name: _term(value) for name, value in options.items()}
            return Traced(elementwise.FUNCTIONS[function](*map(_term, args), **options))

    def __bool__(self) -> NoReturn:
        _refuse("a branch on an array's values, for which there is np.where")


def _term(value: Any) -> Any:  # noqa: ANN401
    return value._term if isinstance(value, Traced) else value


def _refuse(what: str) -> NoReturn:
    raise InputError(f"fuse takes elementwise operations that make new arrays, not {what}")


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run a function of elementwise operations as one launch, with no array in between.

    It takes device arrays and numbers, and returns an array or a tuple of them. Results of
    different shapes take a launch for each shape.
    """

    def traced(value: object) -> object:
        return Traced(read(value)) if isinstance(value, Array) else value

    @functools.wraps(function)
    def fused(*args: object, **named: object) -> Array | tuple[Array, ...]:
        arrays = [x for x in (*args, *named.values()) if isinstance(x, Array)]
        if not arrays:
            raise InputError("a fused function needs a device array among its arguments")
        device = arrays[0].device
        returned = function(*map(traced, args), **{name: traced(x) for name, x in named.items()})
        results = returned if isinstance(returned, tuple) else (returned,)
        if not all(isinstance(x, Traced) for x in results):
            raise InputError("a fused function returns what it computes from its arrays")
        outs = tuple(device.empty(x.shape, x.dtype) for x in results)
        stores = [Store(address_of(out), x._term) for out, x in zip(outs, results, strict=True)]
        for shape in dict.fromkeys(out.shape for out in outs):
            execute(device, *(store for store in stores if store.address.shape == shape))
        return outs if isinstance(returned, tuple) else outs[0]

    return fused
