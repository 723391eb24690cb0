"""Verilog for the values and branches of a netlist.

Every operand has exactly the width of its operator, so Verilog's sizing rules never apply.
"""

import re
from dataclasses import dataclass, field
from operator import ge, gt, le, lt

from warploom.verilog import cells
from warploom.verilog.cells import Nets
from warploom.verilog.constants import Enums, constant
from warploom.verilog.netlist import MACHINE_WORD, Graph, Node, Run
from warploom.verilog.scope import Scope, bits, indent
from warploom.verilog.variables import expression_name

_LONGEST_INLINE, _LONGEST_REPEATED = 120, 60
_VARIABLE = re.compile(r"(?<![\w'$])[a-z]")  # A process that reads none would never run.
_FEWEST_CASES = 4
_ORDERS = {"u<": lt, "u<=": le, "u>": gt, "u>=": ge}
_UNARY = {"~": "~", "-": "-", "b": "|", "r|": "|", "r&": "&", "r^": "^"}


@dataclass
class _Switch:
    cell: int
    arms: "dict[int, list[str | _Switch]]" = field(default_factory=dict)


def select(name: str, total: int, low: int, width: int) -> str:
    """Some bits of a variable that is ``total`` bits wide."""
    if width == total:
        return name
    return f"{name}[{low}]" if width == 1 else f"{name}[{low + width - 1}:{low}]"


class Expressions:
    """Writes values as a module sees them. ``homes`` gives the module of each netlist module.

    If it is ``for_reading``, every value that has a name in the source is a wire of that name.
    """

    def __init__(self, graph: Graph, homes: list[Scope], enums: Enums, for_reading: bool) -> None:
        self.graph, self.homes, self.enums, self.for_reading = graph, homes, enums, for_reading
        self.inlined: dict[Node, str] = {}

    def home(self, node: Node) -> Scope:
        """The module that drives a node."""
        return self.homes[node.cell.module_idx]

    def name(self, scope: Scope, node: Node) -> str:
        """A node's name in a module, routing it there through ports if need be."""
        if node in scope.names:
            return scope.names[node]
        home = self.home(node)
        hint = scope.hints.get(node.nets[: node.width])
        hint = hint or (self._variable_of(node) if scope is home else self.name(home, node))
        name = scope.claim_inner(hint)
        scope.names[node] = name
        if scope.parent and not scope.contains(home):
            scope.ports[name] = ("input", node.width, node)
            self.name(scope.parent, node)
        elif scope is not home:
            scope.declared[name] = f"wire {bits(node.width)}{name}"
            while home is not scope and home.parent:
                home.ports[self.name(home, node)] = ("output", node.width, node)
                home = home.parent
        return name

    def _variable_of(self, node: Node) -> str:
        """The Python variable that held an expression which is no signal, or else ``t``."""
        if not self.for_reading:
            return "t"
        operator = getattr(node.cell, "operator", "part").lstrip("us")
        return expression_name(node.cell.src_loc, operator) or "t"

    def _alias(self, scope: Scope, nets: Nets) -> str | None:
        """A wire for a field, or for a signal that only gathers the bits of others."""
        nets = self.graph.resolve(nets)
        if nets not in scope.wires and nets in scope.hints:
            if max(nets) < 2 or self.graph.whole_node(nets):
                return None
            text, name = self.bits_of(scope, nets), scope.claim(scope.hints[nets])
            scope.wires[nets] = self.define(scope, name, len(nets), text)
        return scope.wires.get(nets)

    def _fold(self, scope: Scope, node: Node) -> None:
        """Write an operator into its one reader, or a short and nameless condition into all."""
        if node.uses == 1:
            text = self.operator(scope, node)
            fits = len(text) <= _LONGEST_INLINE
        elif self.for_reading and node.width == 1 and self._variable_of(node) == "t":
            text = self.operator(scope, node)
            fits = len(text) <= _LONGEST_REPEATED and _VARIABLE.search(text)
        else:
            return
        if fits:
            self.inlined[node] = f"({text})"
        else:
            name = scope.claim_inner(self._variable_of(node))
            self.inlined[node] = self.define(scope, name, node.width, text)

    def _run(self, scope: Scope, run: Run, may_alias: bool) -> str:
        node = run.node
        if node is None:
            return constant(run.low, run.width)
        if may_alias and (text := self._alias(scope, node.nets[run.low :][: run.width])):
            return text if run.repeat == 1 else f"{{{run.repeat}{{{text}}}}}"
        at_home = scope is self.home(node)
        unwritten = node not in self.inlined and node not in scope.names
        if (
            isinstance(node.cell, cells.Operator)
            and unwritten
            and at_home
            and run.width == node.width
        ):
            self._fold(scope, node)
        text = at_home and self.inlined.get(node)
        text = text or select(self.name(scope, node), node.width, *run[1:3])
        return text if run.repeat == 1 else f"{{{run.repeat}{{{text}}}}}"

    def value(self, scope: Scope, nets: Nets) -> str:
        """An expression that can stand as an operand."""
        return (self.for_reading and self._alias(scope, nets)) or self.bits_of(scope, nets)

    def bits_of(self, scope: Scope, nets: Nets) -> str:
        """The same, spelled out even if the value as a whole has a name."""
        runs = self.graph.runs(nets or (0,))
        may_alias = self.for_reading and (len(runs) > 1 or runs[0].repeat > 1)
        parts = [self._run(scope, run, may_alias) for run in reversed(runs)]
        if len(parts) == 1:
            return parts[0]
        rows = [", ".join(parts[n : n + 8]) for n in range(0, len(parts), 8)]
        return "{" + ",\n      ".join(rows) + "}"

    def define(self, scope: Scope, name: str, width: int, text: str) -> str:
        """Declare and drive a wire."""
        scope.declared[name] = f"wire {bits(width)}{name}"
        scope.body.append(f"assign {name} = {text};")
        return name

    def always(self, scope: Scope, cell: object, lines: list[str]) -> None:
        """Add a process that runs on the clock of a cell, or else whenever an input changes."""
        clock, edge = getattr(cell, "clk", None), getattr(cell, "clk_edge", "pos")
        event = "*" if clock is None else f"({edge}edge {self.variable(scope, [clock])})"
        scope.body += [f"always @{event} begin", *indent(lines), "end"]

    def variable(self, scope: Scope, nets: Nets) -> str:
        """A name for a value, so that it can be indexed."""
        nets = self.graph.resolve(nets)
        if nets not in scope.wires:
            text = self.value(scope, nets)
            if not text.isidentifier():
                text = self.define(
                    scope, scope.claim_inner(scope.hints.get(nets, "t")), len(nets), text
                )
            scope.wires[nets] = text
        return scope.wires[nets]

    def _range(self, nets: Nets) -> tuple[int, int]:
        """The least and greatest that an unsigned value can be."""
        nets = self.graph.resolve(nets)
        least = sum((net == 1) << n for n, net in enumerate(nets))
        return least, sum((net != 0) << n for n, net in enumerate(nets))

    def operator(self, scope: Scope, node: Node) -> str:
        """The result of an operator."""
        operator, operands = node.cell.operator, self.graph.operands(node)
        if operator == "r&" and not operands[0]:
            return constant(1, 1)
        if operator in _ORDERS:  # Lint tools object to a comparison that cannot vary.
            a, b = (self._range(operand) for operand in operands)
            if len(results := {_ORDERS[operator](x, y) for x in a for y in b}) == 1:
                return constant(int(results.pop()), 1)
        texts = [self.value(scope, operand) for operand in operands]
        if len(texts) == 1:
            return _UNARY[operator] + texts[0]
        if operator == "m":
            return "{} ? {} : {}".format(*texts)
        a, b = texts
        if operator in ("==", "!="):
            b = self.enums.spell(scope, *operands) or b
        if operator in ("s//", "s%"):
            raise NotImplementedError("signed division has no Verilog form here")
        if operator in ("u//", "u%"):
            return f"|{b} ? {a} {operator[1]} {b} : {constant(0, node.width)}"
        if operator == "s>>":
            return f"$unsigned($signed({a}) >>> {b})"
        if operator[0] == "s":
            return f"$signed({a}) {operator[1:]} $signed({b})"
        return f"{a} {operator.removeprefix('u')} {b}"

    def part(self, scope: Scope, cell: cells.Part) -> str:
        """``bit_select`` or ``word_select``, as an indexed load whatever the width of the value."""
        nets, fill = tuple(cell.value), cell.value[-1] if cell.value_signed else 0
        last = min((1 << len(cell.offset)) - 1, max(len(nets) - 1, 0) // cell.stride)
        size = last * cell.stride + cell.width
        nets = (nets + (fill,) * size)[: max(size, len(nets))]
        if last == 0:
            text = self.value(scope, nets[: cell.width])
        else:
            index_bits, shift = (len(nets) - 1).bit_length(), cell.stride.bit_length() - 1
            aligned = cell.stride == 1 << shift
            index = (0,) * shift * aligned + tuple(cell.offset) + (0,) * index_bits
            start = self.value(scope, index[:index_bits])
            start += "" if aligned else f" * {constant(cell.stride, index_bits)}"
            text = f"{self.variable(scope, nets)}[{start} +: {cell.width}]"
        if last == (1 << len(cell.offset)) - 1:
            return text
        inside = f"{self.value(scope, cell.offset)} <= {constant(last, len(cell.offset))}"
        return f"{inside} ? {text} : {self.value(scope, (fill,) * cell.width)}"

    def _enum_value(self, scope: Scope, nets: Nets, pattern: str) -> str | None:
        return None if "-" in pattern else self.enums.spell(scope, nets, [*map(int, pattern[::-1])])

    def _pattern(self, scope: Scope, nets: Nets, pattern: str) -> str:
        cared = [(net, bit) for net, bit in zip(nets, pattern[::-1], strict=True) if bit != "-"]
        if not cared:
            return constant(1, 1)
        if name := self._enum_value(scope, nets, pattern):
            return f"{self.value(scope, nets)} == {name}"
        if len(cared) == 1:
            return ("" if cared[0][1] == "1" else "!") + self.value(scope, [cared[0][0]])
        if len(cared) < len(nets) <= MACHINE_WORD:
            mask = constant(int(pattern.replace("0", "1").replace("-", "0"), 2), len(nets))
            wanted = constant(int(pattern.replace("-", "0"), 2), len(nets))
            return f"({self.value(scope, nets)} & {mask}) == {wanted}"
        wanted = constant(int(pattern.replace("-", ""), 2), len(cared))
        return f"{self.value(scope, [net for net, _ in cared])} == {wanted}"

    def branches(self, scope: Scope, statements: list[tuple[int, str]]) -> list[str]:
        """Statements, each under the ``if`` and ``case`` branches of its condition."""
        tree: list[str | _Switch] = []
        for condition, statement in statements:
            level = tree
            for cell, arm in self.graph.arms(condition):
                switch = level[-1] if level else None
                if not isinstance(switch, _Switch) or switch.cell != cell:
                    level.append(switch := _Switch(cell))
                level = switch.arms.setdefault(arm, [])
            level.append(statement)
        return self._block(scope, tree)

    def _block(self, scope: Scope, items: list[str | _Switch]) -> list[str]:
        blocks = [[item] if isinstance(item, str) else self._switch(scope, item) for item in items]
        return [line for block in blocks for line in block]

    def _open_arms(self, switch: _Switch) -> tuple[dict[int, cells.Matches], int | None]:
        """The arms that depend on a variable, and the first that is certain to match."""
        tests = {}
        for arm, net in enumerate(self.graph.cells[switch.cell].inputs[: max(switch.arms) + 1]):
            if net == 1:
                return tests, arm
            test = self.graph.cells[net >> 16]
            known = [str(bit) if bit < 2 else "?" for bit in self.graph.resolve(test.value)[::-1]]
            for pattern in test.patterns:
                pairs = {got + wanted for got, wanted in zip(known, pattern, strict=True)}
                if not pairs & {"01", "10"}:
                    if not pairs & {"?0", "?1"}:
                        return {n: other for n, other in tests.items() if n != arm}, arm
                    tests[arm] = test
        return tests, None

    def _switch(self, scope: Scope, switch: _Switch) -> list[str]:
        tests, default = self._open_arms(switch)
        patterns = [pattern for test in tests.values() for pattern in test.patterns]
        exclusive = len(set(patterns)) == len(patterns) and "-" not in "".join(patterns)
        if exclusive and default not in switch.arms:
            tests = {n: test for n, test in tests.items() if n in switch.arms}
        bodies = {n: indent(self._block(scope, arm)) for n, arm in switch.arms.items()}
        otherwise = [] if default is None else bodies.get(default, [])

        lines = []
        if exclusive and len(tests) >= _FEWEST_CASES:
            for n, test in tests.items():
                labels = ", ".join(
                    self._enum_value(scope, test.value, p) or constant(int(p, 2), len(p))
                    for p in test.patterns
                )
                lines += [f"{labels}: begin", *bodies.get(n, []), "end"]
            subject = self.value(scope, next(iter(tests.values())).value)
            return [
                f"case ({subject})",
                *indent([*lines, "default: begin", *otherwise, "end"]),
                "endcase",
            ]
        for n, test in tests.items():
            matches = " || ".join(self._pattern(scope, test.value, p) for p in test.patterns)
            lines += [f"{'end else ' if lines else ''}if ({matches}) begin", *bodies.get(n, [])]
        if not lines:
            return [line.removeprefix("  ") for line in otherwise]
        return [*lines, "end else begin", *otherwise, "end"] if otherwise else [*lines, "end"]
