"""Compile a source, or find it in the cache.

An entry is named by a hash of the compiler, the options and the source. It holds only while the
source would include the same headers.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.config import Config
from warploom.arch.errors import CompileError, InputError
from warploom.arch.hashing import digest, file_hash
from warploom.compiler import budgets, front_end, pipeline, sealed
from warploom.compiler.binary import Binary
from warploom.compiler.dialect import AS_NVCC_REDECLARES
from warploom.compiler.elf import UndefinedReference
from warploom.compiler.includes import Includes, search_flags
from warploom.compiler.macros import macro_flags
from warploom.compiler.toolchain import fingerprint
from warploom.files.text import MAX_TEXT_BYTES, read_at_most, read_text


def compile_cuda(
    source: str | os.PathLike[str],
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    debug: bool = False,
    sanitized: bool = False,
    maxrregcount: int | None = None,
    config: Config | None = None,
) -> Binary:
    """Compile the kernels of a CUDA or ``.ptx`` file (a path), or of CUDA text (a string).

    With ``debug`` nothing is optimised, and the binary describes its variables. With
    ``sanitized`` the sanitizer can tell the values of variables that were never set, and shared
    arrays lie apart, so that only it can run the binary.
    ``maxrregcount`` is the most registers that a thread may have. With the ``config`` of a
    GPU that lacks the matrix instructions, the headers do without them.
    """
    source, limit = _checked(source), budgets.limit_for(maxrregcount)
    if isinstance(source, Path) and source.suffix.lower() == ".ptx":
        if defines or include_dirs:
            raise CompileError(
                f"{source}: PTX has no preprocessor for defines, include_dirs or arch"
            )
        return _compile_ptx(source, limit, sanitized)
    flags = macro_flags(defines)
    if isinstance(include_dirs, str | os.PathLike):
        include_dirs = [include_dirs]
    flags += search_flags(include_dirs)
    flags += front_end.DEBUG * debug + ["-D__WL_FOLDED"] * bool(config and config.serial)
    # Text finds its includes from the current folder.
    origin = str(source) if isinstance(source, Path) else os.getcwd() * ('#include "' in source)
    content = file_hash(source) if isinstance(source, Path) else source
    folder = cache_folder("kernels")
    entry = folder / digest(fingerprint(), flags, origin, content, sanitized, limit)
    if (binary := _look_up(entry)) is None:
        with sealed.workshop(folder) as work:
            try:
                parsed = front_end.parse(source, flags, work, sanitized)
                elf = pipeline.build(parsed.ir, work, limit, debug=debug, sanitized=sanitized)
            except UndefinedReference as undefined:
                try:
                    parsed = front_end.parse(source, [*flags, AS_NVCC_REDECLARES], work, sanitized)
                except CompileError:
                    raise undefined from None
                elf = pipeline.build(parsed.ir, work, limit, debug=debug, sanitized=sanitized)
            binary = Binary(elf, parsed.warnings)
            sealed.write(entry, [asdict(parsed.includes), parsed.warnings], binary.elf, work)
    return binary


def _compile_ptx(source: Path, limit: int, sanitized: bool) -> Binary:
    text, folder = "\n".join(read_text(source).splitlines()), cache_folder("kernels")
    entry = folder / digest(fingerprint(), str(source), text, limit, sanitized)
    if kept := sealed.read(entry):
        return Binary(kept[1])
    with sealed.workshop(folder) as work:
        elf = pipeline.build_ptx(text, str(source), work, limit, sanitized=sanitized)
        sealed.write(entry, None, elf, work)
    return Binary(elf)


def _checked(source: object) -> str | Path:
    if isinstance(source, str):
        if source.endswith((".cu", ".cuh", ".ptx")) and not set(source) & set("\n;{"):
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
