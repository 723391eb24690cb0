"""Folders of build results, each made once, shared between processes and remade if damaged."""

import contextlib
import os
import shutil
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from warploom.arch.cache import cache_folder
from warploom.arch.errors import SimulatorError
from warploom.external.toolchain import Progress, quiet

_MANIFEST = "manifest"
_UNUSED_SECONDS = 30 * 24 * 3600


def _checksums(folder: Path) -> bytes:
    files = sorted(p for p in folder.rglob("*") if p.is_file() and p.name != _MANIFEST)
    lines = (f"{zlib.crc32(p.read_bytes()):08x} {p.relative_to(folder)}\n" for p in files)
    return "".join(lines).encode()


def _intact(folder: Path) -> bool:
    try:
        return (folder / _MANIFEST).read_bytes() == _checksums(folder) != b""
    except OSError:
        return False


def _drop_unused(root: Path) -> None:
    for manifest in root.glob(f"*/{_MANIFEST}"):
        with contextlib.suppress(OSError):
            if time.time() - manifest.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(manifest.parent)


def cached(name: str, make: Callable[[Path], None], progress: Progress = quiet) -> Path:
    """The cache's folder ``name``. If it is missing or damaged, ``make`` fills an empty one."""
    root = cache_folder("builds")
    folder, draft, lock = root / name, root / f"{name}.draft", FileLock(root / f"{name}.lock")
    failed = root / f"{name}.failed"
    try:
        lock.acquire(timeout=1)
    except Timeout:
        progress("waiting for another process that is making the same build")
        lock.acquire()
    try:
        if not _intact(folder):
            for stale in (folder, draft, failed):
                shutil.rmtree(stale, ignore_errors=True)
            draft.mkdir()
            make(draft)
            (draft / _MANIFEST).write_bytes(_checksums(draft))
            draft.rename(folder)
            _drop_unused(root)
        (folder / _MANIFEST).touch()
    except OSError as error:
        raise SimulatorError(f"cannot build in {root}: {error.strerror or error}") from None
    except SimulatorError as error:
        if str(draft) not in str(error):
            raise
        with contextlib.suppress(OSError):  # The message names a log, which must outlive the draft.
            for log in list(draft.rglob("*.log")):
                os.renames(log, failed / log.relative_to(draft))
        raise SimulatorError(str(error).replace(str(draft), str(failed))) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)  # After a failure: the disk may need the room.
        lock.release()
    return folder
