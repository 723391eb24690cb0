"""``warploom compile``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.errors import InputError
from warploom.arch.occupancy import occupancy
from warploom.cli.console import ConfigOption, print_table
from warploom.cli.programs import Arch, MaxRegisters, macros_of

_USUAL_BLOCK = 256
_COLUMNS = (
    *("kernel", ">registers", ">spills", ">stack", ">shared"),
    *(">blocks", ">occupancy", "limited by"),
)


def compile_file(
    file: Annotated[Path, typer.Argument(help="A .cu or .ptx file.")],
    define: Annotated[list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]")] = None,
    include: Annotated[list[Path] | None, typer.Option("-I", metavar="FOLDER")] = None,
    config: ConfigOption = "default",
    block: Annotated[
        int | None, typer.Option(min=1, help="Threads in a block: 256, or the most that fit.")
    ] = None,
    shared: Annotated[int, typer.Option(min=0, help="Bytes of dynamic shared memory.")] = 0,
    accumulators: Annotated[int, typer.Option(min=0, help="Bytes of accumulator memory.")] = 0,
    kernel: Annotated[str | None, typer.Option(help="Only the kernels of this name.")] = None,
    ir: Annotated[bool, typer.Option("--ir", help="Show the IR beside the source.")] = False,
    ptx: Annotated[bool, typer.Option("--ptx", help="Show the PTX beside the source.")] = False,
    assembly: Annotated[
        bool, typer.Option("--assembly", help="Show the assembly beside the source.")
    ] = False,
    arch: Arch = None,
    maxrregcount: MaxRegisters = None,
) -> None:
    """Compile a CUDA file, and print what each kernel needs and how many blocks fit a core."""
    from warploom.compiler import compile_cuda, inspection
    from warploom.compiler.intrinsics import WMMA_SCRATCH

    chip = Config.load(config)
    threads = block or min(_USUAL_BLOCK, chip.max_block_threads)
    defines = macros_of(define, arch)
    binary = compile_cuda(
        file, defines=defines, include_dirs=include or [], maxrregcount=maxrregcount, config=chip
    )
    print(binary.warnings, end="", file=sys.stderr)
    chosen = [k for k in binary.kernels if kernel in (None, k.name, k.name.partition("<")[0])]
    if kernel and not chosen:
        known = ", ".join(k.name for k in binary.kernels) or "none"
        raise InputError(f"{file} has no kernel named {kernel!r} (it has: {known})")

    rows = []
    views = [(ir, inspection.ir_of), (ptx, inspection.ptx_of), (assembly, inspection.assembly_of)]
    for k in (each.fitting(chip, threads) for each in chosen):
        for wanted, lines in views:
            if wanted:
                print("\n".join(inspection.beside_source(lines(binary, k))), end="\n\n")
        scratch = k.uses_wmma * -(-threads // WARP_SIZE)
        shared_bytes = k.shared_bytes + shared + scratch * WMMA_SCRATCH["shared"]
        accumulator_bytes = accumulators + scratch * WMMA_SCRATCH["accumulator"]
        fit = occupancy(chip, threads, shared_bytes, accumulator_bytes, k.registers)
        stack = "unbounded" if k.stack_bytes is None else k.stack_bytes
        needs = [k.registers, k.spills, stack, shared_bytes, fit.blocks]
        rows.append([k.name, *map(str, needs), f"{fit.warps / chip.warps:.0%}", fit.limit])
    print_table(_COLUMNS, rows)
    print(f"Stack and shared memory in bytes; blocks of {threads} threads on a core of {config}.")
