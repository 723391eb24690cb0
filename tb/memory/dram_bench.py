"""The DRAM controller with the DRAM model on its pins, for tests to drive over AXI."""

from amaranth.hdl import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from cocotbext.axi import AxiMaster

from warploom.arch.config import Config
from warploom.hw.memory.axi import Axi4, Axi4Port
from warploom.hw.memory.axi_rules import assert_axi_rules
from warploom.hw.memory.dram_controller import DramController, DramEvents
from warploom.hw.parts.clock_gate import resettable
from warploom.sim.board import dram_device
from warploom.tb.lib.axi import axi_master
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.clock import Dut


class DramBench(wiring.Component):
    """``restart`` resets the controller but not the DRAM."""

    axi: Axi4Port
    restart: Signal
    ready: Signal
    events: data.View

    def __init__(self, config: Config) -> None:
        self.config = config
        super().__init__(
            {"axi": In(Axi4), "restart": In(1), "ready": Out(1), "events": Out(DramEvents)}
        )

    def elaborate(self, platform: object) -> Module:
        """Connect the two."""
        m = Module()
        m.submodules.controller = controller = resettable(DramController(self.config), self.restart)
        m.submodules.device = dram_device(self.config, controller.dram)
        wiring.connect(m, wiring.flipped(self.axi), controller.axi)
        m.d.comb += [self.ready.eq(controller.ready), self.events.eq(controller.events)]
        assert_axi_rules(m, self.axi)
        return m


async def start(dut: Dut, config: Config, stall: float = 0.0) -> tuple[Bench, AxiMaster]:
    """Reset the bench and wait until it is ready. Also gives cocotbext-axi's master on its port."""
    tb = await Bench.start(dut, DramBench(config))
    await tb.until(lambda: tb.ready)
    return tb, axi_master(dut, stall)
