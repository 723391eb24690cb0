"""Several blocks under one top, so that one build serves a test of several sizes."""

from typing import Any

from amaranth.hdl import Module
from amaranth.lib import wiring

from warploom.hw.parts.sharing import ports_of


class SideBySide(wiring.Component):
    """Has the ports of each block under its name: ``tb["depth3"].put``."""

    def __init__(self, **blocks: wiring.Component) -> None:
        self.blocks: dict[str, Any] = blocks
        super().__init__({name: wiring.Out(block.signature) for name, block in blocks.items()})

    def elaborate(self, platform: object) -> Module:
        """Pass every port through."""
        m, outer = Module(), ports_of(self)
        for name, block in self.blocks.items():
            m.submodules[name] = block
            for port, (inside, flow) in ports_of(block).items():
                outside, _ = outer[f"{name}__{port}"]
                m.d.comb += inside.eq(outside) if flow == wiring.In else outside.eq(inside)
        return m
