"""The device's side of one source file, as object files and programs carry it."""

import json
import os
import re
import struct
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from warploom.arch.errors import CompileError, InputError
from warploom.arch.hashing import digest, file_hash
from warploom.compiler import front_end
from warploom.compiler.dialect import AS_NVCC_REDECLARES
from warploom.compiler.includes import Includes
from warploom.compiler.macros import macro_flags
from warploom.files.documents import check_version

SECTION = ".warploom.units"
_VERSION = 1
_MARK, _LENGTH = b"\0warploom unit\xff", struct.Struct("<Q")
_UNDEFINED = re.compile(r"^declare [^@]*@_Z", re.M)


@dataclass
class DeviceOptions:
    """What a command line says about kernels. ``flags`` are clang's."""

    defines: dict[str, object] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    maxrregcount: int | None = None
    debug: bool = False
    per_thread_stream: bool = False


@dataclass(frozen=True)
class Unit:
    """The unoptimised ``ir`` of a ``source``, and all that it takes to parse that again."""

    tag: int  # Tells it from the program's other units.
    source: str
    source_hash: str | None
    options: DeviceOptions
    includes: Includes
    ir: str

    def to_bytes(self) -> bytes:
        """A record that `units_of` finds anywhere in a file."""
        body = zlib.compress(json.dumps(asdict(self) | {"version": _VERSION}).encode(), 1)
        return _MARK + _LENGTH.pack(len(body)) + body

    def parsed_again(self, flags: Sequence[str], work: Path, *, sanitized: bool) -> "Unit":
        """For a tool or a GPU that needs other code. The source has to be as it was."""
        macro_flags(self.options.defines)  # Their header is one of the includes.
        if file_hash(Path(self.source)) != self.source_hash or not self.includes.unchanged():
            raise CompileError(
                f"the kernels have to be compiled again for this, and {self.source} or one of its"
                " headers has changed or gone since the program was built"
            )
        return replace(self, ir=_parse(Path(self.source), self.options, flags, work, sanitized).ir)


def parse_unit(source: Path, options: DeviceOptions, work: Path) -> tuple[Unit, str]:
    """The unit of a CUDA file, and clang's warnings."""
    parsed = _parse(source, options, [], work, sanitized=False)
    tag = int(digest(str(source), parsed.ir)[:12], 16)
    # The program will run in any folder, so the current one is no place to look for a header.
    found = parsed.includes
    hashes = {path: content for path, content in found.hashes.items() if os.path.isabs(path)}
    includes = Includes([*filter(os.path.isabs, found.folders)], found.names, hashes)
    unit = Unit(tag, str(source), file_hash(source), options, includes, parsed.ir)
    return unit, parsed.warnings


def _parse(
    source: Path, options: DeviceOptions, more: Sequence[str], work: Path, sanitized: bool
) -> front_end.Parsed:
    flags = [*macro_flags(options.defines), *options.flags, *front_end.DEBUG * options.debug, *more]
    parsed = front_end.parse(source, flags, work, sanitized)
    if _UNDEFINED.search(parsed.ir):  # Another file defines it, or this one with other marks.
        try:
            return front_end.parse(source, [*flags, AS_NVCC_REDECLARES], work, sanitized)
        except CompileError:
            pass
    return parsed


def is_linked(path: Path) -> bool:
    """Whether a file is machine code, and no source."""
    try:
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"
    except OSError:
        return False


def units_of(path: Path) -> list[Unit]:
    """The units in an object file, an archive or a program."""
    raw, found = path.read_bytes(), {}
    for mark in re.finditer(re.escape(_MARK), raw):
        try:
            (length,), start = _LENGTH.unpack_from(raw, mark.end()), mark.end() + _LENGTH.size
            fields = json.loads(zlib.decompress(raw[start : start + length]))
        except (struct.error, zlib.error, ValueError):
            raise InputError(f"{path} is damaged: its kernels cannot be read") from None
        check_version(fields.pop("version"), _VERSION, str(path))
        fields["options"] = DeviceOptions(**fields["options"])
        fields["includes"] = Includes(**fields["includes"])
        found[fields["tag"]] = Unit(**fields)
    return list(found.values())
