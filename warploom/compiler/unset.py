"""Let the sanitizer see variables and results that were never set.

The optimiser may give such a value any bits, and then no trace of the bug is left. So in a build
for the sanitizer, each variable without an initialiser starts as a copy from an array of zeros,
which the sanitizer knows as never written. The optimiser drops the copies that nothing reads.
"""

import re

from warploom.compiler.ir import NAME, Module, Types, debug_tag, split_commas, split_type

UNSET_SYMBOL, UNSET_BYTES = "__wl_unset", 256
"""The array of zeros. A larger variable lives on the stack, where the sanitizer follows it."""

FLAGS = ("-ftrivial-auto-var-init=zero", f"-ftrivial-auto-var-init-max-size={UNSET_BYTES}")
"""With these, clang zeroes such variables, and annotates the instructions that do so."""

_COPY = "@llvm.memcpy.p0.p0.i64"
_ZEROS = f"addrspacecast (ptr addrspace(1) @{UNSET_SYMBOL} to ptr)"
_ALLOCATION = re.compile(rf"  (%{NAME}) = alloca (.*)")
_ZEROING = re.compile(rf"  (?:store .*?, |call void @llvm\.memset\S*\()ptr [a-z\d ]*(%{NAME}),")


def mark_unset(ir: str) -> str:
    """Return unoptimised IR, made with ``FLAGS``, whose unset values come from ``UNSET_SYMBOL``."""
    module, types = Module(ir), Types(ir)
    for function in module.functions():
        sizes: dict[str, int | None] = {}
        body = []
        for line in function.body:
            if variable := _ALLOCATION.match(line):
                sizes[variable[1]] = size = _dense_bytes(types, split_type(variable[2])[0])
                if variable[1] == "%retval" and size:
                    line += f"\n{_copy(variable[1], size)}"
            elif "!annotation" in line and (zeroing := _ZEROING.match(line)):
                if size := sizes.get(zeroing[1]):
                    line = _copy(zeroing[1], size) + debug_tag(line)
                else:
                    continue
            body.append(line)
        function.body = body
    array = f"[{UNSET_BYTES} x i8] zeroinitializer, align 16"
    module.items.append(f"@{UNSET_SYMBOL} = addrspace(1) externally_initialized global {array}")
    if f"declare void {_COPY}(" not in ir:
        module.items.append(f"declare void {_COPY}(ptr, ptr, i64, i1)")
    return str(module)


def _copy(variable: str, size: int) -> str:
    return f"  call void {_COPY}(ptr {variable}, ptr align 16 {_ZEROS}, i64 {size}, i1 false)"


def _dense_bytes(types: Types, type_: str) -> int | None:
    """The size of a small type whose every byte is meant to be set: padding never is."""
    if scalar := re.fullmatch(r"i(?:1|8|16|32|64)|half|bfloat|float|double|ptr", type_):
        return types.layout(scalar[0])[0]
    if array := re.fullmatch(r"\[(\d+) x (.*)\]", type_):
        parts = [_dense_bytes(types, array[2])] * min(int(array[1]), UNSET_BYTES + 1)
    elif (members := types.definition(type_)).startswith("{") and not type_.startswith("%union"):
        fields = split_commas(members[1:])
        if not fields or fields[-1].endswith(" x i8]") or fields == ["i8"]:
            return None  # This is how clang spells padding at the end, and an empty class.
        parts = [_dense_bytes(types, each) for each in fields]
    else:
        return None
    size = sum(part or 0 for part in parts)
    return size if all(parts) and size == types.layout(type_)[0] <= UNSET_BYTES else None
