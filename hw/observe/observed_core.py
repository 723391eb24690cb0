"""A core with its observers attached: the trace port, the counters' events and the debug port.

The observers listen to the ports of the core's stages, and ask questions on spare read ports. They
drive nothing that the pipeline depends on, so a plain ``Core`` runs in exactly the same cycles.
"""

from typing import cast

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out, connect

from warploom.arch import trace
from warploom.arch.operations import Engine
from warploom.hw.core.core import Core
from warploom.hw.core.execute.execute import Execute
from warploom.hw.core.frontend.fetch import Fetch
from warploom.hw.core.issue.issue import Issue
from warploom.hw.core.load_store.load_store import LoadStore
from warploom.hw.core.simt.simt import Simt
from warploom.hw.interfaces.observation import Debug, DebugPort, TracePort, trace_port
from warploom.hw.memory.l1_cache import L1Cache
from warploom.hw.observe.monitor import Monitor
from warploom.hw.observe.pending_loads import PendingLoads
from warploom.hw.observe.sampler import CoreEvents, Sampler
from warploom.hw.observe.stalls import Slot, Stalls
from warploom.hw.parts.bits import count_ones
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.ports import listen, moves
from warploom.hw.parts.wires import register
from warploom.hw.tensor.tensor_core import TensorCore


class ObservedCore(Core):
    """Has the ports of a ``Core``, and these. The outputs among them are combinational."""

    module_name = "core"  # In Verilog.

    trace: TracePort  # What the core executes.
    events: data.View  # What to add to each counter in this cycle.
    debug: DebugPort  # Shows the host where a warp stands.
    ordered: Signal  # A traced request of `data_bus` reaches the ordering point.

    def ports(self) -> dict[str, wiring.Member]:
        return super().ports() | {
            "trace": Out(trace_port(trace.all_channels(self.config.lanes))),
            "events": Out(CoreEvents),
            "debug": In(Debug),
            "ordered": In(1),
        }

    def elaborate(self, platform: object) -> Module:
        m = super().elaborate(platform)
        self._simt = cast(Simt, m.submodules.simt)
        self._fetch = cast(Fetch, m.submodules.fetch)
        self._issue = cast(Issue, m.submodules.issue)
        self._execute = cast(Execute, m.submodules.execute)
        self._load_store = cast(LoadStore, m.submodules.load_store)
        self._l1 = cast(L1Cache, m.submodules.l1)
        self._tensor = cast(TensorCore, m.submodules.tensor)

        stalls = self._attribute_stalls(m)
        self._sample(m, stalls, self._monitor(m, stalls), self._count(m, stalls))
        return m

    def _attribute_stalls(self, m: Module) -> Stalls:
        issue, warps = self._issue, self.config.warps
        m.submodules.pending_loads = loads = sleeps_when_idle(PendingLoads(warps))
        m.submodules.stalls = stalls = Stalls(warps)
        listen(m, issue.booked, loads.issued)
        listen(m, self._execute.releases.slow, loads.release)
        m.d.comb += [
            Cat(loads.needs).eq(Cat(issue.needs)),
            stalls.states.eq(self._simt.states),
            stalls.masks.eq(issue.masks),
            stalls.awaits_load.eq(loads.awaited),
            stalls.reading.eq(~issue.issued.ready),
        ]
        return stalls

    def _count(self, m: Module, stalls: Stalls) -> data.View:
        load_store, tensor, issued = self._load_store, self._tensor, self._issue.issued
        executes, threads = (
            issued.valid & ~issued.payload.synthetic,
            issued.payload.instruction.threads,
        )
        events = {
            **{name: stalls.slot[name] for name, _ in Slot},
            "thread_instructions": Mux(executes, count_ones(threads), 0),
            "divergent_branches": self._simt.split,
            "icache_misses": self._fetch.missed,
            "global_requests": moves(load_store.bus.request),
            "shared_accesses": moves(load_store.banks.access),
            "bank_conflicts": load_store.conflict,
            "l1_hits": self._l1.events.l1_hits,
            "l1_misses": self._l1.events.l1_misses,
            "copy_lines": moves(tensor.load_bus.request) + moves(tensor.store_bus.request),
            "tensor_commands": tensor.done[Engine.TENSOR.value].valid,
            "array_cycles": tensor.array_active,
        }
        now = Signal(CoreEvents, name="events_now")
        m.d.comb += [now[name].eq(events[name]) for name, _ in CoreEvents]

        # The threads are known too late in the cycle to be counted, so their counter lags by one.
        executed = Signal()
        m.d.sync += executed.eq(executes)
        late = Mux(executed, count_ones(register(m, "issued_threads", threads)), 0)
        m.d.comb += [self.events.eq(now), self.events.thread_instructions.eq(late)]
        return now

    def _monitor(self, m: Module, stalls: Stalls) -> Monitor:
        simt, lanes = self._simt, self.config.lanes
        m.submodules.monitor = monitor = Monitor(self.config.warps, lanes)
        listen(m, simt.started, monitor.started)
        listen(m, self._issue.issued, monitor.issued)
        listen(m, self._execute.fast, monitor.fast_write)
        listen(m, self._execute.slow, monitor.slow_write)
        for engine in Engine:
            listen(m, self._tensor.done[engine.value], monitor.done[engine.value])
        for channel in trace.channels(lanes):
            listen(m, getattr(monitor.trace, channel), getattr(self.trace, channel))
        connect(m, monitor.lookup, simt.debug_lookup)
        connect(m, monitor.probe, simt.probe)
        m.d.comb += [
            monitor.block.eq(simt.starting),
            monitor.states.eq(simt.states),
            monitor.ordered.eq(self.ordered),
            monitor.blamed.eq(stalls.blamed),
            monitor.selected.eq(self.debug.selected),
            self.debug.report.eq(monitor.report),
        ]
        return monitor

    def _sample(self, m: Module, stalls: Stalls, monitor: Monitor, events: data.View) -> None:
        load_store, issue, releases = self._load_store, self._issue, self._execute.releases
        m.submodules.sampler = sampler = Sampler()
        listen(m, releases.fast, sampler.releases.fast)
        listen(m, releases.slow, sampler.releases.slow)
        listen(m, load_store.mma, sampler.mma)
        listen(m, load_store.copy_in, sampler.copy_in)
        listen(m, load_store.copy_out, sampler.copy_out)
        listen(m, sampler.command, self.trace.command)
        m.d.comb += [
            issue.watched.eq(stalls.blamed),
            sampler.events.eq(events),
            sampler.warp.eq(stalls.blamed),
            sampler.next_pc.eq(issue.watched_pc),
            sampler.last_pc.eq(monitor.blamed_pc),
            sampler.global_row.eq(load_store.global_row),
            sampler.bank_row.eq(load_store.bank_row),
            sampler.command_pc.eq(load_store.beats.payload.instruction.pc),
            self.trace.sample.valid.eq(1),
            self.trace.sample.payload.eq(sampler.sample),
        ]
