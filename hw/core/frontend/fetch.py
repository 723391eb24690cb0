"""Fetch reads each warp's next instruction, decodes it and puts it in the warp's buffer.

There is no branch prediction. A warp stops fetching at a control instruction, and the control unit
sends it on with its next group of threads; meanwhile the other warps keep the core busy.

    pick a warp, look up its PC  |  decode, step the PC
              pick_*             |      decode_*
"""

from typing import Any

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.isa import YIELD_AFTER
from warploom.arch.operations import ControlOp, Unit
from warploom.hw.core.frontend.decoder import Decoder
from warploom.hw.interfaces.pipeline import Buffered, Group, Needs
from warploom.hw.memory.bus import Bus
from warploom.hw.memory.instruction_cache import InstructionCache
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.records import flow
from warploom.hw.parts.round_robin import RoundRobin

Fetched = data.StructLayout({"needs": Needs, "buffered": Buffered})

#: How far a group has come, and how often it has polled memory while others were kept waiting.
Progress = data.StructLayout({"pc": 32, "polls": range(YIELD_AFTER + 1)})


class Fetch(wiring.Component):
    """Fetches for the warps that run and have space, in turn.

    Latency: 2 cycles from ``resume`` to ``fetched``, on a hit.
    Throughput: 1 instruction per cycle; for one warp, 1 in 2 cycles.
    """

    resume: stream.Interface
    has_space: Signal
    fetched: stream.Interface
    running: Signal  # The warps that are not waiting for the control unit.
    memory_end: Signal
    invalidate: Signal
    bus: Any
    missed: Signal
    active: Signal

    def __init__(self, warps: int, cache_bytes: int, memory_start: int) -> None:
        self.warps, self.cache_bytes, self.memory_start = warps, cache_bytes, memory_start
        super().__init__(
            {
                "resume": In(flow(Group)),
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
        m = Module()
        warps = self.warps
        m.submodules.cache = cache = InstructionCache(self.cache_bytes)
        m.submodules.turn = turn = RoundRobin(warps)
        wiring.connect(m, cache.bus, wiring.flipped(self.bus))
        m.d.comb += [cache.invalidate.eq(self.invalidate), self.missed.eq(cache.starts_fill)]

        # The control unit writes one table and this stage the other; `fresh` says which is newer.
        m.submodules.groups = groups = memory.Memory(shape=Group, depth=warps, init=[])
        m.submodules.progress = progress = memory.Memory(shape=Progress, depth=warps, init=[])
        new_group, new_progress = groups.write_port(), progress.write_port()
        fresh = Signal(warps)
        m.d.comb += [
            new_group.en.eq(self.resume.valid),
            new_group.addr.eq(self.resume.payload.warp),
            new_group.data.eq(self.resume.payload),
        ]

        decode_valid, decode_outside = Signal(), Signal()
        decode_group, decode_at = Signal(Group), Signal(Progress)
        decoding = one_hot(decode_group.warp, warps, decode_valid)

        # Warps that miss sleep until the fill ends. The one that caused it then goes first, so that
        # no other can evict its block before it has been used.
        asleep, owner = Signal(warps), Signal(warps)
        wanting = self.running & self.has_space & ~decoding & ~Mux(cache.filling, asleep, 0)
        m.d.comb += turn.requests.eq(Mux((wanting & owner).any(), wanting & owner, wanting))
        m.d.comb += turn.served.eq(1)
        with m.If(~cache.filling):
            m.d.sync += [asleep.eq(0), owner.eq(Mux(cache.starts_fill, decoding, 0))]

        group, stepped = groups.read_port(domain="comb"), progress.read_port(domain="comb")
        pick_at, is_fresh = Signal(Progress), (fresh & turn.grant).any()
        end = self.memory_end
        outside = (pick_at.pc < self.memory_start) | (pick_at.pc >= end) | pick_at.pc[:2].any()
        m.d.comb += [
            group.addr.eq(turn.index),
            stepped.addr.eq(turn.index),
            pick_at.pc.eq(Mux(is_fresh, group.data.pc, stepped.data.pc)),
            pick_at.polls.eq(Mux(is_fresh & group.data.restart_polls, 0, stepped.data.polls)),
            cache.read.eq(turn.valid & ~outside),
            cache.address.eq(pick_at.pc - GLOBAL_BASE),
        ]
        m.d.sync += [decode_valid.eq(turn.valid), decode_outside.eq(outside)]
        m.d.sync += [decode_group.eq(group.data), decode_at.eq(pick_at)]

        decoder = self._decode(m, cache.word, decode_group, decode_at, decode_outside)
        delivered = decode_valid & (cache.hit | decode_outside)
        m.d.comb += [
            self.fetched.valid.eq(delivered),
            new_progress.en.eq(delivered),
            new_progress.addr.eq(decode_group.warp),
            new_progress.data.pc.eq(decode_at.pc + 4),
            new_progress.data.polls.eq(decode_at.polls + (decoder.polls & decode_group.diverged)),
        ]
        with m.If(decode_valid & ~delivered):
            m.d.sync += asleep.eq(Mux(cache.filling, asleep, 0) | decoding)

        resumed = one_hot(self.resume.payload.warp, warps, self.resume.valid)
        stopped = Mux(delivered & (decoder.needs.unit == Unit.CONTROL), decoding, 0)
        m.d.sync += self.running.eq(self.running & ~stopped | resumed)
        m.d.sync += fresh.eq(fresh & ~Mux(delivered, decoding, 0) | resumed)
        busy = turn.valid | decode_valid | cache.filling
        m.d.comb += self.active.eq(busy | self.resume.valid | self.invalidate)
        return m

    def _decode(
        self, m: Module, word: Value, group: data.View, at: data.View, outside: Value
    ) -> Decoder:
        m.submodules.decoder = decoder = Decoder()
        m.d.comb += [decoder.word.eq(word), decoder.pc.eq(at.pc), decoder.replace.eq(1)]
        with m.If(at.polls == YIELD_AFTER):
            m.d.comb += decoder.replacement.eq(ControlOp.YIELD)
        with m.Elif(group.joinable & (at.pc == group.join_pc)):
            m.d.comb += decoder.replacement.eq(ControlOp.REGROUP)
        with m.Elif(outside):
            m.d.comb += decoder.replacement.eq(ControlOp.BAD_FETCH)
        with m.Else():
            m.d.comb += decoder.replace.eq(0)

        fetched = self.fetched.payload
        m.d.comb += [
            fetched.needs.eq(decoder.needs),
            fetched.buffered.eq(decoder.decoded),
            fetched.buffered.instruction.warp.eq(group.warp),
            fetched.buffered.instruction.threads.eq(group.threads),
        ]
        return decoder
