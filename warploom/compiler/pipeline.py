"""The steps from CUDA C++ to a linked module.

clang, as for an NVIDIA GPU > retarget, entries > clang's optimiser
> lowering, quads, shared_memory > clang's RISC-V back end > assembly > assembler > lld
"""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from warploom.arch.errors import CompileError
from warploom.compiler import intrinsics, toolchain, unset
from warploom.compiler.assembly import keep_order, rearrange, stack_bytes
from warploom.compiler.binary import FORMAT_VERSION, METADATA_SECTION
from warploom.compiler.declarations import keep_lines_only
from warploom.compiler.dialect import run_clang
from warploom.compiler.entries import ENTRY_SUFFIX, add_entries
from warploom.compiler.includes import Includes, includes_of, listing_flags
from warploom.compiler.ir import Module, hide_strings
from warploom.compiler.listing import listing
from warploom.compiler.lowering import lower
from warploom.compiler.quads import use_quads
from warploom.compiler.retarget import retarget
from warploom.compiler.shared_memory import place_shared
from warploom.compiler.spills import count_spills, reachable
from warploom.compiler.support_library import support_library
from warploom.compiler.toolchain import KEEP_JOINS, OPTIMISE, RISCV, assemble, clang

DEBUG = ["-O0", "-g", "-Xclang", "-disable-O0-optnone"]
"""The flags for ``parse`` that keep every variable and statement."""

_HERE = Path(__file__).parent
_NO_PASSES = ("-Xclang", "-disable-llvm-passes")
_BACK_END = (
    *KEEP_JOINS,
    *("-mllvm", "-trap-unreachable", "-fno-verbose-asm", "-gdwarf-4", "-fno-addrsig"),
    # The scheduler knows nothing of this GPU, and would undo the choice of quads.
    *("-mllvm", "-enable-misched=false"),
)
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
    (work / "warploom").mkdir()
    (work / "warploom" / "intrinsics.h").write_text(intrinsics.header())
    arguments = [*toolchain.cuda_flags(), f"-isystem{work}", "--cuda-device-only"]
    arguments += [*OPTIMISE, *_NO_PASSES, "-ffp-contract=fast-honor-pragmas", "-S", "-emit-llvm"]
    arguments += ["-g", "--cuda-noopt-device-debug", "-fno-discard-value-names"]
    arguments += ["-fdebug-compilation-dir=.", *listing_flags(work), "-o-", *flags]
    last, warnings = unset.FLAGS * sanitized, ""
    try:
        text = run_clang([*arguments, *last, *(f"-Werror={name}" for name in _SLIPS)], source, work)
    except CompileError as error:
        log = "".join(getattr(error, "__notes__", []))
        found = " ".join(re.findall(r"\[-Werror,(.*)\]", log))
        if not (mends := [flag for name in _SLIPS if name in found for flag in _SLIPS[name]]):
            raise
        text, warnings = run_clang([*arguments, *mends, *last], source, work), _as_warnings(log)
    text = text if "-g" in flags else keep_lines_only(text)
    text = unset.mark_unset(text) if sanitized else text
    return Parsed(text, includes_of(source, arguments, work), warnings)


def _as_warnings(log: str) -> str:
    """What clang says of the slips when they are not made errors."""
    log = re.sub(r"error: (.*\[)-Werror,", r"warning: \1", log)
    return re.sub(r"^(\d+ errors? generated|fatal error: too many).*\n?", "", log, flags=re.M)


def build(device_ir: str, work: Path, support: Path, *, debug: bool = False) -> bytes:
    """Turn the IR from ``parse`` into an ELF file. ``support`` keeps the support routines."""
    text, signatures = add_entries(retarget(hide_strings(device_ir)))
    level = ["-O0"] * debug
    text = text.replace(") alwaysinline, !dbg", "), !dbg") if debug else text  # Entries call.
    text = _transform(text, "-emit-llvm", *level)
    module = Module(hide_strings(text))
    entries = [signature.symbol + ENTRY_SUFFIX for signature in signatures]
    lower(module)
    use_quads(module)
    shared = place_shared(module, entries)
    finish = keep_order if debug else rearrange
    commented = _transform(str(module), *_NO_PASSES, *_BACK_END, *level, "-fverbose-asm")
    code, spills = count_spills(commented)
    code, routines = finish(code)

    objects = [work / "module.o"]
    if any(callee not in routines for routine in routines.values() for callee in routine.callees):
        objects.insert(0, work / "support.o")
        routines = support_library(support, objects[0], _BACK_END) | routines
    kernels = [
        asdict(signature)
        | {"entry": entry, "shared_bytes": shared.static_bytes[entry]}
        | {"uses_wmma": entry in shared.wmma_users}
        | {"stack_bytes": stack_bytes(entry, routines)}
        | {"spills": sum(spills.get(name, 0) for name in reachable(entry, routines))}
        for signature, entry in zip(signatures, entries, strict=True)
    ]
    metadata = json.dumps({"version": FORMAT_VERSION, "kernels": kernels, "ir": listing(module)})
    addresses = "".join(f"\t.set {name}, {at:#x}\n" for name, at in shared.addresses.items())
    described = f'\t.section {METADATA_SECTION},"",@progbits\n\t.ascii {json.dumps(metadata)}\n'
    assemble(addresses + code + described, objects[-1])
    return _link(objects, work / "module.elf")


def _transform(ir: str, *flags: str) -> str:
    piped = "-S", "-fno-discard-value-names", "-x", "ir", "-", "-o-"
    try:
        return clang([*RISCV, *OPTIMISE, *flags, *piped], ir)
    except CompileError as error:
        if str(error).startswith("<stdin>"):  # A line of the IR, which means nothing to the user.
            cause = str(error).partition("error: ")[2]
            error.args = (f"error: the source has a construct that cannot be retargeted: {cause}",)
        raise


def _link(objects: list[Path], output: Path) -> bytes:
    options = ["--emit-relocs", "--no-relax", "--gc-sections", "--nmagic"]
    try:
        toolchain.link([*options, "--entry=0", "-T", _HERE / "module.ld", *objects, "-o", output])
    except CompileError as error:
        log = "\n".join(error.__notes__)
        missing = re.search(
            r"undefined symbol: (.*)\n>>> referenced by (?:.*?:\d+ \((.*)\)|(.*))", log
        )
        if not missing:
            raise
        name, place = missing[1], (missing[2] or missing[3]).removeprefix("./")
        cause = f"undefined reference to {name} in device code"
        raise CompileError(f"{place}: error: {cause}") from None
    return output.read_bytes()
