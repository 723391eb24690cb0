"""The user's macros, as flags for clang."""

import os
import re
from collections.abc import Mapping

from warploom.arch.cache import cache_folder
from warploom.arch.errors import CompileError
from warploom.arch.hashing import digest
from warploom.compiler import sealed

ARCH, USUAL_ARCH = "__WL_ARCH", 700
"""The macro from which ``cuda_runtime.h`` takes ``__CUDA_ARCH__``, and the value without it."""


def macro_flags(defines: Mapping[str, object] | None) -> list[str]:
    """A macro such as ``N`` or ``T`` is defined after ``cuda_runtime.h``, which it would break.

    Those that are meant for the system's headers come before it.
    """
    values = {str(name): _text(value) for name, value in (defines or {}).items()}
    early = [name for name in values if name.startswith(("_", "CUDA_")) or name == "NDEBUG"]
    flags = [f"-D{name}={values.pop(name)}" for name in early]
    if not values:
        return flags
    lines = [
        f'#line 1 "<command line>"\n#define {name} {value}\n' for name, value in values.items()
    ]
    text = os.fsencode("".join(lines))
    header = cache_folder("kernels") / f"macros-{digest(text)}.h"
    sealed.keep_header(header, text)
    return [*flags, "-include", str(header)]


def _text(value: object) -> object:
    return 1 if value is None else int(value) if isinstance(value, bool) else value


def with_arch(defines: Mapping[str, object] | None, arch: str | None) -> dict[str, object]:
    """The macros of a source whose ``__CUDA_ARCH__`` is to be ``arch``, such as ``sm_80``."""
    if arch is None:
        return dict(defines or {})
    named = re.fullmatch(r"(?:sm|compute)_([5-8]\d)", "sm_80" if arch == "native" else arch)
    if not named:
        raise CompileError(f"the architecture {arch} is not supported: it may be sm_50 to sm_89")
    return {**(defines or {}), ARCH: 10 * int(named[1])}
