"""Machine code as a tree of statements, which stays a valid program when any of them is removed."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from warploom.arch.isa import BY_NAME, FIELD_SHIFT, Immediate

#: For each kind of constant, its pieces: the lowest bit, the width, and where that goes in a word.
_PIECES = {
    Immediate.NONE: [],
    Immediate.I: [(0, 12, 20)],
    Immediate.CSR: [(0, 12, 20)],
    Immediate.SHIFT: [(0, 5, 20)],
    Immediate.U: [(12, 20, 12)],
    Immediate.S: [(0, 5, 7), (5, 7, 25)],
    Immediate.B: [(11, 1, 7), (1, 4, 8), (5, 6, 25), (12, 1, 31)],
    Immediate.J: [(12, 8, 12), (11, 1, 20), (1, 10, 21), (20, 1, 31)],
}
_BRANCH_REACH = 4096


def word(
    name: str, d: int = 0, s1: int = 0, s2: int = 0, s3: int = 0, *, i: int = 0, rm: int = 0
) -> int:
    """An instruction. Registers count from 0 in their own file; unused fields are ignored."""
    row, fields = BY_NAME[name], {"d": d, "s1": s1, "s2": s2, "s3": s3}
    bits = row.match | (rm << 12 if row.has_rounding else 0)
    for register in (*row.results, *row.sources):
        bits |= fields[register.field] << FIELD_SHIFT[register.field]
    for low, width, place in _PIECES[row.immediate]:
        bits |= (i >> low) % 2**width << place
    return bits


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


Block = tuple[Statement, ...]


def statement(*parts: int | Jump | Block) -> Statement:
    """A statement of these parts."""
    return Statement(parts)


def assemble(block: Block) -> list[int]:
    """The words of a block, which can run at any address."""
    words: list[int] = []
    for each in block:
        starts = []
        for part in each.parts:
            starts.append(len(words))
            words += (
                assemble(part) if isinstance(part, tuple) else [part if type(part) is int else 0]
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
