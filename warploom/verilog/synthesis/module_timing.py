"""The delay of every gate in one mapped module, and what of that its neighbours can influence.

A *node* is one edge, rising or falling, of one net. Wires have no delay, and the clock is ideal.
Each module is mapped alone, so no buffers stand where a net crosses into another module or a RAM.
There a tree of inverters is assumed: one FO4 for each factor of four in load.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from warploom.verilog.synthesis.graph import NEVER, in_levels, relax
from warploom.verilog.synthesis.library import Library, Tables
from warploom.verilog.synthesis.netlist import CONSTANT, Netlist, Pins, joined
from warploom.verilog.synthesis.rams import Ram

_GATE_AREA = 1.5  # Of a clock gate, in flip-flops.


@dataclass
class Timed:
    """A module with only the nets that a path between modules can use, numbered anew."""

    area: float  # Of its gates and flip-flops.
    size: Counter[str]
    rams: list[Ram]
    inputs: Pins
    outputs: Pins
    children: list[tuple[str, str, Pins]]  # The name, the module and the nets of each.
    nets: np.ndarray  # The number that each has in the netlist.
    edges: tuple[np.ndarray, np.ndarray, np.ndarray]  # Source nodes, sink nodes and delays.
    arrival: np.ndarray  # Of each node, by paths that start in this module.
    origins: list[str]  # The register or RAM at the start of each of those paths.
    entry: np.ndarray  # The delay of each net where it comes in from another module.
    exit: np.ndarray  # And where it goes out to one.
    ends: np.ndarray  # The nets that are clocked in.
    setups: np.ndarray
    end_names: list[str]
    has_loop: bool


@dataclass(frozen=True)
class Boundary:
    """How long paths run outside a module, in the worst of its instances. NEVER means no path."""

    nets: np.ndarray
    before: np.ndarray  # From the clock until each net comes in.
    after: np.ndarray  # From when it goes out until it is clocked in.


def nodes_of(nets: np.ndarray) -> np.ndarray:
    """Both edges of each net."""
    return (2 * nets[:, None] + np.arange(2, dtype=np.int32)).reshape(-1)


def later_edge(times: np.ndarray) -> np.ndarray:
    """From a time for each node to one for each net."""
    return times.reshape(-1, 2).max(axis=1)


class Timer:
    """Works out the load on each net, and then slews and delays from the registers on."""

    def __init__(self, module: Netlist, library: Library) -> None:
        self.module, self.library, (self.fo4, slew) = module, library, library.fo4
        self.nets = module.nets + len(module.reads)  # Each unclocked read has a net of its own.
        self.load = np.zeros(self.nets)
        self.slew, self.arrival = np.zeros(2 * self.nets), np.full(2 * self.nets, NEVER)
        self.origin = np.arange(2 * self.nets) // 2
        self.is_open = np.zeros(2 * self.nets, bool)  # Another module can delay it.
        self.ends = np.array([net for net, _, _ in module.ends], np.int32)
        self.setups = np.array([setup for _, setup, _ in module.ends])

        crossings = np.bincount(joined(module.leaving), minlength=self.nets)
        self.load += library.unit_load * (crossings > 0)
        self.source, self.sink, self.arc, self.delay = self._edges()
        self.exit = self._tree(crossings)
        self.entry = self._tree(self.load / library.unit_load)
        entering = nodes_of(joined(module.entering))
        self.slew[entering], self.is_open[entering] = slew, True
        for net, (_, delay) in module.starts.items():
            if delay > NEVER:
                self.arrival[2 * net : 2 * net + 2] = delay + self.entry[net]

        self.levels = list(in_levels(self.source, self.sink, 2 * self.nets))
        self.has_loop = sum(edges.size for edges in self.levels) < self.source.size
        for edges in self.levels:
            self._time_level(edges)

    def _tree(self, effort: np.ndarray) -> np.ndarray:
        return self.fo4 * np.log2(np.maximum(effort, 1)) / 2

    def _edges(self) -> tuple[np.ndarray, ...]:
        """Sources, sinks, the library's arc or else -1, and delays as far as they are known."""
        rows = [np.zeros((4, 0))]
        clocked = []
        for name, pins in self.module.gates.items():
            cell = self.library.cells[name]
            for pin, load in cell.loads.items():
                np.add.at(self.load, pins[pin], load)
            for number, arc in enumerate(cell.arcs, self.library.first_arcs[name]):
                ends = 2 * pins[arc.source] + arc.source_edge, 2 * pins[arc.sink] + arc.sink_edge
                edges = np.array(np.broadcast_arrays(*ends, number, 0.0))
                (clocked if cell.setups else rows).append(edges)
        for _, sinks, arcs, _ in (edges.astype(np.int64) for edges in clocked):
            delays, slews = self._look_up(arcs, np.full(sinks.size, self.library.fo4[1]), sinks)
            self.arrival[sinks], self.slew[sinks] = delays, slews
        for hub, (address, data, delay) in enumerate(self.module.reads, self.module.nets):
            rows.append(np.array(np.broadcast_arrays(nodes_of(address), 2 * hub, -1, delay)))
            spread = self._tree(self.load[data] / self.library.unit_load).repeat(2)
            rows.append(np.array(np.broadcast_arrays(2 * hub, nodes_of(data), -1, spread)))
        edges = np.concatenate(rows, axis=1)
        edges = edges[:, edges[0] // 2 != CONSTANT]
        return *edges[:3].astype(np.int32), edges[3]

    def _look_up(self, arcs: np.ndarray, slews: np.ndarray, sinks: np.ndarray) -> list[np.ndarray]:
        tables: tuple[Tables, Tables] = self.library.arc_tables
        return [each.at(arcs, slews, self.load[sinks // 2]) for each in tables]

    def _time_level(self, edges: np.ndarray) -> None:
        gates = edges[self.arc[edges] >= 0]
        inputs = self.arc[gates], self.slew[self.source[gates]], self.sink[gates]
        self.delay[gates], slews = self._look_up(*inputs)
        np.maximum.at(self.slew, self.sink[gates], slews)
        source, sink = self.source[edges], self.sink[edges]
        decides = relax(self.arrival, sink, self.arrival[source] + self.delay[edges])
        self.origin[sink[decides]] = self.origin[source[decides]]
        self.is_open[sink[self.is_open[source]]] = True

    def in_context(self, boundary: Boundary) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the longest way to it from the clock, and from it to the clock."""
        nets, nodes = boundary.nets, nodes_of(boundary.nets)
        arrival, to_go = self.arrival.copy(), np.full(2 * self.nets, NEVER)
        np.maximum.at(arrival, nodes, (boundary.before + self.entry[nets]).repeat(2))
        np.maximum.at(to_go, nodes, (boundary.after + self.exit[nets]).repeat(2))
        np.maximum.at(to_go, nodes_of(self.ends), self.setups.repeat(2))
        for edges in self.levels:
            relax(arrival, self.sink[edges], arrival[self.source[edges]] + self.delay[edges])
        for edges in reversed(self.levels):
            relax(to_go, self.source[edges], to_go[self.sink[edges]] + self.delay[edges])
        return arrival, to_go


def _area_and_size(module: Netlist, library: Library) -> tuple[float, Counter[str]]:
    area = module.clock_gates * _GATE_AREA * library.flip_flop.area
    size = Counter({"unmapped": module.unmapped})
    for name, pins in module.gates.items():
        cell, copies = library.cells[name], next(iter(pins.values())).size
        area += copies * cell.area
        size["flip_flops" if cell.setups else "gates"] += copies
    return area, size


def time_module(module: Netlist, library: Library) -> Timed:
    """Of the paths that both start and end in the module, only the longest can matter outside."""
    timer = Timer(module, library)
    is_open, ends = later_edge(timer.is_open), timer.ends
    kept_ends = is_open[ends]
    if ends.size:
        kept_ends[np.argmax(later_edge(timer.arrival)[ends] + timer.setups)] = True
    kept = np.unique(
        joined([np.array([CONSTANT]), np.flatnonzero(is_open), ends[kept_ends], *module.leaving])
    )
    number = np.zeros(timer.nets, np.int32)
    number[kept] = np.arange(kept.size)
    nodes, edges = nodes_of(kept), timer.is_open[timer.source]

    def renumbered(pins: Pins) -> Pins:
        return {name: number[nets] for name, nets in pins.items()}

    source, sink = (
        2 * number[side[edges] // 2] + side[edges] % 2 for side in (timer.source, timer.sink)
    )
    area, size = _area_and_size(module, library)
    return Timed(
        area=area,
        size=size,
        rams=module.rams,
        inputs=renumbered(module.inputs),
        outputs=renumbered(module.outputs),
        children=[(name, kind, renumbered(pins)) for name, kind, pins in module.children],
        nets=kept,
        edges=(source, sink, timer.delay[edges].astype(np.float32)),
        arrival=timer.arrival[nodes].astype(np.float32),
        origins=[module.starts.get(net, ("",))[0] for net in timer.origin[nodes].tolist()],
        entry=timer.entry[kept],
        exit=timer.exit[kept],
        ends=number[ends[kept_ends]],
        setups=timer.setups[kept_ends],
        end_names=[end[2] for end, is_kept in zip(module.ends, kept_ends, strict=True) if is_kept],
        has_loop=timer.has_loop,
    )
