"""Machine code as a tree of statements, which stays a valid program when any of them is removed."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from warploom.arch.encoding import encode, encode_short
from warploom.arch.isa import BY_NAME

_BRANCH_REACH = 4096


def word(
    name: str, d: int = 0, s1: int = 0, s2: int = 0, s3: int = 0, *, i: int = 0, rm: int = 0
) -> int:
    """An instruction in the short form. Unused fields are ignored.

    Registers count from 0 in their own file, and the constant is cut to the bits that it has.
    """
    row, numbers = BY_NAME[name], {"d": d, "s1": s1, "s2": s2, "s3": s3}
    fields = {register.field: numbers[register.field] for register in row.results + row.sources}
    return encode_short(row, fields, i, rm)


def long_word(name: str, *, i: int = 0, rm: int = 0, **numbers: int) -> int:
    """An instruction in the long form, on any registers."""
    row = BY_NAME[name]
    fields = {register.field: numbers[register.field] for register in row.results + row.sources}
    return encode(row, fields, i, rm, long=True)


def aligned(*long_words: int) -> "Statement":
    """Instructions of the long form, as a statement that starts at a multiple of 8 bytes."""
    return Statement(
        tuple(half for each in long_words for half in (each % 2**32, each >> 32)), True
    )


def constant(register: int, value: int) -> list[int]:
    """Two instructions that set an integer register."""
    return [word("lui", register, i=value + 0x800), word("addi", register, register, i=value)]


@dataclass(frozen=True)
class Jump:
    """A branch or ``jal`` to the start of part ``to`` of its statement, or to its end."""

    name: str
    to: int
    s1: int = 0
    s2: int = 0


@dataclass(frozen=True)
class Statement:
    """Its parts are instructions, jumps, and blocks of other statements."""

    parts: "tuple[int | Jump | Block, ...]"
    is_aligned: bool = False  # Then it holds only halves of long forms.
    is_bound: bool = False  # Then it is valid only inside the statement that holds it.


Block = tuple[Statement, ...]


def statement(*parts: int | Jump | Block) -> Statement:
    """A statement of these parts."""
    return Statement(parts)


def bound(inner: Statement) -> Block:
    """A part that shrinking may remove, but not move out of the statement that holds it."""
    return (replace(inner, is_bound=True),)


def assemble(block: Block, before: int = 0) -> list[int]:
    """The 32-bit words of a block, which lies ``before`` words past a multiple of 8 bytes."""
    words: list[int] = []
    for each in block:
        starts = []
        words += [word("addi")] * (each.is_aligned and (before + len(words)) % 2)
        for part in each.parts:
            starts.append(len(words))
            words += (
                assemble(part, before + len(words))
                if isinstance(part, tuple)
                else [part if type(part) is int else 0]
            )
        starts.append(len(words))
        for part, start in zip(each.parts, starts, strict=False):
            if isinstance(part, Jump):
                distance = 4 * (starts[part.to] - start)
                assert part.name == "jal" or abs(distance) < _BRANCH_REACH
                words[start] = word(part.name, 0, part.s1, part.s2, i=distance)
    return words


def as_bytes(words: list[int]) -> bytes:
    """Words as they lie in memory."""
    return struct.pack(f"<{len(words)}I", *words)


def _smaller(block: Block) -> Iterator[Block]:
    """The block less a half, a quarter... of it; then with one statement opened up, or smaller."""
    size = len(block)
    while size:
        for start in range(0, len(block), size):
            yield block[:start] + block[start + size :]
        size //= 2
    for n, each in enumerate(block):
        inner = [(k, part) for k, part in enumerate(each.parts) if isinstance(part, tuple)]
        for _, part in inner:
            if not any(held.is_bound for held in part):
                yield block[:n] + part + block[n + 1 :]
        for k, part in inner:
            for less in _smaller(part):
                changed = statement(*each.parts[:k], less, *each.parts[k + 1 :])
                yield (*block[:n], changed, *block[n + 1 :])


def shrink(block: Block, fails: Callable[[Block], bool]) -> Block:
    """A block that still ``fails``, and from which no one statement can be taken."""
    while (less := next(filter(fails, _smaller(block)), None)) is not None:
        block = less
    return block
