"""Refusing a command whose output would take the place of an input, or of another output.

Files are compared by identity, so a link or another spelling of a path is the same file.
"""

import os
import stat
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from warploom.arch.errors import InputError

#: Files by the role that they have in a command, such as ``"--out"`` or ``"the program"``.
Roles = Mapping[str, Path | Iterable[Path] | None]

_watchers: list[set[Path]] = []


def _identity(path: Path) -> object:
    """None for a device or a pipe, such as /dev/null: it has no contents to lose."""
    try:
        found = path.stat()
    except OSError:
        return os.path.realpath(path)
    is_stored = stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)
    return (found.st_dev, found.st_ino) if is_stored else None


def _each(roles: Roles) -> Iterator[tuple[str, Path, object]]:
    for role, paths in roles.items():
        for path in [paths] if isinstance(paths, Path) else paths or []:
            if (identity := _identity(path)) is not None:
                yield role, path, identity


def check_apart(outputs: Roles, inputs: Roles, updates: Collection[tuple[str, str]] = ()) -> None:
    """Refuse an output that is also an input or another output.

    ``updates`` holds the pairs of an output's and an input's role that may be one file, because the
    output is a newer array or record in the input's own format.
    """
    written: dict[object, tuple[str, Path]] = {}
    for role, path, identity in _each(outputs):
        if identity in written:
            first_role, first = written[identity]
            raise InputError(f"{first_role} ({first}) and {role} ({path}) would write one file")
        written[identity] = role, path
    for role, path, identity in _each(inputs):
        if identity in written and (written[identity][0], role) not in updates:
            writer, target = written[identity]
            raise InputError(f"{writer} ({target}) would overwrite {role} ({path})")


def _note_opening(event: str, arguments: tuple[object, ...]) -> None:
    if event == "open" and isinstance(name := arguments[0], str | bytes | os.PathLike):
        for opened in _watchers:
            opened.add(Path(os.fsdecode(name)).absolute())


@cache
def _listen() -> None:
    sys.addaudithook(_note_opening)


@contextmanager
def watching_files() -> Iterator[set[Path]]:
    """The files that this process opens or imports in the block, complete when the block ends.

    They are the inputs that no command line shows: a source's headers, a script's modules and data.
    """
    _listen()
    opened, modules = set(), set(sys.modules)
    _watchers.append(opened)
    try:
        yield opened
    finally:
        _watchers.pop()
        # A module that has been compiled before is imported without a look at its source.
        files = (getattr(sys.modules[name], "__file__", None) for name in {*sys.modules} - modules)
        opened.update(Path(file) for file in files if isinstance(file, str))
