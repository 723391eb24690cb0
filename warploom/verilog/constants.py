"""Literals, and the names that an enum has for them."""

from warploom.verilog.cells import Enumeration, NamedSignal, Nets
from warploom.verilog.descriptions import snake_case
from warploom.verilog.netlist import Graph
from warploom.verilog.scope import Scope, bits

_PIPELINE_STAGES = 3  # How many registers a value's enum is followed through, at the least.


def constant(value: int, width: int) -> str:
    """A sized literal."""
    return f"{width}'d{value}" if value < 10 else f"{width}'h{value:x}"


class Enums:
    """Knows which bits hold a value of an enum: those of ``signals``, and copies of them."""

    def __init__(self, graph: Graph, signals: list[NamedSignal]) -> None:
        self._graph = graph
        self._known: dict[int, tuple[Nets, Enumeration]] = {}  # By the first of the bits.
        for field in (field for signal in signals for field in signal.fields.values()):
            if field.enumeration and min(nets := graph.resolve(field.value), default=0) > 1:
                self._known.setdefault(nets[0], (nets, field.enumeration))
        for _ in range(_PIPELINE_STAGES if self._known else 0):
            for node in graph.nodes:
                for _, start, value in node.steps:
                    self._copy(graph.resolve(value), node.nets[start:])

    def _copy(self, source: Nets, target: Nets) -> None:
        for bit, net in enumerate(source):
            if net in self._known:
                nets, enumeration = self._known[net]
                if source[bit : bit + len(nets)] == nets:
                    self._known.setdefault(target[bit], (target[bit:][: len(nets)], enumeration))

    def spell(self, scope: Scope, subject: Nets, value: Nets) -> str | None:
        """The ``localparam`` for ``value``, if it is a constant of the enum of ``subject``."""
        if not subject or not self._known:
            return None
        subject, value = self._graph.resolve(subject), self._graph.resolve(value)
        nets, enumeration = self._known.get(subject[0], ((), None))
        if enumeration is None or nets != subject or max(value) > 1:
            return None
        number = sum(bit << place for place, bit in enumerate(value))
        if number not in enumeration.variants:
            return None
        stem = f"{snake_case(enumeration.name)}_{enumeration.variants[number]}".upper()
        key = enumeration.name, number, len(value), stem
        if key not in scope.constants:
            name = scope.claim(stem)
            text = f"localparam {bits(len(value))}{name} = {constant(number, len(value))};"
            scope.constants[key] = name, text
        return scope.constants[key][0]
