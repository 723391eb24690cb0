"""A graph's profile by node, as a table and on the roofline."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from warploom.files.figures import COLOURS, INK, drawing
from warploom.graph.program import NodeProfile
from warploom.runtime.measurement import DeviceInfo


def table(nodes: Sequence[NodeProfile]) -> tuple[list[str], list[list[str]]]:
    """A row for each node. A title that starts with ``>`` heads numbers."""
    total = sum(node.cycles for node in nodes)
    rows = [
        [
            *(node.layer, node.name, "x".join(map(str, node.shape))),
            *(f"{node.cycles:,}", f"{node.cycles / total:.1%}"),
            *(f"{node.macs / node.least_bytes:.2f}", f"{node.macs / node.cycles:.1f}"),
            *(node.roof, f"{node.least_cycles / node.cycles:.0%}"),
        ]
        for node in nodes
    ]
    titles = ["layer", "node", "result", ">cycles", ">share", ">MACs/byte", ">MACs/cycle"]
    return [*titles, "roof", ">of it"], rows


def draw_roofline(nodes: Sequence[NodeProfile], info: DeviceInfo, path: Path) -> None:
    """Nodes that do the same work are one dot, whose area is their share of all cycles."""
    alike: dict[str, dict[tuple[int, int], list[int]]] = defaultdict(lambda: defaultdict(list))
    for node in nodes:
        alike[node.name][node.macs, node.least_bytes].append(node.cycles)
    spent = {name: sum(map(sum, kinds.values())) for name, kinds in alike.items()}
    total, each = sum(spent.values()), [node.macs / node.least_bytes for node in nodes]
    across = np.geomspace(min(each) / 2, max(*each, 20) * 3, 200)
    with drawing(path, 9, 4.6) as figure:
        axes = figure.subplots()
        for name, peak in [
            ("array", info.fp16_macs_per_cycle),
            ("lanes", info.fp32_fmas_per_cycle),
        ]:
            axes.loglog(
                across, np.minimum(peak, info.dram_bytes_per_cycle * across), color=INK, lw=1
            )
            axes.text(across[-1], peak * 1.1, f"{name}: {peak}", ha="right", size=9)
        for n, name in enumerate(sorted(spent, key=lambda name: -spent[name])):
            dots = [
                (macs / moved, macs / np.mean(cycles), 20 + 1200 * sum(cycles) / total)
                for (macs, moved), cycles in alike[name].items()
            ]
            style: dict[str, Any] = {
                "color": COLOURS[n % len(COLOURS)],
                "marker": "osD"[n // len(COLOURS) % 3],
            }
            axes.scatter(
                *zip(*dots, strict=True), alpha=0.75, edgecolors="white", zorder=3, **style
            )
            axes.plot([], [], ls="", label=f"{name}: {spent[name] / total:.1%}", **style)
        axes.set(xlabel="MACs for each byte that the node must move", ylabel="MACs a cycle")
        figure.legend(loc="outside right upper", title="share of all cycles", frameon=False)
