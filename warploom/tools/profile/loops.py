"""The loops of a kernel's machine code."""

from collections.abc import Mapping

from warploom.arch import isa


def loops_in(words: Mapping[int, int]) -> list[range]:
    """The addresses of each loop among some instructions by their address, the shortest first."""
    ends: dict[int, int] = {}
    for pc, word in sorted(words.items()):
        if (row := isa.decode(word)) and isa.closes_loop(row, word):
            ends[pc + isa.immediate(row.immediate, word)] = pc + 1
    return sorted((range(*each) for each in ends.items()), key=len)


def innermost(loops: list[range], pc: int) -> range | None:
    """The loop that an instruction belongs to, if any."""
    return next((loop for loop in loops if pc in loop), None)
