"""From an Amaranth component to Verilog files.

Amaranth elaborates the design and checks it. The text is written here and not by Yosys, because
its form decides how fast Verilator runs it and how well a person can read it.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from amaranth.hdl import ClockDomain, EnableInserter, Fragment, Signal
from amaranth.lib import wiring

from warploom.arch.errors import InputError
from warploom.hw.parts.clock_gate import GATE_MODULE, GATE_VERILOG
from warploom.hw.parts.sharing import Replacements, Target, ports_of
from warploom.verilog import TOP
from warploom.verilog.descriptions import kind_of
from warploom.verilog.elaboration import Ports, Renamer, build_netlist, quick_elaboration
from warploom.verilog.emitter import Emitter, Options, Style
from warploom.verilog.scope import Library, Scope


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


def module_of(block: wiring.Component, target: Target, top: bool) -> tuple[Fragment, Ports]:
    """A block that is to be a module, and its ports. A shared one may need a ``clk_en``."""
    inputs = {}
    if not top and not target.gate_clocks:
        target = replace(target, enable=Signal(name="clk_en"))
        inputs["clk_en"] = target.enable
    fragment: Any = Fragment.get(block, target)
    if target.enable is not None:
        fragment = EnableInserter(target.enable)(fragment)
    if "sync" not in fragment.domains:
        fragment.add_domains(ClockDomain("sync"))
    inputs = {"clk": fragment.domains["sync"].clk, "rst": fragment.domains["sync"].rst} | inputs
    return fragment, {name: (s, wiring.In) for name, s in inputs.items()} | ports_of(block)


class _Converter:
    def __init__(
        self, options: Options, top: str, gate_clocks: bool, replacements: Replacements
    ) -> None:
        self._options, self._exported = options, options.style is Style.EXPORT
        self._library = Library(top, merge=self._exported)
        self.design = Design(options.style, modules=self._library.texts)
        files, gate_clocks = self.design.files, gate_clocks or not self._exported
        self._target = Target(
            self.define, gate_clocks, files=files, renamer=Renamer, replacements=replacements
        )
        self._defined: dict[wiring.Component, tuple[str, list[str]]] = {}

    def define(self, block: wiring.Component, top: bool = False) -> tuple[str, list[str]]:
        if block not in self._defined:
            options = self._options if top else self._options._replace(dissolved=())
            name = self._library.top if top else options.prefix + kind_of(block)
            root = Scope(name, hidden=options.style is Style.TRACED)
            netlist = build_netlist(
                *module_of(block, self._target, top),
                name,
                has_pins=lambda path: self._exported and not options.hides(path),
            )
            scopes = Emitter(netlist, root, options).finish(self._library, top)
            self.design.blocks[root.module] = scopes
            self._defined[block] = root.module, [port.strip("\\ ") for port in root.ports]
        return self._defined[block]


def convert(
    component: wiring.Component,
    name: str = TOP,
    style: Style = Style.FAST,
    prefix: str = "",
    *,
    checks: bool = False,
    dissolved: tuple[str, ...] = (),
    gate_clocks: bool = False,
    replacements: Replacements | None = None,
) -> Design:
    """The Verilog of ``component``, as a module with its ports and ``clk`` and ``rst``.

    The names of all modules begin with ``prefix``. With ``checks``, even ``Style.EXPORT`` keeps
    ``Assert`` and ``Print``. The blocks along the path ``dissolved`` become part of the top.
    With ``gate_clocks``, even ``Style.EXPORT`` stops clocks where it would else enable registers.
    ``replacements`` puts other designs in the place of some kinds of blocks.
    """
    options = Options(style, checks or style is not Style.EXPORT, dissolved, prefix)
    converter = _Converter(options, prefix + name, gate_clocks, replacements or {})
    design = converter.design
    with quick_elaboration():
        design.top, _ = converter.define(component, top=True)
    if any(f"\n  {GATE_MODULE} " in text for text in design.modules.values()):
        design.modules[GATE_MODULE] = GATE_VERILOG
    return design
