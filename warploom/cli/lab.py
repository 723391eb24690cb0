"""``warploom lab``, which is what ``make lab`` runs."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from warploom.arch.errors import InputError
from warploom.cli.console import print_table, showing_progress


def lab(
    name: Annotated[str | None, typer.Argument(help="Without one: list the labs.")] = None,
    solution: Annotated[
        bool, typer.Option("--solution", help="Check the GPU's own block or kernel, not yours.")
    ] = False,
    labs: Annotated[Path, typer.Option(help="The folder that holds the labs.")] = Path("labs"),
) -> None:
    """Check your work on a lab, and run the GPU with it."""
    from amaranth.hdl import UnusedElaboratable

    from warploom.tb.labs.catalogue import LABS
    from warploom.tb.labs.run import run_lab
    from warploom.tb.labs.student import LabFailed

    chosen = Path(name or "").name  # A shell completes it to labs/01-fifo/.
    if chosen not in LABS:
        rows = [(key, each.title, str(labs / key / each.file)) for key, each in LABS.items()]
        print_table(["lab", "you build", "in"], rows)
        if name:
            raise InputError(f"there is no lab '{name}'")
        print(f"Read {labs / '01-fifo' / 'README.md'}, and then run: make lab LAB=01-fifo")
        return
    warnings.simplefilter("ignore", UnusedElaboratable)  # A failure leaves half a design behind.
    try:
        with showing_progress() as progress:
            run_lab(chosen, solution, labs, Path("build/labs"), _say, progress)
    except LabFailed as failure:
        print(f"FAIL  {failure}")
        raise typer.Exit(1) from None


def _say(line: str) -> None:
    print(line, flush=True)
