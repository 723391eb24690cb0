"""Three things that clang has no flag for, and that PTX no longer shows. They are mended in its IR.

LLVM takes a shift by the width or more to be impossible, where a card gives 0 or the sign. Clang
returns a union as its first member, which loses whatever lies in that member's padding. And it
copies a struct in pieces of 8 bytes, which forgets that a ``float4`` is aligned to 16.
"""

import re

from warploom.compiler.ir import NAME, Module, Types, debug_tag, split_commas, split_type

_SHIFT = re.compile(rf"  (%{NAME}) = (shl|lshr|ashr) (?:[a-z]+ )*i(32|64) ([^,]+), (%{NAME}|-?\d+)")
_RETURNING = re.compile(
    rf"^(define |declare |  (?:%{NAME} = )?(?:\w+ )?call )[a-z_ ]*(%{NAME}) ", re.M
)
_POINTER = rf"ptr align (\d+) ([%@]{NAME})"
_ELEMENT = re.compile(rf"  (%{NAME}) = getelementptr [a-z ]*\[\d+ x (%?{NAME})\]")
_MEMBER = re.compile(rf"  (%{NAME}) = getelementptr .*, i32 0, i32 \d")
_COPY = re.compile(
    rf"  call void @llvm\.memcpy\S*\({_POINTER}, {_POINTER}, i64 (16|32|48|64), i1 false"
)


def as_on_a_card(ir: str) -> str:
    """Unoptimised IR, with clamped shifts, wide copies, and unions that are returned whole."""
    module, types = Module(ir), Types(ir)
    for function in module.functions():
        function.body = _with_wide_copies([_clamped(line) for line in function.body], types)
    returned = {found[2] for found in _RETURNING.finditer(ir)}
    lossy = {type_: _as_words(types, type_) for type_ in returned if _loses_bytes(types, type_)}
    if not lossy:
        return str(module)
    for function in module.functions():
        function.body = _return_as_words(function.body, lossy)
    return _RETURNING.sub(lambda f: f[0].replace(f[2], lossy.get(f[2], f[2])), str(module))


def _clamped(line: str) -> str:
    """The back end knows this form, and makes one instruction of it."""
    if not (shift := _SHIFT.match(line)):
        return line
    result, op, bits, value, amount = shift.groups()
    if amount.isdigit() and int(amount) < int(bits):
        return line
    stem, type_ = '%"shift ' + result[1:].strip('"'), f"i{bits}"
    steps = [
        f'{stem} within" = {op} {type_} {value}, {amount}',
        f'{stem} beyond" = ashr {type_} {value if op == "ashr" else 0}, {int(bits) - 1}',
        f'{stem} fits" = icmp ult {type_} {amount}, {bits}',
        f'{result} = select i1 {stem} fits", {type_} {stem} within", {type_} {stem} beyond"',
    ]
    return "\n".join(f"  {step}{debug_tag(line)}" for step in steps)


def _with_wide_copies(body: list[str], types: Types) -> list[str]:
    """Short assignments from memory to memory of a type that is aligned to 16, as vectors.

    For ``*(float4*)&tile[i][j]``, clang takes the alignment from the array and not from the type.
    Such a cast shows as a copy of more than one element. The other side then tells the type's
    alignment, unless it lies in something that may be better aligned than it needs to be.
    """
    variables = {line.split()[0] for line in body if " = alloca " in line}
    elements = {f[1] for f in map(_ELEMENT.match, body) if f and types.layout(f[2])[0] < 16}
    parts = elements | {found[1] for found in map(_MEMBER.match, body) if found}

    def is_cast(pointer: str, other: str) -> bool:
        return pointer in elements and other not in parts and not other.startswith("@")

    def widened(number: int, line: str) -> str:
        if not (copy := _COPY.match(line)):
            return line
        to_alignment, to, from_alignment, source, size = copy.groups()
        sides = (to_alignment, to, source), (from_alignment, source, to)
        if variables & {to, source} or not all(int(n) >= 16 or is_cast(*p) for n, *p in sides):
            return line
        value, type_, tag = f'%"copy {number}"', f"<{int(size) // 4} x i32>", debug_tag(line)
        load = f"  {value} = load {type_}, ptr {source}, align 16{tag}"
        return f"{load}\n  store {type_} {value}, ptr {to}, align 16{tag}"

    return [widened(*each) for each in enumerate(body)]


def _members(types: Types, type_: str) -> list[str]:
    definition = types.definition(type_)
    if array := re.fullmatch(r"\[(\d+) x (.*)\]", definition):
        return [array[2]] * int(array[1])
    return split_commas(definition.removeprefix("<")[1:]) if "{" in definition[:2] else []


def _loses_bytes(types: Types, type_: str, *, in_union: bool = False) -> bool:
    """Whether a type has padding inside a union."""
    members, in_union = _members(types, type_), in_union or type_.lstrip('%"').startswith("union.")
    if in_union and members and sum(types.layout(m)[0] for m in members) < types.layout(type_)[0]:
        return True
    return any(_loses_bytes(types, member, in_union=in_union) for member in set(members))


def _as_words(types: Types, type_: str) -> str:
    size, alignment = types.layout(type_)
    unit = min(alignment, 8)
    return f"[{size // unit} x i{8 * unit}]"


def _return_as_words(body: list[str], lossy: dict[str, str]) -> list[str]:
    """A callee loads its result whole. A caller stores each member, at an address of its own."""
    lines: list[str] = []
    for line in body:
        if (leave := re.match(rf"  ret (%{NAME}) (%{NAME})", line)) and leave[1] in lossy:
            load = f"  {leave[2]} = load "
            lines = [each.replace(load + leave[1], load + lossy[leave[1]], 1) for each in lines]
            line = line.replace(leave[1], lossy[leave[1]], 1)
        lines.append(line)
    for n, line in enumerate(lines):
        member = re.match(rf"  %{NAME} = extractvalue (%{NAME}) (%{NAME}), (\d+)", line)
        if member and member[1] in lossy:
            store = lines[n + 1].removeprefix("  store ")
            address = split_commas(split_type(store)[1])[1]
            whole = f"  store {lossy[member[1]]} {member[2]}, {address}{debug_tag(store)}"
            # The numbers of unnamed values may have gaps.
            lines[n : n + 2] = whole * (member[3] == "0"), ""
    return lines
