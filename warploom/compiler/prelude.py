"""``cuda_runtime.h``, precompiled. Parsing it would be most of the work on a small kernel."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.hashing import digest, sources_hash
from warploom.compiler import sealed, toolchain
from warploom.compiler.includes import includes_of, listing_flags, user_has_any

# Under this name, an error is never put down to this line, as if it were the user's.
_SOURCE = '#line 1 "<built-in>"\n#include <cuda_runtime.h>\n'
# The key has the headers' contents, so their times, which any checkout changes, are left out.
_PRECOMPILE = ("-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp")
# Each set of macros takes 6 MB of the cache, which only those of the compiler's own are worth.
_USUAL_MACROS = ("-D__", "-D_LIBCPP_", "-DNDEBUG")


def prelude_flags(arguments: Sequence[str], work: Path) -> list[str]:
    """The flags that include ``cuda_runtime.h``, to go before these ``arguments`` of clang's.

    It is parsed as text wherever the user's headers or macros might change it.
    """
    has_own_macros = any(a.startswith("-D") and not a.startswith(_USUAL_MACROS) for a in arguments)
    if has_own_macros or os.environ.get("CPATH") or os.path.isfile("cuda_runtime.h"):
        return [*toolchain.PRELUDE]
    precompiled = work / "prelude.pch"
    names = _provide(precompiled, list(_shared_options(arguments)), work)
    if user_has_any(names, arguments):
        return [*toolchain.PRELUDE]
    return ["-include-pch", str(precompiled)]


def _provide(precompiled: Path, options: list[str], work: Path) -> list[str]:
    """Make the file, or unseal the cache's copy. Gives the names of the headers in it."""
    key = digest(sources_hash("compiler/include", tools=["ziglang"]), options)
    entry = cache_folder("kernels") / f"prelude-{key}"
    if kept := sealed.read(entry):
        names, content = kept
        precompiled.write_bytes(content)
        return names
    toolchain.clang([*options, *listing_flags(work), *_PRECOMPILE, "-o", precompiled, "-"], _SOURCE)
    names = includes_of(_SOURCE, options, work).names
    sealed.write(entry, names, precompiled.read_bytes(), work)
    return names


def _shared_options(arguments: Sequence[str]) -> Iterator[str]:
    """The arguments without the user's headers, their folders and the warnings."""
    words = iter(arguments)
    for word in words:
        if word == "-include":
            next(words)
        elif not word.startswith(("-I", "-W")):
            yield word
