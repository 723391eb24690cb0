"""The syntax of Liberty, the format in which a library describes its standard cells."""

import gzip
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from warploom.arch.errors import InputError
from warploom.arch.text import decode

MAX_BYTES = 1 << 30

_NO_MEANING = re.compile(r'("[^"]*")|/\*.*?\*/|//[^\n]*', re.S)
_STATEMENT = re.compile(
    r"""\s* (?: (?P<name>\w+) \s* (?: : [ \t]* (?P<value>"[^"]*"|[^;\n}]*)
                                    | \( (?P<arguments>(?:"[^"]*"|[^)"])*+) \) \s* (?P<opens>\{)? )
              | \} ) \s* ;?""",
    re.X,
)


@dataclass
class Group:
    """``kind (name) { ... }``. An attribute is ``key : value;``, and a list ``key (values);``."""

    kind: str
    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    lists: dict[str, str] = field(default_factory=dict)
    groups: list["Group"] = field(default_factory=list)

    def all(self, kind: str) -> list["Group"]:
        """The groups of one kind inside this one."""
        return [group for group in self.groups if group.kind == kind]

    def get(self, key: str, default: str = "") -> str:
        """An attribute, without its quotes."""
        return self.attributes.get(key, default).strip('" ')

    def numbers(self, key: str) -> list[float]:
        """Those of a list."""
        return [float(each) for each in re.findall(r'[^\s",]+', self.lists.get(key, ""))]

    def __str__(self) -> str:
        lines = [f"{key} : {value};" for key, value in self.attributes.items()]
        lines += [f"{key} ({values});" for key, values in self.lists.items()]
        return "\n".join([f"{self.kind} ({self.name}) {{", *lines, *map(str, self.groups), "}"])


def read_liberty(path: Path, kinds: set[str]) -> Group:
    """The library in a file, which may be compressed. Groups of other ``kinds`` are left out."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise ValueError("it is larger than the limit of 1 GiB")
        return _parse(decode(raw), kinds)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"the Liberty file {path} cannot be read: {cause}") from None


def _parse(text: str, kinds: set[str]) -> Group:
    text = _NO_MEANING.sub(
        lambda found: found[1] or " ", re.sub(r"\\[ \t\r]*\n", " ", text)
    ).strip()
    open_groups, position = [Group("file", "")], 0
    while position < len(text):
        found = _STATEMENT.match(text, position)
        if not found or (not found["name"] and len(open_groups) == 1):
            raise ValueError(f"unexpected text {text[position : position + 40].strip()!r}")
        position, name, inner = found.end(), found["name"], open_groups[-1]
        if not name:
            open_groups.pop()
        elif found["opens"]:
            open_groups.append(Group(name, found["arguments"].strip('" ')))
            inner.groups += open_groups[-1:] * (name in kinds)
        elif found["value"] is None:
            inner.lists[name] = found["arguments"]
        else:
            inner.attributes[name] = found["value"].strip()
    if len(open_groups) > 1:
        raise ValueError(f"it ends inside {open_groups[-1].kind} ({open_groups[-1].name})")
    if len(libraries := open_groups[0].all("library")) != 1:
        raise ValueError("it does not hold one library")
    return libraries[0]
