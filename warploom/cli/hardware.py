"""``warploom waves``, ``warploom verilog`` and ``warploom fpga``."""

import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from warploom.arch.config import Config
from warploom.arch.errors import SimulatorError
from warploom.cli.console import ConfigOption, config_file, note, print_table, showing_progress
from warploom.files.overwriting import check_apart


class Top(StrEnum):
    """What `verilog` writes."""

    CHIP = "chip"
    ARRAY = "array"


def waves(
    file: Annotated[Path | None, typer.Argument(help="Without one: the last recorded.")] = None,
    view: Annotated[str | None, typer.Option(help="Show scheduler, array, mma or dram.")] = None,
) -> None:
    """Open a waveform in GTKWave, with its layout."""
    from warploom.sim.waves import open_in_gtkwave

    open_in_gtkwave(file, note, view)


def verilog(
    config: ConfigOption = "default",
    out: Annotated[Path, typer.Option(help="The folder to write.")] = Path("verilog"),
    top: Annotated[Top, typer.Option(help="The whole chip, or its systolic array.")] = Top.CHIP,
    checks: Annotated[bool, typer.Option("--checks", help="Keep Assert and Print.")] = False,
) -> None:
    """Write Verilog that stands alone, and a bench that runs a kernel on it."""
    from warploom.bench.exported_bench import addition_script
    from warploom.verilog.export import export, export_array, exported_files

    check_apart({"--out": exported_files(out)}, config_file(config))
    with showing_progress() as progress:
        chosen = Config.load(config)
        if top is Top.ARRAY:
            export_array(chosen, out, checks=checks)
        else:
            progress("compiling the bench's kernel")
            export(chosen, out, addition_script(chosen), progress, checks=checks)
    note(f"wrote {out}")


def fpga(
    config: ConfigOption = "fpga",
    out: Annotated[Path, typer.Option(help="The folder to write.")] = Path("fpga"),
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="For the placement.")] = 1,
) -> None:
    """Place and route a whole GPU for an ECP5-85F. It takes long."""
    from warploom.sim.fpga import fpga_design
    from warploom.verilog.bitstream import FILES, MHZ, place_and_route

    chosen = Config.load(config)
    check_apart({"--out": [out / name for name in FILES]}, config_file(config))
    out.mkdir(parents=True, exist_ok=True)
    with showing_progress() as progress:
        routed = place_and_route(fpga_design(chosen, progress), seed, progress)
    print_table(["", ">used", ">of"], [[n, *map(str, c)] for n, c in routed.resources.items()])
    if routed.mhz < MHZ:
        raise SimulatorError(
            f"{routed.mhz:.1f} MHz is below {MHZ:g}, but another --seed may reach it;"
            f" see {routed.folder}"
        )
    for name in FILES:
        shutil.copyfile(routed.folder / name, out / name)
    note(f"wrote {out}: it runs at up to {routed.mhz:.1f} MHz")
