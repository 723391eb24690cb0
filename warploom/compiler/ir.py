"""Just enough reading of LLVM's textual IR to learn what a source declares."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from warploom.arch.errors import CompileError

NAME = r'(?:"[^"]*"|[-\w$.]+)'
"""A value's name after its ``%`` or ``@``."""

_SCALAR_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 8}
_TOKEN = re.compile(r'"[^"]*"|[][(){}<>,]')


def split_commas(text: str) -> list[str]:
    """Split at the commas outside all brackets, stopping at a bracket that was never opened."""
    parts, depth, start, end = [], 0, 0, len(text)
    for token in _TOKEN.finditer(text):
        if token[0] in "([{<":
            depth += 1
        elif token[0] in ")]}>":
            depth -= 1
            if depth < 0:
                end = token.start()
                break
        elif token[0] == "," and depth == 0:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    last = text[start:end].strip()
    return [*parts, last] if last else parts


def split_type(text: str) -> tuple[str, str]:
    """Split ``text`` into the type that it starts with and the rest."""
    if text[0] not in "[{<":
        word = re.match(rf"%?{NAME}", text)
        assert word, text
        return word[0], text[word.end() :].strip()
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if depth == 0:
            return text[: token.end()], text[token.end() :].strip()
    raise CompileError(f"cannot read the type in: {text}")


class Types:
    """The named types of a module, and the sizes of all types on the device."""

    def __init__(self, module: str) -> None:
        self._named = dict(re.findall(rf"^(%{NAME}) = type (.*)$", module, re.M))

    def definition(self, type_: str) -> str:
        """What a named type stands for. Any other type is its own definition."""
        return self._named.get(type_, type_)

    def member(self, aggregate: str, index: int) -> str:
        """The type of one member of a struct or array."""
        aggregate = self._named.get(aggregate, aggregate)
        if aggregate.startswith("["):
            return aggregate[1:-1].split(" x ", 1)[1]
        return split_commas(aggregate.removeprefix("<")[1:])[index]

    def layout(self, type_: str) -> tuple[int, int]:
        """The size and the alignment of a type, in bytes."""
        type_ = self._named.get(type_, type_)
        if type_ in _SCALAR_BYTES:
            return _SCALAR_BYTES[type_], _SCALAR_BYTES[type_]
        if type_ in ("i1", "i8", "i16", "i32", "i64"):
            size = max(1, int(type_[1:]) // 8)
            return size, size
        if sequence := re.fullmatch(r"([\[<])(\d+) x (.*)[\]>]", type_):
            size, alignment = self.layout(sequence[3])
            size *= int(sequence[2])
            if sequence[1] == "<":
                size = alignment = 1 << (size - 1).bit_length()
            return size, alignment
        if not type_.startswith(("{", "<{")):
            raise CompileError(f"the type {type_} is not supported in device memory")
        size, alignment = 0, 1
        for field in split_commas(type_.removeprefix("<")[1:]):
            field_size, field_alignment = self.layout(field)
            if type_.startswith("{"):
                size, alignment = round_up(size, field_alignment), max(alignment, field_alignment)
            size += field_size
        return round_up(size, alignment), alignment


def round_up(value: int, multiple: int) -> int:
    """The least multiple of ``multiple`` that is not below ``value``."""
    return -(-value // multiple) * multiple


@dataclass
class Function:
    """A function definition: its name, its ``define`` line and the lines between the braces."""

    name: str
    header: str
    body: list[str]

    def __str__(self) -> str:
        return "\n".join([self.header, *self.body, "}"])


class Module:
    """A module as functions and other lines, in order; ``str`` gives the text back."""

    def __init__(self, text: str) -> None:
        self.items: list[str | Function] = []
        self._metadata = dict(re.findall(r"^(!\d+) = (.*)$", text, re.M))
        lines = iter(text.split("\n"))
        for line in lines:
            if define := re.match(rf"define .*?@({NAME})\(", line):
                self.items.append(Function(define[1], line, list(iter(lines.__next__, "}"))))
            else:
                self.items.append(line)

    def __str__(self) -> str:
        return "\n".join(map(str, self.items))

    def functions(self) -> Iterator[Function]:
        """Every function that the module defines."""
        return (item for item in self.items if isinstance(item, Function))

    def metadata(self, reference: str) -> str:
        """The text of the metadata node ``!n``."""
        return self._metadata.get(reference, "")

    def place(self, line: str) -> tuple[str, int] | None:
        """The file and line from which the IR ``line`` came."""
        tag = re.search(r"!dbg (!\d+)", line)
        node = self.metadata(tag[1]) if tag else ""
        number = re.search(r"line: (\d+)", node)
        while node and not node.startswith("!DIFile"):
            parent = re.search(r"file: (!\d+)", node) or re.search(r"scope: (!\d+)", node)
            node = self.metadata(parent[1]) if parent else ""
        file = re.search(r'filename: "([^"]*)"', node)
        return (unescape(file[1]), int(number[1])) if file and number else None

    def error(self, line: str, message: str) -> CompileError:
        """An error that names the source line from which the IR ``line`` came."""
        place = self.place(line)
        return CompileError(("{}:{}: ".format(*place) if place else "") + f"error: {message}")


def unescape(text: str) -> str:
    """The string that the inside of an IR string literal stands for."""
    raw = re.sub(
        rb"\\(\\|[0-9A-F]{2})",
        lambda escape: b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)]),
        text.encode(),
    )
    return raw.decode(errors="replace")


def debug_tag(line: str) -> str:
    """The ``, !dbg !n`` of an instruction, to pass on to those that replace it."""
    tag = re.search(r", !dbg !\d+", line)
    return tag[0] if tag else ""
