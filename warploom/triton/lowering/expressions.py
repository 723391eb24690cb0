"""Each operation on single elements, as an expression of C.

Triton's integers have no sign, and wrap: each operation says how it reads them.
"""

import re
import struct

from warploom.triton.lowering.ir import ANCHORS, HINTS, VIEWS, Op, bytes_of
from warploom.triton.lowering.libdevice import library_function

_TYPES = {
    "i1": "bool",
    "i8": "signed char",
    "i16": "short",
    "i32": "int",
    "i64": "long long",
    "f16": "_Float16",
    "bf16": "tl::bf16",
    "f32": "float",
    "f64": "double",
}
_UNSIGNED = {
    "i1": "(unsigned)",
    "i8": "(unsigned)(unsigned char)",
    "i16": "(unsigned)(unsigned short)",
    "i32": "(unsigned)",
    "i64": "(unsigned long long)",
}

# Operands are spelled as they are, and with s, u or f: signed, unsigned, or a float or a double.
_FORMS = {
    "addi": "{u0} + {u1}",
    "subi": "{u0} - {u1}",
    "muli": "{u0} * {u1}",
    "divsi": "{s0} / {s1}",
    "divui": "{u0} / {u1}",
    "remsi": "{s0} % {s1}",
    "remui": "{u0} % {u1}",
    "andi": "{0} & {1}",
    "ori": "{0} | {1}",
    "xori": "{0} ^ {1}",
    "shli": "tl::shift_left({u0}, {u1})",
    "shrui": "tl::shift_right({u0}, {u1})",
    "shrsi": "tl::shift_signed({s0}, {u1})",
    "minsi": "::min({s0}, {s1})",
    "minui": "::min({u0}, {u1})",
    "maxsi": "::max({s0}, {s1})",
    "maxui": "::max({u0}, {u1})",
    "absi": "{s0} < 0 ? -{u0} : {u0}",
    "mulhiui": "tl::high_product({u0}, {u1})",
    "extsi": "{s0}",
    "extui": "{u0}",
    "trunci": "{0}",
    "fptosi": "{f0}",
    "fptoui": "(tl::Bits<{type}>){f0}",
    "extf": "{f0}",
    "truncf": "{f0}",
    "addf": "{0} + {1}",
    "subf": "{0} - {1}",
    "mulf": "{0} * {1}",
    "negf": "-{0}",
    "divf": "{f0} / {f1}",
    "precise_divf": "{f0} / {f1}",
    "approx_divf": "::__fdividef({f0}, {f1})",
    "maximumf": "tl::maximum({f0}, {f1})",
    "minimumf": "tl::minimum({f0}, {f1})",
    "fma": "::fma({f0}, {f1}, {f2})",
    "select": "{0} ? ({type}){1} : ({type}){2}",
    "addptr": "{0} + (int){s1}",
    "int_to_ptr": "(size_t){0}",
    "ptr_to_int": "(size_t){0}",
    **{name: f"::{name}({{f0}})" for name in ["exp", "exp2", "log", "log2", "sin", "cos", "erf"]},
    **{name: f"::{name}({{f0}})" for name in ["floor", "ceil", "sqrt", "rsqrt"]},
    "precise_sqrt": "::sqrt({f0})",
    "absf": "::fabs({f0})",
    "remf": "::fmod({f0}, {f1})",
    "maxnumf": "::fmax({f0}, {f1})",
    "minnumf": "::fmin({f0}, {f1})",
}
_OTHERS = {
    *("cmpi", "cmpf", "sitofp", "uitofp", "bitcast", "fp_to_fp", "clampf", "extern_elementwise"),
    *("get_program_id", "get_num_programs", "constant", "make_range", "gather", "join"),
    *("map_elementwise", "barrier"),
}
_ORDERS = ["<", "<=", ">", ">="]
_INTEGER_TESTS = [
    *(f"{{0}} {test} {{1}}" for test in ["==", "!="]),
    *(f"{{{sign}0}} {test} {{{sign}1}}" for sign in "su" for test in _ORDERS),
]
_ORDERED = [
    "false",
    *(f"{{f0}} {test} {{f1}}" for test in ["==", ">", ">=", "<", "<="]),
    "{f0} < {f1} | {f0} > {f1}",
    "{f0} == {f0} & {f1} == {f1}",
]
_FLOAT_TESTS = [*_ORDERED, *(f"!({_ORDERED[n]})" for n in [6, 5, 4, 3, 2, 1, 7, 0])]


def c_type(element: str) -> str:
    """Of an element in a variable."""
    return memory_type(element[1:]) + "*" if element[0] == "*" else _TYPES[element]


def memory_type(element: str) -> str:
    """Of an element in memory."""
    return "size_t" if element[0] == "*" else _TYPES[element]


def unsigned(text: str, element: str) -> str:
    """An integer with zeros above it."""
    return _UNSIGNED[element] + text


def literal(op: Op) -> str:
    """A constant. Floats come in decimal, or as their bits."""
    value, element = op.attrs["value"], op.results[0].element
    type_ = c_type(element)
    if isinstance(value, int):
        return str(value) if element == "i32" and value >= 0 else f"({type_}){value % 2**64}ull"
    if not re.fullmatch(r"0x[0-9A-F]+|-?[\d.]+([eE][-+]?\d+)?", value):
        raise op.refusal("a constant tensor of differing elements")
    if element == "bf16" and not value.startswith("0x"):
        value = hex((struct.unpack("<I", struct.pack("<f", float(value)))[0] + 0x8000) >> 16)
    if value.startswith("0x"):
        return f"__builtin_bit_cast({type_}, ({_TYPES[f'i{8 * bytes_of(element)}']}){value}ull)"
    return f"({type_}){value}"


def expression(op: Op, operands: list[str]) -> str:
    """The result of an operation on these names or literals."""
    element = op.results[0].element
    spelled = {"type": (type_ := c_type(element))}
    for n, (value, text) in enumerate(zip(op.operands, operands, strict=True)):
        spelled[f"f{n}"] = f"(float){text}" if value.element in ("f16", "bf16") else text
        if value.element in _UNSIGNED:
            widened = {"i1": "-(int)", "i8": "(int)", "i16": "(int)"}.get(value.element, "")
            spelled |= {f"s{n}": widened + text, f"u{n}": unsigned(text, value.element)}
    text = _form(op).format(*operands, **spelled)
    if element == "i1" and op.name not in ("cmpi", "cmpf", "andi", "ori", "xori", "select"):
        return f"(long long)({text}) & 1"
    return f"({type_})({text})"


def _form(op: Op) -> str:
    element, name = op.results[0].element, op.name
    if name in ("cmpi", "cmpf"):
        return (_INTEGER_TESTS if name == "cmpi" else _FLOAT_TESTS)[op.attrs["predicate"]]
    if name in ("sitofp", "uitofp"):
        return "(float)" * (element == "f16") + f"{{{name[0]}0}}"
    if name == "bitcast":
        return "{0}" if element[0] == "*" else "__builtin_bit_cast({type}, {0})"
    if name == "fp_to_fp":
        return "{f0}" if op.attrs.get("rounding", 1) else "tl::toward_zero<{type}>({f0})"
    if name == "clampf":
        clamped = "::fmin(::fmax({f0}, {f1}), {f2})"
        return "{f0} != {f0} ? {f0} : " * bool(op.attrs["propagateNan"]) + clamped
    if name == "extern_elementwise":
        return library_function(op) + f"({', '.join(f'{{{n}}}' for n in range(len(op.operands)))})"
    if name in ("get_program_id", "get_num_programs"):
        return f"{'blockIdx' if name == 'get_program_id' else 'gridDim'}.{'xyz'[op.attrs['axis']]}"
    return _FORMS[name]


def check_known(op: Op) -> None:
    """Refuse any other operation, even if nothing uses its result: it may have an effect."""
    if op.name not in _FORMS.keys() | ANCHORS | VIEWS | HINTS | _OTHERS:
        raise op.refusal(f"tl.{'inline_asm_elementwise' if 'asm' in op.name else op.name}")
