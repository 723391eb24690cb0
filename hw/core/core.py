"""A core: runs the warps of the blocks that live on it. CUDA calls it an SM.

    residents > control unit > fetch > issue > operand collector > execute > register file
                     ^           |       ^                           | | |
                     |        I-cache    '-- barriers, waits         | | '> load/store > L1
                     '-----------------------------------------------' '--> tensor core

Almost every block is wrapped in ``gated``: it gets a clock only while it has work.
"""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch import trace
from warploom.arch.config import Config
from warploom.arch.operations import Engine
from warploom.arch.registers import Fault
from warploom.hw.core.execute.execute import Execute
from warploom.hw.core.execute.operand_collector import OperandCollector
from warploom.hw.core.execute.register_file import RegisterFile
from warploom.hw.core.frontend.fetch import Fetch
from warploom.hw.core.issue.issue import Issue, Slot
from warploom.hw.core.issue.throttle import Throttle
from warploom.hw.core.load_store.address_decoder import MemoryMap
from warploom.hw.core.load_store.load_store import LoadStore
from warploom.hw.core.simt.barriers import Barriers
from warploom.hw.core.simt.command_waits import Waits
from warploom.hw.core.simt.control_unit import ControlUnit
from warploom.hw.core.simt.warp_slots import WarpSlots
from warploom.hw.fpga.serial_control import SerialControl
from warploom.hw.interfaces.blocks import MAX_QUEUES
from warploom.hw.interfaces.core_control import CoreControl
from warploom.hw.memory.bus import Bus
from warploom.hw.memory.l1_cache import L1Cache
from warploom.hw.observe.monitor import Monitor, trace_port
from warploom.hw.observe.sampler import CoreEvents, Sampler
from warploom.hw.parts.bits import count_ones
from warploom.hw.parts.clock_gate import gated
from warploom.hw.tensor.tensor_core import TensorCore

BUSES = ["code_bus", "data_bus", "load_bus", "store_bus"]


def moves(port: stream.Interface) -> Value:
    """Whether an item passes in this cycle."""
    return port.valid & port.ready


def listen(
    m: Module, listener: stream.Interface, port: stream.Interface, item: object = None
) -> None:
    """Shows ``listener`` each item that passes ``port``, or the given part of it."""
    m.d.comb += listener.valid.eq(moves(port))
    m.d.comb += listener.payload.eq(port.payload if item is None else item)


class Core(wiring.Component):
    """``ordered`` comes from the memory system, and goes to the trace port."""

    dispatch: Any
    events: data.View
    ordered: Signal
    trace: Any
    code_bus: Any
    data_bus: Any
    load_bus: Any
    store_bus: Any

    def __init__(self, config: Config) -> None:
        self.config = config
        ports = {"dispatch": In(CoreControl), "events": Out(CoreEvents), "ordered": In(1)}
        buses = dict.fromkeys(BUSES, Out(Bus))
        super().__init__(
            ports | buses | {"trace": Out(trace_port(trace.all_channels(config.lanes)))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, sizes = self.config, MemoryMap.of(self.config)
        warps, lanes = config.warps, config.lanes
        self._residents = WarpSlots(warps, config.blocks, lookups=3)
        self._control = SerialControl(warps) if config.serial else ControlUnit(warps, lanes)
        self._fetch = Fetch(warps, config.icache_bytes, sizes.global_start)
        self._collector = OperandCollector(lanes)
        self._registers = RegisterFile(warps, lanes, config.register_banks)
        self._barriers, self._waits = Barriers(warps, config.blocks), Waits(warps)
        for name in [
            "residents",
            "control",
            "fetch",
            "collector",
            "registers",
            "barriers",
            "waits",
        ]:
            block = getattr(self, f"_{name}")
            m.submodules[name] = gated(block, block.active)
        m.submodules.issue = self._issue = Issue(warps, config.instruction_buffer, config.scheduler)
        m.submodules.execute = self._execute = Execute(config)
        self._load_store = LoadStore(lanes, config.loads_in_flight, sizes, config.bf16)
        m.submodules.load_store = self._load_store
        m.submodules.l1 = self._l1 = L1Cache(config)
        m.submodules.tensor = self._tensor = TensorCore(config)
        m.submodules.monitor = self._monitor = Monitor(warps, lanes)

        self._connect_warps(m)
        self._connect_pipeline(m)
        self._connect_memories(m)
        self._connect_throttle(m)
        self._connect_monitor(m)
        self._count(m)
        self._sample(m)
        return m

    def _connect_warps(self, m: Module) -> None:
        residents, control, barriers = self._residents, self._control, self._barriers
        states, waits = self._issue.states, self._waits
        connect(m, residents.start, control.start)
        connect(m, control.exited, residents.exited)
        connect(m, control.arrived, barriers.arrived)
        connect(m, control.wait, waits.wait)
        listen(m, self._issue.started, residents.start, residents.start.payload.warp)
        undrained = Signal(MAX_QUEUES)
        m.d.sync += undrained.eq(
            Mux(self._load_store.ordered, residents.queues, self.dispatch.queues)
        )
        m.d.comb += [
            residents.block.eq(self.dispatch.block),
            residents.place.eq(self.dispatch.place),
            residents.has_commands.eq(waits.has_commands),
            self.dispatch.fits.eq(residents.fits),
            self.dispatch.queues.eq(residents.queues | undrained),
            *(a.eq(b) for a, b in zip(barriers.members, residents.members, strict=True)),
            barriers.live.eq(residents.live),
            states.resident.eq(residents.resident),
            states.live.eq(residents.live),
            states.at_barrier.eq(barriers.held),
            states.at_wait.eq(waits.held),
            states.in_memory_queue.eq(self._execute.in_memory_queue),
        ]
        for source in (control.fault, self._load_store.fault):
            with m.If((source.kind != Fault.NONE) & (self.dispatch.fault.kind == Fault.NONE)):
                m.d.sync += self.dispatch.fault.eq(source)

    def _connect_pipeline(self, m: Module) -> None:
        fetch, issue, collector = self._fetch, self._issue, self._collector
        registers, execute, control = self._registers, self._execute, self._control
        returning = [control.results, *self._load_store.results]
        for source, sink in [
            *[(control.group, fetch.resume), (fetch.fetched, issue.fetched)],
            *[(issue.issued, collector.issued), (collector.read, registers.read)],
            *[(collector.beats, execute.beats), (execute.control, control.beats)],
            *[
                (execute.memory, self._load_store.beats),
                (execute.lookup, self._residents.lookups[0]),
            ],
            *[(execute.fast, registers.fast), (execute.slow, registers.slow)],
            *zip(returning, execute.returning, strict=True),
            *zip(execute.releases, issue.releases, strict=True),
        ]:
            connect(m, source, sink)
        listen(m, execute.issued, issue.issued, issue.issued.payload.instruction)
        m.d.comb += [
            *(a.eq(b) for a, b in zip(collector.values, registers.values, strict=True)),
            fetch.has_space.eq(issue.has_space),
            issue.halt.eq(self.dispatch.halt | (self.dispatch.fault.kind != Fault.NONE)),
            execute.core.eq(self.dispatch.index),
            execute.clock.eq(self.dispatch.clock),
        ]

    def _connect_memories(self, m: Module) -> None:
        fetch, load_store, l1, tensor = self._fetch, self._load_store, self._l1, self._tensor
        buses = [fetch.bus, l1.memory, tensor.load_bus, tensor.store_bus]
        for name, bus in zip(BUSES, buses, strict=True):
            connect(m, bus, flipped(getattr(self, name)))
        connect(m, load_store.bus, l1.core)
        connect(m, load_store.banks, tensor.lanes)
        connect(m, load_store.lookup, self._residents.lookups[1])
        for engine, name in zip(Engine, ["mma", "copy_in", "copy_out"], strict=True):
            commands = getattr(load_store, name)
            connect(m, commands, getattr(tensor, name))
            listen(m, self._waits.opened[engine.value], commands, commands.payload.warp)
            listen(m, self._waits.closed[engine.value], tensor.done[engine.value])
        accessing = self._execute.in_memory_queue.any() | ~load_store.idle | ~l1.idle
        m.d.comb += [
            fetch.memory_end.eq(self.dispatch.memory_end),
            fetch.invalidate.eq(self.dispatch.invalidate),
            load_store.memory_end.eq(self.dispatch.memory_end),
            load_store.core.eq(self.dispatch.index),
            load_store.bus_drained.eq(l1.idle),
            l1.invalidate.eq(self.dispatch.launching | tensor.done[Engine.STORE.value].valid),
        ]
        m.d.sync += self.dispatch.idle.eq(~accessing & tensor.idle & ~fetch.active)

    def _connect_throttle(self, m: Module) -> None:
        m.submodules.throttle = throttle = Throttle()
        m.d.comb += [
            throttle.rate.eq(self.dispatch.throttle),
            throttle.issued.eq(self._issue.issued.valid),
            throttle.row_started.eq(self._tensor.array_active),
            self._issue.has_room.eq(Mux(throttle.pause, 0, self._execute.has_room)),
            self._tensor.pause.eq(throttle.pause),
        ]

    def _connect_monitor(self, m: Module) -> None:
        monitor, execute = self._monitor, self._execute
        for name in monitor.trace.signature.members:
            listen(m, getattr(self.trace, name), getattr(monitor.trace, name))
        connect(m, monitor.lookup, self._residents.lookups[2])
        connect(m, monitor.probe, self._control.probe)
        watched = [self._residents.start, self._issue.issued, execute.fast, execute.slow]
        listeners = [monitor.started, monitor.issued, *monitor.writes, *monitor.done]
        for listener, port in zip(listeners, [*watched, *self._tensor.done], strict=True):
            listen(m, listener, port)
        m.d.comb += [
            monitor.block.eq(self._residents.loading),
            monitor.ordered.eq(self.ordered),
            monitor.selected.eq(self.dispatch.selected),
            monitor.states.eq(self._issue.states),
            self.dispatch.report.eq(monitor.report),
        ]

    def _count(self, m: Module) -> None:
        issue, load_store, tensor = self._issue, self._load_store, self._tensor
        issued = issue.issued.payload
        executes = issue.issued.valid & ~issued.synthetic
        threads = Mux(executes, count_ones(issued.instruction.threads), 0)
        copies = Cat(moves(bus.request) for bus in (tensor.load_bus, tensor.store_bus))
        events = {
            **{name: issue.slot[name] for name, _ in Slot},
            **{name: self._l1.events[name] for name in ["l1_hits", "l1_misses"]},
            "thread_instructions": threads,
            "divergent_branches": self._control.split,
            "icache_misses": self._fetch.missed,
            "global_requests": moves(load_store.bus.request),
            "shared_accesses": moves(load_store.banks.access),
            "bank_conflicts": load_store.conflict,
            "copy_lines": count_ones(copies),
            "tensor_commands": tensor.done[Engine.TENSOR.value].valid,
            "array_cycles": tensor.array_active,
        }
        m.d.comb += [self.events[name].eq(value) for name, value in events.items()]

    def _sample(self, m: Module) -> None:
        m.submodules.sampler = sampler = Sampler()
        load_store, issue = self._load_store, self._issue
        watched = [*self._execute.releases, load_store.mma, load_store.copy_in, load_store.copy_out]
        for listener, port in zip(
            [*sampler.releases, sampler.mma, *sampler.copies], watched, strict=True
        ):
            listen(m, listener, port)
        listen(m, self.trace.command, sampler.command)
        m.d.comb += [
            sampler.events.eq(self.events),
            sampler.warp.eq(issue.blamed),
            sampler.next_pc.eq(issue.blamed_pc),
            self._monitor.blamed.eq(issue.blamed),
            sampler.last_pc.eq(self._monitor.blamed_pc),
            sampler.far.eq(load_store.passes[0]),
            sampler.near.eq(load_store.passes[1]),
            sampler.command_pc.eq(load_store.beats.payload.instruction.pc),
            self.trace.sample.valid.eq(1),
            self.trace.sample.payload.eq(sampler.sample),
        ]
