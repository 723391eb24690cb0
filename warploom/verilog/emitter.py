"""One netlist as Verilog modules: its logic, registers, memories, instances and assertions."""

# The type stubs leave out the fields of Amaranth's netlist.
# pyright: reportAttributeAccessIssue=false

from collections.abc import Iterator
from enum import Enum, auto
from pathlib import PurePath
from typing import Any, NamedTuple

from amaranth.hdl import _nir as nir

from warploom.hw.parts.clock_gate import WRAPPED
from warploom.verilog import TOP
from warploom.verilog.elaboration import NamedSignal
from warploom.verilog.expressions import Expressions, constant, select
from warploom.verilog.memories import Memories
from warploom.verilog.netlist import Graph, Nets, Node
from warploom.verilog.printing import literal, writes
from warploom.verilog.scope import Scope, bits, identifier, indent

_TIMING_PORTS = ("clk", "rst", "clk_en")
_CHECKS = (nir.AsyncProperty, nir.SyncProperty, nir.AsyncPrint, nir.SyncPrint)


class Style(Enum):
    """What the Verilog is for."""

    FAST = auto()
    """Simulation: flat but for shared blocks, with clock gates."""
    TRACED = auto()
    """Looking inside: the source's hierarchy, with a wire for every signal and struct field."""
    EXPORT = auto()
    """Other tools: the source's hierarchy in plain Verilog-2005, with enables for clock gates."""


class Options(NamedTuple):
    """See ``design.convert``."""

    style: Style
    checks: bool
    dissolved: tuple[str, ...]


class _Label(NamedTuple):
    scope: Scope
    name: str
    part: nir.SignalField
    traced: bool


class Emitter(Expressions):
    """Writes a netlist as the module ``top``; ``scopes`` holds that first, then its children."""

    def __init__(
        self, netlist: nir.Netlist, signals: list[NamedSignal], top: Scope, options: Options
    ) -> None:
        style = options.style
        self.netlist, self.style, self.scopes = netlist, style, [top]
        self._checks = [c for c in netlist.cells if isinstance(c, _CHECKS) and options.checks]
        top.taken |= {*netlist.top.ports_i, *netlist.top.ports_o}
        homes = [top]
        wrappers = {c.module_idx for c in netlist.cells if getattr(c, "name", "") == WRAPPED}
        for index, module in enumerate(netlist.modules[1:], 1):
            homes.append(homes[module.parent or 0])
            dissolves = module.name[1:] == options.dissolved[: len(module.name) - 1]
            if style is not Style.FAST and index not in wrappers and not dissolves:
                homes[index] = homes[index].child(module.name[-1])
                self.scopes.append(homes[index])
        labels = list(self._labels(signals, homes))
        super().__init__(Graph(netlist, self._roots(labels)), homes)
        self._memories = Memories(self, whole_rows=style is not Style.EXPORT)
        self._exposed: set[tuple[Scope, str, Nets]] = set()
        self._hint(labels)
        self._inputs()
        self._cells()
        for label in filter(lambda label: label.traced, labels):
            self._expose(label)
        self._outputs()

    def _labels(self, signals: list[NamedSignal], homes: list[Scope]) -> Iterator[_Label]:
        """Each signal and its fields, a module's own first."""
        flat = self.style is Style.FAST
        for module, signal, name, own in sorted(signals, key=lambda named: not named.own):
            prefix = self.netlist.modules[module].name[1:] if flat else ()
            fields = self.netlist.signal_fields[signal]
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

    def _outputs(self) -> None:
        top = self.scopes[0]
        for name, value in self.netlist.top.ports_o.items():
            top.ports[identifier(name)] = ("output", len(value), None)
            top.body.append(f"assign {identifier(name)} = {self.value(top, value)};")
        # Folding an operator into its reader spares it a wire, so the readers have gone first.
        for node in reversed(self.graph.nodes):
            if isinstance(node.cell, nir.Operator) and node.width and node not in self.inlined:
                scope = self.home(node)
                self.define(scope, self.name(scope, node), node.width, self.operator(scope, node))
        for scope in reversed(self.scopes[1:]):
            if scope.parent and (scope.body or scope.ports):
                pins = {p: self.name(scope.parent, n) for p, (_, _, n) in scope.ports.items() if n}
                scope.parent.instantiate(scope.module, scope.instance, pins)

    def _expose(self, label: _Label) -> None:
        scope, name, value = label.scope, label.name, label.part.value
        if (signal := (scope, name, self.graph.resolve(value))) in self._exposed:
            return  # As when a dissolved block passes on its parent's port.
        self._exposed.add(signal)
        if name not in scope.ports and (scope.parent or name not in self.netlist.top.ports_o):
            name = self.define(scope, scope.claim(name), len(value), self.value(scope, value))
        scope.traced[name] = len(value), dict(label.part.enum_variants or {})

    def _cells(self) -> None:
        outputs: dict[int, list[Node]] = {}
        for node in self.graph.nodes:
            scope = self.home(node)
            if self.style is Style.EXPORT and node.width and node.nets[: node.width] in scope.hints:
                self.name(scope, node)
            if isinstance(node.cell, nir.Instance):
                node.width = len(node.nets)
                outputs.setdefault(id(node.cell), []).append(node)
        for index, cell in enumerate(self.graph.cells):
            scope = self.homes[cell.module_idx]
            if isinstance(cell, nir.Memory):
                self._memories.declare(scope, index, cell, self._cell_name(cell))
            elif isinstance(cell, nir.SyncWritePort):
                self._memories.write_port(scope, cell)
            elif isinstance(cell, nir.Instance):
                self._instance(scope, cell, outputs.get(id(cell), []))
        for node in self.graph.nodes:
            if node.width and not isinstance(node.cell, nir.Top | nir.Instance | nir.Operator):
                self._node(self.home(node), node)
        self._all_checks()

    def _node(self, scope: Scope, node: Node) -> None:
        cell, name = node.cell, self.name(scope, node)
        if isinstance(cell, nir.Part):
            self.define(scope, name, node.width, self.part(scope, cell))
            return
        if isinstance(cell, nir.AsyncReadPort):
            self.define(scope, name, node.width, self._memories.row(scope, cell))
            return
        scope.declared[name] = f"reg {bits(node.width)}{name}"
        if isinstance(cell, nir.SyncReadPort):
            self._memories.read_port(scope, cell, name)
            return
        if clocked := isinstance(cell, nir.FlipFlop):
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
            assignment = f"{target} {'<=' if clocked else '='} {self.value(scope, value)};"
            statements.append((condition, assignment))
        lines = self.branches(scope, statements)
        if clocked or any(line.endswith("begin") for line in lines):
            self.always(scope, cell, lines)
        else:  # An always block that reads no variable would never run.
            self.define(scope, name, node.width, lines[-1].partition(" = ")[2].removesuffix(";"))

    def _cell_name(self, cell: nir.Instance | nir.Memory) -> str:
        path = (*self.netlist.modules[cell.module_idx].name, cell.name)
        path = [name for name in path[1:] if name != WRAPPED] or [WRAPPED]
        return "_".join(path) if self.style is Style.FAST else path[-1]

    def _instance(self, scope: Scope, cell: nir.Instance, outputs: list[Node]) -> None:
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
            if getattr(cell, "kind", "") != "cover":
                scope = self.homes[cell.module_idx]
                clock = self.variable(scope, [getattr(cell, "clk", self._port("clk"))])
                processes.setdefault((scope, clock), []).extend(self._check(scope, cell))
        for (scope, clock), statements in processes.items():
            lines = [f"always @(posedge {clock}) begin", *indent(statements), "end"]
            scope.body += ["`ifndef SYNTHESIS", *lines, "`endif"]

    def _check(self, scope: Scope, cell: Any) -> list[str]:  # noqa: ANN401
        """An assertion or a print, at each clock edge outside reset."""
        chunks = cell.format.chunks if cell.format else ()
        actions = list(writes(chunks, lambda nets: self.value(scope, nets)))
        reset, enable = (self.value(scope, [net]) for net in (self._port("rst"), cell.en))
        condition = f"{enable} && !{reset}"
        if hasattr(cell, "test"):
            place = f"assertion failed at {PurePath(cell.src_loc[0]).name}:{cell.src_loc[1]}"
            start = f'$write("%s in %m: ", {literal(place)});'
            actions = [start, *actions, "$display;", "$stop;"]
            condition += f" && !{self.value(scope, [cell.test])}"
        else:
            actions.append("$fflush;")
        return [f"if ({condition}) begin", *indent(actions), "end"]
