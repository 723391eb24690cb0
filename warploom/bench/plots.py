"""The ladders and the roofline as pictures."""

from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from warploom.arch.config import LINE_BYTES, Config
from warploom.arch.errors import InputError
from warploom.bench.cases import LADDERS
from warploom.bench.record import Record, Result
from warploom.bench.suites import usual
from warploom.files.figures import COLOURS, INK, drawing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _rungs(record: Record, ladder: str) -> dict[str, Result]:
    keys = {name.partition("/")[2].replace("_", " "): usual(name).key for name in LADDERS[ladder]}
    return {rung: record.results[key] for rung, key in keys.items() if key in record.results}


def _ladders(figure: "Figure", record: Record) -> None:
    present = {ladder: rungs for ladder in LADDERS if (rungs := _rungs(record, ladder))}
    heights = [len(rungs) for rungs in present.values()]
    panels = figure.subplots(len(present), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (ladder, rungs), colour in zip(panels, present.items(), cycle(COLOURS), strict=False):
        cycles = [result.cycles for result in rungs.values()]
        bars = axes.barh(list(rungs), cycles, color=colour, log=True)
        axes.bar_label(bars, [f"{n:,}  ({cycles[0] / n:.1f}x)" for n in cycles], padding=4)
        axes.set_title(
            f"{ladder}, {usual(LADDERS[ladder][0]).key.split()[1]}",
            loc="left",
            size=10,
            weight="bold",
        )
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    every = [result.cycles for rungs in present.values() for result in rungs.values()]
    panels[-1].set(
        xlim=(min(every) / 3, max(every) * 6), xlabel="cycles (and speed over the first rung)"
    )


def _roofline(figure: "Figure", record: Record) -> None:
    config, intensity = Config.from_fields(record.config), np.geomspace(0.5, 100, 200)
    bandwidth = config.dram_bytes_per_cycle
    roofs = {"tensor cores": config.macs_per_cycle, "FP32 lanes": config.cores * config.lanes}
    panels = figure.subplots(1, 2, sharey=True)
    for axes, ladder, colour in zip(panels, ["gemm", "attention"], COLOURS, strict=False):
        for name, peak in roofs.items():
            axes.loglog(intensity, np.minimum(peak, bandwidth * intensity), color=INK, linewidth=1)
            axes.annotate(f"{name}: {peak}", (9, peak), (0, 3), textcoords="offset points", size=9)
        axes.annotate(
            f"DRAM: {bandwidth} bytes a cycle", (1.1, 1.33 * bandwidth), rotation=45, size=9
        )
        for (rung, result), marker in zip(
            _rungs(record, ladder).items(), cycle("osD^vPX*"), strict=False
        ):
            moved = LINE_BYTES * (result.counters["dram_reads"] + result.counters["dram_writes"])
            axes.plot(
                result.work / moved,
                result.rate,
                marker,
                color=colour,
                mec="white",
                ms=8,
                label=rung,
            )
        axes.set(
            title=ladder,
            xlabel="MACs for each byte of DRAM traffic",
            ylim=(2, 2 * max(roofs.values())),
        )
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="lower left", framealpha=1)
    panels[0].set_ylabel("MACs a cycle")


def plot_files(folder: Path) -> list[Path]:
    """Where `write_plots` writes."""
    return [folder / "ladders.png", folder / "roofline.png"]


def write_plots(record: Record, folder: Path) -> list[Path]:
    """Write ``ladders.png`` and ``roofline.png``."""
    if not any(_rungs(record, ladder) for ladder in LADDERS):
        raise InputError("there is nothing to plot: no ladder was run at its usual size")
    paths, pictures = plot_files(folder), [(_ladders, (8, 6.5)), (_roofline, (9, 4.2))]
    for path, (draw, size) in zip(paths, pictures, strict=True):
        with drawing(path, *size) as figure:
            draw(figure, record)
    return paths
