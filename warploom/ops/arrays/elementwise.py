"""NumPy's ufuncs, ``where`` and ``clip`` as terms, with NumPy's promotion of types."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from warploom.arch.errors import InputError
from warploom.ops.arrays.evaluation import is_number, read
from warploom.ops.general import terms
from warploom.ops.general.functions import COMPARISONS, call
from warploom.ops.general.terms import BOOL, INT, NARROW, SINGLE, Term
from warploom.runtime import Array

Operand = Term | int | float  # Python's numbers take the type of what they meet.

_HALF, _BFLOAT = NARROW


def operand(value: Any) -> Operand:  # noqa: ANN401
    """Anything that can stand in a formula."""
    if isinstance(value, Term) or type(value) in (int, float):
        return value
    if isinstance(value, Array):
        return read(value)
    if is_number(value):
        return terms.scalar(value, np.asarray(value).dtype.newbyteorder("="))
    kind = "NumPy array" if isinstance(value, np.ndarray) else type(value).__name__
    raise InputError(f"an operand is a device array (asarray) or a real number, got a {kind}")


def typed(value: Operand, dtype: DTypeLike) -> Term:
    """Converted to a dtype."""
    return terms.cast(value, dtype) if isinstance(value, Term) else terms.scalar(value, dtype)


class _Promotion:
    """NumPy has no rules for bfloat16. It gets those of float16, and the two meet in float32."""

    def __init__(self, *dtypes: np.dtype) -> None:
        self._alone = _BFLOAT in dtypes and _HALF not in dtypes

    def asked(self, dtype: np.dtype) -> np.dtype:
        return dtype if dtype != _BFLOAT else _HALF if self._alone else SINGLE

    def answered(self, dtype: np.dtype) -> np.dtype:
        return _BFLOAT if self._alone and dtype == _HALF else dtype


def common_type(*values: Operand) -> np.dtype:
    """As ``np.result_type``."""
    rule = _Promotion(*(x.dtype for x in values if isinstance(x, Term)))
    asked = (rule.asked(x.dtype) if isinstance(x, Term) else x for x in values)
    return rule.answered(np.result_type(*asked))


def require_same_kind(result: np.dtype, out: np.dtype) -> None:
    """Refuse, as NumPy does, to put floats into integers, say."""
    if not np.can_cast(terms.widened(result), terms.widened(out), "same_kind"):
        raise InputError(f"a result of {result} cannot go into an array of {out}")


def ufunc_term(ufunc: np.ufunc, values: Sequence[object], dtype: DTypeLike | None = None) -> Term:
    """A ufunc of one result."""
    name, given = ufunc.__name__, [operand(value) for value in values]
    if ufunc.nout != 1 or ufunc.signature:
        raise InputError(f"the GPU has no elementwise kernel for {name}")
    wanted = [] if dtype is None else [np.dtype(dtype)]
    rule = _Promotion(*(x.dtype for x in given if isinstance(x, Term)), *wanted)
    asked = [rule.asked(x.dtype) if isinstance(x, Term) else type(x) for x in given]
    fixed: Any = {"signature": (*[None] * ufunc.nin, rule.asked(*wanted))} if wanted else {}
    *loop, _ = map(rule.answered, ufunc.resolve_dtypes((*asked, None), **fixed))
    if name in COMPARISONS and loop[0].kind in "iu":
        return _compared(name, given, loop)
    if name == "power" and not isinstance(given[1], Term):
        if given[1] < 0 and loop[0].kind in "iu":
            raise InputError("integers have no negative integer powers")
        if special := {2: "square", 0.5: "sqrt"}.get(given[1]):
            return call(special, typed(given[0], loop[0]))
    return call(name, *map(typed, given, loop))


def _compared(name: str, given: list[Operand], loop: list[np.dtype]) -> Term:
    """Integers compare by their values, also where no one dtype holds both."""
    zero = terms.scalar(0, INT)
    for side, value, other, dtype in zip((1, -1), given, reversed(given), loop, strict=True):
        limits = np.iinfo(dtype)
        if (
            isinstance(other, Term)
            and isinstance(value, int)
            and not limits.min <= value <= limits.max
        ):
            sign = terms.scalar(side if value > 0 else -side, INT)
            return call(name, terms.broadcast(sign, other.shape), zero)
    a, b = map(typed, given, loop)
    if a.dtype == b.dtype:
        return call(name, a, b)
    order = "{0} < 0 ? -1 : {1} < 0 ? 1 : (uint64({0}) > uint64({1})) - (uint64({0}) < uint64({1}))"
    return call(name, terms.apply(order, INT, a, b), zero)


def where(condition: object, x: object, y: object, /) -> Term:
    """As ``np.where``."""
    chosen, other = operand(x), operand(y)
    dtype = common_type(chosen, other)
    return terms.where(typed(operand(condition), BOOL), typed(chosen, dtype), typed(other, dtype))


def clip(a: object, a_min: object = None, a_max: object = None) -> Term:
    """As ``np.clip``."""
    term = operand(a)
    for ufunc, bound in [(np.maximum, a_min), (np.minimum, a_max)]:
        term = term if bound is None else ufunc_term(ufunc, [term, bound])
    return typed(term, common_type(term))


def rounded(a: object, decimals: int = 0) -> Term:
    """As ``np.round``."""
    term = operand(a)
    term = typed(term, dtype := common_type(term))
    if not terms.is_float(dtype) and decimals >= 0:
        return term
    if not decimals:
        return call("rint", term)
    there, back = (np.multiply, np.divide) if decimals > 0 else (np.divide, np.multiply)
    factor = 10.0 ** abs(decimals)
    return terms.cast(
        ufunc_term(back, [call("rint", ufunc_term(there, [term, factor])), factor]), dtype
    )


#: NumPy's elementwise functions that are no ufuncs.
FUNCTIONS = {np.where: where, np.clip: clip, np.round: rounded, np.around: rounded}
