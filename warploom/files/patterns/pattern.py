"""What every format gives, and the checks that they share."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from warploom.arch.errors import InputError

MAX_CELLS = 1 << 28
_MARGIN, _SMALLEST_BOARD = 16, 64
_RULES = [r"b(?P<b>\d*)[/_]?s(?P<s>\d*)", r"s(?P<s>\d*)[/_]?b(?P<b>\d*)", r"(?P<s>\d*)/(?P<b>\d*)"]
_RULE_NAMES = ("life", "conway", "conway'slife", "conwaylife", "")

Size = tuple[int, int]


@dataclass(frozen=True)
class Pattern:
    """Cells as ``(height, width)``, and the size of the torus if the file names one."""

    cells: NDArray[np.uint8]
    torus: Size | None = None

    def on_board(self, size: Size | None) -> NDArray[np.uint8]:
        """The pattern in the middle of a board of ``(width, height)``, or of one with a margin."""
        rows, columns = self.cells.shape
        roomy = (max(n + 2 * _MARGIN, _SMALLEST_BOARD) for n in (columns, rows))
        width, height = size or self.torus or roomy
        check_size(width, height, "the board")
        if columns > width or rows > height:
            raise InputError(f"the {columns}x{rows} pattern does not fit a {width}x{height} board")
        board = np.zeros((height, width), np.uint8)
        top, left = (height - rows) // 2, (width - columns) // 2
        board[top : top + rows, left : left + columns] = self.cells
        return board


def check_size(width: int, height: int, what: str) -> None:
    """Refuse a board that is too large, before any memory is taken for it."""
    if max(width, 1) * max(height, 1) > MAX_CELLS:
        raise InputError(f"{what} is {width}x{height}, and the limit is {MAX_CELLS:,} cells")


def check_rule(text: str) -> Size | None:
    """Refuse any rule but Conway's. Returns the size of the torus, if the rule names one."""
    rule, _, grid = re.sub(r"\s", "", text).lower().partition(":")
    found = next(filter(None, (re.fullmatch(form, rule) for form in _RULES)), None)
    is_life = rule in _RULE_NAMES or (
        found and (set(found["b"]), set(found["s"])) == ({"3"}, {"2", "3"})
    )
    if not is_life:
        raise InputError(f"the rule is {text[:40]!r}, and only Conway's B3/S23 is run")
    torus = re.fullmatch(r"t([1-9]\d{0,9})(?:,([1-9]\d{0,9}))?", grid)
    if grid and not torus:
        raise InputError(f"the rule {text[:40]!r} asks for a grid that is not a plain torus")
    return (int(torus[1]), int(torus[2] or torus[1])) if torus else None


def check_numbers(text: str) -> None:
    """Refuse a number that no pattern needs, before anything is computed from it."""
    if long := re.search(r"\d{13}", text):
        raise InputError(f"the number {long[0]}... is too large")
