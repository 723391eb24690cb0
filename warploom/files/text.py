"""Text files as people save them."""

import os
from pathlib import Path

from warploom.arch.errors import InputError
from warploom.arch.text import decode

MAX_TEXT_BYTES = 16 << 20


def read_at_most(path: Path, most_bytes: int) -> bytes:
    """The bytes of a file. One that is larger is refused, even if it never ends."""
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > most_bytes
            raw = b"" if too_large else file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if too_large or len(raw) > most_bytes:
        raise InputError(f"{path} is larger than the limit of {most_bytes >> 20} MiB")
    return raw


def read_text(path: Path) -> str:
    """The text of a file."""
    return decode(read_at_most(path, MAX_TEXT_BYTES))
