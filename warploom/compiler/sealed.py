"""Entries of the compiler's caches. Each has a hash of itself, so a damaged one is made again."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from warploom.arch.cache import cache_folder
from warploom.arch.errors import CompileError
from warploom.arch.hashing import bytes_hash, file_hash

_HASH_BYTES = len(bytes_hash(b""))


def write(entry: Path, description: object, content: bytes, work: Path) -> None:
    """Keep some JSON and some bytes. The entry is made in the folder ``work``, and then moved."""
    body = json.dumps(description).encode() + b"\n" + content
    (work / "entry").write_bytes(bytes_hash(body).encode() + body)
    (work / "entry").replace(entry)


def read(entry: Path) -> tuple[Any, bytes] | None:
    """What was written, if it is there and whole."""
    try:
        raw = entry.read_bytes()
    except OSError:
        return None
    if bytes_hash(body := raw[_HASH_BYTES:]).encode() != raw[:_HASH_BYTES]:
        return None
    description, _, content = body.partition(b"\n")
    return json.loads(description), content


def keep_header(path: Path, text: bytes) -> None:
    """Write a generated header unless it holds this text. Clang reads it, so it has no seal."""
    if file_hash(path) != bytes_hash(text):
        with workshop(cache_folder("kernels")) as work:
            path.parent.mkdir(parents=True, exist_ok=True)
            (work / "header").write_bytes(text)
            (work / "header").replace(path)


@contextmanager
def workshop(cache: Path) -> Iterator[Path]:
    """A temporary folder in a cache. A full disk, say, is reported as the cache's trouble."""
    try:
        with tempfile.TemporaryDirectory(dir=cache, prefix="building-") as name:
            yield Path(name)
    except OSError as error:
        raise CompileError(f"cannot build in {cache}: {error.strerror or error}") from None
