"""The headers that a build depends on: those that it read, and those that could take their place.

A header that appears earlier on the search path changes a build as much as an edit does. So each
name that was included is looked for in every folder of the user's that clang searches.
"""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from warploom.arch.hashing import file_hash

_SYSTEM_FLAGS = ("-isystem", "-idirafter")
#: The variables that add folders to clang's search, and the flag that does the same.
_SEARCH_VARIABLES = {"CPATH": "-I", "CPLUS_INCLUDE_PATH": "-cxx-isystem"}
_PROBE = re.compile(rb'__has_include(?:_next)?\s*\(\s*["<]([^">\n\0]+)')


@dataclass(frozen=True)
class Includes:
    """``hashes`` has each file that is one of the ``names`` in one of the ``folders``."""

    folders: list[str]
    names: list[str]
    hashes: dict[str, str | None]

    def unchanged(self) -> bool:
        """Whether the build would find the same headers now."""
        return _hashes(self.folders, self.names) == self.hashes


def search_flags(folders: Iterable[str | os.PathLike[str]]) -> list[str]:
    """The flags that search these ``folders``, and then those that the environment names.

    Clang would search the latter anyway, but as flags they are part of a cached build's key.
    """
    flags = [f"-I{Path(folder).absolute()}" for folder in folders]
    for variable, flag in _SEARCH_VARIABLES.items():
        if value := os.environ.get(variable):
            flags += [f"{flag}{Path(folder).absolute()}" for folder in value.split(os.pathsep)]
    return flags


def listing_flags(work: Path) -> list[str]:
    """The flags that make clang list the files that it reads, for ``includes_of``."""
    return ["-MD", "-MT", "output", f"-MF{work / 'read'}"]


def includes_of(source: str | Path, arguments: Sequence[str], work: Path) -> Includes:
    """What the run of clang on ``source`` with these ``arguments`` depends on."""
    rule = (work / "read").read_text(errors="surrogateescape").replace("\\\n", " ")
    words = [word for word in re.findall(r"(?:\\.|\S)+", rule)[1:] if word != "-"]
    read = [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]
    system = tuple(f"{folder}/" for folder in _folders(arguments, _SYSTEM_FLAGS))
    own = [path for path in read if not path.startswith(system)]
    folders = {"", *_folders(arguments, ["-I"]), *map(os.path.dirname, own)}
    names = _within(read, system) | _within(own, [os.path.join(each, "") for each in folders])
    texts = [Path(path).read_bytes() for path in own if os.path.isfile(path)]
    texts += [os.fsencode(source)] if isinstance(source, str) else []
    names |= {os.fsdecode(name) for text in texts for name in _PROBE.findall(text)}
    return Includes(sorted(folders), sorted(names), _hashes(folders, names))


def user_has_any(names: Collection[str], arguments: Sequence[str]) -> bool:
    """Whether one of these headers is in a folder of ``-I``, which clang searches first."""
    return bool(_files(_folders(arguments, ["-I"]), names))


def _folders(arguments: Sequence[str], flags: Sequence[str]) -> list[str]:
    return [each[len(flag) :] for each in arguments for flag in flags if each.startswith(flag)]


def _within(paths: Sequence[str], folders: Sequence[str]) -> set[str]:
    """The names by which these files could have been found in these folders."""
    return {path.removeprefix(each) for path in paths for each in folders if path.startswith(each)}


def _files(folders: Iterable[str], names: Collection[str]) -> list[str]:
    paths = {os.path.join(folder, name) for folder in folders for name in names}
    return [path for path in paths if os.path.isfile(path)]


def _hashes(folders: Iterable[str], names: Collection[str]) -> dict[str, str | None]:
    return {path: file_hash(Path(path)) for path in _files(folders, names)}
