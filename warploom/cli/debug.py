"""``warploom debug``."""

import sys
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from warploom.arch.config import Config
from warploom.cli.console import ConfigOption, config_file
from warploom.cli.programs import Arch, Arguments, Defines, File, Includes, Program
from warploom.cli.see import line_waves


def debug(
    file: File,
    args: Arguments = None,
    config: ConfigOption = "default",
    ex: Annotated[
        list[str] | None, typer.Option("-ex", "--ex", help="A command to run first.")
    ] = None,
    script: Annotated[
        Path | None, typer.Option("-x", "--command", help="A file of commands.")
    ] = None,
    batch: Annotated[bool, typer.Option("-batch", "--batch", help="Quit after those.")] = False,
    define: Defines = None,
    include: Includes = None,
    arch: Arch = None,
) -> None:
    """Debug a program's kernels on the emulator, with gdb's commands. Type help for them."""
    from warploom.cudart.program import load_linked
    from warploom.files.text import read_text
    from warploom.runtime import Device
    from warploom.tools.debug.debugger import debugged_device, typed_commands
    from warploom.tools.debug.shell import Quit, Shell
    from warploom.tools.debug.symbols import Symbols

    scripted = [*(read_text(script).splitlines() if script else []), *(ex or [])]
    inputs = {"--command": script, **config_file(config)}
    program, machine = (
        Program(file, args, define, include, inputs=inputs, arch=arch),
        Config.load(config),
    )
    shell = Shell(chain(scripted, [] if batch else typed_commands()), sys.stdout)
    shell.record_waves = lambda where, path: line_waves(program, config, where, Path(path))
    with Device("emu", machine) as spare, suppress(Quit):
        spare._debug = True
        if program.linked:
            shell.symbols = Symbols(load_linked(spare, program.linked))
        elif not program.is_script:  # Its kernels are compiled as it launches them.
            shell.symbols = Symbols(
                spare.compile(file, defines=program.defines, include_dirs=include or [])
            )
        while True:
            shell.interact()
            with debugged_device(machine, shell) as gpu:
                shell.say(f"The program has exited with status {program.run(gpu)}.")
    raise typer.Exit(1 if batch and shell.errors else 0)
