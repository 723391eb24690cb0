"""``warploom synth``."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warploom.arch.config import Config
from warploom.arch.errors import InputError, SimulatorError
from warploom.cli.console import ConfigOption, config_file, note, print_table, showing_progress
from warploom.files.overwriting import check_apart
from warploom.files.saving import check_writable, replacing_text

if TYPE_CHECKING:
    from warploom.verilog.synthesis.report import Report


def synth(
    cells: Annotated[Path, typer.Option(help="A folder of Liberty files (.lib or .lib.gz).")],
    config: ConfigOption = "default",
    json_file: Annotated[Path | None, typer.Option("--json", help="Write all figures.")] = None,
    target_mhz: Annotated[
        int | None,
        typer.Option(min=1, help="Work harder on paths too slow for this; else for 1 GHz."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Work harder on no path.")] = False,
    dont_use: Annotated[
        list[str] | None, typer.Option(help="Cells to leave out, such as 'SDF*'. Repeat it.")
    ] = None,
) -> None:
    """Area and clock on standard cells, by block, before placement and routing."""
    from warploom.verilog.synthesis.library import DONT_USE, Library
    from warploom.verilog.synthesis.report import (
        COLUMNS,
        FORMAT,
        TARGET_MHZ,
        VERSION,
        synthesise_chip,
    )

    if quick and target_mhz:
        raise InputError("--quick works toward no clock, so it cannot go with --target-mhz")
    chosen = Config.load(config)
    with showing_progress() as progress:
        library = Library(cells, dont_use or DONT_USE, progress)
        if json_file:
            check_apart({"--json": json_file}, config_file(config) | {"--cells": library.files})
            check_writable(json_file)
        target = None if quick else target_mhz or TARGET_MHZ
        report = synthesise_chip(chosen, library, target, progress)
    print_table(COLUMNS, (block.row for block in report.blocks))
    _show_clock(report)
    if json_file:
        with replacing_text(json_file) as file:
            head = {"format": FORMAT, "version": VERSION, "config": asdict(chosen)}
            json.dump(head | asdict(report), file, indent=1)
        note(f"wrote {json_file}")
    if report.faults:
        found = ", ".join(f"{kind} ({count})" for kind, count in report.faults.items())
        raise SimulatorError(f"these figures do not hold, since the design has {found}")


def _show_clock(report: "Report") -> None:
    print()
    steps = [[f"{point.time_ps:,}", point.signal] for point in report.critical_path]
    print_table([">ps", "the critical path"], steps)
    print(
        f"\n{report.clock_mhz:,.0f} MHz on {report.logic_mm2:.3f} mm² of logic and"
        f" {report.ram_mm2:.3f} mm² of RAM: {report.macs_per_second_per_mm2 / 1e9:,.0f} billion"
        " MACs a second for each mm². Nothing was placed or routed."
    )
