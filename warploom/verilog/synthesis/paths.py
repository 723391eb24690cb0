"""All instances of a design in one graph, so that paths are timed from module to module."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from warploom.verilog.synthesis.graph import NEVER, in_levels, relax
from warploom.verilog.synthesis.module_timing import Boundary, Timed, later_edge, nodes_of
from warploom.verilog.synthesis.netlist import CONSTANT


@dataclass(frozen=True)
class Instance:
    """One copy of a module. Its nodes are those from ``base`` on."""

    path: tuple[str, ...]
    module: str
    timed: Timed
    base: int


@dataclass(frozen=True)
class Step:
    """A register, RAM or port on a path, and the time in ps at which the path has reached it."""

    instance: Instance
    signal: str
    time: float
    through: str = ""  # The module in which it has run since the step before.

    @property
    def name(self) -> str:
        """Under the names of ``hw/``."""
        return ".".join([*self.instance.path, self.signal])


class Paths:
    """The latest arrival at every node. The top's inputs arrive with the clock."""

    def __init__(self, modules: Mapping[str, Timed], top: str) -> None:
        self._modules, self._nodes = modules, 0
        self.instances: list[Instance] = []
        self._edges: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._crossings: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]] = []
        root = self._place((), top)
        self._bases = np.array([instance.base for instance in self.instances])
        self._arrival = np.concatenate([instance.timed.arrival for instance in self.instances])
        for nets in root.timed.inputs.values():
            self._arrival[nodes_of(nets)] = root.timed.entry[nets].repeat(2)

        self._graph = source, sink, delay = (*map(np.concatenate, zip(*self._edges, strict=True)),)
        self._levels = list(in_levels(source, sink, self._nodes))
        self._before = np.full(self._nodes, -1, np.int32)
        for edges in self._levels:
            decides = edges[
                relax(self._arrival, sink[edges], self._arrival[source[edges]] + delay[edges])
            ]
            self._before[sink[decides]] = source[decides]
        timed = sum(edges.size for edges in self._levels)
        self.has_loop = timed < source.size or any(each.has_loop for each in modules.values())

    def _place(self, path: tuple[str, ...], name: str) -> Instance:
        timed = self._modules[name]
        self.instances.append(parent := Instance(path, name, timed, self._nodes))
        self._nodes += timed.arrival.size
        source, sink, delay = timed.edges
        self._edges.append((source + parent.base, sink + parent.base, delay))
        for label, kind, pins in timed.children:
            child = self._place((*path, label), kind)
            for pin, nets in pins.items():
                if pin in child.timed.inputs:
                    self._connect(parent, nets, child, child.timed.inputs[pin])
                else:
                    self._connect(child, child.timed.outputs[pin], parent, nets)
        return parent

    def _connect(self, one: Instance, nets: np.ndarray, other: Instance, to: np.ndarray) -> None:
        nets, to = nets[: to.size], to[: nets.size]
        switches = (nets != CONSTANT) & (to != CONSTANT)
        nets, to = nets[switches], to[switches]
        source, sink = nodes_of(nets) + one.base, nodes_of(to) + other.base
        leaving, entering = one.timed.exit[nets].repeat(2), other.timed.entry[to].repeat(2)
        self._edges.append((source, sink, (leaving + entering).astype(np.float32)))
        self._crossings.append((source, sink, leaving, entering))

    def boundaries(self) -> dict[str, Boundary]:
        """What the rest of the design asks of each module."""
        (source, sink, delay), to_go = self._graph, np.full(self._nodes, NEVER, np.float32)
        for instance in self.instances:
            ends, setups = instance.timed.ends, instance.timed.setups.astype(np.float32)
            np.maximum.at(to_go, nodes_of(ends) + instance.base, setups.repeat(2))
        for edges in reversed(self._levels):
            relax(to_go, source[edges], to_go[sink[edges]] + delay[edges])

        before, after = np.full(self._nodes, NEVER), np.full(self._nodes, NEVER)
        for source, sink, leaving, entering in self._crossings:
            np.maximum.at(before, sink, self._arrival[source] + leaving)
            np.maximum.at(after, source, to_go[sink] + entering)
        for nets in self.instances[0].timed.inputs.values():
            before[nodes_of(nets)] = 0

        def worst(times: np.ndarray, name: str) -> np.ndarray:
            nodes = self._modules[name].arrival.size
            copies = [times[each.base :][:nodes] for each in self.instances if each.module == name]
            return later_edge(np.max(copies, axis=0))

        return {
            name: Boundary(timed.nets, worst(before, name), worst(after, name))
            for name, timed in self._modules.items()
        }

    @cached_property
    def longest(self) -> float:
        """The time of the critical path."""
        found = filter(None, map(self.longest_into, self.instances))
        return max((path[-1].time for path in found), default=0)

    def longest_into(self, instance: Instance) -> list[Step]:
        """The longest path that ends in one of its own registers or RAMs. It may have none."""
        timed = instance.timed
        ends = nodes_of(timed.ends) + instance.base
        times = self._arrival[ends] + timed.setups.repeat(2)
        if not times.size or times.max() == NEVER:
            return []
        node = int(ends[worst := int(times.argmax())])
        steps = [Step(instance, timed.end_names[worst // 2], float(times[worst]), instance.module)]
        while (before := int(self._before[node])) >= 0:
            earlier = self._instance_of(before)
            if earlier is not instance:  # A port of the inner one of the two.
                inner, at = max((instance, node), (earlier, before), key=lambda x: len(x[0].path))
                steps.append(
                    Step(
                        inner,
                        self._port_name(inner, at),
                        float(self._arrival[node]),
                        earlier.module,
                    )
                )
            instance, node = earlier, before
        origin = instance.timed.origins[node - instance.base] or self._port_name(instance, node)
        return [Step(instance, origin, 0), *reversed(steps)]

    def _instance_of(self, node: int) -> Instance:
        return self.instances[int(np.searchsorted(self._bases, node, side="right")) - 1]

    @staticmethod
    def _port_name(instance: Instance, node: int) -> str:
        net, ports = (node - instance.base) // 2, instance.timed.inputs | instance.timed.outputs
        name = next((name for name, nets in ports.items() if net in nets), "?")
        return name.replace("__", ".")
