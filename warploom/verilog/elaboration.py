"""Amaranth's elaboration of a design into a netlist, less the steps that are slow and not needed.

This and ``netlist.py`` lean on Amaranth's internals, which is why its minor version is pinned.
"""

# The type stubs leave out the fields of Amaranth's netlist.
# pyright: reportAttributeAccessIssue=false

import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

from amaranth.hdl import Fragment, MemoryInstance, Signal, Value
from amaranth.hdl import _ir as ir
from amaranth.hdl import _nir as nir
from amaranth.hdl._xfrm import ValueTransformer, ValueVisitor
from amaranth.lib import wiring

from warploom.hw.parts.clock_gate import WRAPPED
from warploom.hw.parts.sharing import ports_of

_RECURSION_LIMIT = 20_000  # A chain of logic is walked recursively.
_RAM_PORTS = 4  # A memory with more is being searched, and its ports are of no interest.
_BITWISE = ("~", "&", "|", "^", "m")


class NamedSignal(NamedTuple):
    """A signal as one module of the netlist knows it; ``own`` unless it is another's port."""

    module: int
    signal: Signal
    name: str
    own: bool


def _unchecked_value(cls: type[nir.Value], nets: nir.Net | Iterable[nir.Net] = ()) -> nir.Value:
    return tuple.__new__(cls, (nets,) if type(nets) is nir.Net else nets)  # pyright: ignore[reportArgumentType]


def _transform_once(transformer: ValueTransformer, value: Value) -> Value:
    """Amaranth's passes copy an expression for each use, and nested uses multiply."""
    done = vars(transformer).setdefault("_done", {})
    key = id(value), id(getattr(transformer, "domains", None))
    if key not in done:
        done[key] = value, ValueVisitor.on_value(transformer, value)  # Its id stays its own.
    return done[key][1]


@contextmanager
def quick_elaboration() -> Iterator[None]:
    """Keep shared expressions shared, and spare millions of bits their checks and collection."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        with (
            patch.object(nir.Value, "__new__", staticmethod(_unchecked_value)),
            patch.object(ValueTransformer, "on_value", _transform_once),
        ):
            yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()


def _has_loop(netlist: nir.Netlist) -> bool:
    """Amaranth's search for combinational loops, but visiting an adder once and not once a bit."""
    cells: list[Any] = netlist.cells
    whole = [
        isinstance(cell, nir.Part | nir.AsyncReadPort)
        or (isinstance(cell, nir.Operator) and cell.operator not in _BITWISE)
        for cell in cells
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
            found = any(loops(source) for source, _ in cells[net >> 16].comb_edges_to(net & 0xFFFF))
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


def _name_signals(design: ir.Design, modules: dict[Fragment, int]) -> list[NamedSignal]:
    """Amaranth calls the ports of all children just ``valid``; here they get the child's name."""
    owners: dict[int, tuple[Fragment, str]] = {}
    for fragment in design.fragments:
        owners.update((id(signal), (fragment, name)) for signal, name in _port_names(fragment))
    named = []
    for fragment, info in design.fragments.items():
        for signal, name in info.signal_names.items() if type(fragment) is Fragment else ():
            owner, name = owners.get(id(signal), (fragment, name.partition("$")[0] or "value"))
            if owner is not fragment:
                path = [part for part in design.fragments[owner].name if part != WRAPPED]
                name = f"{path[-1]}_{name}"
            is_ram = isinstance(owner, MemoryInstance) and len(owner._read_ports) <= _RAM_PORTS
            own = owner is fragment or is_ram
            named.append(NamedSignal(modules[fragment], signal, name.replace("__", "_"), own))
    return named


def build_netlist(
    fragment: Fragment, ports: dict[str, Any], name: str
) -> tuple[nir.Netlist, list[NamedSignal]]:
    """The netlist of a fragment, without the ports of its inner modules, and its signals."""
    netlist, design = nir.Netlist(), fragment.prepare(ports=ports, hierarchy=(name,))
    emitter = ir.NetlistEmitter(netlist, design)
    emitter.emit_fragment(design.fragment, None)
    if _has_loop(netlist):
        netlist.check_comb_cycles()  # It names the signals on the way.
    netlist.resolve_all_nets()
    return netlist, _name_signals(design, emitter.fragment_module_idx)
