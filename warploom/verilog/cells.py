"""A design as a list of cells, which is what the Verilog is written from.

``elaboration.py`` fills these in from Amaranth's netlist, whose cells have the same fields.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Nets = Sequence[int]
"""Bits, lowest first. 0 and 1 are constants; any other is ``cell << 16 | bit``."""
Place = tuple[str, int]
"""A file of Python, and a line in it."""
FieldPath = tuple[str | int, ...]


@dataclass(eq=False)
class Cell:
    """Its outputs are the nets that have its number."""

    module_idx: int
    src_loc: Place | None


@dataclass(eq=False)
class Top(Cell):
    """The design's ports. An input is given by its first bit among this cell's, and its width."""

    ports_i: dict[str, tuple[int, int]]
    ports_o: dict[str, Nets]


@dataclass(eq=False)
class Pin(Cell):
    """A port of the inner module ``block``. It lies in the module that reads it."""

    block: int
    name: str
    is_input: bool
    value: Nets = ()


@dataclass(eq=False)
class Operator(Cell):
    """Arithmetic, logic or, as ``m``, a multiplexer."""

    operator: str
    inputs: Sequence[Nets]
    width: int


@dataclass(eq=False)
class Part(Cell):
    """``width`` bits of ``value``, from ``offset * stride`` on."""

    value: Nets
    value_signed: bool
    offset: Nets
    width: int
    stride: int


@dataclass(eq=False)
class Matches(Cell):
    """Whether a value fits any of some patterns, such as ``1-0``."""

    value: Nets
    patterns: Sequence[str]


@dataclass(eq=False)
class PriorityMatch(Cell):
    """A switch: an output for each arm, of which the first that matches is high."""

    en: int
    inputs: Nets


class Step(NamedTuple):
    """One conditional assignment to the bits from ``start`` on; later steps win."""

    condition: int
    start: int
    value: Nets


@dataclass(eq=False)
class AssignmentList(Cell):
    """All that is assigned to one signal."""

    default: Nets
    assignments: Sequence[Step]


@dataclass(eq=False)
class FlipFlop(Cell):
    """A register."""

    data: Nets
    init: int
    clk: int
    clk_edge: str
    arst: int


@dataclass(eq=False)
class Memory(Cell):
    """A RAM or a ROM, without its ports."""

    width: int
    depth: int
    init: Sequence[int]
    name: str


@dataclass(eq=False)
class SyncWritePort(Cell):
    """``en`` has a net for each bit of the data."""

    memory: int
    data: Nets
    addr: Nets
    en: Nets
    clk: int
    clk_edge: str


@dataclass(eq=False)
class AsyncReadPort(Cell):
    """A read within the cycle."""

    memory: int
    width: int
    addr: Nets


@dataclass(eq=False)
class SyncReadPort(Cell):
    """A read into a register, which sees the writes of the ports ``transparent_for``."""

    memory: int
    width: int
    addr: Nets
    en: int
    clk: int
    clk_edge: str
    transparent_for: Sequence[int]


class Printed(NamedTuple):
    """A value within a message."""

    value: Nets
    format_desc: str
    signed: bool


@dataclass(eq=False)
class Check(Cell):
    """A ``Print``, or with a ``test`` an assertion. It has no clock if it is combinational."""

    en: int
    clk: int | None
    test: int | None
    kind: str | None
    format: Sequence[str | Printed] | None

    def input_nets(self) -> set[int]:
        """All that it reads."""
        printed = [chunk.value for chunk in self.format or () if isinstance(chunk, Printed)]
        controls = (net for net in (self.en, self.clk, self.test) if net is not None)
        return {*controls, *(net for value in printed for net in value)}


@dataclass(eq=False)
class Instance(Cell):
    """A module that is written elsewhere."""

    type: str
    name: str
    parameters: dict[str, object]
    ports_i: dict[str, Nets]
    ports_o: dict[str, tuple[int, int]]
    ports_io: dict[str, object]


class Enumeration(NamedTuple):
    """The name of an enum, and those of its values."""

    name: str
    variants: dict[int, str]


class Field(NamedTuple):
    """A signal, or a part of one that has a name or an index."""

    value: Nets
    enumeration: Enumeration | None


class NamedSignal(NamedTuple):
    """A signal as one module knows it; ``own`` unless it is another's port."""

    module: int
    name: str
    own: bool
    fields: dict[FieldPath, Field]


class Module(NamedTuple):
    """``block`` is the component that it was made from, if any."""

    parent: int | None
    name: tuple[str, ...]
    block: Any


@dataclass
class Netlist:
    """The first cell is the ``Top``, and a module comes before its children."""

    modules: list[Module]
    cells: list[Any] = field(default_factory=list)
    signals: list[NamedSignal] = field(default_factory=list)
    layouts: list[dict[FieldPath, Field]] = field(default_factory=list)
    """The fields of every signal, as the cells that drive them, with no ``Pin`` in between."""

    @property
    def top(self) -> Top:
        """The design's ports."""
        return self.cells[0]
