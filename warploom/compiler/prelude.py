"""``cuda_runtime.h``, precompiled. Parsing it would be most of the work on a small kernel."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.hashing import digest
from warploom.compiler import sealed, toolchain
from warploom.compiler.includes import includes_of, listing_flags, user_has_any

_SOURCE = '#line 1 "<built-in>"\n#include <cuda_runtime.h>\n'


def prelude_flags(arguments: Sequence[str], work: Path) -> list[str]:
    """The flags that include it, to go before these ``arguments`` of clang's.

    If a header of the user's takes the place of one that it reads, it is parsed as text.
    """
    options, header = list(_options_for(arguments)), work / "prelude.pch"
    entry = cache_folder("kernels") / f"prelude-{digest(toolchain.headers_hash(), options)}"
    if kept := sealed.read(entry):
        names, content = kept
        header.write_bytes(content)
    else:
        precompile = "-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp", "-o", header
        toolchain.clang([*options, *listing_flags(work), *precompile, "-"], _SOURCE)
        names = includes_of(_SOURCE, options, work).names
        sealed.write(entry, names, header.read_bytes(), work)
    if user_has_any(names, arguments):
        return [*toolchain.PRELUDE]
    return ["-include-pch", str(header)]


def _options_for(arguments: Sequence[str]) -> Iterator[str]:
    """All but the user's headers, their folders and the warnings, so that sources can share it."""
    words = iter(arguments)
    for word in words:
        if word == "-include":
            next(words)
        elif not word.startswith(("-I", "-W")):
            yield word
