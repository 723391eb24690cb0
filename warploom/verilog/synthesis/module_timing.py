"""The delay of every gate in one mapped module, and what of that its neighbours can influence.

A *node* is one edge, rising or falling, of one net. Wires have no delay, and the clock is ideal.
Each module is mapped alone, so no buffers stand where a net crosses into another module or a RAM.
There a tree of inverters is assumed: one FO4 for each factor of four in load.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from warploom.hw.parts.clock_gate import GATE_MODULE
from warploom.verilog.synthesis import rams
from warploom.verilog.synthesis.graph import NEVER, in_levels, relax
from warploom.verilog.synthesis.library import Cell, Library, Tables
from warploom.verilog.synthesis.rams import Ram

CONSTANT = 0  # Yosys numbers its nets from 2.
_GATE_AREA, _GATE_SETUP = 1.5, 2  # Of a clock gate, in flip-flops and in FO4.

Pins = dict[str, np.ndarray]


@dataclass
class Timed:
    """A module with only the nets that a path between modules can use, numbered anew."""

    area: float  # Of its gates and flip-flops.
    size: Counter[str]
    rams: list[Ram]
    inputs: Pins
    outputs: Pins
    children: list[tuple[str, str, Pins]]  # The name, the module and the nets of each.
    edges: tuple[np.ndarray, np.ndarray, np.ndarray]  # Source nodes, sink nodes and delays.
    arrival: np.ndarray  # Of each node, by paths that start in this module.
    origins: list[str]  # The register or RAM at the start of each of those paths.
    entry: np.ndarray  # The delay of each net where it comes in from another module.
    exit: np.ndarray  # And where it goes out to one.
    ends: np.ndarray  # The nets that are clocked in.
    setups: np.ndarray
    end_names: list[str]
    has_loop: bool


@dataclass
class _Parts:
    """What the cells of a netlist come to."""

    area: float = 0
    size: Counter[str] = field(default_factory=Counter)
    rams: list[Ram] = field(default_factory=list)
    children: list[tuple[str, str, Pins]] = field(default_factory=list)
    gates: dict[str, list[dict[str, list[Any]]]] = field(default_factory=lambda: defaultdict(list))
    starts: dict[int, tuple[str, float]] = field(default_factory=dict)  # By net: name, and delay.
    ends: list[tuple[int, float, str]] = field(default_factory=list)
    reads: list[tuple[np.ndarray, np.ndarray, float]] = field(default_factory=list)  # Unclocked.
    leaving: list[np.ndarray] = field(default_factory=list)
    entering: list[np.ndarray] = field(default_factory=list)


def _nets(bits: list[int | str]) -> np.ndarray:
    return np.array([bit if isinstance(bit, int) else CONSTANT for bit in bits], np.int32)


def nodes_of(nets: np.ndarray) -> np.ndarray:
    """Both edges of each net."""
    return (2 * nets[:, None] + np.arange(2, dtype=np.int32)).reshape(-1)


def _add_ram(parts: _Parts, name: str, cell: dict[str, Any], fo4: float) -> None:
    pins = {pin: _nets(bits) for pin, bits in cell["connections"].items()}
    fields = ("SIZE", "WIDTH", "RD_PORTS")
    rows, width, reads = (int(cell["parameters"][each], 2) for each in fields)
    clocked = [flag == "1" for flag in cell["parameters"]["RD_CLK_ENABLE"][::-1]]
    # A write with an enable for each byte reaches Yosys as many ports, each of a few bits.
    writes = -(-sum(bit != "0" for bit in cell["connections"]["WR_EN"]) // width)
    parts.rams.append(ram := Ram(name, rows, width, reads, writes, all(clocked)))
    taken = [pins[pin] for pin in ("WR_ADDR", "WR_DATA", "WR_EN", "RD_EN", "RD_SRST")]
    ports = zip(np.split(pins["RD_ADDR"], reads), np.split(pins["RD_DATA"], reads), strict=True)
    for is_clocked, (address, data) in zip(clocked, ports, strict=True):
        parts.starts |= dict.fromkeys(data.tolist(), (name, fo4 * ram.clock_delay))
        parts.entering.append(data)
        if is_clocked:
            taken.append(address)
        else:
            parts.reads.append((address, data, fo4 * ram.read_delay))
            parts.leaving.append(address)
    parts.leaving.append(nets := np.unique(np.concatenate(taken)))
    parts.ends += [(net, fo4 * rams.SETUP, name) for net in nets.tolist()]


def _add_gate(
    parts: _Parts, name: str, kind: Cell, pins: dict[str, list[Any]], slew: float
) -> None:
    parts.area += kind.area
    parts.gates[kind.name].append(pins)
    parts.size["flip_flops" if kind.setups else "gates"] += 1
    if kind.setups:
        name = name.removesuffix("_reg")
        parts.starts[pins[kind.arcs[0].sink][0]] = name, NEVER  # Its delay depends on its load.
        for pin, setup in kind.setups.items():
            parts.ends.append((_nets(pins[pin])[0], float(setup.at(slew, slew)), name))


def _take_apart(netlist: dict[str, Any], library: Library) -> _Parts:
    parts, (fo4, slew) = _Parts(), library.fo4
    for name, cell in netlist["cells"].items():
        kind, connections = cell["type"], cell["connections"]
        if kind in library.cells:
            _add_gate(parts, name, library.cells[kind], connections, slew)
        elif kind == "$mem_v2":
            _add_ram(parts, name, cell, fo4)
        elif kind == GATE_MODULE:
            parts.area += _GATE_AREA * library.flip_flop.area
            parts.ends.append((_nets(connections["enable"])[0], _GATE_SETUP * fo4, name))
        elif kind.startswith("$"):
            parts.size["latches" if "latch" in kind.lower() else "unmapped"] += 1
        else:
            parts.children.append(
                (name, kind, {pin: _nets(bits) for pin, bits in connections.items()})
            )
            for pin, nets in parts.children[-1][2].items():
                is_input = cell["port_directions"][pin] == "input"
                (parts.leaving if is_input else parts.entering).append(nets)
    return parts


class _Timer:
    """Works out the load on each net, and then slews and delays from the registers on."""

    def __init__(self, parts: _Parts, nets: int, library: Library) -> None:
        self.parts, self.library, (self.fo4, slew) = parts, library, library.fo4
        self.nets = nets + len(parts.reads)  # Each unclocked read passes through a net of its own.
        self.load = np.zeros(self.nets)
        self.slew, self.arrival = np.zeros(2 * self.nets), np.full(2 * self.nets, NEVER)
        self.origin = np.arange(2 * self.nets) // 2
        self.is_open = np.zeros(2 * self.nets, bool)  # Another module can delay it.

        crossings = np.bincount(_joined(parts.leaving), minlength=self.nets)
        self.load += library.unit_load * (crossings > 0)
        self.source, self.sink, self.arc, self.delay = self._edges(nets)
        self.exit = self._tree(crossings)
        self.entry = self._tree(self.load / library.unit_load)
        entering = nodes_of(_joined(parts.entering))
        self.slew[entering], self.is_open[entering] = slew, True
        for net, (_, delay) in parts.starts.items():
            if delay > NEVER:
                self.arrival[2 * net : 2 * net + 2] = delay + self.entry[net]

    def _tree(self, effort: np.ndarray) -> np.ndarray:
        return self.fo4 * np.log2(np.maximum(effort, 1)) / 2

    def _edges(self, first_spare: int) -> tuple[np.ndarray, ...]:
        """Sources, sinks, the library's arc or else -1, and delays as far as they are known."""
        rows = [np.zeros((4, 0))]
        clocked = []
        for name, instances in self.parts.gates.items():
            cell = self.library.cells[name]
            pins = {pin: _nets([each[pin][0] for each in instances]) for pin in instances[0]}
            for pin, load in cell.loads.items():
                np.add.at(self.load, pins[pin], load)
            for number, arc in enumerate(cell.arcs, self.library.first_arcs[name]):
                ends = 2 * pins[arc.source] + arc.source_edge, 2 * pins[arc.sink] + arc.sink_edge
                edges = np.array([*ends, np.full(len(instances), number), np.zeros(len(instances))])
                (clocked if cell.setups else rows).append(edges)
        for _, sinks, arcs, _ in (edges.astype(np.int64) for edges in clocked):
            delays, slews = self._look_up(arcs, np.full(sinks.size, self.library.fo4[1]), sinks)
            self.arrival[sinks], self.slew[sinks] = delays, slews
        for hub, (address, data, delay) in enumerate(self.parts.reads, first_spare):
            rows.append(np.array(np.broadcast_arrays(nodes_of(address), 2 * hub, -1, delay)))
            spread = self._tree(self.load[data] / self.library.unit_load).repeat(2)
            rows.append(np.array(np.broadcast_arrays(2 * hub, nodes_of(data), -1, spread)))
        edges = np.concatenate(rows, axis=1)
        edges = edges[:, edges[0] // 2 != CONSTANT]
        return *edges[:3].astype(np.int32), edges[3]

    def _look_up(self, arcs: np.ndarray, slews: np.ndarray, sinks: np.ndarray) -> list[np.ndarray]:
        tables: tuple[Tables, Tables] = self.library.arc_tables
        return [each.at(arcs, slews, self.load[sinks // 2]) for each in tables]

    def run(self) -> bool:
        """Returns whether the module has a loop."""
        timed = 0
        for edges in in_levels(self.source, self.sink, 2 * self.nets):
            gates = edges[self.arc[edges] >= 0]
            inputs = self.arc[gates], self.slew[self.source[gates]], self.sink[gates]
            self.delay[gates], slews = self._look_up(*inputs)
            np.maximum.at(self.slew, self.sink[gates], slews)
            source, sink = self.source[edges], self.sink[edges]
            decides = relax(self.arrival, sink, self.arrival[source] + self.delay[edges])
            self.origin[sink[decides]] = self.origin[source[decides]]
            self.is_open[sink[self.is_open[source]]] = True
            timed += edges.size
        return timed < self.source.size


def _joined(nets: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int32), *nets])


def time_module(netlist: dict[str, Any], library: Library) -> Timed:
    """From a module as Yosys writes it in JSON."""
    parts = _take_apart(netlist, library)
    ports = {
        name: (port["direction"], _nets(port["bits"])) for name, port in netlist["ports"].items()
    }
    inputs = {name: nets for name, (way, nets) in ports.items() if way == "input"}
    outputs = {name: nets for name, (way, nets) in ports.items() if way != "input"}
    parts.entering += inputs.values()
    parts.leaving += outputs.values()
    wired = _joined([_nets(net["bits"]) for net in netlist["netnames"].values()])
    timer = _Timer(parts, 2 + int(wired.max(initial=0)), library)
    has_loop = timer.run()

    # Of the paths that both start and end in here, only the longest can matter outside.
    ends = np.array([net for net, _, _ in parts.ends], np.int32)
    setups = np.array([setup for _, setup, _ in parts.ends])
    is_open = timer.is_open[0::2] | timer.is_open[1::2]
    kept_ends = is_open[ends]
    if ends.size:
        kept_ends[np.argmax(timer.arrival.reshape(-1, 2).max(axis=1)[ends] + setups)] = True
    kept = np.unique(
        _joined([np.array([CONSTANT]), np.flatnonzero(is_open), ends[kept_ends], *parts.leaving])
    )
    number = np.zeros(timer.nets, np.int32)
    number[kept] = np.arange(kept.size)
    nodes, edges = nodes_of(kept), timer.is_open[timer.source]

    def renumbered(pins: Pins) -> Pins:
        return {name: number[nets] for name, nets in pins.items()}

    source, sink = (
        2 * number[side[edges] // 2] + side[edges] % 2 for side in (timer.source, timer.sink)
    )
    return Timed(
        area=parts.area,
        size=parts.size,
        rams=parts.rams,
        inputs=renumbered(inputs),
        outputs=renumbered(outputs),
        children=[(name, kind, renumbered(pins)) for name, kind, pins in parts.children],
        edges=(source, sink, timer.delay[edges].astype(np.float32)),
        arrival=timer.arrival[nodes].astype(np.float32),
        origins=[parts.starts.get(net, ("",))[0] for net in timer.origin[nodes].tolist()],
        entry=timer.entry[kept],
        exit=timer.exit[kept],
        ends=number[ends[kept_ends]],
        setups=setups[kept_ends],
        end_names=[end[2] for end, is_kept in zip(parts.ends, kept_ends, strict=True) if is_kept],
        has_loop=has_loop,
    )
