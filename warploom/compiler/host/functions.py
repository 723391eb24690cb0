"""Make a file's host functions callable from outside.

Each gets an entry that takes two pointers: to its arguments, and to room for its result. The debug
information gives the types that the source has, and the IR the way in which they are passed.
"""

import re
from dataclasses import dataclass

from warploom.compiler.binary import Argument
from warploom.compiler.declarations import declared_types, element_of, field, subprogram_of
from warploom.compiler.ir import NAME, Function, Module, round_up, split_commas, split_type

_ALIGNMENT = 64
_TYPE = rf"(?:\{{[^}}]*\}}|<[^>]*>|\[[^]]*\]|%?{NAME})"


@dataclass(frozen=True)
class HostFunction:
    """``result`` is a NumPy dtype, or None for ``void``."""

    name: str
    symbol: str
    entry: str
    arguments: tuple[Argument, ...]
    result: str | None


class _Unsupported(Exception):
    """A type that Python cannot supply, such as a class with a destructor."""


def add_entries(text: str) -> tuple[str, list[HostFunction]]:
    """Return the module with an entry for each function of external linkage, and those."""
    module, found = Module(text), []
    for function in list(module.functions()):
        external = re.match(r"define (?!internal|private|linkonce|available)", function.header)
        if external and "__device_stub__" not in function.name:
            try:
                found.append(_add_entry(module, function, f"__wl_entry_{len(found)}"))
            except _Unsupported:
                continue
    # Without a main, the client waits for calls.
    return re.sub(r"@main\(", "@__wl_unused_main(", str(module)), found


def _describe(module: Module, reference: str) -> tuple[str, int, str]:
    """The kind, the size and the dtype of a type in the debug information."""
    node = module.metadata(reference)
    size, encoding = int(field(node, "size") or 0) // 8, field(node, "encoding")
    if re.search(r"pointer_type|reference_type", field(node, "tag")):
        return "pointer", 8, "u8"
    if "boolean" in encoding:
        return "bool", 1, "?"
    if encoding and 0 < size <= 8:
        letter = "f" if "float" in encoding else "i" if "_signed" in encoding else "u"
        return "float" if letter == "f" else "int", size, f"{letter}{size}"
    if base := field(node, "baseType"):  # A typedef, a qualifier or an enum.
        return _describe(module, base)
    if size and "DIFlagTypePassByValue" in node:
        return "struct", size, "f2" if field(node, "name") == "__half" else f"V{size}"
    raise _Unsupported


def _add_entry(module: Module, function: Function, entry: str) -> HostFunction:
    subprogram, types = subprogram_of(module, function), declared_types(module, function)
    if not types or field(subprogram, "declaration"):  # A member of a class.
        raise _Unsupported
    result, *declared = types
    head, _, tail = function.header.partition(f" @{function.name}(")
    returned = re.findall(rf"{_TYPE}$", head)[0]

    arguments: list[Argument] = []
    body, passed, end = [], [], 0
    for n, parameter in enumerate(filter(None, split_commas(tail))):
        attributes, _, name = parameter.rpartition(" %")
        if "sret(" in attributes:
            passed.append(f"{attributes} %result")
            continue
        # A small struct arrives in one or two pieces.
        second_piece = name.endswith(".coerce1")
        if not second_piece:
            if len(arguments) == len(declared):
                raise _Unsupported
            kind, size, _ = _describe(module, declared[len(arguments)])
            plain = re.sub(r"^\d+$|\.coerce\d?$", "", name)
            element = element_of(module, declared[len(arguments)])
            arguments.append(Argument(plain, kind, end, size, _ALIGNMENT, element))
            end = round_up(end + size, _ALIGNMENT)
        offset, type_ = arguments[-1].offset + 8 * second_piece, split_type(parameter)[0]
        body.append(f"  %at.{n} = getelementptr i8, ptr %arguments, i64 {offset}")
        in_memory = arguments[-1].kind == "struct" and arguments[-1].size > 16 and type_ == "ptr"
        if not (in_memory := in_memory or "byval(" in attributes):
            body.append(f"  %value.{n} = load {type_}, ptr %at.{n}, align 1")
        passed.append(f"{attributes} %{'at' if in_memory else 'value'}.{n}")
    if len(arguments) != len(declared):
        raise _Unsupported
    dtype = None if result == "null" else _describe(module, result)[2]

    call = f"call {returned} @{function.name}({', '.join(passed)}) noinline"
    if returned == "void":
        body.append(f"  {call}")
    else:
        body += [f"  %value = {call}", f"  store {returned} %value, ptr %result, align 1"]
    header = f"define void @{entry}(ptr %arguments, ptr %result) uwtable {{"
    module.items.append(Function(entry, header, ["entry:", *body, "  ret void"]))
    name = field(subprogram, "name")
    return HostFunction(name, function.name, entry, tuple(arguments), dtype)
