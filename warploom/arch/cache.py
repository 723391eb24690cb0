"""Where compiled kernels, simulator builds and downloaded tools are kept."""

import os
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
