"""Fetch reads each warp's next instruction, decodes it and puts it in the warp's buffer.

There is no branch prediction. A warp stops fetching at a control instruction, and the control unit
sends it on with its next group of threads; meanwhile the other warps keep the core busy.

    pick a warp, look up its PC  |  decode, step the PC
              pick               |      decode
"""

from collections.abc import Collection

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.isa import YIELD_AFTER
from warploom.arch.operations import ControlOp, Unit
from warploom.hw.core.frontend.decoder import Decoder
from warploom.hw.interfaces.pipeline import Fetched, Group, next_pc
from warploom.hw.interfaces.warps import RegisterCount, Start
from warploom.hw.memory.bus import Bus, BusPort
from warploom.hw.memory.instruction_cache import InstructionCache
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.invariants import subset
from warploom.hw.parts.ports import flow
from warploom.hw.parts.round_robin import RoundRobin
from warploom.hw.parts.wires import wire

#: How far a group has come, and how often it has polled memory while others were kept waiting.
Progress = data.StructLayout({"pc": 32, "polls": range(YIELD_AFTER + 1)})


#: What a stage holds. ``outside`` says that the PC is not that of a word in global memory.
Stage = data.StructLayout({"at": Progress, "group": Group, "outside": 1, "valid": 1})


class Fetch(wiring.Component):
    """Fetches for the warps that run and have space, in turn.

    Latency: 2 cycles from ``resume`` to ``fetched``, on a hit.
    Throughput: 1 instruction per cycle; for one warp, 1 in 2 cycles.
    """

    resume: stream.Interface  # The next group of a warp, from the control unit.
    started: stream.Interface  # A warp starts, with its share of the registers.
    has_space: Signal  # The warps whose buffer can take an instruction.
    fetched: stream.Interface  # A decoded instruction.
    running: Signal  # The warps that are not waiting for the control unit.
    memory_end: Signal  # The first address beyond global memory.
    invalidate: Signal  # Empties the instruction cache.
    bus: BusPort  # Where the cache gets its lines.
    missed: Signal  # For observers: the cache begins a fill.
    active: Signal  # It needs its clock in this cycle.

    def __init__(
        self, warps: int, cache_bytes: int, memory_start: int, lacking: Collection[str] = ()
    ) -> None:
        self.lacking = lacking
        self.warps, self.cache_bytes, self.memory_start = warps, cache_bytes, memory_start
        super().__init__(
            {
                "resume": In(flow(Group)),
                "started": In(flow(Start)),
                "has_space": In(warps),
                "fetched": Out(flow(Fetched)),
                "running": Out(warps),
                "memory_end": In(32),
                "invalidate": In(1),
                "bus": Out(Bus),
                "missed": Out(1),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, warps = Module(), self.warps
        m.submodules.cache = cache = InstructionCache(self.cache_bytes)
        m.submodules.turn = turn = RoundRobin(warps)
        m.submodules.decoder = decoder = Decoder(self.lacking)
        connect(m, cache.bus, flipped(self.bus))
        m.d.comb += [cache.invalidate.eq(self.invalidate), self.missed.eq(cache.starts_fill)]

        # A warp is in at most one stage: its PC only steps once its instruction has been decoded.
        pick, decode = Signal(Stage), Signal(Stage)
        decoding = wire(m, "decoding", one_hot(decode.group.warp, warps, decode.valid))
        m.d.sync += decode.eq(pick)

        self._pick_warp(m, turn, cache, decoding)
        self._look_up_pc(m, turn, pick, decode, decoder.polls)
        m.d.comb += cache.read.eq(pick.valid & ~pick.outside)
        m.d.comb += cache.address.eq(pick.at.pc - GLOBAL_BASE)
        self._decode(m, cache, decoder, decode)

        # A warp stops at a control instruction, and runs again when its next group comes.
        resumed = one_hot(self.resume.payload.warp, warps, self.resume.valid)
        is_control = self.fetched.payload.needs.unit == Unit.CONTROL
        stopped = Mux(self.fetched.valid & is_control, decoding, 0)
        m.d.sync += self.running.eq(self.running & ~stopped | resumed)

        busy = pick.valid | decode.valid | cache.filling
        m.d.comb += self.active.eq(busy | self.started.valid | self.resume.valid | self.invalidate)
        m.d.sync += [
            Assert((resumed & self.running) == 0, "a warp resumes that had not stopped"),
            Assert(subset(decoding, self.running), "a warp that has stopped is being decoded"),
        ]
        return m

    def _pick_warp(
        self, m: Module, turn: RoundRobin, cache: InstructionCache, decoding: Value
    ) -> None:
        """Takes turns among the warps that want an instruction, and do not wait for the cache."""
        # A warp that misses is left out until the fill ends. The one that caused the fill then
        # goes first, so that no other can evict its code before it has been used.
        waiting, owner = Signal(self.warps), Signal(self.warps)
        left_out = Mux(cache.filling, waiting, 0)
        wanting = self.running & self.has_space & ~decoding & ~left_out
        m.d.comb += turn.requests.eq(Mux((wanting & owner).any(), wanting & owner, wanting))
        m.d.comb += turn.served.eq(1)
        m.d.sync += waiting.eq(left_out | Mux(self.fetched.valid, 0, decoding))
        with m.If(~cache.filling):
            m.d.sync += owner.eq(Mux(cache.starts_fill, decoding, 0))

    def _look_up_pc(
        self, m: Module, turn: RoundRobin, pick: data.View, decode: data.View, polls: Value
    ) -> None:
        """Fills in ``pick`` for the warp whose turn it is, and steps the PC of ``decode``."""
        # A PC has two writers: the control unit after a branch, and this stage after any other
        # instruction. A RAM has one write port, so each has a table; `fresh` says which is newer.
        warps, resume = self.warps, self.resume
        m.submodules.groups = groups = memory.Memory(shape=Group, depth=warps, init=[])
        m.submodules.progress = progress = memory.Memory(shape=Progress, depth=warps, init=[])
        new_group, new_progress, fresh = groups.write_port(), progress.write_port(), Signal(warps)
        counts = polls & decode.group.diverged & (decode.at.polls != YIELD_AFTER)
        m.d.comb += [
            new_group.en.eq(resume.valid),
            new_group.addr.eq(resume.payload.warp),
            new_group.data.eq(resume.payload),
            new_progress.en.eq(self.fetched.valid),
            new_progress.addr.eq(decode.group.warp),
            new_progress.data.pc.eq(next_pc(self.fetched.payload.buffered.instruction)),
            new_progress.data.polls.eq(decode.at.polls + counts),
        ]
        stepping = one_hot(decode.group.warp, warps, self.fetched.valid)
        m.d.sync += fresh.eq(fresh & ~stepping | one_hot(resume.payload.warp, warps, resume.valid))

        group, stepped = groups.read_port(domain="comb"), progress.read_port(domain="comb")
        is_fresh, pc = (fresh & turn.grant).any(), Signal(32)
        m.d.comb += [
            group.addr.eq(turn.index),
            stepped.addr.eq(turn.index),
            pc.eq(Mux(is_fresh, group.data.pc, stepped.data.pc)),
            pick.valid.eq(turn.valid),
            pick.group.eq(group.data),
            pick.at.pc.eq(pc),
            pick.at.polls.eq(Mux(is_fresh & group.data.restart_polls, 0, stepped.data.polls)),
            pick.outside.eq((pc < self.memory_start) | (pc >= self.memory_end) | pc[:2].any()),
        ]

    def _allotted(self, m: Module, warp: Value) -> Value:
        """How many registers a warp has. Those beyond are another's, and illegal to name."""
        m.submodules.shares = shares = memory.Memory(shape=RegisterCount, depth=self.warps, init=[])
        new, known, start = shares.write_port(), shares.read_port(domain="comb"), self.started
        m.d.comb += [new.en.eq(start.valid), new.addr.eq(start.payload.warp)]
        m.d.comb += [new.data.eq(start.payload.registers), known.addr.eq(warp)]
        return known.data

    def _decode(
        self, m: Module, cache: InstructionCache, decoder: Decoder, decode: data.View
    ) -> None:
        """Decodes the cache's word, or makes a control instruction in its place."""
        group, at, fetched = decode.group, decode.at, self.fetched.payload
        m.d.comb += [decoder.word.eq(Cat(cache.word, cache.next_word)), decoder.pc.eq(at.pc)]
        m.d.comb += [decoder.registers.eq(self._allotted(m, group.warp)), decoder.replace.eq(1)]
        m.d.comb += decoder.whole_warp.eq(group.threads.all())
        # It may spin on a lock that other threads of its own warp hold.
        m.d.comb += decoder.spinning.eq(at.polls == YIELD_AFTER)
        with m.If(group.joinable & (at.pc == group.join_pc)):
            # Reconvergence: the group has caught up with threads that wait at this PC.
            m.d.comb += decoder.replacement.eq(ControlOp.REGROUP)
        with m.Elif(decode.outside):
            m.d.comb += decoder.replacement.eq(ControlOp.BAD_FETCH)
        with m.Else():
            m.d.comb += decoder.replace.eq(0)

        m.d.comb += [
            self.fetched.valid.eq(decode.valid & (cache.hit | decode.outside)),
            fetched.needs.eq(decoder.needs),
            fetched.buffered.eq(decoder.decoded),
            fetched.buffered.instruction.warp.eq(group.warp),
            fetched.buffered.instruction.threads.eq(group.threads),
        ]
