"""Where compiled kernels, simulator builds and downloaded tools are kept, and under what name."""

import hashlib
import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from platformdirs import user_cache_path

from warploom.arch.errors import Error


def cache_folder(name: str) -> Path:
    """Return the folder ``name`` of the user's cache, creating it if need be.

    The environment variable ``WARPLOOM_CACHE`` moves the whole cache.
    """
    root = os.environ.get("WARPLOOM_CACHE")
    folder = (Path(root).expanduser().absolute() if root else user_cache_path("warploom")) / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot make {folder}: {error.strerror}; WARPLOOM_CACHE moves it") from None
    return folder


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for entry in sorted(path.iterdir()) if path.is_dir() else []:
        linked_folder = entry.is_symlink() and entry.is_dir()
        if not entry.name.startswith((".", "__pycache__")) and not linked_folder:
            yield from _files(entry)


def files_hash(*roots: Path, skip: str = "") -> str:
    """Of the files that are, or lie in, ``roots``, but for names that match ``skip``."""
    sha = hashlib.sha256()
    for root in roots:
        for file in (file for file in _files(root) if not fnmatch(file.name, skip)):
            sha.update(os.fsencode(str(file).removeprefix(str(root)) + "\0") + file.read_bytes())
    return sha.hexdigest()
