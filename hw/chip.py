"""The chip: the GPU and its DRAM controller. Only the DRAM itself lies outside."""

from collections.abc import Callable
from typing import cast

from amaranth.hdl import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out, connect, flipped

from warploom.arch.config import Config
from warploom.hw.dispatch.axi_lite import AxiLitePort
from warploom.hw.gpu import Gpu
from warploom.hw.interfaces.observation import TracePort
from warploom.hw.memory.dram_controller import DramController
from warploom.hw.memory.dram_pins import DramPort
from warploom.hw.parts.clock_gate import resettable


class Chip(wiring.Component):
    """``controller`` makes the DRAM controller, or another block with the same ports."""

    host: AxiLitePort  # The host registers.
    irq: Signal  # All launches have finished, or one has faulted.
    trace: list[TracePort]  # What each core executes.
    sample: data.View  # What happens outside the cores in this cycle.
    dram: DramPort  # The pins of the DRAM.

    def __init__(
        self, config: Config, controller: Callable[[Config], wiring.Component] = DramController
    ) -> None:
        self._gpu, self._controller = Gpu(config), cast(DramController, controller(config))
        ports = {name: self._gpu.signature.members[name] for name in ["host", "trace", "sample"]}
        super().__init__(
            ports | {"irq": Out(1), "dram": self._controller.signature.members["dram"]}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        gpu, controller = self._gpu, self._controller
        m.submodules.gpu = gpu
        m.submodules.dram_controller = resettable(controller, gpu.reset_request)
        connect(m, flipped(self.host), gpu.host)
        connect(m, gpu.axi, controller.axi)
        connect(m, controller.dram, flipped(self.dram))
        for inner, outer in zip(gpu.trace, self.trace, strict=True):
            connect(m, inner, flipped(outer))
        m.d.comb += [
            self.sample.eq(gpu.sample),
            self.irq.eq(gpu.irq),
            gpu.dram_ready.eq(controller.ready),
            gpu.dram_events.eq(controller.events),
        ]
        return m
