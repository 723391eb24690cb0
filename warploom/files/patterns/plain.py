"""Patterns that spell out each cell: ``.cells``, Life 1.05 and Life 1.06."""

import re

import numpy as np
from numpy.typing import NDArray

from warploom.arch.errors import InputError
from warploom.files.patterns.pattern import Pattern, Size, check_rule, check_size

_PLACE = r"([-+]?[0-9]{1,12})[\s,]+([-+]?[0-9]{1,12})"
_RULE = r"\s*(?:!\s*rule\s*[:=]|#r\s)\s*(.*)"


def parse_cells(lines: list[str]) -> Pattern:
    """Rows of ``.`` and ``O``."""
    torus, rows = _torus(lines), _rows(lines, 1)
    cells = np.zeros((len(rows), max(map(len, rows), default=0)), np.uint8)
    _draw(rows, cells, 0, 0)
    return Pattern(cells, torus)


def parse_blocks(lines: list[str]) -> Pattern:
    """Life 1.05: blocks of such rows, each after a line ``#P x y`` that places its corner."""
    torus, blocks = _torus(lines), [(0, 0, 0)]
    for n, line in enumerate(lines):
        if starts_block(line):
            blocks.append((n, *_place(line.strip()[2:].strip() or "0 0", n + 1)))
    ends = [n for n, _, _ in blocks[1:]] + [len(lines)]
    placed = [
        (x, y, rows)
        for (start, x, y), end in zip(blocks, ends, strict=True)
        if (rows := _rows(lines[start:end], start + 1))
    ]
    left, top = min(x for x, _, _ in placed), min(y for _, y, _ in placed)
    width = max(x + max(map(len, rows)) for x, _, rows in placed) - left
    height = max(y + len(rows) for _, y, rows in placed) - top
    check_size(width, height, "the pattern")
    cells = np.zeros((height, width), np.uint8)
    for x, y, rows in placed:
        _draw(rows, cells, x - left, y - top)
    return Pattern(cells, torus)


def parse_places(lines: list[str]) -> Pattern:
    """Life 1.06: a line ``x y`` for each live cell."""
    torus = _torus(lines)
    places = np.array(
        [_place(line.strip(), n) for n, line in enumerate(lines, 1) if holds_cells(line)], np.int64
    )
    places -= places.min(axis=0)
    width, height = (int(last) + 1 for last in places.max(axis=0))
    check_size(width, height, "the pattern")
    cells = np.zeros((height, width), np.uint8)
    cells[places[:, 1], places[:, 0]] = 1
    return Pattern(cells, torus)


def holds_cells(line: str) -> bool:
    """Whether a line is neither empty nor a comment."""
    return line.strip()[:1] not in ("", "#", "!")


def starts_block(line: str) -> bool:
    """Whether a line is Life 1.05's ``#P``, and no comment that starts with that letter."""
    return bool(re.match(r"\s*#P(?![A-Za-z])", line))


def is_place(line: str) -> bool:
    """Whether a line is two whole numbers."""
    return bool(re.fullmatch(_PLACE, line.strip()))


def _place(text: str, number: int) -> tuple[int, int]:
    if not (place := re.fullmatch(_PLACE, text)):
        raise InputError(f"line {number} has {text[:40]!r}, and not two whole numbers x and y")
    return int(place[1]), int(place[2])


def _torus(lines: list[str]) -> Size | None:
    rules = filter(None, (re.fullmatch(_RULE, line, re.I) for line in lines))
    tori = [check_rule(rule[1]) for rule in rules if not is_place(rule[1])]
    return tori[-1] if tori else None


def _rows(lines: list[str], first_number: int) -> list[str]:
    rows, width = [], 0
    for number, line in enumerate(lines, first_number):
        if line.lstrip().startswith(("!", "#")):
            continue
        if stray := re.search(r"[^.Oo*X ]", line):
            raise InputError(f"line {number} has {stray[0]!r}; cells are '.' and 'O' or '*'")
        if re.search(r"\S ", line) and "." in line:
            raise InputError(f"line {number} mixes spaces and dots; cells are '.' and 'O' or '*'")
        if line or rows:  # An empty line within the pattern is a row of dead cells.
            rows.append(line)
            width = max(width, len(line))
            check_size(width, len(rows) * bool(line), "the pattern")
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _draw(rows: list[str], cells: NDArray[np.uint8], left: int, top: int) -> None:
    for y, row in enumerate(rows, top):
        signs = np.frombuffer(row.encode(), np.uint8)
        cells[y, left : left + len(row)] |= (signs != ord(".")) & (signs != ord(" "))
