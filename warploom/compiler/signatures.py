"""A kernel's name and arguments, as a launch needs to know them.

PTX gives each argument's size and place. Only the source says what it is called and what it means.
"""

import re
from dataclasses import dataclass, replace

from warploom.compiler import ir
from warploom.compiler.binary import Argument
from warploom.compiler.declarations import declared_types, element_of, field, subprogram_of
from warploom.compiler.ptx import syntax
from warploom.compiler.selection.parameters import kernel_layout

_KINDS = {"ptr": "pointer", "half": "float", "float": "float", "double": "float", "i1": "bool"}
# What is annotated, and the variables that hold the annotation's name, file and arguments.
_ANNOTATION = re.compile(rf"\{{ ptr @({ir.NAME}), [^@]*(@{ir.NAME})[^@]*@[^@]*(@{ir.NAME})")


@dataclass(frozen=True)
class Signature:
    """A kernel's linker name, its name in the source, and its arguments."""

    symbol: str
    name: str
    arguments: tuple[Argument, ...]


def signature_of(kernel: syntax.Function) -> Signature:
    """As far as PTX alone tells."""
    places = zip(kernel.parameters, kernel_layout(kernel.parameters), strict=True)
    arguments = (Argument(p.name, _kind(p), at, p.size, p.alignment) for p, at in places)
    return Signature(kernel.name, kernel.name, tuple(arguments))


def _kind(parameter: syntax.Variable) -> str:
    if parameter.is_array or parameter.is_pointer:
        return "struct" if parameter.is_array else "pointer"
    if parameter.type[0] == "b" or parameter.type == "u64":  # That may well be a pointer.
        return "bits"
    return "float" if parameter.type[0] == "f" else "int"


def register_limits(source: ir.Module) -> dict[str, int]:
    """Each kernel's ``__maxnreg__``. Clang lacks that attribute, so it is an annotation."""
    lines = [item for item in source.items if isinstance(item, str) and "llvm.metadata" in item]
    values = {line.partition(" ")[0]: line for line in lines}
    annotations = _ANNOTATION.findall(values.get("@llvm.global.annotations", ""))
    return {
        kernel: int(re.findall(r"i32 (-?\d+)", values[arguments])[0])
        for kernel, name, arguments in annotations
        if 'c"maxnreg\\00"' in values.get(name, "")
    }


def declared_signatures(source: ir.Module, module: syntax.Module) -> dict[str, Signature]:
    """Of each kernel in clang's unoptimised IR, from which the PTX ``module`` was made."""
    found = {}
    for function in source.functions():
        kernel = module.functions.get(function.name)
        if kernel is None or not kernel.is_kernel:
            continue
        parameters = ir.split_commas(function.header.partition(f"@{function.name}(")[2])
        elements = dict(enumerate(element_of(source, t) for t in declared_types(source, function)))
        plain, arguments = signature_of(kernel).arguments, []
        for n, (parameter, argument) in enumerate(zip(parameters, plain, strict=True), 1):
            type_ = "" if "byval(" in parameter else ir.split_type(parameter)[0]
            kind = _KINDS.get(type_, "int" if type_.startswith("i") else "struct")
            name = re.sub(r"^\d+$|\.coerce$", "", parameter.rpartition(" %")[2])
            arguments.append(replace(argument, name=name, kind=kind, element=elements.get(n)))
        name = field(subprogram_of(source, function), "name") or kernel.name
        found[kernel.name] = Signature(kernel.name, name, tuple(arguments))
    return found
