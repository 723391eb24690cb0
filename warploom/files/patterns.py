"""Life patterns: RLE, plain text (``.cells``) and ``.npy`` boards."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from warploom.arch.errors import InputError
from warploom.files.arrays import is_array, read_array
from warploom.files.text import decode, read_at_most

MAX_CELLS = 1 << 28
MAX_FILE_BYTES, MAX_LINES = 64 << 20, 1 << 20
_MARGIN, _SMALLEST_BOARD = 16, 64

_HEADER = re.compile(r"x\s*=\s*(\d+)\s*,?\s*y\s*=\s*(\d+)\s*,?\s*(?:rule\s*=\s*(.*?))?[\s,]*", re.I)
_RULES = [r"b(?P<b>\d*)[/_]?s(?P<s>\d*)", r"s(?P<s>\d*)[/_]?b(?P<b>\d*)", r"(?P<s>\d*)/(?P<b>\d*)"]
_RULE_NAMES = ("life", "conway", "conway'slife", "conwaylife", "")
_SPACES = bytes(range(ord(" ") + 1))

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


def read_pattern(path: Path) -> Pattern:
    """Read a pattern. Its content tells the format, whatever the file is called."""
    if is_array(path):
        board = read_array(path, MAX_CELLS)
        if board.ndim != 2 or not np.isin(board, (0, 1)).all():
            raise InputError(f"{path} must be a 2-D array of 0 and 1")
        return Pattern(board.astype(np.uint8), (board.shape[1], board.shape[0]))
    raw = read_at_most(path, MAX_FILE_BYTES)
    try:
        return parse_pattern(decode(raw))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_pattern(text: str) -> Pattern:
    """Parse RLE or plain text."""
    if text.count("\n") + text.count("\r") - text.count("\r\n") > MAX_LINES:
        raise InputError(f"it has more lines than the limit of {MAX_LINES:,}")
    lines = [line.rstrip() for line in re.split(r"\r\n|\r|\n", text.rstrip("\x1a"))]
    if re.match(r"\s*(#Life 1\.0|\[M2\]|#MCell)", text):
        raise InputError("only RLE and .cells are read; Golly can save this pattern as RLE")
    first = next((line for line in lines if line.strip()[:1] not in ("", "#", "!")), None)
    if first is None:
        raise InputError("it holds no pattern")
    return _parse_rle(lines) if re.search(r"[=$!\db]", first) else _parse_cells(lines)


def _check_rule(text: str) -> Size | None:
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


def _check_numbers(text: str) -> None:
    if long := re.search(r"\d{13}", text):
        raise InputError(f"the number {long[0]}... is too large")


def _parse_rle(lines: list[str]) -> Pattern:
    size, torus, body = None, None, []
    for number, line in enumerate((line.strip() for line in lines), 1):
        if line.startswith("#r") and not re.fullmatch(r"#r\s+-?\d+\s+-?\d+", line):
            torus = _check_rule(line[2:].strip())
        elif line.startswith("#") or not line or (line.startswith("!") and not (size or body)):
            continue
        elif "=" in line.partition("!")[0]:
            header = _HEADER.fullmatch(line)
            if not header or size or body:
                raise InputError(
                    f"line {number} is not a header like 'x = 3, y = 3, rule = B3/S23'"
                )
            _check_numbers(f"{header[1]} {header[2]}")
            size = int(header[1]), int(header[2])
            check_size(*size, "the pattern")
            torus = _check_rule(header[3] or "") or torus
        else:
            data, end, _ = line.partition("!")
            if stray := re.search(r"[^0-9\sbo.A$OB]", data):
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
        live = np.isin(text[symbols], tuple(b"oOA")) & (counts > 0)
        yield np.stack([rows, ends - counts, ends])[:, live]


def _expand(body: str, size: Size | None) -> NDArray[np.uint8]:
    if "B" in body and re.search(r"[.Aob]", body):
        raise InputError("it has cells in state B, and Life has two states")
    if body[-1:].isdigit():
        raise InputError("a count stands before '!', with no cell to repeat")
    _check_numbers(body)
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


def _parse_cells(lines: list[str]) -> Pattern:
    rows, torus, width = [], None, 0
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith(("!", "#")):
            if rule := re.fullmatch(r"\s*(?:!\s*rule\s*[:=]|#r\s)\s*(.*)", line, re.I):
                torus = _check_rule(rule[1])
        elif stray := re.search(r"[^.Oo*X ]", line):
            raise InputError(f"line {number} has {stray[0]!r}; cells are '.' and 'O'")
        elif re.search(r"\S ", line) and "." in line:
            raise InputError(f"line {number} mixes spaces and dots; cells are '.' and 'O'")
        elif line or rows:  # An empty line within the pattern is a row of dead cells.
            rows.append(line)
            width = max(width, len(line))
            check_size(width, len(rows) * bool(line), "the pattern")
    while not rows[-1]:
        rows.pop()
    cells = np.zeros((len(rows), width), np.uint8)
    for n, row in enumerate(rows):
        cells[n, : len(row)] = ~np.isin(np.frombuffer(row.encode(), np.uint8), tuple(b". "))
    return Pattern(cells, torus)
