"""The steps from a source to a linked module.

    CUDA C++ --front_end--> PTX --ptx--> syntax tree --selection--> machine instructions
             --backend--> code --elf--> binary

``linking`` takes each function that a kernel reaches through selection and the back end.
"""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from warploom.compiler import budgets, front_end, ir, listing
from warploom.compiler.backend.passes import Routine
from warploom.compiler.binary import FORMAT_VERSION
from warploom.compiler.elf import write_elf
from warploom.compiler.linking import Program, link
from warploom.compiler.ptx import syntax
from warploom.compiler.ptx.parser import parse
from warploom.compiler.signatures import (
    Signature,
    declared_signatures,
    register_limits,
    signature_of,
)
from warploom.compiler.support_library import support_library

_WMMA_MARK = "__wl_wmma_mark"  # Whatever needs scratch space for <mma.h> mentions this variable.


def build(
    device_ir: str, work: Path, limit: int, *, debug: bool = False, sanitized: bool = False
) -> bytes:
    """Turn the IR from ``front_end.parse`` into an ELF file, with ``limit`` registers at most."""
    optimised = front_end.optimise(device_ir, debug=debug)
    ptx = front_end.ptx_of(optimised, debug=debug)
    with _without_collection():
        module = parse(ptx, "<PTX>", from_cuda=True)
        declared = ir.Module(device_ir)
        signatures = declared_signatures(declared, module)
        for kernel, most in register_limits(declared).items():
            if kernel in signatures:
                module.functions[kernel].tuning["maxnreg"] = [most]
        listings = {"ir": listing.of_ir(ir.Module(optimised)), "ptx": listing.of_ptx(ptx, module)}
        return _finish(module, signatures, listings, work, limit, debug, sanitized)


def build_ptx(ptx: str, file: str, work: Path, limit: int, *, sanitized: bool = False) -> bytes:
    """Turn the text of a PTX file into an ELF file."""
    with _without_collection():
        module = parse(ptx, file)
        listings = {"ir": listing.of_ir(ir.Module("")), "ptx": listing.of_ptx(ptx, module)}
        return _finish(module, {}, listings, work, limit, debug=False, sanitized=sanitized)


@contextmanager
def _without_collection() -> Iterator[None]:
    """The passes make millions of objects that stay. Looking through them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _finish(
    module: syntax.Module,
    signatures: dict[str, Signature],
    listings: Mapping[str, object],
    work: Path,
    limit: int,
    debug: bool,
    sanitized: bool,
) -> bytes:
    program, kernels = link(module, support_library, limit, debug=debug, sanitized=sanitized), []
    for name, versions in program.versions.items():
        source = module.functions[name]
        best, *leaner = (_describe(program, routine) for routine in versions)
        kernels.append(
            asdict(signatures.get(name) or signature_of(source))
            | {"max_threads": budgets.most_threads(source), "leaner": leaner, **best}
            | {"required_block": source.tuning.get("reqntid", [])}
            | {"shared_bytes": program.shared.static_bytes[name]}
            | {"shared_arrays": program.shared.arrays[name]}
            | {"shared_gap_bytes": program.shared.gap_bytes[name]}
            | {"uses_wmma": _WMMA_MARK in program.reached_from([name])}
        )
    metadata = {"version": FORMAT_VERSION, "kernels": kernels, **listings}
    return write_elf(program, metadata, module.sections if debug else {}, work)


def _describe(program: Program, version: Routine) -> dict[str, object]:
    callees = program.reached_from(version.code.calls.values()).keys() & program.routines
    return {
        "entry": version.name,
        "registers": budgets.registers_of(version),
        "stack_bytes": program.stack_bytes(version),
        "spills": version.spills + sum(program.routines[name].spills for name in callees),
    }
