"""The top level. It connects the blocks, and holds no logic.

    host --AXI4-Lite--> dispatcher --blocks--> cores --lines--> memory system --AXI4--> DRAM

Read on in ``dispatch/block_dispatcher.py`` and ``core/core.py``. ``docs/tour.md`` lists the twelve
files that carry the idea, and follows one kernel through them.
"""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch import trace
from warploom.arch.config import Config
from warploom.hw.dispatch.axi_lite import AxiLite, AxiLitePort, HostPort
from warploom.hw.dispatch.dispatcher import Dispatcher
from warploom.hw.dispatch.soft_reset import SoftReset
from warploom.hw.fpga.folding import parts_for
from warploom.hw.interfaces.observation import TracePort, trace_port
from warploom.hw.memory.axi import Axi4, Axi4Port
from warploom.hw.memory.axi_bridge import AxiBridge
from warploom.hw.memory.channels import channel_name, each_channel, per_channel, totals_of
from warploom.hw.memory.dram_controller import DramEvents
from warploom.hw.memory.l2_cache import L2Events
from warploom.hw.memory.memory_system import MemorySystem, outstanding_lines
from warploom.hw.observe.observed_core import ObservedCore
from warploom.hw.observe.sampler import CoreEvents
from warploom.hw.parts.clock_gate import resettable
from warploom.hw.parts.records import layout_of
from warploom.hw.parts.sharing import shared

BUSES_PER_CORE = 4


class Gpu(wiring.Component):
    """The GPU up to its AXI4 port."""

    module_name = "bare_gpu"  # The module `warploom_gpu` is ``ip_core.py``.

    host: AxiLitePort  # The host registers.
    irq: Signal  # All launches have finished, or one has faulted.
    axi: Axi4Port | list[Axi4Port]  # Global memory: a port for each channel.
    dram_ready: Signal  # The DRAM controller takes requests.
    dram_events: data.View  # What that controller does in this cycle, for the counters.
    reset_request: Signal  # Pulses when the host resets the GPU, with `axi` at rest.
    trace: list[TracePort]  # What each core executes.
    sample: data.View  # What happens outside the cores in this cycle.

    def __init__(self, config: Config) -> None:
        self.config = config
        super().__init__(
            {
                "host": In(AxiLite),
                "irq": Out(1),
                "axi": per_channel(Out(Axi4), config.dram_channels),
                "dram_ready": In(1),
                "dram_events": In(totals_of(DramEvents, config.dram_channels)),
                "reset_request": Out(1),
                "trace": Out(trace_port(trace.all_channels(config.lanes))).array(config.cores),
                "sample": Out(layout_of(trace.CHIP_SAMPLE)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, reset = Module(), self.config, self.reset_request
        sizing, control_unit = parts_for(config)
        core_buses = BUSES_PER_CORE * config.cores
        memory = MemorySystem(config, core_buses + config.queues, sizing)
        events = {f"core{n}": CoreEvents for n in range(config.cores)}
        events |= {"memory": memory.events.shape(), "dram": self.dram_events.shape()}

        m.submodules.host_port = host_port = HostPort()
        m.submodules.dispatcher = dispatcher = resettable(Dispatcher(config, events), reset)
        m.submodules.memory = resettable(memory, reset)

        connect(m, flipped(self.host), host_port.host)
        connect(m, host_port.registers, dispatcher.registers)
        self._bridge_to_axi(m, memory, dispatcher)
        for n in range(config.queues):
            connect(m, dispatcher.buses[n], memory.clients[core_buses + n])

        for n in range(config.cores):
            core = shared(ObservedCore, config, sizing, control_unit)
            m.submodules[f"core{n}"] = resettable(core, reset)
            code, lanes, copy_in, copy_out = range(BUSES_PER_CORE * n, BUSES_PER_CORE * (n + 1))
            connect(m, dispatcher.cores[n], core.dispatch)
            connect(m, core.code_bus, memory.clients[code])
            connect(m, core.data_bus, memory.clients[lanes])
            connect(m, core.load_bus, memory.clients[copy_in])
            connect(m, core.store_bus, memory.clients[copy_out])
            connect(m, dispatcher.debug[n], core.debug)
            connect(m, core.trace, flipped(self.trace[n]))
            m.d.comb += core.ordered.eq(memory.ordered[lanes])
            m.d.comb += dispatcher.events[f"core{n}"].eq(core.events)

        m.d.comb += [
            self.irq.eq(dispatcher.irq),
            memory.invalidate.eq(dispatcher.invalidate),
            dispatcher.memory_idle.eq(memory.idle),
            dispatcher.dram_ready.eq(self.dram_ready),
            dispatcher.events.memory.eq(memory.events),
            dispatcher.events.dram.eq(self.dram_events),
            self.sample.busy_cycles.eq(dispatcher.busy),
        ]
        m.d.comb += [self.sample[name].eq(memory.events[name]) for name, _ in L2Events]
        m.d.comb += [self.sample[name].eq(self.dram_events[name]) for name, _ in DramEvents]
        return m

    def _bridge_to_axi(self, m: Module, memory: MemorySystem, dispatcher: Dispatcher) -> None:
        """A soft reset waits until every channel's bridge has drained its bus."""
        m.submodules.soft_reset = soft_reset = SoftReset()
        bridges = [AxiBridge(2 * outstanding_lines(self.config)) for _ in memory.axi]
        for n, (bridge, axi) in enumerate(zip(bridges, each_channel(self.axi), strict=True)):
            m.submodules[channel_name("bridge", n)] = bridge
            connect(m, memory.axi[n], bridge.inner)
            connect(m, bridge.outer, flipped(axi))
            connect(m, dispatcher.set_base, bridge.set_base)
            m.d.comb += bridge.isolate.eq(soft_reset.draining)
        m.d.comb += [
            soft_reset.request.eq(dispatcher.reset),
            soft_reset.drained.eq(Cat(bridge.drained for bridge in bridges).all()),
            self.reset_request.eq(soft_reset.reset),
            dispatcher.resetting.eq(soft_reset.draining),
            dispatcher.bus_error.eq(Cat(bridge.error for bridge in bridges).any()),
            dispatcher.base.eq(bridges[0].base),
        ]
