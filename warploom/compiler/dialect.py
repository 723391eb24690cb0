"""Spellings that nvcc takes and clang does not.

Where clang refuses a source, the files that it complains of are respelled, line for line, and tried
again under their own names.

- ``__device__`` or ``__host__`` on only one of declaration and definition makes a function of both
  sides.
- ``extern __shared__`` of a scalar, or of an array with a size, names the start of dynamic shared
  memory.
- A ``__shared__`` object with a constructor, or a ``__device__`` one with an empty constructor,
  becomes memory that nothing initialises.
- ``<< <``, ``>> >``, sizes in braces, ``%laneid`` with one ``%`` in an ``asm``, and ``#pragma
  unroll`` before what is no loop get their plain spelling.

The files on disk are not changed. A declaration that a macro makes cannot be respelled, and its
error says what to change.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from warploom.arch.errors import CompileError
from warploom.compiler import toolchain

TEXT_NAME = "<source>"
"""What errors and line tables call a source that was given as text."""
SCAFFOLD_NAME = "<scaffold>"
"""The file of generated statements that stand for no line, and at which a debugger never stops."""

AS_NVCC_REDECLARES = "-Werror=nvcc-compat"
"""To clang, ``__device__ int f();`` and ``int f() {...}`` are two functions, of which the first is
never defined. With this flag it complains instead, and so the two are respelled as one."""

_COMMENT = r"//[^\n]*|/\*(?s:.*?)\*/"
_LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
# The first group is what has to stay as it is.
_LAUNCH = re.compile(
    rf"({_COMMENT}|{_LITERAL}|operator\s*<<)|<(\s*)<(\s*)<([^;]*?)>(\s*)>(\s*)>(?=[\s\\]*\()"
)
_STRAY_UNROLL = re.compile(
    rf"^[ \t]*#[ \t]*pragma[ \t]+unroll\b.*+(?!(?:\s|{_COMMENT})*+(?:for|while|do)\b)", re.M
)
_ASM_WITH_OPERANDS = re.compile(rf"\b(?:__)?asm[\w\s]*\((?:{_LITERAL}|{_COMMENT}|[\s\\])++:")
_VARIABLE = r"(\w+)\s*((?:\[[^;\[\]]*\])*)\s*"
_SHARED = re.compile(
    r"(?:static\s+)?(extern\s+)?__shared__\s+(extern\s+)?((?:__align__|alignas)\([^;]*?\)\s+)?"
    rf"([\w:<>, ]+?[\s*]+)({_VARIABLE}(?:,\s*{_VARIABLE})*);"
)
_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):(\d+): (error|note): (.*)$", re.M)
_QUALIFIERS = re.compile(r"(?:\w+\s*(?:<(?:[^<>;{}]|<[^<>;{}]*>)*>)?\s*::\s*)*$")
_EMPTY_BODY = re.compile(r"~?\w+\s*\(\s*(?:void)?\s*\)\s*(?:noexcept\s*)?\{\s*\}")
_BOTH_SIDES = "__attribute__((host, device)) "


@dataclass(frozen=True)
class _Remark:
    """One of clang's errors or notes. ``column`` counts bytes, from 0."""

    file: str
    line: int
    column: int
    text: str


def run_clang(arguments: Sequence[str], source: str | Path, work: Path) -> str:
    """Run clang on a CUDA file or text, and return its standard output."""
    main = TEXT_NAME if isinstance(source, str) else str(source)
    respelled: dict[str, str] = {}

    def text_of(file: str) -> str:
        if file in respelled or file == TEXT_NAME:
            return respelled.get(file, str(source))
        return Path(file).read_text("utf-8", "surrogateescape")

    while True:
        remap = []
        for n, file in enumerate(respelled.keys() - {TEXT_NAME}):
            (work / f"respelled-{n}").write_text(respelled[file], "utf-8", "surrogateescape")
            remap += ["-Xclang", "-remap-file", "-Xclang", f"{file};{work / f'respelled-{n}'}"]
        try:
            if isinstance(source, Path):
                return toolchain.clang([*arguments, *remap, source])
            text = f'#line 1 "{TEXT_NAME}"\n{text_of(TEXT_NAME)}'
            return toolchain.clang([*arguments, *remap, "-"], text)
        except CompileError as error:
            log = "".join(getattr(error, "__notes__", []))
            errors = list(_errors(log))
            named = (remark.file for remarks in errors for remark in remarks)
            files = {main, *(f for f in named if toolchain.is_users(f) and Path(f).is_file())}
            changed = {file: _respell(text_of(file), file, errors, log) for file in files}
            changed = {file: text for file, text in changed.items() if text != text_of(file)}
            if not changed:
                raise _with_advice(error) from None
        respelled |= changed


def _errors(log: str) -> Iterator[list[_Remark]]:
    """Each error, with its notes after it."""
    remarks: list[_Remark] = []
    for file, line, column, kind, text in _DIAGNOSTIC.findall(log):
        if kind == "error" and remarks:
            yield remarks
            remarks = []
        remarks.append(_Remark(file, int(line), int(column) - 1, text))
    if remarks:
        yield remarks


def _respell(text: str, file: str, errors: list[list[_Remark]], log: str) -> str:
    lines = text.split("\n")
    declarators: dict[int, set[int]] = defaultdict(set)  # The columns of names, by line.
    shared_lines = set()
    for error, *notes in errors:
        here = [each for each in [error, *notes] if each.file == file and each.line <= len(lines)]
        if _is_about_shared(error.text) and error in here:
            shared_lines.add(error.line - 1)
        for each in here:
            if _needs_both_sides(
                error, each, notes, _from_column(lines[each.line - 1], each.column)
            ):
                declarators[each.line - 1].add(each.column)
    for n, columns in declarators.items():
        for column in sorted(columns, reverse=True):
            lines[n] = _mark_for_both_sides(lines[n], column)
    for n in shared_lines:
        lines[n] = _SHARED.sub(_as_plain_memory, lines[n])

    text = _LAUNCH.sub(_launch, "\n".join(lines))
    if "#pragma unroll" in log:
        text = _STRAY_UNROLL.sub("", text)
    if "invalid % escape in inline assembly" in log:  # As in %laneid, where clang wants %%laneid.
        text = _ASM_WITH_OPERANDS.sub(lambda f: re.sub(r"%%|%(?=[a-z_]{2})", "%%", f[0]), text)
    if "not allowed on non-static local variables" in log:
        text = re.sub(r"__device__[ \t]+__shared__", "__shared__", text)
    return text


def _is_about_shared(error: str) -> bool:
    return (
        re.search(r"initialization is not supported for __shared|cannot be 'extern'", error)
        is not None
    )


def _needs_both_sides(error: _Remark, remark: _Remark, notes: list[_Remark], code: str) -> bool:
    """Whether the function that a remark points at, with ``code``, is to run on both sides.

    To nvcc, a function has the marks of all its declarations together, and a constructor that does
    nothing needs none. Clang takes declarations whose marks differ for different functions.
    """
    if remark.text.startswith("candidate constructor not viable: call to __host__ function"):
        return _EMPTY_BODY.match(code) is not None
    if " cannot overload " in error.text or "not supported by NVCC" in error.text:
        others = [note for note in notes if note.text == "previous declaration is here"]
    else:
        others = [note for note in notes if note.text == "member declaration nearly matches"]
    return bool(others) and remark in [error, *others] and "__global__" not in error.text


def _from_column(line: str, column: int) -> str:
    return line.encode("utf-8", "surrogateescape")[column:].decode("utf-8", "surrogateescape")


def _mark_for_both_sides(line: str, column: int) -> str:
    """Put the marks before the name at ``column``, and before the classes that qualify it."""
    head = line[: len(line) - len(_from_column(line, column))]
    qualifiers = _QUALIFIERS.search(head)
    start = qualifiers.start() if qualifiers else len(head)
    is_marked = line[:start].endswith(_BOTH_SIDES)
    return line if is_marked else line[:start] + _BOTH_SIDES + line[start:]


def _as_plain_memory(found: re.Match[str]) -> str:
    """Each shared variable of a declaration, as the one member of a union that constructs nothing.

    nvcc leaves out the constructor of a shared variable, and lets an ``extern`` one have any type.
    """
    is_extern, alignment, type_ = bool(found[1] or found[2]), found[3] or "", found[4]
    variables = re.findall(_VARIABLE, found[5])
    if any(name.startswith("__wl_") or sizes.startswith("[]") for name, sizes in variables):
        return found[0]
    return "".join(
        f"union __wl_type_{name} {{ {type_} value{sizes}; "
        f"__device__ __wl_type_{name}() {{}} __device__ ~__wl_type_{name}() {{}} }}; "
        f"{'extern ' * is_extern}__shared__ {alignment}__wl_type_{name} "
        f"__wl_{name}[{'' if is_extern else 1}]; "
        f"static constexpr auto& {name} = __wl_{name}->value; "
        for name, sizes in variables
    )


def _launch(found: re.Match[str]) -> str:
    """Close up ``<< <``, as some editors write it, and name the type of a size in braces."""
    if found[1]:
        return found[1]
    sizes = re.sub(r"(^|,)(\s*)\{", r"\1\2dim3{", found[4])
    return f"<<<{found[2]}{found[3]}{sizes}{found[5]}{found[6]}>>>"


def _with_advice(error: CompileError) -> CompileError:
    """What could not be respelled, such as a declaration that a macro makes."""
    if " cannot overload " in str(error):
        advice = "give every declaration of it the same __host__ and __device__"
    elif "cannot be 'extern'" in str(error):
        advice = "declare it as an array without a size, and cast that"
    elif _is_about_shared(str(error)):
        advice = "give its type an empty __device__ constructor, and set it in the kernel"
    else:
        return error
    error.args = (f"{error}; {advice}",)
    return error
