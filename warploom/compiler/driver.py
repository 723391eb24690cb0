"""Compile a source, or find it in the cache.

An entry is named by a hash of the compiler, the options and the source. It holds only while the
source would include the same headers.
"""

import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.errors import CompileError, InputError
from warploom.arch.hashing import digest, file_hash, sources_hash
from warploom.compiler import pipeline, sealed
from warploom.compiler.binary import Binary
from warploom.compiler.includes import Includes
from warploom.compiler.macros import macro_flags
from warploom.files.text import MAX_TEXT_BYTES, read_at_most


def compile_cuda(
    source: str | os.PathLike[str],
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    debug: bool = False,
    sanitized: bool = False,
) -> Binary:
    """Compile the kernels of a CUDA file (a path) or of CUDA text (a string).

    With ``debug`` nothing is optimised, and the binary describes its variables. With
    ``sanitized`` the sanitizer can tell the values of variables that were never set.
    """
    source = _checked(source)
    flags = macro_flags(defines)
    if isinstance(include_dirs, str | os.PathLike):
        include_dirs = [include_dirs]
    flags += [f"-I{Path(folder).absolute()}" for folder in include_dirs]
    flags += pipeline.DEBUG * debug
    # Text finds its includes from the current folder.
    origin = str(source) if isinstance(source, Path) else os.getcwd() * ('#include "' in source)
    content = file_hash(source) if isinstance(source, Path) else source
    folder = cache_folder("kernels")
    entry = folder / digest(fingerprint(), flags, origin, content, sanitized)
    if (binary := _look_up(entry)) is None:
        with sealed.workshop(folder) as work:
            parsed = pipeline.parse(source, flags, work, sanitized)
            support = folder / f"support-{fingerprint()}"
            binary = Binary(pipeline.build(parsed.ir, work, support, debug=debug), parsed.warnings)
            sealed.write(entry, [asdict(parsed.includes), parsed.warnings], binary.elf, work)
    return binary


def _checked(source: object) -> str | Path:
    if isinstance(source, str):
        if source.endswith((".cu", ".cuh")) and not set(source) & set("\n;{"):
            raise CompileError(f"a string is source text; for the file, pass Path({source!r})")
        if len(source) > MAX_TEXT_BYTES:
            raise CompileError(f"the source is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
        return source.removeprefix("\ufeff")
    if not isinstance(source, os.PathLike):
        raise CompileError(f"a source is CUDA text or a Path, got {type(source).__name__}")
    path = Path(source)
    try:
        read_at_most(path, MAX_TEXT_BYTES)
    except InputError as error:
        raise CompileError(str(error)) from None
    return path.absolute()


def _look_up(entry: Path) -> Binary | None:
    if (kept := sealed.read(entry)) is None:
        return None
    (includes, warnings), elf = kept
    return Binary(elf, warnings) if Includes(**includes).unchanged() else None


@cache
def fingerprint() -> str:
    """A hash of all that decides what a source compiles to."""
    used = (f"arch/{name}.py" for name in ("address_map", "commands", "isa"))
    return digest(platform.machine(), sources_hash("compiler", *used, tools=["ziglang"]))
