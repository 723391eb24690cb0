"""``warploom run``."""

from contextlib import ExitStack, closing
from typing import Annotated

import typer

from warploom.cli.console import ConfigOption
from warploom.cli.programs import (
    Arch,
    Arguments,
    Defines,
    File,
    Includes,
    MaxCycles,
    MaxRegisters,
    Program,
    build_step,
)


def run(
    file: File,
    args: Arguments = None,
    backend: Annotated[str, typer.Option(help="rtl, or emu for the emulator.")] = "rtl",
    config: ConfigOption = "default",
    max_cycles: MaxCycles = None,
    define: Defines = None,
    include: Includes = None,
    arch: Arch = None,
    maxrregcount: MaxRegisters = None,
) -> None:
    """Run a whole CUDA program or a Python script, and exit with its status."""
    from warploom.arch.config import Config
    from warploom.runtime import Device

    program = Program(file, args, define, include, maxrregcount=maxrregcount, arch=arch)
    with ExitStack() as stack:
        port = backend
        if backend == "rtl":
            from warploom.sim.rtl import RtlPort

            port = stack.enter_context(closing(RtlPort(Config.load(config), progress=build_step)))
        raise typer.Exit(program.run(stack.enter_context(Device(port, config, max_cycles))))
