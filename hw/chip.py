"""The chip: the GPU and a DRAM controller for each channel. Only the DRAM itself lies outside."""

from collections.abc import Callable
from typing import cast

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out, connect, flipped

from warploom.arch.config import Config
from warploom.hw.dispatch.axi_lite import AxiLitePort
from warploom.hw.gpu import Gpu
from warploom.hw.interfaces.observation import TracePort
from warploom.hw.memory.channels import add_up, channel_name, each_channel, per_channel
from warploom.hw.memory.dram_controller import DramController
from warploom.hw.memory.dram_pins import DramPins, DramPort
from warploom.hw.parts.clock_gate import resettable


class Chip(wiring.Component):
    """``controller`` makes a DRAM controller, or another block with the same ports."""

    host: AxiLitePort  # The host registers.
    irq: Signal  # All launches have finished, or one has faulted.
    trace: list[TracePort]  # What each core executes.
    sample: data.View  # What happens outside the cores in this cycle.
    dram: DramPort | list[DramPort]  # The pins of each channel's DRAM.

    def __init__(
        self, config: Config, controller: Callable[[Config], wiring.Component] = DramController
    ) -> None:
        self._gpu, channels = Gpu(config), config.dram_channels
        self._controllers = [cast(DramController, controller(config)) for _ in range(channels)]
        ports = {name: self._gpu.signature.members[name] for name in ["host", "trace", "sample"]}
        super().__init__(ports | {"irq": Out(1), "dram": per_channel(Out(DramPins), channels)})

    def elaborate(self, platform: object) -> Module:
        m, gpu, controllers = Module(), self._gpu, self._controllers
        m.submodules.gpu = gpu
        connect(m, flipped(self.host), gpu.host)
        for n, controller in enumerate(controllers):
            name = channel_name("dram_controller", n)
            m.submodules[name] = resettable(controller, gpu.reset_request)
            connect(m, each_channel(gpu.axi)[n], controller.axi)
            connect(m, controller.dram, flipped(each_channel(self.dram)[n]))
        for inner, outer in zip(gpu.trace, self.trace, strict=True):
            connect(m, inner, flipped(outer))
        m.d.comb += [
            self.sample.eq(gpu.sample),
            self.irq.eq(gpu.irq),
            gpu.dram_ready.eq(Cat(controller.ready for controller in controllers).all()),
        ]
        add_up(m, gpu.dram_events, [controller.events for controller in controllers])
        return m
