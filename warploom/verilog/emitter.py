"""One netlist as Verilog modules: its logic, registers, memories, instances and assertions."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import PurePath
from typing import NamedTuple

from warploom.hw.parts.clock_gate import WRAPPED
from warploom.verilog import TOP, cells, descriptions
from warploom.verilog.cells import Nets
from warploom.verilog.constants import Enums, constant
from warploom.verilog.expressions import Expressions, select
from warploom.verilog.memories import Memories
from warploom.verilog.netlist import Graph, Node
from warploom.verilog.printing import literal, writes
from warploom.verilog.scope import Library, Scope, bits, identifier, indent

_TIMING_PORTS = ("clk", "rst", "clk_en")
_TIMING_SIGNAL = re.compile(r"(?:resettable\d+_)?(clk|rst|clk_en)")
_WRITTEN_ELSEWHERE = (cells.Top, cells.Pin, cells.Instance, cells.Operator)


class Style(Enum):
    """What the Verilog is for."""

    FAST = auto()
    """Simulation: flat but for shared blocks, with clock gates."""
    TRACED = auto()
    """Looking inside: the source's hierarchy, with a wire for every signal and struct field."""
    EXPORT = auto()
    """Other tools: the source's hierarchy and ports in Verilog-2005, with enables for gates."""


class Options(NamedTuple):
    """See ``design.convert``."""

    style: Style
    checks: bool
    dissolved: tuple[str, ...]
    prefix: str

    def hides(self, path: tuple[str, ...]) -> bool:
        """Whether the block at ``path`` becomes part of the top."""
        return bool(path) and path == self.dissolved[: len(path)]


def _unwrapped(path: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in path if name != WRAPPED)


class _Label(NamedTuple):
    scope: Scope
    name: str
    part: cells.Field
    traced: bool


class Emitter(Expressions):
    """Writes a netlist as the module ``top``; ``scopes`` holds that first, then its children."""

    def __init__(self, netlist: cells.Netlist, top: Scope, options: Options) -> None:
        self.netlist, self.style, self.scopes = netlist, options.style, [top]
        exported = self.style is Style.EXPORT
        self._checks = [c for c in netlist.cells if type(c) is cells.Check and options.checks]
        top.taken |= {*netlist.top.ports_i, *netlist.top.ports_o}
        paths = [m.name for m in netlist.modules if m.name[-1] == WRAPPED]
        self._wrappers = {c.module_idx for c in netlist.cells if getattr(c, "name", "") == WRAPPED}
        self._wrappers |= {n for n, m in enumerate(netlist.modules) if (*m.name, WRAPPED) in paths}
        self._inner_paths: dict[int, tuple[str, ...]] = {}
        """For a module that has become part of another: its path in there."""
        homes = self._homes(options)
        labels = list(self._labels(homes))
        graph = Graph(netlist, self._roots(labels))
        super().__init__(graph, homes, Enums(graph, netlist.signals if exported else []), exported)
        self._memories = Memories(self, whole_rows=not exported)
        self._exposed: set[tuple[Scope, str, Nets]] = set()
        self._hint(labels)
        self._inputs()
        outputs = self._declare_ports()
        self._cells()
        for label in filter(lambda label: label.traced, labels):
            self._expose(label)
        self._connect(outputs)

    def finish(self, library: Library, is_top: bool) -> list[Scope]:
        """Put each module into the library and into its parent. Gives those that are not empty."""
        kept = []
        for scope in reversed(self.scopes):
            if scope.body or scope.ports or not scope.parent:
                library.add(scope, is_top and not scope.parent)
                kept.append(scope)
                if scope.parent:
                    routed = scope.ports.items()
                    pins = {p: self.name(scope.parent, n) for p, (_, _, n) in routed if n}
                    scope.parent.instantiate(scope.module, scope.instance, pins | scope.connections)
        return kept[::-1]

    def _homes(self, options: Options) -> list[Scope]:
        """The Verilog module in which the cells of each module of the netlist go.

        A submodule that is no block has no ports to export, so it becomes part of its parent.
        """
        homes, exported = self.scopes[:1], self.style is Style.EXPORT
        for index, (parent, path, block) in enumerate(self.netlist.modules):
            if parent is not None:
                homes.append(homes[parent])
                if self.style is Style.FAST or options.hides(path[1:]):
                    continue
                steps = (*self._inner_paths.get(parent, ()), *_unwrapped(path[-1:]))
                if index in self._wrappers or (exported and block is None):
                    self._inner_paths[index] = steps
                    continue
                homes[index] = homes[index].child("_".join(steps))
                self.scopes.append(homes[index])
                if exported:
                    homes[index].module = options.prefix + descriptions.kind_of(block)
            if exported and block is not None:
                homes[index].header = descriptions.header(type(block))
                homes[index].port_comments = descriptions.port_comments(block)
        return homes

    def _labels(self, homes: list[Scope]) -> Iterator[_Label]:
        """Each signal and its fields, a module's own first."""
        flat, exported = self.style is Style.FAST, self.style is Style.EXPORT
        inner = self._inner_paths if exported else {}
        signals = sorted(self.netlist.signals, key=lambda s: (not s.own, s.module in inner))
        for module, name, own, fields in signals:
            prefix = self.netlist.modules[module].name[1:] if flat else inner.get(module, ())
            if exported and (timing := _TIMING_SIGNAL.fullmatch(name)):
                name = timing[1]
            structs = {path[:-1] for path in fields if path and isinstance(path[-1], str)}
            for path, part in fields.items():
                in_array = not all(isinstance(step, str) for step in path)
                traced = self.style is Style.TRACED and own and not in_array and path not in structs
                if part.value and not (flat and path):
                    label = "_".join(map(str, (*prefix, name, *path)))
                    yield _Label(homes[module], label, part, traced)

    def _hint(self, labels: list[_Label]) -> None:
        """Name each node after the signal that it is, or else after one that it is part of."""
        for label in labels:
            label.scope.hints.setdefault(self.graph.resolve(label.part.value), label.name)
        for label in labels if self.style is Style.EXPORT else ():
            low = 0
            for node, _, width, repeat in self.graph.runs(label.part.value):
                if node and width == node.width:
                    label.scope.hints.setdefault(node.nets[:width], f"{label.name}_bit{low}")
                low += width * repeat

    def _roots(self, labels: list[_Label]) -> list[Nets]:
        roots: list[Nets] = [label.part.value for label in labels if label.traced] * 2
        for cell in self._checks:
            roots += [sorted(cell.input_nets() | {self._port("clk"), self._port("rst")})] * 2
        return roots

    def _port(self, name: str) -> int:
        return self.netlist.top.ports_i[name][0]

    def _inputs(self) -> None:
        top = self.scopes[0]
        for name, node in zip(self.netlist.top.ports_i, self.graph.nodes, strict=False):
            if node.width or top.module == TOP or name not in _TIMING_PORTS:
                top.names[node] = identifier(name)
                top.ports[identifier(name)] = ("input", len(node.nets), None)

    def _declare_ports(self) -> list[tuple[Scope, str, Nets]]:
        """Declare the top's outputs and the ports of inner blocks. Gives what is left to assign."""
        outputs = [(self.scopes[0], *port) for port in self.netlist.top.ports_o.items()]
        for node in self.graph.nodes:
            if isinstance(pin := node.cell, cells.Pin):
                scope, port = self.homes[pin.block], identifier(pin.name)
                scope.taken.add(pin.name)
                scope.ports[port] = ("input" if pin.is_input else "output", node.width, None)
                if pin.is_input:
                    scope.names[node] = port
                else:
                    outputs.append((scope, pin.name, pin.value))
                    name = f"{scope.instance}_{pin.name}".replace("__", "_")
                    self.home(node).hints.setdefault(node.nets, name)
        unassigned = []
        for scope, name, value in outputs:
            scope.ports[port := identifier(name)] = ("output", len(value), None)
            node = self.graph.whole_node(value) if self.for_reading else None
            if node and self.home(node) is scope and node not in scope.names:
                scope.names[node] = port
                continue
            unassigned.append((scope, port, value))
            if self.for_reading and not node and max(nets := self.graph.resolve(value)) > 1:
                scope.wires.setdefault(nets, port)
        return unassigned

    def _connect(self, outputs: list[tuple[Scope, str, Nets]]) -> None:
        for scope, port, value in outputs:
            scope.body.append(f"assign {port} = {self.bits_of(scope, value)};")
        for node in self.graph.nodes:
            if isinstance(pin := node.cell, cells.Pin):
                scope = self.homes[pin.block]
                assert scope.parent is not None
                if pin.is_input:
                    wire = self.value(scope.parent, pin.value)
                else:
                    wire = self.name(scope.parent, node)
                    scope.parent.declared[wire] = f"wire {bits(node.width)}{wire}"
                scope.connections[identifier(pin.name)] = wire
        # Folding an operator into its reader spares it a wire, so the readers have gone first.
        for node in reversed(self.graph.nodes):
            if isinstance(node.cell, cells.Operator) and node.width and node not in self.inlined:
                self._wire(node)
        while routed := [node for node in self.inlined if self._lacks_wire(node)]:
            for node in routed:  # Another module reads it too.
                self._wire(node)

    def _lacks_wire(self, node: Node) -> bool:
        scope = self.home(node)
        return node in scope.names and scope.names[node] not in scope.declared

    def _wire(self, node: Node) -> None:
        scope = self.home(node)
        self.define(scope, self.name(scope, node), node.width, self.operator(scope, node))

    def _expose(self, label: _Label) -> None:
        scope, name, value = label.scope, label.name, label.part.value
        if (signal := (scope, name, self.graph.resolve(value))) in self._exposed:
            return  # As when a dissolved block passes on its parent's port.
        self._exposed.add(signal)
        if name not in scope.ports and (scope.parent or name not in self.netlist.top.ports_o):
            name = self.define(scope, scope.claim(name), len(value), self.value(scope, value))
        enumeration = label.part.enumeration
        scope.traced[name] = len(value), dict(enumeration.variants if enumeration else {})

    def _cells(self) -> None:
        outputs: dict[int, list[Node]] = {}
        for node in self.graph.nodes:
            scope = self.home(node)
            if self.style is Style.EXPORT and node.width and node.nets[: node.width] in scope.hints:
                self.name(scope, node)
            if isinstance(node.cell, cells.Instance):
                node.width = len(node.nets)
                outputs.setdefault(id(node.cell), []).append(node)
        for index, cell in enumerate(self.graph.cells):
            scope = self.homes[cell.module_idx]
            if isinstance(cell, cells.Memory):
                self._memories.declare(scope, index, cell, self._cell_name(cell))
            elif isinstance(cell, cells.SyncWritePort):
                self._memories.write_port(scope, cell)
            elif isinstance(cell, cells.Instance):
                self._instance(scope, cell, outputs.get(id(cell), []))
        processes: dict[object, list[Node]] = {}
        for node in self.graph.nodes:
            if node.width and not isinstance(cell := node.cell, _WRITTEN_ELSEWHERE):
                key: object = node
                if self.for_reading and isinstance(cell, cells.FlipFlop):
                    # Registers that change under the same conditions share a process.
                    key = self.home(node), cell.clk, cell.clk_edge, *(s[0] for s in node.steps)
                processes.setdefault(key, []).append(node)
        for nodes in processes.values():
            self._process(self.home(nodes[0]), nodes)
        self._all_checks()

    def _process(self, scope: Scope, nodes: list[Node]) -> None:
        node = nodes[0]
        cell, name = node.cell, self.name(scope, node)
        if isinstance(cell, cells.Part):
            self.define(scope, name, node.width, self.part(scope, cell))
        elif isinstance(cell, cells.AsyncReadPort):
            self.define(scope, name, node.width, self._memories.row(scope, cell))
        elif isinstance(cell, cells.SyncReadPort):
            scope.declared[name] = f"reg {bits(node.width)}{name}"
            self._memories.read_port(scope, cell, name)
        else:
            steps = zip(*(self._assignments(scope, each) for each in nodes), strict=True)
            lines = self.branches(scope, [statement for step in steps for statement in step])
            if isinstance(cell, cells.FlipFlop) or any(line.endswith("begin") for line in lines):
                self.always(scope, cell, lines)
            else:  # An always block that reads no variable would never run.
                text = lines[-1].partition(" = ")[2].removesuffix(";")
                self.define(scope, name, node.width, text)

    def _assignments(self, scope: Scope, node: Node) -> list[tuple[int, str]]:
        """Declare a variable. Gives its assignments, each with its condition."""
        cell, name = node.cell, self.name(scope, node)
        scope.declared[name] = f"reg {bits(node.width)}{name}"
        if clocked := isinstance(cell, cells.FlipFlop):
            if cell.arst != 0:
                raise NotImplementedError("asynchronous resets have no Verilog form here")
            # A zero is left to the simulator, which can start from random bits instead.
            init = cell.init >> (node.nets[0] & 0xFFFF) & ((1 << node.width) - 1)
            if self.style is Style.EXPORT:  # In a declaration it would wake no process in Icarus.
                scope.body.append(f"initial {name} = {constant(init, node.width)};")
            elif init:
                scope.declared[name] += f" = {constant(init, node.width)}"
        statements = []
        for condition, start, value in node.steps:
            target = select(name, node.width, start, len(value))
            text = self.enums.spell(scope, node.nets[start:][: len(value)], value)
            assignment = f"{target} {'<=' if clocked else '='} {text or self.value(scope, value)};"
            statements.append((condition, assignment))
        return statements

    def _cell_name(self, cell: cells.Instance | cells.Memory) -> str:
        above = self._inner_paths.get(cell.module_idx, ())
        if self.style is Style.FAST:
            above = self.netlist.modules[cell.module_idx].name[1:]
        return "_".join(_unwrapped((*above, cell.name))) or WRAPPED

    def _instance(self, scope: Scope, cell: cells.Instance, outputs: list[Node]) -> None:
        if cell.ports_io:
            raise NotImplementedError(f"the inout ports of {cell.type} have no Verilog form here")
        pins = {identifier(pin): self.value(scope, value) for pin, value in cell.ports_i.items()}
        for pin, node in zip(cell.ports_o, outputs, strict=True):
            name = pins[identifier(pin)] = self.name(scope, node)
            scope.declared[name] = f"wire {bits(node.width)}{name}"
        settings = ", ".join(
            f".{name}({literal(value)})" for name, value in cell.parameters.items()
        )
        module = f"{cell.type} #({settings})" if settings else cell.type
        scope.instantiate(module, scope.claim(self._cell_name(cell)), pins)

    def _all_checks(self) -> None:
        """A module's prints and assertions share a process, so that they come in their order."""
        processes: dict[tuple[Scope, str], list[str]] = {}
        for cell in self._checks:
            if cell.kind != "cover":
                scope = self.homes[cell.module_idx]
                clock = self.variable(scope, [self._port("clk") if cell.clk is None else cell.clk])
                processes.setdefault((scope, clock), []).extend(self._check(scope, cell))
        for (scope, clock), statements in processes.items():
            lines = [f"always @(posedge {clock}) begin", *indent(statements), "end"]
            scope.body += ["`ifndef SYNTHESIS", *lines, "`endif"]

    def _check(self, scope: Scope, cell: cells.Check) -> list[str]:
        """An assertion or a print, at each clock edge outside reset."""
        actions = list(writes(cell.format or (), lambda nets: self.value(scope, nets)))
        reset, enable = (self.value(scope, [net]) for net in (self._port("rst"), cell.en))
        condition = f"{enable} && !{reset}"
        if cell.test is not None and cell.src_loc:
            place = f"assertion failed at {PurePath(cell.src_loc[0]).name}:{cell.src_loc[1]}"
            start = f'$write("%s in %m: ", {literal(place)});'
            actions = [start, *actions, "$display;", "$stop;"]
            condition += f" && !{self.value(scope, [cell.test])}"
        else:
            actions.append("$fflush;")
        return [f"if ({condition}) begin", *indent(actions), "end"]
