"""``warploom waves``, ``warploom verilog`` and ``warploom fpga``."""

import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from warploom.arch.config import Config
from warploom.arch.errors import InputError, SimulatorError
from warploom.cli.console import ConfigOption, config_file, note, print_table, showing_progress
from warploom.files.overwriting import check_apart


class Emitter(StrEnum):
    """Who writes the Verilog of `verilog`."""

    WARPLOOM = "warploom"
    AMARANTH = "amaranth"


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
    top: Annotated[
        str, typer.Option(help="chip, gpu (with AXI ports), array, or a block such as l2_cache.")
    ] = "chip",
    checks: Annotated[bool, typer.Option("--checks", help="Keep Assert and Print.")] = False,
    bench: Annotated[
        str | None,
        typer.Option(help="What the bench runs: matadd, gemm, attention, life or a capture."),
    ] = None,
    emitter: Annotated[
        Emitter, typer.Option(help="warploom's, or Amaranth's own back end.")
    ] = Emitter.WARPLOOM,
) -> None:
    """Write Verilog that stands alone; for a whole GPU, also a bench and a C driver."""
    from warploom.bench.exported_bench import WORKLOADS, bench_script
    from warploom.verilog.export import export, exported_files
    from warploom.verilog.tops import WHOLE_GPUS

    whole_gpu, script = top.lower() in WHOLE_GPUS, None
    if bench is not None and not whole_gpu:
        raise InputError(f"--bench needs a top that runs kernels: chip or gpu, not {top}")
    capture = {"--bench": Path(bench)} if bench and bench not in WORKLOADS else {}
    check_apart({"--out": exported_files(out)}, config_file(config) | capture)
    with showing_progress() as progress:
        chosen, stock = Config.load(config), emitter is Emitter.AMARANTH
        if whole_gpu:
            progress("recording what the bench runs")
            script = bench_script(chosen, "matadd" if bench is None else bench, progress)
        found = export(chosen, out, script, progress, top=top, stock=stock, checks=checks)
    note(f"wrote {out}" + (f", from the block {found.path}" if found.path else ""))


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
