"""Give each kernel an entry that fetches its arguments from memory.

The arguments lie one after the other, each at its own alignment, as the fields of a host struct
would. Once optimised, the entry has swallowed the kernel and is all that is left of it.
"""

import itertools
import re
from dataclasses import dataclass

from warploom.compiler.binary import Argument
from warploom.compiler.declarations import declared_types, element_of, launch_bound, subprogram_of
from warploom.compiler.ir import NAME, Function, Module, Types, round_up, split_commas, split_type

ENTRY_SUFFIX = ".entry"

_KINDS = {"ptr": "pointer", "half": "float", "float": "float", "double": "float", "i1": "bool"}


@dataclass(frozen=True)
class Signature:
    """A kernel's linker name, its name in the source, its arguments and its launch bound."""

    symbol: str
    name: str
    arguments: tuple[Argument, ...]
    max_threads: int | None


def add_entries(text: str) -> tuple[str, list[Signature]]:
    """Return the module with an entry for each kernel, and the kernels' signatures."""
    types, module = Types(text), Module(text)
    nodes = itertools.count(1 + max(map(int, re.findall(r"^!(\d+) = ", text, re.M)), default=0))
    signatures = []
    for function in list(module.functions()):
        if " ptx_kernel " in function.header:
            bound = launch_bound(text, function)
            signatures.append(_add_entry(module, function, types, bound, next(nodes), next(nodes)))
        else:
            function.header = _internal(function.header)
    text = re.sub(r"^@llvm\.(compiler\.)?used = .*$", "", str(module), flags=re.M)
    return text, signatures


def _internal(header: str) -> str:
    """A module is a whole program, so the optimiser may drop what it has inlined."""
    linkage = r"(?:(?:internal|private|linkonce_odr|weak_odr|weak|available_externally) )?"
    header = re.sub(rf"^define {linkage}(dso_local )?(hidden )?", "define internal ", header)
    return re.sub(r" comdat(\([^)]*\))?(?= )", "", header)


def _add_entry(
    module: Module, kernel: Function, types: Types, bound: int | None, scope: int, place: int
) -> Signature:
    parameters = split_commas(kernel.header.partition(f"@{kernel.name}(")[2])
    arguments, body, passed, offset = [], [], [], 0
    elements = dict(enumerate(element_of(module, t) for t in declared_types(module, kernel)[1:]))
    for n, parameter in enumerate(parameters):
        type_ = split_type(parameter)[0]
        name = re.sub(r"^\d+$|\.coerce$", "", parameter.rpartition(" %")[2])
        by_value = parameter.partition("byval(")[2]
        if by_value:
            aligned = re.search(r"\balign (\d+)", parameter)
            size, alignment = types.layout(split_type(by_value)[0])
            kind, alignment = "struct", int(aligned[1]) if aligned else alignment
        else:
            size, alignment = (8, 8) if type_ == "ptr" else types.layout(type_)
            kind = _KINDS.get(type_, "int" if type_.startswith("i") else "struct")
        offset = round_up(offset, alignment)
        arguments.append(Argument(name, kind, offset, size, alignment, elements.get(n)))
        body.append(f"  %at.{n} = getelementptr inbounds i8, ptr %arguments, i32 {offset}")
        if not by_value:
            body.append(f"  %value.{n} = load {type_}, ptr %at.{n}, align {alignment}")
        passed.append(f"{parameter.rpartition(' %')[0]} %{'at' if by_value else 'value'}.{n}")
        offset += size

    # The entry needs a scope of its own for the lines inlined into it to reach the line table.
    subprogram = subprogram_of(module, kernel)
    described = re.search(r'name: "([^"]*)".*? line: (\d+)', subprogram)
    if not described:
        raise module.error(kernel.header, f"the kernel {kernel.name} may not be marked nodebug")
    group = re.search(rf"\) [a-z_ ]*(#\d+)(?!.*%{NAME})", kernel.header)
    assert group, kernel.header
    kernel.header = _internal(kernel.header).replace(" ptx_kernel ", " ")
    body.append(f"  call void @{kernel.name}({', '.join(passed)}) alwaysinline, !dbg !{place}")
    pointer = f"ptr noalias readonly align 16 dereferenceable({max(offset, 1)}) %arguments"
    entry = kernel.name + ENTRY_SUFFIX
    header = f"define void @{entry}({pointer}) {group[1]} !dbg !{scope} {{"
    module.items.append(Function(entry, header, ["entry:", *body, "  ret void"]))
    module.items.append(f"!{scope} = {subprogram}")
    module.items.append(f"!{place} = !DILocation(line: {described[2]}, scope: !{scope})")
    return Signature(kernel.name, described[1], tuple(arguments), bound)
