"""``warploom capture`` and ``warploom replay``."""

from pathlib import Path
from typing import Annotated

import typer

from warploom.cli.console import ConfigOption, config_file, note, print_table, showing_progress
from warploom.cli.programs import (
    Arch,
    Arguments,
    Defines,
    File,
    Includes,
    MaxCycles,
    Program,
    build_step,
)


def capture(
    file: File,
    args: Arguments = None,
    out: Annotated[
        Path | None, typer.Option(help="By default the program's name, with .wlcap.")
    ] = None,
    backend: Annotated[str, typer.Option(help="rtl, or emu for the emulator.")] = "rtl",
    config: ConfigOption = "default",
    max_cycles: MaxCycles = None,
    define: Defines = None,
    include: Includes = None,
    arch: Arch = None,
) -> None:
    """Run a program, and keep all that the GPU needs to run it again in one file."""
    from warploom import tools

    out = out or Path(f"{file.stem}.wlcap")
    program = Program(file, args, define, include, {"--out": out}, config_file(config), arch=arch)
    with tools.capture(
        out, config, backend=backend, max_cycles=max_cycles, progress=build_step
    ) as gpu:
        status = program.run(gpu)
    note(f"wrote {out}")
    raise typer.Exit(status)


def replay(
    file: Annotated[Path, typer.Argument(help="A capture.")],
    config: Annotated[str | None, typer.Option(help="Another preset or TOML file.")] = None,
    backend: Annotated[str | None, typer.Option(help="Another back end: rtl or emu.")] = None,
) -> None:
    """Run a capture again, and compare bits, cycles and counters. No host code runs."""
    from warploom import tools

    with showing_progress() as progress:
        result = tools.replay(file, config, backend=backend, progress=progress)
    rows = [
        [name, f"{result.recorded_counters.get(name, 0):,}", f"{n:,}"]
        for name, n in result.counters.items()
    ]
    print_table(["counter", ">captured", ">replayed"], rows)
    print(
        f"\n{result.launches} launches; their results have"
        f" {'the same' if result.same_bits else 'OTHER'} bits"
    )
    for fault in result.faults:
        print(f"fault: {fault}")
    if result.exact:
        print(
            "cycles and counters are the same"
            if result.agrees
            else "the replay DIFFERS from the capture"
        )
        raise typer.Exit(0 if result.agrees else 1)
