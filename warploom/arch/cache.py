"""Where compiled kernels, simulator builds and downloaded tools are kept, and under what name."""

import hashlib
import os
from pathlib import Path

from platformdirs import user_cache_path

from warploom.arch.errors import Error

_SOURCES = (".py", ".v", ".cpp", ".h", ".c", ".cu", ".cuh", ".ld", ".toml")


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


def files_hash(*roots: Path) -> str:
    """Of the source files that are, or lie in, ``roots``. It does not change when they move."""
    sha = hashlib.sha256()
    for root in roots:
        for file in sorted([root, *root.rglob("*")]):
            if file.suffix in _SOURCES and not file.name.startswith(".") and file.is_file():
                sha.update(f"{file.relative_to(root)}\0".encode() + file.read_bytes())
    return sha.hexdigest()
