"""Fetch reads each warp's next instruction, decodes it and puts it in the warp's buffer.

There is no branch prediction. A warp stops fetching at a control instruction, and the control unit
sends it on with its next group of threads; meanwhile the other warps keep the core busy.

    pick a warp, look up its PC  |  read the cache, step the PC  |  decode
              pick               |             read              |  decode
"""

from collections.abc import Collection

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import WARP_SIZE
from warploom.arch.isa import REGISTERS
from warploom.arch.operations import ControlOp, Unit
from warploom.hw.core.frontend.decoder import Decoder
from warploom.hw.core.frontend.group_table import GroupTable
from warploom.hw.interfaces.pipeline import WARP_BITS, Fetched, Group
from warploom.hw.interfaces.warps import Start
from warploom.hw.memory.bus import Bus, BusPort
from warploom.hw.memory.instruction_cache import InstructionCache
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.invariants import subset
from warploom.hw.parts.ports import flow
from warploom.hw.parts.round_robin import RoundRobin
from warploom.hw.parts.wires import wire

#: What the second stage holds, and the third.
Reading = data.StructLayout({"pc": 32, "warp": WARP_BITS, "valid": 1})
Decoding = data.StructLayout({"threads": WARP_SIZE, "warp": WARP_BITS, "valid": 1})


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
        self,
        warps: int,
        cache_bytes: int,
        memory_start: int,
        lacking: Collection[str] = (),
        most_registers: int = REGISTERS,
    ) -> None:
        self.lacking, self.most_registers = lacking, most_registers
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
        m.submodules.decoder = decoder = Decoder(self.lacking, self.most_registers)
        m.submodules.groups = groups = GroupTable(warps)
        connect(m, flipped(self.started), groups.started)
        connect(m, flipped(self.resume), groups.resume)
        connect(m, cache.bus, flipped(self.bus))
        m.d.comb += [cache.invalidate.eq(self.invalidate), self.missed.eq(cache.starts_fill)]

        # A warp stops at a control instruction, and runs again when its next group comes.
        read, decode, fetched = Signal(Reading), Signal(Decoding), self.fetched.payload
        resumed = wire(m, "resumed", one_hot(self.resume.payload.warp, warps, self.resume.valid))
        reading = wire(m, "reading", one_hot(read.warp, warps, read.valid))
        decoding = wire(m, "decoding", one_hot(decode.warp, warps, decode.valid))
        stopped = Mux(fetched.needs.unit == Unit.CONTROL, decoding, 0)
        m.d.sync += self.running.eq(self.running & ~stopped | resumed)

        # Pick. A warp sits out while its word is read, since that word tells where the next lies.
        may_go_on = self.running & ~reading & ~Mux(decoder.is_control, decoding, 0) | resumed
        has_word = Signal()
        has_owner = self._pick_warp(m, turn, cache, may_go_on, Mux(has_word, 0, reading))
        m.d.comb += [groups.picked.eq(turn.index), cache.read.eq(turn.valid)]
        m.d.comb += cache.address.eq(groups.pc - GLOBAL_BASE)
        m.d.sync += [read.valid.eq(turn.valid), read.warp.eq(turn.index), read.pc.eq(groups.pc)]

        # Read. The word is dropped if the one before it was illegal, or has just filled the buffer.
        m.d.comb += [
            has_word.eq(self._read(m, cache, decoder, groups, read.pc)),
            groups.warp.eq(read.warp),
            groups.step.valid.eq((reading & self.running & self.has_space).any() & has_word),
            groups.step.payload.eq(Mux(decoder.long, read.pc + 8, read.pc + 4)),
        ]
        m.d.sync += [decode.valid.eq(groups.step.valid), decode.warp.eq(read.warp)]
        m.d.sync += decode.threads.eq(groups.group.threads)

        # Decode.
        m.d.comb += [
            groups.polls.eq(decoder.polls),
            self.fetched.valid.eq(decode.valid),
            fetched.needs.eq(decoder.needs),
            fetched.buffered.eq(decoder.decoded),
            fetched.buffered.instruction.warp.eq(decode.warp),
            fetched.buffered.instruction.threads.eq(decode.threads),
        ]

        busy = turn.valid | read.valid | decode.valid | cache.filling | has_owner
        m.d.comb += self.active.eq(busy | self.started.valid | self.resume.valid | self.invalidate)
        m.d.sync += [
            Assert((resumed & self.running) == 0, "a warp resumes that had not stopped"),
            Assert(subset(decoding, self.running), "a warp that has stopped is being decoded"),
        ]
        return m

    def _pick_warp(
        self, m: Module, turn: RoundRobin, cache: InstructionCache, among: Value, missing: Value
    ) -> Value:
        """Takes turns among the warps that want an instruction. Returns if one has priority."""
        # A warp that misses is left out until the fill ends. The one that caused the fill then
        # goes first, so that no other can evict its code before it has been used.
        waiting, owner = Signal(self.warps), Signal(self.warps)
        left_out = Mux(cache.filling, waiting, 0)
        allowed = Mux(owner.any() & ~cache.filling, owner, ~left_out)
        m.d.comb += turn.requests.eq(among & self.has_space & allowed)
        m.d.comb += turn.served.eq(1)
        m.d.sync += waiting.eq(left_out | missing)
        with m.If(~cache.filling):
            m.d.sync += owner.eq(Mux(cache.starts_fill, missing, 0))
        return owner.any()

    def _read(
        self, m: Module, cache: InstructionCache, decoder: Decoder, groups: GroupTable, pc: Value
    ) -> Value:
        """Gives the decoder the cache's word, or an operation in its place. Returns if it could."""
        group, outside = groups.group, Signal()  # The PC is not that of a word in global memory.
        m.d.comb += [
            outside.eq((pc < self.memory_start) | (pc >= self.memory_end) | pc[:2].any()),
            cache.cancel.eq(outside),
            decoder.word.eq(Cat(cache.word, cache.next_word)),
            decoder.pc.eq(pc),
            decoder.registers.eq(groups.registers),
            decoder.whole_warp.eq(group.threads.all()),
            decoder.spinning.eq(groups.spinning),
        ]
        with m.If(group.joinable & (pc == group.join_pc)):
            # Reconvergence: the group has caught up with threads that wait at this PC.
            m.d.comb += [decoder.replace.eq(1), decoder.replacement.eq(ControlOp.REGROUP)]
        with m.Elif(outside):
            m.d.comb += [decoder.replace.eq(1), decoder.replacement.eq(ControlOp.BAD_FETCH)]
        return cache.hit | outside
