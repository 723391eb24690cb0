"""From an Amaranth component to Verilog files.

Amaranth elaborates the design and checks it. The text is written here and not by Yosys, because
its form decides how fast Verilator runs it and how well a person can read it.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from amaranth.hdl import ClockDomain, EnableInserter, Fragment, Signal
from amaranth.hdl._ir import PortDirection
from amaranth.lib import wiring

from warploom.arch.errors import InputError
from warploom.hw.parts.clock_gate import GATE_MODULE, GATE_VERILOG
from warploom.hw.parts.sharing import Target, ports_of
from warploom.verilog import TOP
from warploom.verilog.elaboration import build_netlist, quick_elaboration
from warploom.verilog.emitter import Emitter, Options, Style
from warploom.verilog.scope import Names, Scope


@dataclass
class Design:
    """The Verilog of a component and of the shared blocks in it."""

    style: Style
    top: str = ""
    modules: dict[str, str] = field(default_factory=dict)
    """The text of each module, by name."""
    blocks: dict[str, list[Scope]] = field(default_factory=dict)
    """The modules of the top and of each shared block, outermost first."""
    files: dict[str, str] = field(default_factory=dict)
    """The user's own Verilog, by file name."""

    def signals(self) -> dict[str, Any]:
        """The instances and the traced wires of each module."""
        scopes = [scope for block in self.blocks.values() for scope in block]
        return {s.module: {"instances": s.instances, "wires": s.traced} for s in scopes}

    def verilator_files(self) -> dict[str, str]:
        """The texts that Verilator is given, by file name."""
        own = {"top.v": "\n".join(self.modules.values()), "top.vlt": self._settings()}
        return self.with_files(own)

    def with_files(self, others: dict[str, str]) -> dict[str, str]:
        """The user's files, and ``others``."""
        for name in self.files:
            if name in others or not re.fullmatch(r"\w[\w.-]*\.(v|sv|vh|svh)", name):
                raise InputError(f"{name} is taken, or is not the plain name of a Verilog file")
        return self.files | others

    def _settings(self) -> str:
        """A control file that shows the top's ports to cocotb and compiles shared blocks once."""
        lines = ["`verilator_config"]
        for module, block in self.blocks.items():
            for port, (direction, _, _) in block[0].ports.items():
                where = f'-module "{module}" -var "{port.strip(chr(92) + " ")}"'
                if module == self.top:
                    lines.append(f"public_flat_{'rw' if direction == 'input' else 'rd'} {where}")
                elif direction == "input" and port != "clk":
                    # Or else each parent's logic is folded in, and no two copies are alike.
                    lines.append(f"public_flat_rd {where}")
            if module != self.top:
                lines.append(f'no_inline -module "{module}"')
        return "\n".join([*lines, ""])


class _Converter:
    def __init__(self, options: Options, prefix: str, gate_clocks: bool) -> None:
        self.design, self._options, self._prefix = Design(options.style), options, prefix
        gate_clocks |= options.style is not Style.EXPORT
        self._target = Target(self.define, gate_clocks, files=self.design.files)
        self._defined: dict[wiring.Component, tuple[str, list[str]]] = {}
        self._names = Names()

    def define(self, block: wiring.Component, top: str | None = None) -> tuple[str, list[str]]:
        if block not in self._defined:
            kind = getattr(block, "module_name", type(block).__name__)
            snake_case = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind).lower()
            name = self._prefix + (top or snake_case.strip("_"))
            root = Scope(name, self._names, hidden=self.design.style is Style.TRACED)
            scopes = self._emit(block, root, top is not None).scopes
            scopes = [scope for scope in scopes if scope.body or scope.ports or scope is root]
            self.design.blocks[root.module] = scopes
            self.design.modules |= {scope.module: scope.text() for scope in scopes}
            self._defined[block] = root.module, [port.strip("\\ ") for port in root.ports]
        return self._defined[block]

    def _emit(self, block: wiring.Component, root: Scope, top: bool) -> Emitter:
        target, inputs = self._target, {}
        if not top and not target.gate_clocks:
            target = replace(target, enable=Signal(name="clk_en"))
            inputs["clk_en"] = target.enable
        fragment: Any = Fragment.get(block, target)
        if target.enable is not None:
            fragment = EnableInserter(target.enable)(fragment)
        if "sync" not in fragment.domains:
            fragment.add_domains(ClockDomain("sync"))
        inputs = {"clk": fragment.domains["sync"].clk, "rst": fragment.domains["sync"].rst} | inputs
        ports: dict[str, Any] = {n: (signal, PortDirection.Input) for n, signal in inputs.items()}
        for port, (signal, flow) in ports_of(block).items():
            ports[port] = signal, PortDirection.Input if flow == wiring.In else PortDirection.Output
        options = self._options if top else self._options._replace(dissolved=())
        return Emitter(*build_netlist(fragment, ports, root.module), root, options)


def convert(
    component: wiring.Component,
    name: str = TOP,
    style: Style = Style.FAST,
    prefix: str = "",
    *,
    checks: bool = False,
    dissolved: tuple[str, ...] = (),
    gate_clocks: bool = False,
) -> Design:
    """The Verilog of ``component``, as a module with its ports and ``clk`` and ``rst``.

    The names of all modules begin with ``prefix``. With ``checks``, even ``Style.EXPORT`` keeps
    ``Assert`` and ``Print``. The blocks along the path ``dissolved`` become part of the top.
    With ``gate_clocks``, even ``Style.EXPORT`` stops clocks where it would else enable registers.
    """
    converter = _Converter(
        Options(style, checks or style is not Style.EXPORT, dissolved), prefix, gate_clocks
    )
    design = converter.design
    with quick_elaboration():
        design.top, _ = converter.define(component, name)
    if any(f"\n  {GATE_MODULE} " in text for text in design.modules.values()):
        design.modules[GATE_MODULE] = GATE_VERILOG
    return design
