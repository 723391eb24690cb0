"""Where the operands of an instruction come from, by a walk back through the code that ran."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from warploom.arch import isa
from warploom.tools.profile.loops import innermost, loops_in

Row = dict[str, Any]


class Dataflow:
    """``code`` is a kernel's instructions in order. Branches but those of loops are ignored."""

    def __init__(self, code: list[Row]) -> None:
        self._code, self._numbers = code, {row["offset"]: n for n, row in enumerate(code)}
        self._loops = loops_in({row["offset"]: row["word"] for row in code})

    def in_loop(self, row: Row) -> bool:
        """Whether an instruction is part of a loop."""
        return innermost(self._loops, row["offset"]) is not None

    def owing(self, row: Row) -> Iterator[Row]:
        """Those that last wrote an instruction's registers, unless another has waited for them."""
        wanted = set[int]().union(*registers(row))
        for earlier in self._before(row):
            written, read = registers(earlier)
            if written & wanted:
                yield earlier
            if not (wanted := wanted - written - read):
                return

    def addressing(self, access: Row) -> Iterator[Row]:
        """All that the address of an access is computed from."""
        decoded = isa.decode(access["word"])
        wanted = {decoded.sources[0].number(access["word"])} - {0} if decoded else set()
        for earlier in self._before(access):
            if not wanted:
                return
            written, read = registers(earlier)
            if written & wanted:
                wanted = wanted - written | read
                yield earlier

    def _before(self, row: Row) -> Iterator[Row]:
        """The latest first. In a loop, the round before this one comes ahead of the way into it."""
        code, number = self._code, self._numbers[row["offset"]]
        above, below = range(number - 1, -1, -1), range(len(code) - 1, number - 1, -1)
        loop = innermost(self._loops, row["offset"])
        round_before = (n for n in chain(above, below) if code[n]["offset"] in loop) if loop else ()
        return (code[n] for n in chain(round_before, above))


def registers(row: Row) -> tuple[set[int], set[int]]:
    """Those that an instruction writes, and those that it reads."""
    word, decoded = row["word"], isa.decode(row["word"])
    operands = (decoded.results, decoded.sources) if decoded else ((), ())
    written, read = ({register.number(word) for register in each} - {0} for each in operands)
    return written, read
