"""One mapped module as arrays: its gates by kind, its RAMs, its children and its ports."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from warploom.hw.parts.clock_gate import GATE_MODULE
from warploom.verilog.synthesis import rams
from warploom.verilog.synthesis.graph import NEVER
from warploom.verilog.synthesis.library import Library
from warploom.verilog.synthesis.rams import Ram

CONSTANT = 0  # Yosys numbers its nets from 2.
_GATE_SETUP = 2  # Of a clock gate, in FO4.

Pins = dict[str, np.ndarray]


@dataclass
class Netlist:
    """Nets are numbers below ``nets``. Times are in ps."""

    nets: int = 2
    inputs: Pins = field(default_factory=dict)
    outputs: Pins = field(default_factory=dict)
    gates: dict[str, Pins] = field(default_factory=dict)  # By cell: a net for each copy and pin.
    rams: list[Ram] = field(default_factory=list)
    children: list[tuple[str, str, Pins]] = field(default_factory=list)  # Name, module and nets.
    clock_gates: int = 0
    unmapped: int = 0
    starts: dict[int, tuple[str, float]] = field(default_factory=dict)  # By net: name, and delay.
    ends: list[tuple[int, float, str]] = field(default_factory=list)  # Net, setup time and name.
    reads: list[tuple[np.ndarray, np.ndarray, float]] = field(default_factory=list)  # Unclocked.
    leaving: list[np.ndarray] = field(default_factory=list)  # To another module, or to a RAM.
    entering: list[np.ndarray] = field(default_factory=list)  # From one.


def _nets(bits: list[int | str]) -> np.ndarray:
    return np.array([bit if isinstance(bit, int) else CONSTANT for bit in bits], np.int32)


def joined(nets: list[np.ndarray]) -> np.ndarray:
    """Several arrays of nets, or none, as one."""
    return np.concatenate([np.zeros(0, np.int32), *nets])


def _add_ram(module: Netlist, name: str, cell: dict[str, Any], fo4: float) -> None:
    pins = {pin: _nets(bits) for pin, bits in cell["connections"].items()}
    fields = ("SIZE", "WIDTH", "RD_PORTS")
    rows, width, reads = (int(cell["parameters"][each], 2) for each in fields)
    clocked = [flag == "1" for flag in cell["parameters"]["RD_CLK_ENABLE"][::-1]]
    # A write with an enable for each byte reaches Yosys as many ports, each of a few bits.
    writes = -(-sum(bit != "0" for bit in cell["connections"]["WR_EN"]) // width)
    module.rams.append(ram := Ram(name, rows, width, reads, writes, all(clocked)))
    taken = [pins[pin] for pin in ("WR_ADDR", "WR_DATA", "WR_EN", "RD_EN", "RD_SRST")]
    ports = zip(np.split(pins["RD_ADDR"], reads), np.split(pins["RD_DATA"], reads), strict=True)
    for is_clocked, (address, data) in zip(clocked, ports, strict=True):
        module.starts |= dict.fromkeys(data.tolist(), (name, fo4 * ram.clock_delay))
        module.entering.append(data)
        if is_clocked:
            taken.append(address)
        else:
            module.reads.append((address, data, fo4 * ram.read_delay))
            module.leaving.append(address)
    module.leaving.append(nets := np.unique(np.concatenate(taken)))
    module.ends += [(net, fo4 * rams.SETUP, name) for net in nets.tolist()]


def _add_child(module: Netlist, name: str, cell: dict[str, Any]) -> None:
    pins = {pin: _nets(bits) for pin, bits in cell["connections"].items()}
    module.children.append((name, cell["type"], pins))
    for pin, nets in pins.items():
        is_input = cell["port_directions"][pin] == "input"
        (module.leaving if is_input else module.entering).append(nets)


def read_netlist(written: dict[str, Any], library: Library) -> Netlist:
    """From a module as Yosys writes it in JSON."""
    module, (fo4, slew) = Netlist(), library.fo4
    setups = {
        name: {pin: float(table.at(slew, slew)) for pin, table in cell.setups.items()}
        for name, cell in library.cells.items()
    }
    gates: dict[str, list[dict[str, list[Any]]]] = defaultdict(list)
    for name, cell in written["cells"].items():
        kind, pins = cell["type"], cell["connections"]
        if kind in library.cells:
            gates[kind].append(pins)
            if setups[kind]:  # A flip-flop. Its delay depends on its load.
                register = name.removesuffix("_reg")
                module.starts[pins[library.cells[kind].arcs[0].sink][0]] = register, NEVER
                module.ends += [(_nets(pins[p])[0], t, register) for p, t in setups[kind].items()]
        elif kind == "$mem_v2":
            _add_ram(module, name, cell, fo4)
        elif kind == GATE_MODULE:
            module.clock_gates += 1
            module.ends.append((_nets(pins["enable"])[0], _GATE_SETUP * fo4, name))
        elif not kind.startswith("$"):
            _add_child(module, name, cell)
        elif "latch" not in kind.lower():  # Yosys's log tells of those.
            module.unmapped += 1

    for kind, copies in gates.items():
        module.gates[kind] = {pin: _nets([each[pin][0] for each in copies]) for pin in copies[0]}
    for name, port in written["ports"].items():
        side = module.inputs if port["direction"] == "input" else module.outputs
        side[name] = _nets(port["bits"])
    module.entering += module.inputs.values()
    module.leaving += module.outputs.values()
    wired = joined([_nets(net["bits"]) for net in written["netnames"].values()])
    module.nets += int(wired.max(initial=0))
    return module
