"""C types, as far as a debugger needs them, and their making from DWARF."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarf_expr import DWARFExprParser

_ENCODINGS = {1: "u", 2: "u", 4: "f", 5: "i", 6: "i", 7: "u", 8: "u"}
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_REFERENCES = ("DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")


@dataclass
class Type:
    """A number has a ``dtype``, a pointer or an array a ``target``, and a struct ``members``."""

    name: str
    size: int
    dtype: np.dtype | None = None
    target: "Type | None" = None
    length: int | None = None  # Of an array.
    is_reference: bool = False
    members: "dict[str, tuple[int, Type]]" = field(default_factory=dict)


def number(name: str, code: str) -> Type:
    """The type whose NumPy code this is."""
    return Type(name, np.dtype(code).itemsize, np.dtype(code))


def pointer_to(target: Type) -> Type:
    """A pointer has 8 bytes in memory, of which the lower 4 are the address."""
    return Type(f"{target.name} *", 8, np.dtype("u4"), target)


def array_of(target: Type, length: int) -> Type:
    """An array."""
    return Type(f"{target.name}[{length}]", target.size * length, None, target, length)


_CODES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "long long": "i8"}
NAMED = {name: number(name, code) for name, code in _CODES.items()}
NAMED |= {
    f"unsigned {name}": number(f"unsigned {name}", f"u{code[1]}") for name, code in _CODES.items()
}
NAMED |= {
    name: number(name, code) for name, code in [("half", "f2"), ("float", "f4"), ("double", "f8")]
}
NAMED |= {"unsigned": NAMED["unsigned int"], "void": number("void", "u1")}
#: The names that are no keywords of C.
TYPEDEFS = {"half": NAMED["half"], "size_t": number("size_t", "u8")} | {
    (name := f"{sign}int{8 * size}_t"): number(name, f"{sign or 'i'}{size}")
    for sign in ("", "u")
    for size in (1, 2, 4, 8)
}
NAMED |= TYPEDEFS


def attribute(die: DIE, name: str, default: Any = None) -> Any:  # noqa: ANN401
    """The value of ``DW_AT_name``, also from the declaration that ``die`` completes."""
    if found := die.attributes.get(f"DW_AT_{name}"):
        if name == "type":
            return die.get_DIE_from_attribute("DW_AT_type")
        return (
            found.value.decode(errors="replace") if isinstance(found.value, bytes) else found.value
        )
    for link in ("DW_AT_specification", "DW_AT_abstract_origin"):
        if link in die.attributes:
            return attribute(die.get_DIE_from_attribute(link), name, default)
    return default


def from_dwarf(die: DIE | None, known: dict[int, Type]) -> Type:
    """The type that ``die`` describes. ``known`` lets a struct point at itself."""
    if die is None:
        return NAMED["void"]
    if die.offset in known:
        return known[die.offset]
    name, size = attribute(die, "name", "?"), attribute(die, "byte_size", 0)
    if die.tag == "DW_TAG_base_type":
        return number(name, f"{_ENCODINGS.get(attribute(die, 'encoding'), 'u')}{min(size, 8)}")
    if die.tag in _RECORDS:
        if name in ("half", "__half"):
            return NAMED["half"]
        known[die.offset] = record = Type(name, size)
        for member in die.iter_children():
            if (offset := attribute(member, "data_member_location")) is not None:
                if isinstance(offset, list):  # DWARF 2 spells it as an expression.
                    offset = DWARFExprParser(die.cu.structs).parse_expr(offset)[0].args[0]
                inner = from_dwarf(attribute(member, "type"), known)
                nested = {n: (offset + at, kind) for n, (at, kind) in inner.members.items()}
                record.members |= (
                    {label: (offset, inner)} if (label := attribute(member, "name")) else nested
                )
        return record
    inner = from_dwarf(attribute(die, "type"), known)
    if die.tag == "DW_TAG_array_type":
        for side in reversed(list(die.iter_children())):
            inner = array_of(inner, attribute(side, "count", 0))
    elif die.tag in ("DW_TAG_pointer_type", *_REFERENCES):
        inner = pointer_to(inner)
        inner.is_reference = die.tag in _REFERENCES
    return inner  # A typedef, a const or an enum is what lies beneath it.
