"""What a core shows of itself: trace records, and where each warp stands."""

from amaranth.hdl import Module, Mux, Signal, ValueLike
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch import trace
from warploom.arch.config import WARP_SIZE
from warploom.arch.operations import Engine
from warploom.arch.registers import PLACE, WarpState
from warploom.hw.interfaces.blocks import Block
from warploom.hw.interfaces.observation import Probe, ProbePort, TracePort, WarpReport, trace_port
from warploom.hw.interfaces.pipeline import WARP_BITS, Buffered, result
from warploom.hw.interfaces.warps import Lookup, LookupPort, Start, warp_states
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.ports import flow
from warploom.hw.parts.records import layout_of


class Monitor(wiring.Component):
    """Watches a core, and changes nothing in it. The outputs are combinational."""

    started: stream.Interface  # A warp starts.
    block: data.View  # The block of that warp.
    issued: stream.Interface  # An instruction issues.
    fast_write: stream.Interface  # The fast port of the register file is written.
    slow_write: stream.Interface  # The slow port is.
    ordered: Signal  # A traced request reaches the ordering point.
    done: list[stream.Interface]  # For each Engine: a command of this warp has finished.
    trace: TracePort  # The same events, as records; it lacks `sample` and `command`.
    selected: data.View  # The warp and thread that the host has asked for.
    states: data.View  # Which warps are resident, live and held.
    lookup: LookupPort  # Finds the selected warp's block.
    probe: ProbePort  # Finds its threads.
    report: data.View  # Where the selected warp stands.
    blamed: Signal  # The warp that this cycle is blamed on.
    blamed_pc: Signal  # What that warp issued last; 0 if nothing.

    def __init__(self, warps: int, lanes: int) -> None:
        self.warps = warps
        super().__init__(
            {
                "started": In(flow(Start)),
                "block": In(Block),
                "issued": In(flow(Buffered)),
                "fast_write": In(flow(result(lanes))),
                "slow_write": In(flow(result(lanes))),
                "ordered": In(1),
                "done": In(flow(WARP_BITS)).array(len(Engine)),
                "trace": Out(trace_port(trace.channels(lanes))),
                "selected": In(layout_of(PLACE)),
                "states": In(warp_states(warps)),
                "lookup": Out(Lookup),
                "probe": Out(Probe),
                "report": Out(WarpReport),
                "blamed": In(WARP_BITS),
                "blamed_pc": Out(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._trace(m)
        self._report(m)
        return m

    def _trace(self, m: Module) -> None:
        def record(channel: str, valid: ValueLike, **fields: ValueLike) -> None:
            port = getattr(self.trace, channel)
            m.d.comb += [port.valid.eq(valid), *(port.payload[n].eq(v) for n, v in fields.items())]

        start, block, issued = self.started.payload, self.block, self.issued.payload
        place = {f"block_{axis}": block[axis] for axis in "xyz"} | {"index": start.index}
        record(
            "start", self.started.valid, warp=start.warp, arguments=block.launch.arguments, **place
        )
        what = {"pc": issued.instruction.pc, "word": issued.word, "warp": issued.instruction.warp}
        record(
            "issue", self.issued.valid & ~issued.synthetic, mask=issued.instruction.threads, **what
        )
        for channel, write in [("fast_write", self.fast_write), ("slow_write", self.slow_write)]:
            fields = {n: write.payload[n] for n in ["values", "mask", "warp", "register", "beat"]}
            record(channel, write.valid & fields["register"].any() & fields["mask"].any(), **fields)
        record("ordered", self.ordered)
        for engine, done in zip(Engine, self.done, strict=True):
            record(f"{engine.name.lower()}_done", done.valid, warp=done.payload)

    def _report(self, m: Module) -> None:
        warp, report, block = self.selected.warp, self.report, self.lookup.context.block
        m.d.comb += [self.lookup.warp.eq(warp), self.probe.warp.eq(warp)]
        m.d.comb += self.probe.lane.eq(self.selected.lane)

        latest = data.StructLayout({"pc": 32, "threads": WARP_SIZE})
        table = memory.Memory(shape=latest, depth=self.warps, init=[])
        write, read = table.write_port(), table.read_port(domain="comb")
        m.submodules.latest = sleeps_when_idle(table, write.en)
        issued, has_issued = self.issued.payload.instruction, Signal(self.warps)
        m.d.comb += [write.en.eq(self.issued.valid), write.addr.eq(issued.warp), read.addr.eq(warp)]
        m.d.comb += [write.data.pc.eq(issued.pc), write.data.threads.eq(issued.threads)]
        for event, slot, value in [
            (self.issued, issued.warp, 1),
            (self.started, self.started.payload.warp, 0),
        ]:
            with m.If(event.valid):
                m.d.sync += has_issued.bit_select(slot, 1).eq(value)

        blamed = table.read_port(domain="comb")
        m.d.comb += blamed.addr.eq(self.blamed)
        m.d.comb += self.blamed_pc.eq(Mux(has_issued.bit_select(self.blamed, 1), blamed.data.pc, 0))

        is_new = ~has_issued.bit_select(warp, 1)
        m.d.comb += [
            report.pc.eq(Mux(is_new, block.launch.entry, read.data.pc)),
            report.active.eq(Mux(is_new, self.probe.live, read.data.threads)),
            report.live.eq(self.probe.live),
            report.thread_pc.eq(self.probe.pc),
            report.arguments.eq(block.launch.arguments),
            report.index.eq(self.lookup.index),
            *(report[f"block_{axis}"].eq(block[axis]) for axis in "xyz"),
        ]
        for name, state in [  # The last that applies wins.
            ("resident", WarpState.EXITED),
            ("live", WarpState.RUNNING),
            ("at_wait", WarpState.AT_WAIT),
            ("at_barrier", WarpState.AT_BARRIER),
        ]:
            with m.If(self.states[name].bit_select(warp, 1)):
                m.d.comb += report.state.eq(state)
