"""The dispatcher: all that stands between the host and the cores.

host registers > command queues > block dispatcher > cores
      ^---------- supervisor, counters <---------------'
"""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import Config
from warploom.hw.dispatch.axi_lite import RegisterBus, RegisterPort
from warploom.hw.dispatch.block_dispatcher import BlockDispatcher
from warploom.hw.dispatch.command_queue import CommandQueue
from warploom.hw.dispatch.host_registers import HostRegisters
from warploom.hw.dispatch.supervisor import Supervisor
from warploom.hw.interfaces.core_control import CoreControl, CoreControlPort
from warploom.hw.interfaces.observation import Debug, DebugPort
from warploom.hw.memory.bus import Bus, BusPort
from warploom.hw.observe.counters import Counters
from warploom.hw.parts.bits import select
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.ports import flow

OwnEvents = data.StructLayout({"launches": 3, "blocks": 1})


class Dispatcher(wiring.Component):
    """``events`` has a field for each of ``sources``, with the events that it counts."""

    registers: RegisterPort  # The host's reads and writes.
    irq: Signal  # All launches have finished, or one has faulted.
    busy: Signal  # A launch is waiting, running or draining.
    reset: Signal  # Pulses when the host asks for a reset.
    resetting: Signal  # That reset waits for the bus to drain.
    invalidate: Signal  # Pulses when the host empties the caches.
    cores: list[CoreControlPort]  # Blocks and settings for each core.
    debug: list[DebugPort]  # Looks into each core for the host.
    buses: list[BusPort]  # Each command queue's way to its packets.
    memory_idle: Signal  # Every write has reached DRAM.
    dram_ready: Signal  # The DRAM controller takes requests.
    bus_error: Signal  # The memory answers with an error in this cycle.
    set_base: stream.Interface  # What the host writes to MEMORY_BASE.
    base: Signal  # What MEMORY_BASE shows.
    events: data.View  # What to add to the counters in this cycle.

    def __init__(self, config: Config, sources: dict[str, data.StructLayout]) -> None:
        self.config, self.sources = config, sources
        super().__init__(
            {
                "registers": In(RegisterBus),
                **dict.fromkeys(["irq", "busy", "reset", "invalidate"], Out(1)),
                "cores": Out(CoreControl).array(config.cores),
                "debug": Out(Debug).array(config.cores),
                "buses": Out(Bus).array(config.queues),
                **dict.fromkeys(["resetting", "memory_idle", "dram_ready", "bus_error"], In(1)),
                "set_base": Out(flow(32)),
                "base": In(32),
                "events": In(data.StructLayout(dict(sources))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        registers = HostRegisters(config.queues)
        blocks = BlockDispatcher(config.queues, config.cores)
        m.submodules.registers = sleeps_when_idle(registers, self.registers.write)
        m.submodules.block_dispatcher = sleeps_when_idle(blocks)
        m.submodules.supervisor = supervisor = Supervisor(config.cores, config.queues)
        m.submodules.counters = counters = Counters(self.sources | {"own": OwnEvents})
        connect(m, flipped(self.registers), registers.bus)
        connect(m, registers.set_base, flipped(self.set_base))

        queues = [CommandQueue(config) for _ in range(config.queues)]
        for n, queue in enumerate(queues):
            m.submodules[f"queue{n}"] = sleeps_when_idle(queue, ~queue.empty)
            connect(m, registers.queues[n], queue.pointers)
            connect(m, queue.bus, flipped(self.buses[n]))
            connect(m, queue.blocks, blocks.queues[n])
            m.d.comb += [
                queue.occupied.eq(Cat(core.queues[n] for core in self.cores).any()),
                queue.max_cycles.eq(registers.max_cycles),
                queue.halt.eq(supervisor.halt),
                supervisor.queue_faults[n].eq(queue.fault),
            ]

        for n, core in enumerate(self.cores):
            m.d.comb += [
                core.index.eq(n),
                core.block.eq(blocks.block),
                core.place.eq(blocks.place[n]),
                core.launching.eq(Cat(queue.launching for queue in queues).any()),
                core.invalidate.eq(registers.invalidate),
                core.memory_end.eq(registers.memory_end),
                core.clock.eq(counters.clock),
                core.throttle.eq(registers.throttle),
                core.halt.eq(supervisor.halt),
                self.debug[n].selected.eq(registers.selected),
                blocks.fits[n].eq(core.fits),
                supervisor.core_faults[n].eq(core.fault),
            ]

        m.d.comb += [counters.events[n].eq(self.events[n]) for n in self.sources]
        m.d.comb += [
            counters.events.own.launches.eq(sum(queue.finished for queue in queues)),
            counters.events.own.blocks.eq(blocks.place.any()),
            counters.busy.eq(supervisor.busy),
            counters.selected.eq(registers.counter),
            supervisor.queues_empty.eq(Cat(queue.empty for queue in queues).all()),
            supervisor.cores_idle.eq(Cat(core.idle for core in self.cores).all()),
            supervisor.memory_idle.eq(self.memory_idle),
            supervisor.dram_ready.eq(self.dram_ready),
            supervisor.resetting.eq(self.resetting),
            supervisor.bus_error.eq(self.bus_error),
            registers.base.eq(self.base),
            registers.count.eq(counters.count),
            registers.status.eq(supervisor.status),
            registers.fault.eq(supervisor.fault),
            registers.report.eq(select(registers.selected.core, [d.report for d in self.debug])),
            self.busy.eq(supervisor.busy),
            self.irq.eq(supervisor.irq),
            self.reset.eq(registers.reset),
            self.invalidate.eq(registers.invalidate),
        ]
        return m
