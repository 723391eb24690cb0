"""The table of operators, and the shorthand in which they are written."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from warploom.ops.general import terms
from warploom.ops.general.functions import call
from warploom.ops.general.terms import LONG, Term, cast, scalar

Value = Term | float
Function = TypeVar("Function", bound=Callable[..., Any])

OPERATORS: dict[str, Callable[..., Any]] = {}


def operator(names: str) -> Callable[[Function], Function]:
    """Enters a function under each of the names."""

    def register(function: Function) -> Function:
        OPERATORS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def typed(value: Value, dtype: np.dtype) -> Term:
    """A term or a number, in that dtype."""
    if isinstance(value, Term):
        return cast(value, dtype)
    return cast(scalar(value, LONG), dtype) if dtype.kind == "u" else scalar(value, dtype)


def of(name: str, *values: Value) -> Term:
    """A function of terms and numbers, in the dtype of the first term, widened."""
    dtype = terms.widened(next(x.dtype for x in values if isinstance(x, Term)))
    return call(name, *(typed(x, dtype) for x in values))


def either(condition: Term, chosen: Value, other: Value) -> Term:
    """As ``where``, in the dtype of the first of the two that is a term."""
    dtype = next(x.dtype for x in (chosen, other) if isinstance(x, Term))
    return terms.where(condition, typed(chosen, dtype), typed(other, dtype))


def filled(shape: terms.Shape, value: float, dtype: np.dtype) -> Term:
    """One number everywhere."""
    return terms.broadcast(typed(value, dtype), shape)


def with_size(shape: terms.Shape, axis: int, size: int) -> terms.Shape:
    """The shape, changed along one axis."""
    return (*shape[:axis], size, *shape[axis + 1 :])
