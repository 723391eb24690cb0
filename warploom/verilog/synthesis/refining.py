"""Maps the gates on a module's slow paths again, now that it is known when their inputs arrive.

A module alone does not show that a ``ready`` comes late, or that a ``valid`` has far to go. So the
gates without slack are cut out, and ABC rebuilds them to give each output as soon as it can.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from warploom.arch.hashing import digest
from warploom.external.build_cache import cached
from warploom.verilog.synthesis.library import Library
from warploom.verilog.synthesis.mapping import prepare_abc
from warploom.verilog.synthesis.module_timing import Boundary, Timer, later_edge
from warploom.verilog.synthesis.netlist import Netlist, Pins, joined
from warploom.verilog.yosys import run_abc

_BALANCE = "; ".join(["if -g -K 6 -C 4; strash"] * 3)
_SIZE = "topo; buffer -p -N 4; upsize"
#: ABC's results scatter by a few percent, so a module that one script leaves slow gets the next.
SCRIPTS = (
    f"strash; {_BALANCE}; map -G 250 -F 10; {_SIZE}",
    f"strash; {_BALANCE}; map -G 250; topo; buffer -p -N 8 -G 200; upsize",
    f"strash; {_BALANCE}; map -G 350; {_SIZE}",
)
_AND_DELAY = 0.7  # In FO4: what ABC is told that one level of its graph takes.

Gates = dict[str, Pins]


def _split(module: Netlist, slow: np.ndarray, library: Library) -> tuple[Gates, Gates]:
    """The combinational gates that drive a ``slow`` net, and all others."""
    cut, kept = {}, {}
    for name, pins in module.gates.items():
        cell = library.cells[name]
        if cell.setups or not cell.arcs or len(cell.functions) > 1:
            kept[name] = pins
            continue
        chosen = slow[pins[cell.arcs[0].sink]]
        for side, copies in [(cut, chosen), (kept, ~chosen)]:
            if copies.any():
                side[name] = {pin: nets[copies] for pin, nets in pins.items()}
    return cut, kept


def _nets_at(gates: Gates, library: Library, *, inputs: bool) -> np.ndarray:
    cells = library.cells
    found = (n for g in gates for pin, n in gates[g].items() if (pin in cells[g].loads) == inputs)
    return np.unique(joined(list(found)))


def _as_blif(
    gates: Gates, arrivals: dict[int, int], outputs: list[int], level: int
) -> Iterator[str]:
    yield ".model slow"
    yield f".and_gate_delay {level}"
    yield from (f".inputs w{net}" for net in arrivals)
    yield from (f".outputs w{net}" for net in outputs)
    yield from (f".input_arrival w{net} {time} {time}" for net, time in arrivals.items())
    for name, pins in gates.items():
        line = f".gate {name} " + " ".join(f"{pin}=w{{}}" for pin in pins)
        yield from map(line.format, *(nets.tolist() for nets in pins.values()))
    yield ".end\n"


def _with_gates(module: Netlist, kept: Gates, blif: str, library: Library) -> Netlist:
    """ABC keeps the names of the inputs and outputs. Each other net gets a new number."""
    numbers: dict[str, int] = {}

    def number(net: str) -> int:
        if net.startswith("w"):
            return int(net[1:])
        return numbers.setdefault(net, module.nets + len(numbers))

    added: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for line in blif.replace("\\\n", "").splitlines():
        match line.split():
            case [".gate", name, *pins] if name in library.cells:
                for pin, net in (each.split("=") for each in pins):
                    added[name][pin].append(number(net))
            case [".barbuf", source, sink]:  # Two outputs are one net.
                arc = library.buffer.arcs[0]
                added[library.buffer.name][arc.source].append(number(source))
                added[library.buffer.name][arc.sink].append(number(sink))
    gates = dict(kept)
    for name, pins in added.items():
        before = {pin: [kept[name][pin]] if name in kept else [] for pin in pins}
        gates[name] = {
            p: joined([*before[p], np.array(nets, np.int32)]) for p, nets in pins.items()
        }
    return replace(module, gates=gates, nets=module.nets + len(numbers))


def _remapped(blif: str, library: Library, script: str) -> str:
    def make(folder: Path) -> None:
        prepare_abc(folder, library)
        (folder / "slow.blif").write_text(blif)
        reading = "read_lib -w cells.lib; read_constr abc.constraints; read_blif -n slow.blif"
        run_abc(f"{reading}; {script}; write_blif fast.blif", folder)
        for spent in ("slow.blif", "cells.lib"):
            (folder / spent).unlink()

    return (cached(f"refined-{digest(blif, library.key, script)}", make) / "fast.blif").read_text()


def _lateness(timer: Timer, boundary: Boundary, period: float) -> float:
    """How far the paths that end in the module or leave it are over time. The worst count most."""
    arrival = later_edge(timer.in_context(boundary)[0])
    leaving = arrival[boundary.nets] + timer.exit[boundary.nets] + boundary.after
    over = np.maximum(np.concatenate([arrival[timer.ends] + timer.setups, leaving]) - period, 0)
    return float(over.max(initial=0) + np.sqrt(np.mean(over**2)) / 10)


def refine(
    module: Netlist, boundary: Boundary, period: float, library: Library, script: str
) -> Netlist:
    """The module with faster gates on its paths of over ``period`` ps, or else as it is."""
    timer = Timer(module, library)
    arrival, to_go = timer.in_context(boundary)
    cut, kept = _split(module, later_edge(arrival + to_go) > period, library)
    if not cut:
        return module
    driven = _nets_at(cut, library, inputs=False)
    inputs = np.setdiff1d(_nets_at(cut, library, inputs=True), driven)
    used = joined([_nets_at(kept, library, inputs=True), timer.ends, *module.leaving])

    # Times are rounded to whole levels, so that a small change elsewhere finds the cache warm.
    level = max(1, round(_AND_DELAY * timer.fo4))
    times = level * np.round(np.maximum(later_edge(arrival)[inputs], 0) / level).astype(int)
    arrivals = dict(zip(inputs.tolist(), times.tolist(), strict=True))
    blif = "\n".join(_as_blif(cut, arrivals, np.intersect1d(driven, used).tolist(), level))
    faster = _with_gates(module, kept, _remapped(blif, library, script), library)
    old, new = (_lateness(each, boundary, period) for each in (timer, Timer(faster, library)))
    return faster if new < old else module
