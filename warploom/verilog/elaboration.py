"""Amaranth's elaboration of a design into a netlist, less the steps that are slow and not needed.

This is the one module that uses Amaranth's private API, which is why its version is pinned exactly.
It derives from Amaranth's classes and changes none of them.
"""

# The type stubs leave out Amaranth's internals.
# pyright: reportAttributeAccessIssue=false

import enum
import gc
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from typing import Any

from amaranth.hdl import ClockDomain, DomainRenamer, Fragment, MemoryInstance, Signal, Value
from amaranth.hdl import _ir as ir
from amaranth.hdl import _nir as nir
from amaranth.hdl._xfrm import DomainLowerer
from amaranth.lib import data, wiring

from warploom.hw.parts.clock_gate import WRAPPED
from warploom.hw.parts.sharing import ports_of
from warploom.verilog import cells
from warploom.verilog.cells import Enumeration, Field, FieldPath, NamedSignal, Netlist, Nets
from warploom.verilog.variables import signal_names

Ports = dict[str, tuple[Any, wiring.Flow]]
"""Signals and their directions, by their names in Verilog."""

_RECURSION_LIMIT = 20_000  # A chain of logic is walked recursively.
_RAM_PORTS = 4  # A memory with more is being searched, and its ports are of no interest.
_BITWISE = ("~", "&", "|", "^", "m")
_CHECKS = (nir.AsyncProperty, nir.SyncProperty, nir.AsyncPrint, nir.SyncPrint)


class _Once:
    """Amaranth's passes copy an expression for each use, and nested uses multiply."""

    def on_value(self, value: Value) -> Value:
        done = vars(self).setdefault("_done", {})
        key = id(value), id(getattr(self, "domains", None))
        if key not in done:
            done[key] = value, super().on_value(value)  # Its id stays its own.
        return done[key][1]


class Renamer(_Once, DomainRenamer):
    """A ``DomainRenamer`` under which shared expressions stay shared."""


class _Lowerer(_Once, DomainLowerer):
    pass


class _Design(ir.Design):
    def _collect_used_signals_value(self, fragment: Fragment, value: Value) -> None:
        seen = vars(self).setdefault("_seen", set())
        if (key := (id(fragment), id(value))) not in seen:
            seen.add(key)
            super()._collect_used_signals_value(fragment, value)


@contextmanager
def quick_elaboration() -> Iterator[None]:
    """Allow long chains of logic, and spare millions of bits the garbage collector."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()


def directed(ports: Ports) -> dict[str, Any]:
    """Ports in the form that Amaranth's back ends take."""
    directions = {wiring.In: ir.PortDirection.Input, wiring.Out: ir.PortDirection.Output}
    return {name: (signal, directions[flow]) for name, (signal, flow) in ports.items()}


def component_of(fragment: Any) -> wiring.Component | None:  # noqa: ANN401
    """The block that a fragment was made from."""
    return next((o for o in fragment.origins or () if isinstance(o, wiring.Component)), None)


def children_of(fragment: Any) -> list[tuple[str | None, Fragment]]:  # noqa: ANN401
    """The submodules of a fragment, with their names."""
    return [(name, child) for child, name, _ in fragment.subfragments]


def without_checks(fragment: Any) -> None:  # noqa: ANN401
    """Take every ``Assert`` and ``Print`` out of a fragment and its children."""

    def prune(statements: list[Any]) -> None:
        statements[:] = [s for s in statements if not hasattr(s, "message")]
        for statement in statements:
            for _, branch, _ in getattr(statement, "cases", ()):
                prune(branch)

    for statements in fragment.statements.values():
        prune(statements)
    fragment.statements = {domain: some for domain, some in fragment.statements.items() if some}
    for _, child in children_of(fragment):
        without_checks(child)


def _has_loop(netlist: nir.Netlist) -> bool:
    """Amaranth's search for combinational loops, but visiting an adder once and not once a bit."""
    found_cells: list[Any] = netlist.cells
    whole = [
        isinstance(cell, nir.Part | nir.AsyncReadPort)
        or (isinstance(cell, nir.Operator) and cell.operator not in _BITWISE)
        for cell in found_cells
    ]
    connections: dict[Any, Any] = netlist.connections
    finished: dict[int, bool] = {0: True, 1: True}

    def loops(net: int) -> bool:
        if net > 1 and whole[net >> 16]:
            net &= ~0xFFFF
        if net in finished:
            return not finished[net]
        finished[net] = False
        if net < 0:
            found = loops(connections[net])
        else:
            edges = found_cells[net >> 16].comb_edges_to(net & 0xFFFF)
            found = any(loops(source) for source, _ in edges)
        finished[net] = True
        return found

    return any(map(loops, connections))  # Every loop runs through a signal.


def _port_names(fragment: Any) -> Iterator[tuple[Any, str]]:  # noqa: ANN401
    """The ports of whatever a fragment was made from."""
    if isinstance(fragment, MemoryInstance):
        for kind, ports in [("read", fragment._read_ports), ("write", fragment._write_ports)]:
            for n, port in enumerate(ports):
                for pin in ("addr", "data", "en"):
                    yield getattr(port, f"_{pin}"), f"{kind}{n if len(ports) > 1 else ''}_{pin}"
    for origin in fragment.origins or ():
        if isinstance(origin, wiring.Component):
            yield from ((signal, name) for name, (signal, _) in ports_of(origin).items())


def _variables(design: ir.Design) -> dict[int, str]:
    """Amaranth misnames ``a, b = Signal(), Signal()``. Those of a line are made in its order."""
    lines: dict[cells.Place, list[Signal]] = defaultdict(list)
    for signal in design.signal_lca:
        lines[signal.src_loc].append(signal)
    found = {}
    for place, signals in lines.items():
        if (names := signal_names(place)) and len(signals) % len(names) == 0:
            for n, signal in enumerate(sorted(signals, key=lambda signal: signal.duid)):
                if name := names[n % len(names)]:
                    found[id(signal)] = name
    return found


def _signal_names(design: ir.Design) -> Iterator[tuple[Fragment, Signal, str, bool]]:
    """Amaranth calls the ports of all children just ``valid``; here they get the child's name."""
    owners: dict[int, tuple[Fragment, str]] = {}
    for fragment in design.fragments:
        owners.update((id(signal), (fragment, name)) for signal, name in _port_names(fragment))
    variables = _variables(design)
    for fragment, info in design.fragments.items():
        for signal, name in info.signal_names.items() if type(fragment) is Fragment else ():
            name = variables.get(id(signal)) or name.partition("$")[0] or "value"
            owner, name = owners.get(id(signal), (fragment, name))
            if owner is not fragment:
                path = [part for part in design.fragments[owner].name if part != WRAPPED]
                name = f"{path[-1]}_{name}"
            is_ram = isinstance(owner, MemoryInstance) and len(owner._read_ports) <= _RAM_PORTS
            yield fragment, signal, name.replace("__", "_"), owner is fragment or is_ram


def _plain_enums(shape: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Enumeration]]:
    """Amaranth forgets which fields of a struct are Python's own enums."""
    if isinstance(shape, data.StructLayout):
        for name, member in shape:
            yield from _plain_enums(member.shape, (*path, name))
    elif isinstance(shape, enum.EnumMeta):
        members: list[Any] = list(shape)
        yield path, Enumeration(shape.__name__, {member.value: member.name for member in members})


class _View(dict[int, int]):
    """What really drives each net, as one module sees it: the search stops at a port's far side."""

    def __init__(self, connections: Any, pins: dict[int, list[Any]], within: set[int]) -> None:  # noqa: ANN401
        self._connections, self._pins, self._within = connections, pins, within

    def __missing__(self, net: int) -> int:
        found = net
        while found < 0:
            for pin, pin_net in self._pins.get(found, ()):
                if (pin.block in self._within) == pin.is_input:
                    found = pin_net
                    break
            else:
                found = self._connections[found]
        self[net] = found = int(found)
        return found

    def nets(self, value: Nets) -> Nets:
        return tuple(map(self.__getitem__, value))

    def translate(self, thing: Any) -> Any:  # noqa: ANN401
        """A field of one of Amaranth's cells, as that of one of ours."""
        match thing:
            case nir.Net():
                return self[thing]
            case nir.Value():
                return self.nets(thing)
            case nir.Assignment():
                return cells.Step(self[thing.cond], thing.start, self.nets(thing.value))
            case nir.FormatValue():
                return cells.Printed(self.nets(thing.value), thing.format_desc, thing.signed)
            case nir.Format():
                return self.translate(thing.chunks)
            case tuple() | list() if thing and type(thing[0]) is not int:
                return tuple(map(self.translate, thing))
            case dict():
                return {key: self.translate(value) for key, value in thing.items()}
        return thing


class _Translation:
    """From Amaranth's netlist to ours."""

    def __init__(self, design: ir.Design, has_pins: Callable[[tuple[str, ...]], bool]) -> None:
        self._theirs: Any = nir.Netlist()
        emitter = ir.NetlistEmitter(self._theirs, design)
        emitter.emit_fragment(design.fragment, None)
        if _has_loop(self._theirs):
            self._theirs.check_comb_cycles()  # It names the signals on the way.
        numbers = {f: n for f, n in emitter.fragment_module_idx.items() if type(f) is Fragment}
        blocks = {number: component_of(fragment) for fragment, number in numbers.items()}
        modules = enumerate(self._theirs.modules)
        self.netlist = Netlist([cells.Module(m.parent, m.name, blocks[n]) for n, m in modules])
        self._enums: dict[int, dict[FieldPath, Enumeration]] = {}
        self._pins: dict[int, list[Any]] = {}
        self._plain = _View(self._theirs.connections, {}, set())
        self._views: dict[int, _View] = {}

        pins = []
        for number, module in enumerate(self.netlist.modules):
            if module.block is not None and has_pins(module.name[1:]):
                pins += self._add_pins(number, len(self._theirs.cells) + len(pins))
        for pin, value in pins:
            near_side = pin.block if not pin.is_input else self.netlist.modules[pin.block].parent
            pin.value = self._view(near_side).nets(value)
        self.netlist.cells = [*map(self._cell, self._theirs.cells), *(pin for pin, _ in pins)]
        layouts = {id(s): self._fields(s, self._plain) for s in self._theirs.signal_fields}
        self.netlist.layouts = list(layouts.values())
        for fragment, signal, name, own in _signal_names(design):
            view = self._view(number := numbers[fragment])
            parts = layouts[id(signal)] if view is self._plain else self._fields(signal, view)
            self.netlist.signals.append(NamedSignal(number, name, own, parts))

    def _add_pins(self, number: int, first_cell: int) -> list[tuple[cells.Pin, Nets]]:
        """A cell for each port of a block, with the nets of the port's signal."""
        parent, _, block = self.netlist.modules[number]
        for _, member, value in block.signature.flatten(block):
            self._enums[id(Value.cast(value))] = dict(_plain_enums(member.shape))
        pins = []
        for name, (signal, flow) in ports_of(block).items() if parent is not None else ():
            is_input, cell = flow == wiring.In, first_cell + len(pins)
            pin = cells.Pin(number if is_input else parent or 0, None, number, name, is_input)
            value = self._theirs.signals.get(signal)
            if value is None:  # Nothing drives or reads it.
                value = [signal.init >> bit & 1 for bit in range(len(signal))]
            for bit, net in enumerate(value):  # Blocks may share a signal; the nearest counts.
                others = self._pins.setdefault(net, [])
                others.insert(0 if is_input else len(others), (pin, cell << 16 | bit))
            pins.append((pin, value))
        return pins

    def _view(self, module: int) -> _View:
        if self._pins and module not in self._views:
            within, inner = set(), module
            while inner is not None:
                within.add(inner)
                inner = self.netlist.modules[inner].parent
            self._views[module] = _View(self._theirs.connections, self._pins, within)
        return self._views.get(module, self._plain)

    def _cell(self, cell: Any) -> cells.Cell:  # noqa: ANN401
        name, view = type(cell).__name__, self._view(cell.module_idx)
        kind: Any = cells.Check if isinstance(cell, _CHECKS) else getattr(cells, name, None)
        if kind is None:
            raise NotImplementedError(f"{name} has no Verilog form here")
        own = (view.translate(getattr(cell, field.name, None)) for field in fields(kind)[2:])
        return kind(cell.module_idx, cell.src_loc, *own)

    def _fields(self, signal: Signal, view: _View) -> dict[FieldPath, Field]:
        enums, found = self._enums.get(id(signal), {}), {}
        for path, part in self._theirs.signal_fields[signal].items():
            known = part.enum_variants and Enumeration(part.enum_name or "", part.enum_variants)
            found[path] = Field(view.nets(part.value), known or enums.get(path))
        return found


def build_netlist(
    fragment: Any,  # noqa: ANN401
    ports: Ports,
    name: str,
    has_pins: Callable[[tuple[str, ...]], bool],
) -> Netlist:
    """The netlist of a fragment. Blocks whose paths pass ``has_pins`` keep their ports as cells."""
    pins = [(port, *pin) for port, pin in directed(ports).items()]
    for domain in fragment._propagate_domains(ClockDomain):
        pins += [(None, signal, ir.PortDirection.Input) for signal in (domain.clk, domain.rst)]
    return _Translation(_Design(_Lowerer()(fragment), pins, hierarchy=(name,)), has_pins).netlist


def same_cycle_inputs(fragment: Any, ports: Ports) -> dict[str, frozenset[str] | None]:  # noqa: ANN401
    """For each output, the inputs that reach it with no register between; None if it is constant.

    Raises if the logic has a loop, or uses a clock domain that the fragment lacks.
    """
    fragment._propagate_domains(lambda _: None)
    pins = [(port, *pin) for port, pin in directed(ports).items()]
    design, netlist = _Design(_Lowerer()(fragment), pins, hierarchy=("top",)), nir.Netlist()
    ir.NetlistEmitter(netlist, design).emit_fragment(design.fragment, None)
    if _has_loop(netlist):
        netlist.check_comb_cycles()
    netlist.resolve_all_nets()
    inputs = netlist.top.ports_i.items()
    names = {first + bit: name for name, (first, width) in inputs for bit in range(width)}

    @cache
    def reaching(net: Any) -> frozenset[str]:  # noqa: ANN401
        if net.is_const or net.cell == 0:
            return frozenset([] if net.is_const else [names[net.bit]])
        edges = netlist.cells[net.cell].comb_edges_to(net.bit)
        return frozenset().union(*(reaching(source) for source, _ in edges))

    return {
        name: None if nets.is_const else frozenset().union(*map(reaching, nets))
        for name, nets in netlist.top.ports_o.items()
    }
