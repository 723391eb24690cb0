"""Life patterns: RLE, ``.cells``, Life 1.05 and 1.06, each also gzipped, and ``.npy`` boards."""

import gzip
import io
import re
import zlib
from pathlib import Path

import numpy as np

from warploom.arch.errors import InputError
from warploom.arch.text import decode
from warploom.files.arrays import is_array, read_array
from warploom.files.patterns import plain, rle
from warploom.files.patterns.pattern import MAX_CELLS, Pattern, check_size
from warploom.files.text import read_at_most

__all__ = ["Pattern", "check_size", "parse_pattern", "read_pattern"]

MAX_FILE_BYTES, MAX_LINES = 64 << 20, 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"


def read_pattern(path: Path) -> Pattern:
    """Read a pattern. Its content tells the format, whatever the file is called."""
    if is_array(path):
        board = read_array(path, MAX_CELLS)
        if board.ndim != 2 or not np.isin(board, (0, 1)).all():
            raise InputError(f"{path} must be a 2-D array of 0 and 1")
        return Pattern(board.astype(np.uint8), (board.shape[1], board.shape[0]))
    raw = read_at_most(path, MAX_FILE_BYTES)
    try:
        return parse_pattern(decode(_unzipped(raw) if raw.startswith(_GZIP_MAGIC) else raw))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _unzipped(raw: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(raw)) as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"it is a damaged gzip file: {error}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"unzipped, it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return content


def parse_pattern(text: str) -> Pattern:
    """Parse any of the formats that are text."""
    if text.count("\n") + text.count("\r") - text.count("\r\n") > MAX_LINES:
        raise InputError(f"it has more lines than the limit of {MAX_LINES:,}")
    lines = [line.rstrip() for line in re.split(r"\r\n|\r|\n", text.rstrip("\x1a"))]
    if re.match(r"\s*(\[M2\]|#MCell)", text):
        raise InputError("macrocell and MCell files are not read; Golly can save this one as RLE")
    first = next(filter(plain.holds_cells, lines), None)
    if first is None:
        raise InputError("it holds no pattern")
    if "=" in first:  # RLE's header counts for more than a first line that names another format.
        return rle.parse_rle(lines)
    if re.match(r"\s*#Life 1\.06", text, re.I) or plain.is_place(first):
        return plain.parse_places(lines)
    if re.search(r"[$!\db]", first):
        return rle.parse_rle(lines)
    has_blocks = any(map(plain.starts_block, lines))
    return plain.parse_blocks(lines) if has_blocks else plain.parse_cells(lines)
