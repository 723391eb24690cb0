"""The elementwise functions, by NumPy's names, as C++."""

from warploom.arch.errors import InputError
from warploom.ops.general.terms import BOOL, Term, apply, is_float

_SAME_NAME = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh rint fabs"
_INVERSES = "sin cos tan sinh cosh tanh"

_OF_FLOATS = {
    **{name: name + "({0})" for name in _SAME_NAME.split()},
    **{f"arc{name}": f"a{name}({{0}})" for name in _INVERSES.split()},
    **{name: name + "({0})" for name in ("floor", "ceil", "trunc", "erf", "erfc", "rsqrt")},
    **{name: name + "({0}, {1})" for name in ("hypot", "copysign", "fmax", "fmin")},
    "arctan2": "atan2({0}, {1})",
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "power": "pow({0}, {1})",
    "square": "{0} * {0}",
    "reciprocal": "1 / {0}",
    "negative": "-{0}",
    "absolute": "fabs({0})",
    "to_tf32": "to_tf32({0})",
    "sign": "{0} != {0} ? {0} : ({0} > 0) - ({0} < 0)",
}
_OF_INTEGERS = {
    **dict.fromkeys(("floor", "ceil", "trunc"), "{0}"),
    "add": "{U}({0}) + {U}({1})",
    "subtract": "{U}({0}) - {U}({1})",
    "multiply": "{U}({0}) * {U}({1})",
    "truncated_divide": "truncated_quotient({0}, {1})",
    "power": "whole_power<{U}>({0}, {1})",
    "square": "{U}({0}) * {U}({0})",
    "negative": "-{U}({0})",
    "absolute": "{0} < 0 ? -{U}({0}) : {0}",
    "sign": "({0} > 0) - ({0} < 0)",
    "fmax": "maximum({0}, {1})",
    "fmin": "minimum({0}, {1})",
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "invert": "{U}({0}) ^ ~{U}(0)",
    "scramble": "scrambled({0})",
    "left_shift": "{U}({1}) < 8 * sizeof({T}) ? {U}({0}) << {1} : 0",
    "right_shift": "{U}({1}) < 8 * sizeof({T}) ? {0} >> {1} : -{T}({0} < 0)",
}
_OF_BOTH = {
    "positive": "{0}",
    "conjugate": "{0}",
    "maximum": "maximum({0}, {1})",
    "minimum": "minimum({0}, {1})",
    "floor_divide": "floored_quotient({0}, {1})",
    "remainder": "floored_rest({0}, {1})",
    "fmod": "truncated_rest({0}, {1})",
}
COMPARISONS = {
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
}
_PREDICATES = {
    **COMPARISONS,
    "logical_and": "bool({0}) & bool({1})",
    "logical_or": "bool({0}) | bool({1})",
    "logical_xor": "bool({0}) != bool({1})",
    "logical_not": "!{0}",
    "isnan": "{0} != {0}",
    "isinf": "{0} == {0} && {0} - {0} != 0",
    "isfinite": "{0} - {0} == 0",
    "signbit": "signbit({0})",
}


#: The function behind each expression.
NAMES = {
    code: name
    for table in (_OF_FLOATS, _OF_INTEGERS, _OF_BOTH, _PREDICATES)
    for name, code in table.items()
}


def call(name: str, *terms: Term) -> Term:
    """A function of terms of one dtype. That is also the result's, unless it is a truth value."""
    dtype = terms[0].dtype
    if name == "invert" and dtype == BOOL:
        name = "logical_not"
    if name in _PREDICATES:
        return apply(_PREDICATES[name], BOOL, *terms)
    code = _OF_BOTH.get(name) or (_OF_FLOATS if is_float(dtype) else _OF_INTEGERS).get(name)
    if code is None:
        raise InputError(f"the GPU has no kernel for {name} of {dtype}")
    return apply(code, dtype, *terms)
