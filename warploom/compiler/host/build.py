"""Compile the host code of a source, or find it in the cache, which works as that of kernels."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.hashing import digest, file_hash
from warploom.compiler import sealed, toolchain
from warploom.compiler.binary import Argument
from warploom.compiler.dialect import run_clang
from warploom.compiler.driver import _checked
from warploom.compiler.host import linking
from warploom.compiler.host.executable import Executable
from warploom.compiler.host.functions import HostFunction, add_entries
from warploom.compiler.includes import Includes, includes_of, listing_flags, search_flags
from warploom.compiler.macros import macro_flags

# Without tail calls, the frames of a crash lead to the line that caused it.
_CODE = ("-O1", "-fPIE", "-ffunction-sections", "-fno-optimize-sibling-calls", "-gdwarf-4")
# nvcc leaves host code unoptimised, so programs get away with what an optimiser would assume away.
_FORGIVING = (
    *("-fwrapv", "-fwrapv-pointer", "-fno-finite-loops"),
    *("-fno-strict-return", "-fno-delete-null-pointer-checks"),
)
HOST_CODE = (*_CODE, *_FORGIVING, "-ffp-contract=off", "-fdebug-compilation-dir=.")


def compile_host(
    source: str | os.PathLike[str],
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    *,
    as_library: bool = False,
) -> Executable:
    """A program that runs ``main``; ``as_library``, one that waits for calls of its functions."""
    source = _checked(source)
    flags = macro_flags(defines)
    flags += search_flags(include_dirs)
    origin = str(source) if isinstance(source, Path) else os.getcwd() * ('#include "' in source)
    content = file_hash(source) if isinstance(source, Path) else source
    key = [toolchain.fingerprint(), linking.system_libraries(), flags, origin, content, as_library]
    entry = cache_folder("host") / f"{digest(*key)}.entry"
    return _look_up(entry) or _build(source, flags, as_library, entry)


def _look_up(entry: Path) -> Executable | None:
    if (kept := sealed.read(entry)) is None:
        return None
    (includes, program, functions), _ = kept
    if file_hash(entry.with_suffix("")) != program or not Includes(**includes).unchanged():
        return None
    for function in functions:
        function["arguments"] = tuple(Argument(**each) for each in function["arguments"])
    return Executable(entry.with_suffix(""), [HostFunction(**each) for each in functions])


def _build(source: str | Path, flags: list[str], as_library: bool, entry: Path) -> Executable:
    program, functions = entry.with_suffix(""), []
    with sealed.workshop(entry.parent) as work:
        code = work / "code.o"
        with ThreadPoolExecutor(1) as pool:
            text = source if isinstance(source, str) else source.read_text(errors="replace")
            ahead = pool.submit(linking.build_ahead, text)
            if as_library:
                flags = [
                    *flags,
                    "-g",
                    "-fno-discard-value-names",
                    "-Xclang",
                    "-disable-llvm-passes",
                ]
                ir, functions = add_entries(
                    parse_host_side(source, [*flags, "-S", "-emit-llvm", "-o-"], work)
                )
                toolchain.clang([*_CODE, "-c", "-x", "ir", "-", "-o", code], ir)
            else:
                parse_host_side(source, [*flags, "-gline-tables-only", "-c", "-o", str(code)], work)
            ahead.result()
        exported = ["main", *(function.entry for function in functions)]
        linking.link_program([code], exported, work / "program")
        (work / "program").replace(program)

        includes = includes_of(source, [*toolchain.cuda_flags(), *flags], work)
        described = [asdict(includes), file_hash(program), [asdict(each) for each in functions]]
        sealed.write(entry, described, b"", work)
    return Executable(program, functions)


def parse_host_side(source: str | Path, flags: list[str], work: Path, tag: int = 0) -> str:
    """Run clang on the host's side of a CUDA source.

    Clang registers kernels only in a program that embeds their binary. The ``tag`` takes its
    place, and is what the program tells the runtime with each of them.
    """
    (work / "tag").write_text(f"{tag:x}\0")
    arguments = [*toolchain.cuda_flags(), *toolchain.PRELUDE]
    arguments += ["--cuda-host-only", "-fthreadsafe-statics"]
    arguments += ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(work / "tag")]
    return run_clang([*arguments, *HOST_CODE, *listing_flags(work), *flags], source, work)
