"""The hashes that name cached builds and tell which sources a result was measured on."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def bytes_hash(data: bytes) -> str:
    """The SHA-256 of ``data``, as 64 hexadecimal digits."""
    return hashlib.sha256(data).hexdigest()


def file_hash(path: Path) -> str | None:
    """The hash of a file's contents, or None if there is no file to read."""
    try:
        return bytes_hash(path.read_bytes())
    except OSError:
        return None


def digest(*parts: object) -> str:
    """A short name for the values that determine a build. Each must have a stable ``repr``."""
    return bytes_hash(repr(parts).encode())[:20]


def sources_hash(*sources: str | Path, tools: Iterable[str] = ()) -> str:
    """A digest of source files and of the versions of the Python packages named in ``tools``.

    A source is a file or a folder. A string names one inside the ``warploom`` package, where it
    must exist. The digest does not depend on where the sources are installed.
    """
    contents = []
    for source in sources:
        root = _PACKAGE / source if isinstance(source, str) else source
        if isinstance(source, str) and not root.exists():
            raise FileNotFoundError(f"warploom has no {source} to hash")
        contents += [(os.path.relpath(file, root), file_hash(file)) for file in _files(root)]
    return digest(contents, [metadata.version(tool) for tool in tools])


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for entry in sorted(path.iterdir()) if path.is_dir() else []:
        linked_folder = entry.is_symlink() and entry.is_dir()
        if not entry.name.startswith((".", "__pycache__")) and not linked_folder:
            yield from _files(entry)
