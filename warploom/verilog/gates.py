"""Area and logic depth of a netlist that Yosys has mapped module by module.

Yosys maps each distinct module once, which is what makes a whole GPU affordable. Paths cross
modules, so here every instance is laid out in one graph of bits, and timed as a whole.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_CONSTANT = 0  # Yosys numbers nets from 2.


@dataclass(frozen=True)
class Ram:
    """A memory that Yosys has kept whole."""

    name: str
    bits: int
    read_ports: int
    clocked_reads: int


@dataclass
class _Module:
    """``edges`` are rows of source net, sink net and delay. ``ends`` are what is clocked in."""

    nets: int
    ports: dict[str, list[int]]
    edges: np.ndarray
    ends: np.ndarray
    size: Counter[str]
    rams: list[Ram]
    children: list[tuple[str, str, dict[str, list[int]]]]
    outputs: set[str] = field(default_factory=set)


@dataclass
class Instance:
    """One copy of a module. Its size and depth leave out those of its children."""

    path: tuple[str, ...]
    module: str
    size: Counter[str]
    rams: list[Ram]
    depth: int = 0
    """Of the longest path, from anywhere, that ends in one of its registers or RAMs."""


def _nets(bits: list[int | str]) -> list[int]:
    return [bit if isinstance(bit, int) else _CONSTANT for bit in bits]


def _ram(name: str, cell: dict[str, Any], edges: list[Any], ends: list[int]) -> Ram:
    """An unclocked read is a multiplexer, counted as one level for every two address bits."""
    pins = {pin: _nets(bits) for pin, bits in cell["connections"].items()}
    width, address_bits, rows, ports = (
        int(cell["parameters"][name], 2) for name in ("WIDTH", "ABITS", "SIZE", "RD_PORTS")
    )
    clocked = cell["parameters"]["RD_CLK_ENABLE"][::-1]
    ends += pins["WR_ADDR"] + pins["WR_DATA"] + pins["WR_EN"] + pins["RD_EN"] + pins["RD_SRST"]
    for port in range(ports):
        address = pins["RD_ADDR"][port * address_bits :][:address_bits]
        if clocked[port] == "1":
            ends += address
        else:
            data, levels = pins["RD_DATA"][port * width :][:width], (address_bits + 1) // 2
            edges += [(a, d, levels) for a in address if a != _CONSTANT for d in data]
    return Ram(name, width * rows, ports, clocked.count("1"))


def _read(module: dict[str, Any]) -> _Module:
    edges, ends, size, rams, children = [], [], Counter(), [], []
    for name, cell in module["cells"].items():
        kind, pins = cell["type"], {p: _nets(bits) for p, bits in cell["connections"].items()}
        if kind == "$lut":
            size["luts"] += 1
            edges += [(net, pins["Y"][0], 1) for net in pins["A"]]
        elif kind == "$mem_v2":
            rams.append(_ram(name, cell, edges, ends))
            size["ram_bits"] += rams[-1].bits
        elif "DFF" in kind:
            size["flip_flops"] += 1
            ends += [net for pin, nets in pins.items() if pin not in "CQ" for net in nets]
        elif kind.startswith("$"):
            size["latches" if "latch" in kind.lower() else "unmapped"] += 1
        else:
            children.append((name, kind, pins))
    ports = {name: _nets(port["bits"]) for name, port in module["ports"].items()}
    outputs = {name for name, port in module["ports"].items() if port["direction"] == "output"}
    wired = [*ports.values(), *(_nets(net["bits"]) for net in module["netnames"].values())]
    nets = 1 + max((max(bits, default=0) for bits in wired), default=0)
    arrays = np.array(edges, np.int32).reshape(-1, 3), np.array(ends, np.int32)
    return _Module(nets, ports, *arrays, size, rams, children, outputs)


class Netlist:
    """The instances of a design, from the JSON that Yosys writes."""

    def __init__(self, modules: dict[str, Any], top: str) -> None:
        self._modules = {name: _read(module) for name, module in modules.items()}
        self.instances: list[Instance] = []
        self._edges: list[np.ndarray] = []
        self._bases: list[int] = []
        self._nets = 0
        self._place((), top)
        self.arrival, self.has_loop = self._time()
        for instance, base in zip(self.instances, self._bases, strict=True):
            ends = self._modules[instance.module].ends
            instance.depth = int(self.arrival[ends + base].max(initial=0))

    def _place(self, path: tuple[str, ...], name: str) -> int:
        module, base = self._modules[name], self._nets
        self._nets += module.nets
        self._bases.append(base)
        self.instances.append(Instance(path, name, module.size, module.rams))
        self._edges.append(module.edges + np.array([base, base, 0], np.int32))
        for instance, kind, pins in module.children:
            child, inside = self._modules[kind], self._place((*path, instance), kind)
            for pin, nets in pins.items():
                pairs = np.array([nets, child.ports[pin][: len(nets)]], np.int32)
                pairs = pairs[:, (pairs != _CONSTANT).all(axis=0)] + [[base], [inside]]
                source, sink = pairs[::-1] if pin in child.outputs else pairs
                self._edges.append(np.stack([source, sink, 0 * sink], axis=1).astype(np.int32))
        return base

    def _time(self) -> tuple[np.ndarray, bool]:
        """Each net's depth, found in topological order. A loop leaves some nets unreached."""
        edges = np.concatenate(self._edges)
        source, sink, delay = edges[np.argsort(edges[:, 0], kind="stable")].T
        first = np.searchsorted(source, np.arange(self._nets + 1))
        awaited = np.bincount(sink, minlength=self._nets)
        arrival, known = np.zeros(self._nets, np.int32), np.flatnonzero(awaited == 0)
        while known.size:
            counts = first[known + 1] - first[known]
            starts = first[known] - (np.cumsum(counts) - counts)
            out = np.repeat(starts, counts) + np.arange(counts.sum())
            np.maximum.at(arrival, sink[out], arrival[source[out]] + delay[out])
            np.subtract.at(awaited, sink[out], 1)
            known = np.unique(sink[out][awaited[sink[out]] == 0])
        return arrival, bool(awaited.any())
