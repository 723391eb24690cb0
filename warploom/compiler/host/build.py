"""Compile the host code of a source, or find it in the cache, which works as that of kernels."""

import os
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.hashing import digest, file_hash
from warploom.compiler import intrinsics, sealed, toolchain
from warploom.compiler.binary import Argument
from warploom.compiler.dialect import run_clang
from warploom.compiler.driver import _checked, fingerprint
from warploom.compiler.host import linking
from warploom.compiler.host.executable import Executable
from warploom.compiler.host.functions import HostFunction, add_entries
from warploom.compiler.macros import macro_flags

# Without tail calls, the frames of a crash lead to the line that caused it.
_CODE = ("-O1", "-fPIE", "-ffunction-sections", "-fno-optimize-sibling-calls", "-gdwarf-4")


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
    flags += [f"-I{Path(folder).absolute()}" for folder in include_dirs]
    origin = str(source) if isinstance(source, Path) else os.getcwd() * ('#include "' in source)
    content = file_hash(source) if isinstance(source, Path) else source
    key = [fingerprint(), linking.system_libraries(), flags, origin, content, as_library]
    entry = cache_folder("host") / f"{digest(*key)}.entry"
    return _look_up(entry) or _build(source, flags, as_library, entry)


def _look_up(entry: Path) -> Executable | None:
    if (kept := sealed.read(entry)) is None:
        return None
    (hashes, functions), _ = kept
    if any(file_hash(Path(path)) != known for path, known in hashes.items()):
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
                    _parse(source, [*flags, "-S", "-emit-llvm", "-o-"], work)
                )
                toolchain.clang([*_CODE, "-c", "-x", "ir", "-", "-o", code], ir)
            else:
                _parse(source, [*flags, "-gline-tables-only", "-c", "-o", str(code)], work)
            ahead.result()
        exported = ["main", *(function.entry for function in functions)]
        linking.link_program(code, exported, work / "program")
        (work / "program").replace(program)

        rule = (work / "read").read_text(errors="surrogateescape").replace("\\\n", " ")
        names = [name for name in re.findall(r"(?:\\.|\S)+", rule)[1:] if name != "-"]
        read = [re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in names]
        hashes = {path: file_hash(Path(path)) for path in [*read, str(program)]}
        sealed.write(entry, [hashes, [asdict(each) for each in functions]], b"", work)
    return Executable(program, functions)


def _parse(source: str | Path, flags: list[str], work: Path) -> str:
    (work / "warploom").mkdir()
    (work / "warploom" / "intrinsics.h").write_text(intrinsics.header())
    arguments = [*toolchain.cuda_flags(), f"-isystem{work}", "--cuda-host-only", *_CODE]
    # Clang registers kernels only in a program that embeds their binary, be it empty.
    arguments += ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", os.devnull]
    arguments += ["-fthreadsafe-statics", "-ffp-contract=off", "-fno-strict-aliasing"]
    arguments += ["-fno-strict-return", "-fno-delete-null-pointer-checks"]
    arguments += ["-fdebug-compilation-dir=.", "-MMD", "-MT", "code", f"-MF{work / 'read'}", *flags]
    return run_clang(arguments, source, work)
