"""Run-length encoded patterns."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from warploom.arch.errors import InputError
from warploom.files.patterns.pattern import Pattern, Size, check_numbers, check_rule, check_size

_HEADER = re.compile(r"x\s*=\s*(\d+)\s*,?\s*y\s*=\s*(\d+)\s*,?\s*(?:rule\s*=\s*(.*?))?[\s,]*", re.I)
_SPACES = bytes(range(ord(" ") + 1))


def parse_rle(lines: list[str]) -> Pattern:
    """``b`` and ``.`` are dead cells, and other letters are live ones."""
    size, torus, body = None, None, []
    for number, line in enumerate((line.strip() for line in lines), 1):
        if line.startswith("#r") and not re.fullmatch(r"#r\s+-?\d+\s+-?\d+", line):
            torus = check_rule(line[2:].strip())
        elif line.startswith("#") or not line or (line.startswith("!") and not (size or body)):
            continue
        elif "=" in line.partition("!")[0]:
            header = _HEADER.fullmatch(line)
            if not header or size or body:
                raise InputError(
                    f"line {number} is not a header like 'x = 3, y = 3, rule = B3/S23'"
                )
            check_numbers(f"{header[1]} {header[2]}")
            size = int(header[1]), int(header[2])
            check_size(*size, "the pattern")
            torus = check_rule(header[3] or "") or torus
        else:
            data, end, _ = line.partition("!")
            if stray := re.search(r"[^0-9\sa-zA-Z.$]", data):
                raise InputError(f"line {number} has {stray[0]!r}, which is no cell of Life")
            body.append(data.encode("ascii", "ignore").translate(None, _SPACES))
            if end:
                return Pattern(_expand(b"".join(body).decode(), size), torus)
    raise InputError("the pattern has no closing '!': the file may be cut short")


def _live_runs(body: str) -> Iterator[NDArray[np.int64]]:
    """Rows, first columns and end columns, a piece at a time: a file may have millions of runs."""
    row = column = 0
    for piece in re.finditer(r".{0,65535}\D", body):
        text = np.frombuffer(piece[0].encode(), np.uint8)
        is_digit = (text >= ord("0")) & (text <= ord("9"))
        digits, symbols = np.flatnonzero(is_digit), np.flatnonzero(~is_digit)
        owners, counts = np.searchsorted(symbols, digits), np.ones(len(symbols), np.int64)
        counts[owners] = 0
        np.add.at(counts, owners, (text[digits] - ord("0")) * 10 ** (symbols[owners] - digits - 1))

        breaks = text[symbols] == ord("$")
        rows, ends = row + np.cumsum(counts * breaks), column + np.cumsum(counts * ~breaks)
        ends -= np.maximum.accumulate(ends * breaks)
        row, column = rows[-1], ends[-1]
        live = ~np.isin(text[symbols], tuple(b"bB.$")) & (counts > 0)
        yield np.stack([rows, ends - counts, ends])[:, live]


def _check_two_states(body: str) -> None:
    """Rules with more states write them as ``.``, ``A`` to ``X``, and then ``pA`` and so on."""
    if re.search(r"[.A]", body):
        third = re.search(r"[p-y][A-X]|[B-NP-X]", body)
    else:  # A file that is all in capitals has B for a dead cell.
        third = re.search(r"[ob]", body) and re.search("B", body)
    if third:
        raise InputError(f"it has cells in state {third[0]}, and Life has two states")


def _expand(body: str, size: Size | None) -> NDArray[np.uint8]:
    _check_two_states(body)
    if body[-1:].isdigit():
        raise InputError("a count stands before '!', with no cell to repeat")
    check_numbers(body)
    width = height = 0
    for rows, _, ends in _live_runs(body):
        width, height = int(ends.max(initial=width)), int((rows + 1).max(initial=height))
        check_size(width, height, "the pattern")
    if size and size != (0, 0):  # 0 by 0 is how people say that they have not counted.
        if width > size[0] or height > size[1]:
            raise InputError(
                f"its cells cover {width}x{height}, and its header says {size[0]}x{size[1]}"
            )
        width, height = size
    changes = np.zeros(height * width + 1, np.uint8)
    for rows, starts, ends in _live_runs(body):
        changes[rows * width + starts] ^= 1
        changes[rows * width + ends] ^= 1
    return np.bitwise_xor.accumulate(changes, out=changes)[:-1].reshape(height, width)
