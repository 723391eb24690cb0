"""The names, ports and text of one Verilog module."""

import re
from collections.abc import Iterable

from warploom.verilog.cells import Nets
from warploom.verilog.netlist import Node

_RESERVED = frozenset(
    """
    accept_on alias always always_comb always_ff always_latch and assert assign assume automatic
    before begin bind bins binsof bit bool break buf bufif0 bufif1 byte case casex casez cell
    chandle checker class clocking cmos config const constraint context continue cover covergroup
    coverpoint cross deassign default defparam design disable dist do edge else end endcase
    endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface
    endmodule endpackage endprimitive endprogram endproperty endsequence endspecify endtable
    endtask enum event eventually expect export extends extern final first_match for force foreach
    forever fork forkjoin function generate genvar global highz0 highz1 if iff ifnone ignore_bins
    illegal_bins implements implies import incdir include initial inout input inside instance int
    integer interconnect interface intersect join join_any join_none large let liblist library
    local localparam logic longint macromodule mailbox matches medium modport module nand negedge
    nettype new nexttime nmos nor noshowcancelled not notif0 notif1 null or output package packed
    parameter pmos posedge primitive priority process program property protected pull0 pull1
    pulldown pullup pure rand randc randcase randsequence rcmos real realtime ref reg reject_on
    release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 scalared semaphore sequence
    shortint shortreal showcancelled signed small soft solve specify specparam static string strong
    strong0 strong1 struct super supply0 supply1 table tagged task this throughout time
    timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type typedef
    union unique unique0 unsigned until until_with untyped use uwire var vectored virtual void wait
    wait_order wand weak weak0 weak1 while wildcard wire with within wor wreal xnor xor
    """.split()  # noqa: SIM905
)


def identifier(name: str) -> str:
    """A port's exact name, escaped if Verilog reserves it."""
    return f"\\{name} " if name in _RESERVED else name


def bits(width: int) -> str:
    """The range in a declaration."""
    return f"[{width - 1}:0] " if width > 1 else ""


def indent(lines: Iterable[str]) -> list[str]:
    """The lines, one level deeper."""
    return [f"  {line}" for line in lines]


def _port_order(name: str) -> tuple[bool, str]:
    """The clock and its companions come first. All others keep their order."""
    is_timing = re.fullmatch(r"(clk|clk_en|rst)(_\d+)?", name)
    return not is_timing, name if is_timing else ""


class Names:
    """Hands out identifiers."""

    def __init__(self) -> None:
        self.taken: set[str] = set()
        self._next_suffix: dict[str, int] = {}

    def claim(self, name: str) -> str:
        """An unused identifier close to ``name``."""
        stem = re.sub(r"\W", "_", name.replace("$", "_"))
        stem = name = stem + "_" if stem in _RESERVED else "_" + stem if stem[0].isdigit() else stem
        while name in self.taken:
            self._next_suffix[stem] = self._next_suffix.get(stem, 0) + 1
            name = f"{stem}_{self._next_suffix[stem]}"
        self.taken.add(name)
        return name


class Scope(Names):
    """A module being written. Nodes of other modules reach it through ports made on demand.

    With ``hidden``, its inner wires have names that Verilator leaves out of waveforms.
    """

    def __init__(self, module: str, hidden: bool) -> None:
        super().__init__()
        self.module, self._hidden = module, hidden
        """The name that it would like, until a `Library` has given it one."""
        self.parent: Scope | None = None
        self.instance = ""
        self.instances: dict[str, str] = {}
        """The module of each instance in this one."""
        self.traced: dict[str, tuple[int, dict[int, str]]] = {}
        """The width of each wire that is there for waveforms, and the names of its values."""
        self.hints: dict[Nets, str] = {}
        """The name that the source gives to some bits."""
        self.names: dict[Node, str] = {}
        self.wires: dict[Nets, str] = {}
        self.ports: dict[str, tuple[str, int, Node | None]] = {}
        """Direction, width and the node that each port carries."""
        self.connections: dict[str, str] = {}
        """What the parent connects to each port of a block's signature."""
        self.header: list[str] = []
        self.port_comments: dict[str, list[str]] = {}
        self.constants: dict[tuple[str, int, int, str], tuple[str, str]] = {}
        """The name and the declaration of each value of an enum that is used."""
        self.declared: dict[str, str] = {}
        self.body: list[str] = []

    def claim_inner(self, name: str) -> str:
        """An identifier for a wire or register of the logic."""
        return self.claim("_" * self._hidden + name)

    def child(self, instance: str) -> "Scope":
        """A new module, which this one holds."""
        instance = self.claim(instance)
        child = Scope(f"{self.module}_{instance}", self._hidden)
        child.parent, child.instance = self, instance
        return child

    def contains(self, other: "Scope | None") -> bool:
        """Whether ``other`` is this module or lies inside it."""
        while other is not None and other is not self:
            other = other.parent
        return other is self

    def instantiate(self, module: str, instance: str, pins: dict[str, str]) -> None:
        """Add an instance of another module."""
        self.instances[instance] = module
        connections = ",\n".join(f"    .{pin}({value})" for pin, value in pins.items())
        self.body.append(f"{module} {instance} (\n{connections}\n  );")

    def text(self) -> str:
        """The whole module."""
        ports = []
        for name in sorted(self.ports, key=_port_order):
            direction, width, _ = self.ports[name]
            kind = self.declared.get(name, f"wire {bits(width)}{name}")
            comments = self.port_comments.get(name.strip("\\ "), [])
            ports.append("\n".join(indent([*comments, f"{direction} {kind}"])))
        inner = [text for _, (_, text) in sorted(self.constants.items())]
        inner += [f"{text};" for name, text in self.declared.items() if name not in self.ports]
        opening = f"module {self.module} (\n" + ",\n".join(ports) + "\n);"
        return "\n".join(
            [*self.header, opening, *indent(inner), "", *indent(self.body), "endmodule", ""]
        )


class Library(Names):
    """The finished modules of a design. With ``merge``, those that read the same are one."""

    def __init__(self, top: str, merge: bool) -> None:
        super().__init__()
        self.top, self._merge = self.claim(top), merge
        self.texts: dict[str, str] = {}
        self._known: dict[str, str] = {}

    def add(self, scope: Scope, is_top: bool = False) -> None:
        """Give a module its name. A second module of one kind is named after its instance too."""
        key = scope.text() if self._merge else ""
        if is_top:
            scope.module = self.top
        elif key and key in self._known:
            scope.module = self._known[key]
            return
        else:
            variant = self._merge and scope.module in self.taken and scope.instance
            scope.module = self._known[key] = self.claim(
                f"{scope.module}_{scope.instance}" if variant else scope.module
            )
        self.texts[scope.module] = scope.text()
