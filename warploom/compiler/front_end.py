"""From CUDA C++ to PTX, with clang: parse, optimise, and generate for its NVPTX target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from warploom.arch.errors import CompileError
from warploom.compiler import semantics, toolchain, unset
from warploom.compiler.declarations import keep_lines_only
from warploom.compiler.dialect import run_clang
from warploom.compiler.includes import Includes, includes_of, listing_flags
from warploom.compiler.prelude import prelude_flags

DEBUG = ["-O0", "-g", "-Xclang", "-disable-O0-optnone"]
"""The flags for ``parse`` that keep every variable and statement."""

_NO_PASSES = ("-Xclang", "-disable-llvm-passes")
_OPTIMISE = ("-O3", "-fno-vectorize", "-fno-slp-vectorize")
# A loop's counting and branching take issue slots, so loops are unrolled further than usual.
# A dot product gets eight rounds; a long body gains too few slots to be worth twice the code.
_OPTIMISE += ("-mllvm", "-unroll-threshold=1500", "-mllvm", "-unroll-partial-threshold=120")

# Slips that a card often lets pass, by clang's warning, and the flags for a source that has one:
# a function that forgets its value still returns, and a sum that was never set starts at zero.
# The warning is passed on to the user.
_SLIPS = {
    "return-type": ["-fno-strict-return"],
    "uninitialized": ["-ftrivial-auto-var-init=zero", "-ftrivial-auto-var-init-max-size=8"],
}


@dataclass(frozen=True)
class Parsed:
    """The device side of a source as unoptimised IR, what it depends on, and clang's warnings."""

    ir: str
    includes: Includes
    warnings: str


def parse(source: str | Path, flags: Sequence[str], work: Path, sanitized: bool = False) -> Parsed:
    """Run the front end. With ``sanitized``, values that were never set stay recognisable."""
    arguments = [*toolchain.cuda_flags(), "--cuda-device-only"]
    arguments += [*_OPTIMISE, *_NO_PASSES, "-ffp-contract=fast-honor-pragmas", "-S", "-emit-llvm"]
    arguments += ["-g", "--cuda-noopt-device-debug", "-fno-discard-value-names"]
    arguments += ["-fdebug-compilation-dir=.", *flags]

    def run(*more: str) -> str:
        options = [*arguments, *more, *unset.FLAGS * sanitized]
        outputs = [*listing_flags(work), "-o-"]
        return run_clang([*prelude_flags(options, work), *options, *outputs], source, work)

    try:
        text, warnings = run(*(f"-Werror={name}" for name in _SLIPS)), ""
    except CompileError as error:
        log = "".join(getattr(error, "__notes__", []))
        found = " ".join(re.findall(r"\[-Werror,(.*)\]", log))
        if not (mends := [flag for name in _SLIPS if name in found for flag in _SLIPS[name]]):
            raise
        text, warnings = run(*mends), _as_warnings(log)
    text = text if "-g" in flags else keep_lines_only(text)
    text = unset.mark_unset(text) if sanitized else text
    return Parsed(semantics.as_on_a_card(text), includes_of(source, arguments, work), warnings)


def _as_warnings(log: str) -> str:
    """What clang says of the slips when they are not made errors."""
    log = re.sub(r"error: (.*\[)-Werror,", r"warning: \1", log)
    return re.sub(r"^(\d+ errors? generated|fatal error: too many).*\n?", "", log, flags=re.M)


def optimise(ir: str, *, debug: bool = False) -> str:
    """LLVM's optimiser knows that threads diverge, and copies no loop for each side of a branch."""
    return _transform(ir, "-emit-llvm", *["-O0"] * debug)


def ptx_of(optimised: str, *, debug: bool = False) -> str:
    """Optimised IR as PTX."""
    return _transform(optimised, *_NO_PASSES, "-ffp-contract=fast-honor-pragmas", *["-O0"] * debug)


def _transform(ir: str, *flags: str) -> str:
    piped = "-S", "-fno-discard-value-names", "-fno-crash-diagnostics", "-x", "ir", "-", "-o-"
    try:
        return toolchain.clang([*toolchain.NVPTX, *_OPTIMISE, *flags, *piped], ir)
    except CompileError as error:
        if "error in backend" in str(error):
            cause = str(error).partition("error in backend: ")[2]
            error.args = (f"error: the source has a construct that PTX cannot express: {cause}",)
        raise
