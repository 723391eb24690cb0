"""Compile a source, or find it in the cache.

An entry is named by a hash of the compiler, the options and the source. It lists the files that the
source included with a hash of each, and holds only while those are the same.
"""

import os
import platform
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.errors import CompileError, InputError
from warploom.arch.hashing import digest, file_hash, sources_hash
from warploom.compiler import pipeline, sealed
from warploom.compiler.binary import Binary
from warploom.compiler.macros import macro_flags
from warploom.files.text import MAX_TEXT_BYTES, read_at_most


def compile_cuda(
    source: str | os.PathLike[str],
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    debug: bool = False,
) -> Binary:
    """Compile the kernels of a CUDA file (a path) or of CUDA text (a string).

    With ``debug`` nothing is optimised, and the binary describes its variables.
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
    entry = folder / digest(fingerprint(), flags, origin, content)
    if (elf := _look_up(entry)) is None:
        with sealed.workshop(folder) as work:
            device_ir, included = pipeline.parse(source, flags, work)
            hashes = {path: file_hash(Path(path)) for path in included}
            support = folder / f"support-{fingerprint()}"
            elf = pipeline.build(device_ir, work, support, debug=debug)
            sealed.write(entry, hashes, elf, work)
    return Binary(elf)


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


def _look_up(entry: Path) -> bytes | None:
    if (kept := sealed.read(entry)) is None:
        return None
    hashes, elf = kept
    return elf if all(file_hash(Path(path)) == known for path, known in hashes.items()) else None


@cache
def fingerprint() -> str:
    """A hash of all that decides what a source compiles to."""
    used = (f"arch/{name}.py" for name in ("address_map", "commands", "isa"))
    return digest(platform.machine(), sources_hash("compiler", *used, tools=["ziglang"]))
