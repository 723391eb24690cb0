"""JSON files that name their format and its version."""

import json
from pathlib import Path
from typing import Any, TypeVar

from warploom.arch.errors import InputError
from warploom.files.text import read_at_most

MAX_DOCUMENT_BYTES = 128 << 20

T = TypeVar("T")


def check_version(found: object, version: int, what: str) -> None:
    """Refuse a version of a format that is not one of those from 1 to ``version``."""
    if type(found) is not int or not 1 <= found <= version:
        advice = ": it takes a newer warploom" if type(found) is int and found > version else ""
        raise InputError(
            f"{what} has format version {found}, and this warploom reads {version}{advice}"
        )


def parse_document(raw: bytes, source: Path, kind: str, version: int) -> dict[str, Any]:
    """The fields of a document of that ``kind``, or an error that says what it is instead."""
    try:
        fields = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not a {kind}: {error}") from None
    if not isinstance(fields, dict) or fields.get("format") != kind:
        raise InputError(f"{source} is not a {kind}")
    check_version(fields.get("version"), version, str(source))
    return fields


def read_document(path: Path, kind: str, version: int) -> dict[str, Any]:
    """The same, from a file."""
    return parse_document(read_at_most(path, MAX_DOCUMENT_BYTES), path, kind, version)


def validated(kind: type[T], fields: dict[str, Any], source: Path) -> T:
    """The fields of a document as the dataclass ``kind``, or an error that names the wrong one."""
    from pydantic import TypeAdapter, ValidationError  # Slow to load, and seldom needed.

    try:
        return TypeAdapter(kind).validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{source} is damaged at {place}: {first['msg']}") from None
