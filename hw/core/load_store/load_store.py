"""The load/store unit sends each memory instruction down its path, in program order.

                               .--> coalescer ------> global memory and stacks
    beats --> address windows -+--> bank scheduler -> shared and accumulator memory
          '--> command unit --------> the engines

A pointer may point anywhere, so the lanes of one instruction may take both paths.
"""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import banks_for
from warploom.arch.operations import MemoryOp
from warploom.arch.registers import Fault
from warploom.hw.core.frontend.decoder import register_after
from warploom.hw.core.load_store.access import QUAD, Pass, access, returns_data
from warploom.hw.core.load_store.address_decoder import AddressDecoder, MemoryMap
from warploom.hw.core.load_store.bank_scheduler import BankScheduler
from warploom.hw.core.load_store.coalescer import Coalescer
from warploom.hw.core.load_store.command_unit import CommandUnit
from warploom.hw.core.simt.warp_slots import Lookup
from warploom.hw.interfaces.commands import CopyCommand, MmaCommand, lane_port
from warploom.hw.interfaces.pipeline import MAX_SOURCES, FaultReport, operands, result
from warploom.hw.memory.bus import Bus
from warploom.hw.parts.bits import select
from warploom.hw.parts.clock_gate import gated

COMMANDS = [MemoryOp.MMA, MemoryOp.COPY_IN, MemoryOp.COPY_OUT]


class LoadStore(wiring.Component):
    """Executes the MEMORY instructions. ``results`` and ``passes`` have a port for each path.

    Throughput: 1 beat per cycle, as far as its path can take it. A beat that faults is dropped.
    """

    beats: stream.Interface
    lookup: Any
    core: Signal
    memory_end: Signal
    bus: Any
    bus_drained: Signal  # Every request on `bus` has reached the ordering point.
    banks: Any
    mma: stream.Interface
    copy_in: stream.Interface
    copy_out: stream.Interface
    results: list[stream.Interface]
    fault: data.View
    passes: list[data.View]
    conflict: Signal
    ordered: Signal  # So has every request of the beats taken so far.
    idle: Signal

    def __init__(self, lanes: int, in_flight: int, sizes: MemoryMap, bf16: bool = False) -> None:
        self.lanes, self.in_flight, self.sizes, self.bf16 = lanes, in_flight, sizes, bf16
        super().__init__(
            {
                "beats": In(stream.Signature(operands(lanes, MAX_SOURCES))),
                "lookup": Out(Lookup),
                "core": In(8),
                "memory_end": In(32),
                "bus": Out(Bus),
                "bus_drained": In(1),
                "banks": Out(lane_port(banks_for(lanes))),
                "mma": Out(stream.Signature(MmaCommand)),
                **dict.fromkeys(["copy_in", "copy_out"], Out(stream.Signature(CopyCommand))),
                "results": Out(stream.Signature(result(lanes))).array(2),
                "fault": Out(FaultReport),
                "passes": Out(Pass).array(2),
                **dict.fromkeys(["conflict", "ordered", "idle"], Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        far, near = Coalescer(self.lanes, self.in_flight), BankScheduler(self.lanes)
        commands = CommandUnit(self.lanes, self.sizes, self.bf16)
        m.submodules.windows = windows = AddressDecoder(self.lanes, self.sizes)
        m.submodules.coalescer = gated(far, far.active)
        m.submodules.bank_scheduler = gated(near, near.active)
        m.submodules.commands = gated(commands, commands.beats.valid)
        for inner, outer in [
            *[(far.bus, self.bus), (near.banks, self.banks)],
            *[(far.results, self.results[0]), (near.results, self.results[1])],
            *[(commands.mma, self.mma), (commands.copy_in, self.copy_in)],
            (commands.copy_out, self.copy_out),
        ]:
            wiring.connect(m, inner, wiring.flipped(outer))

        beat, instruction = self.beats.payload, self.beats.payload.instruction
        for block in (windows, commands):
            m.d.comb += [
                block.context.eq(self.lookup.context),
                block.memory_end.eq(self.memory_end),
            ]
        m.d.comb += [
            self.lookup.warp.eq(instruction.warp),
            windows.bases.eq(beat.values[0]),
            windows.mask.eq(beat.mask),
            windows.instruction.eq(instruction),
            windows.beat.eq(beat.beat),
            windows.core.eq(self.core),
            commands.beats.payload.eq(beat),
            self.passes[0].eq(far.seen),
            self.passes[1].eq(near.seen),
            self.conflict.eq(near.conflict),
            self.ordered.eq(~far.sending & self.bus_drained),
            self.idle.eq(far.idle & near.idle),
        ]

        is_fence = instruction.op == MemoryOp.FENCE
        with m.If(self.beats.valid & instruction.op.matches(*COMMANDS)):
            # The engines reach memory by ways of their own, so earlier stores must have landed.
            landed = ~near.sending & (self.ordered | (instruction.op == MemoryOp.MMA))
            m.d.comb += [commands.beats.valid.eq(landed), self.fault.eq(commands.fault)]
            m.d.comb += self.beats.ready.eq(commands.beats.ready)
        with m.Elif(self.beats.valid & ~is_fence & (windows.fault != Fault.NONE)):
            m.d.comb += [
                self.fault.kind.eq(windows.fault),
                self.fault.address.eq(windows.fault_address),
                self.fault.lane.eq(beat.beat * self.lanes + windows.fault_lane),
                self.fault.pc.eq(instruction.pc),
                self.fault.warp.eq(instruction.warp),
                self.beats.ready.eq(1),
            ]
        with m.Elif(self.beats.valid):
            self._route(m, windows, far, near)

        common = self._access(m, windows)
        for path, lanes in [(far, ~self._near_lanes(windows)), (near, self._near_lanes(windows))]:
            m.d.comb += path.accesses.payload.eq(common)
            m.d.comb += path.accesses.payload.mask.eq(beat.mask & lanes)
        m.d.comb += far.accesses.payload.to.last.eq(beat.last & ~self._near_lanes(windows).any())
        return m

    def _near_lanes(self, windows: AddressDecoder) -> Value:
        is_fence = self.beats.payload.instruction.op == MemoryOp.FENCE
        return Mux(is_fence, 0, windows.shared | windows.accumulators)

    def _by_words(self, windows: AddressDecoder) -> Value:
        """The words of a stack are not adjacent, so a wide access to one is made as four."""
        return (self.beats.payload.instruction.size == 4) & windows.stack.any()

    def _route(
        self, m: Module, windows: AddressDecoder, far: Coalescer, near: BankScheduler
    ) -> None:
        """Offers the beat's far lanes, then its near ones."""
        beat, near_lanes = self.beats.payload, self._near_lanes(windows)
        far_sent, used_far, used_near = Signal(), Signal(), Signal()
        goes_far = (beat.mask & ~near_lanes).any() & ~far_sent
        final_part = ~goes_far | ~near_lanes.any()

        # The part that releases the register must not overtake one that took the other path.
        releases = beat.last & final_part & returns_data(beat.instruction.op)
        m.d.comb += far.accesses.valid.eq(goes_far & ~(releases & used_near & ~near.idle))
        m.d.comb += near.accesses.valid.eq(~goes_far & ~(releases & used_far & ~far.idle))

        with m.If(Cat(p.accesses.valid & p.accesses.ready for p in (far, near)).any()):
            m.d.sync += [far_sent.eq(~final_part), Mux(goes_far, used_far, used_near).eq(1)]
            with m.If(final_part & self._by_words(windows) & (windows.word != QUAD - 1)):
                m.d.sync += windows.word.eq(windows.word + 1)
            with m.Elif(final_part):
                m.d.comb += self.beats.ready.eq(1)
                m.d.sync += windows.word.eq(0)
                with m.If(beat.last):
                    m.d.sync += [used_far.eq(0), used_near.eq(0)]

    def _access(self, m: Module, windows: AddressDecoder) -> data.View:
        beat, instruction = self.beats.payload, self.beats.payload.instruction
        common, by_words, size = (
            Signal(access(self.lanes)),
            self._by_words(windows),
            instruction.size,
        )
        for lane in range(self.lanes):
            word = select(windows.word, [beat.values[1 + n][lane] for n in range(QUAD)])
            repeated = Mux(size == 1, word[:16].replicate(2), word[:8].replicate(4))
            m.d.comb += common.data[0][lane].eq(Mux(size >= 2, word, repeated))

        global_lanes = beat.mask & ~windows.stack & ~self._near_lanes(windows)
        orders = instruction.op.matches(MemoryOp.STORE, MemoryOp.ATOMIC, MemoryOp.LOAD_VOLATILE)
        m.d.comb += [
            *(common.data[n].eq(beat.values[1 + n]) for n in range(1, QUAD)),
            common.addresses.eq(windows.addresses),
            common.accumulators.eq(windows.accumulators),
            common.stack.eq(windows.stack),
            common.pc.eq(instruction.pc),
            common.atomic.eq(instruction.atomic),
            common.traced.eq(
                orders & global_lanes.any() & (~by_words | (windows.word == QUAD - 1))
            ),
            common.to.op.eq(instruction.op),
            common.to.size.eq(Mux(by_words, 2, size)),
            common.to.warp.eq(instruction.warp),
            common.to.register.eq(register_after(instruction.register, windows.word)),
            common.to.beat.eq(beat.beat),
            common.to.last.eq(beat.last),
        ]
        return common
