"""What a source declares about a function beyond its IR types, read from clang's unoptimised IR."""

import re

from warploom.compiler.ir import Function, Module

_FLOATS = {
    "float": "float32",
    "double": "float64",
    **dict.fromkeys(["_Float16", "__half", "__half2"], "float16"),
    **dict.fromkeys(["__bf16", "__nv_bfloat16", "__nv_bfloat162"], "bfloat16"),
    **{f"float{n}": "float32" for n in range(1, 5)},
    **{f"double{n}": "float64" for n in range(1, 5)},
}
_POINTER = re.compile("pointer_type|reference_type")


def field(node: str, name: str) -> str:
    """A field of a node of the debug information, or nothing."""
    value = re.search(rf'[( ]{name}: ("[^"]*"|[^,)]*)', node)
    return value[1].strip('"') if value else ""


def subprogram_of(module: Module, function: Function) -> str:
    """The node that describes a function, or nothing."""
    tag = re.search(r"!dbg (!\d+)", function.header)
    return module.metadata(tag[1]) if tag else ""


def declared_types(module: Module, function: Function) -> list[str]:
    """References to the types of a function's result and parameters. ``null`` is ``void``."""
    signature = module.metadata(field(subprogram_of(module, function), "type"))
    types = module.metadata(field(signature, "types"))
    return types[2:-1].split(", ") if types else []


def element_of(module: Module, reference: str) -> str | None:
    """The dtype that a pointer type points at, if that is a number or a vector of floats.

    Bytes have none, since they stand for any memory.
    """
    pointers = 0
    while node := module.metadata(reference):
        pointers += bool(_POINTER.search(field(node, "tag")))
        if not (reference := field(node, "baseType")):  # Past typedefs, qualifiers and arrays.
            return _dtype(node) if pointers == 1 else None
    return None


def _dtype(node: str) -> str | None:
    sign = {"DW_ATE_signed": "int", "DW_ATE_unsigned": "uint"}.get(field(node, "encoding"))
    return sign + field(node, "size") if sign else _FLOATS.get(field(node, "name"))


def keep_lines_only(ir: str) -> str:
    """Drop the variables from full debug information. The types of functions stay readable."""
    ir = re.sub(r"^ +#dbg_.*\n", "", ir, flags=re.M)
    ir = re.sub(r"^(@.*?)(?:, !dbg !\d+)+$", r"\1", ir, flags=re.M)
    ir = re.sub(r", (?:retainedNodes|retainedTypes|enums|globals|imports): !\d+", "", ir)
    return ir.replace("emissionKind: FullDebug", "emissionKind: LineTablesOnly")
