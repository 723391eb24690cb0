"""The bit-level netlist, regrouped into the words that a simulator computes fastest.

A node is one Verilog wire or register. Three things are done on the way: wide structs are cut at
their fields, wiring that only renames bits is bypassed, and each operator is narrowed to the bits
that something reads (Amaranth makes ``a << n`` 63 bits wide even if 32 are kept).
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from warploom.verilog import cells
from warploom.verilog.cells import Nets, Step

MACHINE_WORD = 64
_LOW_BITS_SUFFICE = {"~", "-", "+", "*", "&", "|", "^"}


@dataclass(eq=False)
class Node:
    """Some adjacent output bits of one cell."""

    cell: Any
    nets: Nets
    steps: list[Step] = field(default_factory=list)
    width: int = 0
    """How many of the bits are computed; 0 for a node that nothing reads."""
    uses: int = 0


class Run(NamedTuple):
    """``width`` bits of a node from ``low`` on, ``repeat`` times; with no node, a constant."""

    node: Node | None
    low: int
    width: int
    repeat: int = 1


def _span(cell: int, low: int, high: int) -> Nets:
    return tuple(range((cell << 16) + low, (cell << 16) + high))


def _steps(cell: cells.AssignmentList, cuts: list[int]) -> list[list[Step]]:
    """The assignments of a cell, shared out among the pieces between cuts."""
    pieces = [[Step(1, 0, tuple(cell.default)[low:high])] for low, high in pairwise(cuts)]
    for assignment in cell.assignments:
        start, value = assignment.start, tuple(assignment.value)
        for steps, (low, high) in zip(pieces, pairwise(cuts), strict=True):
            if start < high and start + len(value) > low:
                part = value[max(low - start, 0) : high - start]
                if assignment.condition == 1 and len(part) == high - low:
                    steps.clear()
                steps.append(Step(assignment.condition, max(start - low, 0), part))
    return pieces


class Graph:
    """The nodes of a netlist that its outputs, memories, instances and ``roots`` depend on."""

    def __init__(self, netlist: cells.Netlist, roots: list[Nets]) -> None:
        self.cells: list[Any] = netlist.cells
        self.nodes: list[Node] = []
        self._place: dict[int, tuple[Node, int]] = {}
        self._alias: dict[int, int] = {}
        self._runs: dict[Nets, list[Run]] = {}
        self._field_edges = self._find_field_edges(netlist)
        for index, cell in enumerate(self.cells):
            self._add_cell(index, cell)
        self._find_widths(roots)

    @staticmethod
    def _find_field_edges(netlist: cells.Netlist) -> dict[int, set[int]]:
        edges: dict[int, set[int]] = defaultdict(set)
        for fields in netlist.layouts:
            for path, part in fields.items():
                in_struct = path and all(isinstance(name, str) for name in path)
                if in_struct and part.value and len(fields[path[:-1]].value) > MACHINE_WORD:
                    edges[part.value[0] >> 16].add(part.value[0] & 0xFFFF)
        return edges

    def _add(self, cell: object, nets: Nets, steps: list[Step] | None = None) -> None:
        node = Node(cell, nets, steps or [])
        self.nodes.append(node)
        self._place.update((net, (node, bit)) for bit, net in enumerate(nets))

    def _add_cell(self, index: int, cell: object) -> None:
        match cell:
            case cells.Top() | cells.Instance():
                ports = cell.ports_i if isinstance(cell, cells.Top) else cell.ports_o
                for start, width in ports.values():
                    self._add(cell, _span(index, start, start + width))
            case cells.Pin():
                self._add(cell, _span(index, 0, len(cell.value)))
                self.nodes[-1].width = len(cell.value)
            case cells.AssignmentList():
                # Cuts wherever an assignment ends keep unrelated fields from looking like a loop.
                cuts = {0, len(cell.default)} | self._field_edges[index]
                cuts |= {a.start + end for a in cell.assignments for end in (0, len(a.value))}
                cuts = sorted(cuts)
                for steps, (low, high) in zip(_steps(cell, cuts), pairwise(cuts), strict=True):
                    if len(steps) == 1:
                        self._alias.update(
                            zip(_span(index, low, high), steps[0].value, strict=True)
                        )
                    else:
                        self._add(cell, _span(index, low, high), steps)
            case cells.FlipFlop():
                cuts = sorted({0, len(cell.data)} | self._field_edges[index])
                source = self.cells[index - 1]
                own = tuple(cell.data) == _span(index - 1, 0, len(cell.data))
                if not (own and isinstance(source, cells.AssignmentList)):
                    source = cells.AssignmentList(0, None, cell.data, ())
                for steps, (low, high) in zip(_steps(source, cuts), pairwise(cuts), strict=True):
                    nets = _span(index, low, high)
                    self._add(cell, nets, [step for step in steps if step != (1, 0, nets)])
            case cells.Operator() | cells.Part() | cells.AsyncReadPort() | cells.SyncReadPort():
                self._add(cell, _span(index, 0, cell.width))

    def resolve(self, value: Nets) -> Nets:
        """The same bits, named by what really drives them."""
        alias, nets = self._alias, []
        if alias.keys().isdisjoint(value):
            return tuple(value)
        for net in value:
            while net in alias:
                net = alias[net]
            nets.append(net)
        return tuple(nets)

    def runs(self, value: Nets) -> list[Run]:
        """A value as a concatenation, lowest bits first."""
        value = tuple(value)
        if value not in self._runs:
            self._runs[value] = list(self._split(self.resolve(value)))
        return self._runs[value]

    def whole_node(self, value: Nets) -> Node | None:
        """The node of which a value is all the computed bits, in their order."""
        (node, _, width, repeat), *others = self.runs(value)
        return node if node and not others and (width, repeat) == (node.width, 1) else None

    def _split(self, nets: Nets) -> Iterator[Run]:
        start, count = 0, len(nets)
        while start < count:
            first, end = nets[start], start + 1
            if first < 2:
                while end < count and nets[end] < 2:
                    end += 1
                yield Run(None, int("".join(map(str, nets[start:end]))[::-1], 2), end - start)
            else:
                node, low = self._place[first]
                while end < count and nets[end] == first:
                    end += 1
                if end > start + 1:
                    yield Run(node, low, 1, end - start)
                else:
                    limit = min(count, start + len(node.nets) - low)
                    while end < limit and nets[end] == first + end - start:
                        end += 1
                    yield Run(node, low, end - start)
            start = end

    def operands(self, node: Node) -> list[Nets]:
        """The inputs of an operator, cut to what its needed bits depend on."""
        operator = node.cell.operator
        inputs: list[Nets] = [tuple(value) for value in node.cell.inputs]
        if operator in _LOW_BITS_SUFFICE:
            return [value[: node.width] for value in inputs]
        if operator == "m":
            return [inputs[0], inputs[1][: node.width], inputs[2][: node.width]]
        if operator == "<<":
            return [inputs[0][: node.width], inputs[1]]
        return inputs

    def arms(self, condition: int) -> list[tuple[int, int]]:
        """The switch and arm of each branch that leads to a condition, outermost first."""
        path = []
        while condition != 1:
            path.append((condition >> 16, condition & 0xFFFF))
            condition = self.cells[condition >> 16].en
        return path[::-1]

    def tested(self, conditions: list[int]) -> list[Nets]:
        """The values that the branches leading to some conditions test."""
        switches = {switch for condition in conditions for switch, _ in self.arms(condition)}
        tests = {net >> 16 for switch in switches for net in self.cells[switch].inputs if net > 1}
        return list({tuple(self.cells[test].value) for test in tests})

    def inputs(self, node: Node) -> list[Nets]:
        """What a node reads; a value that must have a name of its own is listed twice."""
        match cell := node.cell:
            case cells.Operator():
                return self.operands(node) * (2 if cell.operator in ("u//", "u%") else 1)
            case cells.Part():
                return [cell.value, cell.offset] * 2
            case cells.AsyncReadPort():
                return [cell.addr]
            case cells.SyncReadPort():
                return [cell.addr, cell.addr, (cell.en,), (cell.clk,), (cell.clk,)]
        values = [step.value for step in node.steps]
        values += self.tested([step.condition for step in node.steps]) * 2
        return [*values, (cell.clk,), (cell.clk,)] if isinstance(cell, cells.FlipFlop) else values

    def _find_widths(self, roots: list[Nets]) -> None:
        for cell in self.cells:
            match cell:
                case cells.Top():
                    roots += cell.ports_o.values()
                case cells.Pin():
                    roots.append(cell.value)
                case cells.Instance():
                    roots += cell.ports_i.values()
                case cells.SyncWritePort():
                    roots += [cell.addr, cell.data, cell.en, (cell.clk,)] * 2
        pending = list(roots)
        while pending:
            for node, low, width, _ in self.runs(pending.pop()):
                if node is not None and node.width < low + width:
                    narrows = isinstance(node.cell, cells.Operator) and (
                        node.cell.operator in (*_LOW_BITS_SUFFICE, "m", "<<")
                    )
                    node.width = low + width if narrows else len(node.nets)
                    pending += self.inputs(node)
        for value in roots + [v for node in self.nodes if node.width for v in self.inputs(node)]:
            for run in self.runs(value):
                if run.node is not None:
                    run.node.uses += 1
