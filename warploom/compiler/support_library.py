"""The routines for what the hardware lacks, such as doubles: C that is compiled once, and kept."""

import pickle
from functools import cache
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.compiler import sealed, toolchain
from warploom.compiler.linking import Program, link
from warploom.compiler.ptx.parser import parse

_SOURCE = Path(__file__).parent / "support" / "library.c"
_FLAGS = ("-O2", "-ffreestanding", "-fno-math-errno", "-ffp-contract=off", "-nostdinc", "-S", "-o-")


@cache
def support_library(limit: int) -> Program:
    """The library, in ``limit`` registers."""
    entry = cache_folder("kernels") / f"support-{toolchain.fingerprint()}-{limit}"
    if kept := sealed.read(entry):
        return pickle.loads(kept[1])
    ptx = toolchain.clang([*toolchain.NVPTX, *_FLAGS, _SOURCE])
    library = link(parse(ptx, _SOURCE.name), None, limit)
    for routine in library.routines.values():
        routine.code.places.clear()  # Tools charge a routine to the line that called it.
        routine.spills = 0
    with sealed.workshop(entry.parent) as work:
        sealed.write(entry, None, pickle.dumps(library), work)
    return library
