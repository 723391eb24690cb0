"""The top level. It connects the blocks, and does nothing else.

    host --AXI4-Lite--> dispatcher --blocks--> cores --lines--> memory system --AXI4--> DRAM

Read on in ``dispatch/dispatcher.py``, ``core/core.py``, ``tensor/tensor_core.py`` and
``memory/memory_system.py``; ``docs/tour.md`` follows one kernel through all of them.
"""

from typing import Any

from amaranth.hdl import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch import trace
from warploom.arch.config import Config
from warploom.hw.core.core import BUSES, Core
from warploom.hw.dispatch.axi_lite import AxiLite, HostPort
from warploom.hw.dispatch.dispatcher import Dispatcher
from warploom.hw.memory.axi import Axi4
from warploom.hw.memory.dram_controller import DramEvents
from warploom.hw.memory.memory_system import MemorySystem
from warploom.hw.observe.monitor import trace_port
from warploom.hw.parts.clock_gate import resettable
from warploom.hw.parts.records import layout_of
from warploom.hw.parts.sharing import shared


class Gpu(wiring.Component):
    """The GPU up to its AXI4 port. ``reset_request`` pulses when the host resets it."""

    host: Any
    irq: Signal
    axi: Any
    dram_ready: Signal
    dram_events: data.View
    reset_request: Signal
    trace: list[Any]
    sample: data.View  # The rest of the trace port.

    def __init__(self, config: Config) -> None:
        self.config = config
        super().__init__(
            {
                "host": In(AxiLite),
                "irq": Out(1),
                "axi": Out(Axi4),
                "dram_ready": In(1),
                "dram_events": In(DramEvents),
                "reset_request": Out(1),
                "trace": Out(trace_port(trace.all_channels(config.lanes))).array(config.cores),
                "sample": Out(layout_of(trace.CHIP_SAMPLE)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        cores = {f"core{n}": shared(Core, config) for n in range(config.cores)}
        memory = MemorySystem(config, len(BUSES) * config.cores + config.queues)
        events = {name: core.events for name, core in cores.items()}
        events |= {"memory": memory.events, "dram": self.dram_events}
        dispatcher = Dispatcher(config, {name: view.shape() for name, view in events.items()})

        m.submodules.host_port = host_port = HostPort()
        for name, block in {"dispatcher": dispatcher, **cores, "memory": memory}.items():
            m.submodules[name] = resettable(block, self.reset_request)
        connect(m, flipped(self.host), host_port.host)
        connect(m, host_port.registers, dispatcher.registers)
        connect(m, memory.axi, flipped(self.axi))

        buses = [getattr(core, bus) for core in cores.values() for bus in BUSES]
        for bus, client in zip([*buses, *dispatcher.buses], memory.clients, strict=True):
            connect(m, bus, client)
        for n, core in enumerate(cores.values()):
            connect(m, dispatcher.cores[n], core.dispatch)
            connect(m, core.trace, flipped(self.trace[n]))
            data_client = n * len(BUSES) + BUSES.index("data_bus")
            m.d.comb += core.ordered.eq(
                memory.ordered.valid & (memory.ordered.payload == data_client)
            )

        m.d.comb += [getattr(dispatcher.events, name).eq(view) for name, view in events.items()]
        for view in (memory.events, self.dram_events):
            m.d.comb += [self.sample[name].eq(view[name]) for name, _ in view.shape()]
        m.d.comb += [
            self.sample.busy_cycles.eq(dispatcher.busy),
            self.irq.eq(dispatcher.irq),
            self.reset_request.eq(dispatcher.reset),
            memory.invalidate.eq(dispatcher.invalidate),
            dispatcher.memory_idle.eq(memory.idle),
            dispatcher.dram_ready.eq(self.dram_ready),
        ]
        return m
