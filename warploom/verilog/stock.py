"""The same design through Amaranth's own back end, which has Yosys write the Verilog."""

import re
from collections.abc import Collection
from typing import Any

from amaranth.back import verilog
from amaranth.lib import wiring

from warploom.arch.errors import SimulatorError
from warploom.hw.parts.sharing import Target
from warploom.verilog.descriptions import header, kind_of
from warploom.verilog.design import Design, module_of
from warploom.verilog.elaboration import directed, without_checks
from warploom.verilog.emitter import Style
from warploom.verilog.scope import Names

# Yosys writes a constant part of a variable as a process that reads nothing, which an event-driven
# simulator never runs. Each gets an initial value beside it.
_NEVER_WOKEN = re.compile(r"always @\*\s+([^=;\n]+ = \d+'[hdb]\w+;)")


def convert_with_amaranth(
    component: wiring.Component,
    name: str,
    prefix: str,
    *,
    checks: bool = False,
    unused: Collection[str] = (),
) -> Design:
    """Like ``design.convert``. A shared block is converted once, and has its children in its text.

    ``unused`` names those of ``clk`` and ``rst`` that the top does without.
    """
    design, names = Design(Style.EXPORT), Names()
    defined: dict[wiring.Component, tuple[str, list[str]]] = {}

    def define(block: wiring.Component) -> tuple[str, list[str]]:
        if block not in defined:
            top = block is component
            module = names.claim(prefix + (name if top else kind_of(block)))
            fragment, ports = module_of(block, target, top)
            ports = {port: pin for port, pin in ports.items() if not (top and port in unused)}
            if not checks:
                without_checks(fragment)
            text = _convert(fragment, module, directed(ports))
            design.modules[module] = "\n".join([*header(type(block)), text])
            defined[block] = module, list(ports)
        return defined[block]

    target = Target(define, gate_clocks=False, files=design.files)
    design.top, _ = define(component)
    return design


def _convert(fragment: Any, module: str, ports: Any) -> str:  # noqa: ANN401
    try:
        text = verilog.convert(
            fragment, module, ports=ports, emit_src=False, strip_internal_attrs=True
        )
    except verilog.YosysError as error:
        raise SimulatorError(f"Amaranth's Yosys failed on {module}: {error}") from None
    return _NEVER_WOKEN.sub(r"\g<0>\n  initial \1", text)
