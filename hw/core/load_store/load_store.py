"""The load/store unit sends each memory instruction down its path, in program order.

                                .--> coalescer -------> global memory and stacks
                                |        v  asynchronous copies
    beats -+-> address decoder -+--> bank scheduler --> shared and accumulator memory
           '-> command unit ------------------------> the tensor core's engines

A pointer may point anywhere, so the lanes of one instruction may take both paths.
"""

from amaranth.hdl import Assert, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import banks_for
from warploom.arch.isa import MATRIX_LOADS
from warploom.arch.operations import MemoryOp
from warploom.arch.registers import Fault
from warploom.hw.core.load_store.access import (
    ASYNCHRONOUS,
    LOADS,
    OTHER_ACCESSES,
    QUAD,
    access,
    last_word,
    returns_data,
)
from warploom.hw.core.load_store.address_decoder import AddressDecoder, MemoryMap
from warploom.hw.core.load_store.async_copies import AsyncCopies
from warploom.hw.core.load_store.bank_scheduler import BankScheduler
from warploom.hw.core.load_store.coalescer import Coalescer
from warploom.hw.core.load_store.command_unit import CommandUnit
from warploom.hw.core.load_store.copy_starter import CopyStarter
from warploom.hw.interfaces.commands import CopyCommand, LanePort, MmaCommand, lane_port
from warploom.hw.interfaces.observation import RowAccess
from warploom.hw.interfaces.pipeline import (
    WARP_BITS,
    FaultReport,
    memory_operands,
    register_after,
    result,
)
from warploom.hw.interfaces.sizing import FULL_SIZE, Sizing
from warploom.hw.memory.bus import Bus, BusPort
from warploom.hw.parts.bits import select
from warploom.hw.parts.choices import require_all
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import flow, moves
from warploom.hw.parts.wires import wire

COMMANDS = [MemoryOp.MMA, MemoryOp.COPY_IN, MemoryOp.COPY_OUT]
_WITHOUT_ADDRESS = [MemoryOp.FENCE, MemoryOp.COMMIT]


class LoadStore(wiring.Component):
    """Executes the MEMORY instructions.

    Throughput: 1 beat per cycle, as far as its path can take it. A beat that faults does nothing.
    """

    beats: stream.Interface  # Memory instructions, with their addresses and store data.
    core: Signal  # The number of this core, which places its stacks.
    memory_end: Signal  # The first address beyond global memory.
    bus: BusPort  # Global memory.
    bus_drained: Signal  # Every request on `bus` has reached the ordering point.
    banks: LanePort  # Shared and accumulator memory.
    mma: stream.Interface  # Matrix products, checked and translated.
    copy_in: stream.Interface  # Copies from global memory, likewise.
    copy_out: stream.Interface  # Copies to global memory, likewise.
    global_results: stream.Interface  # What loads and atomics bring from global memory.
    bank_results: stream.Interface  # What they bring from the banks.
    group_opened: stream.Interface  # This warp commits a group of asynchronous copies.
    group_closed: stream.Interface  # Its oldest group has landed.
    copying: Signal  # The warps with such a copy on its way.
    fault: data.View  # An address that is misaligned or out of bounds, in this cycle.
    ordered: Signal  # Every request of the beats taken so far has reached the ordering point.
    idle: Signal  # Nothing is under way on either path.
    active: Signal  # It needs its clock in this cycle.
    global_row: data.View  # For observers: whom the request on `bus` serves.
    bank_row: data.View  # For observers: whom the access on `banks` serves.
    conflict: Signal  # For observers: a bank conflict has left lanes over.

    def __init__(
        self,
        lanes: int,
        in_flight: int,
        sizes: MemoryMap,
        bf16: bool = False,
        sizing: Sizing = FULL_SIZE,
    ) -> None:
        self.lanes, self.in_flight, self.sizes = lanes, in_flight, sizes
        self.bf16, self.sizing = bf16, sizing
        super().__init__(
            {
                "beats": In(stream.Signature(memory_operands(lanes))),
                "core": In(8),
                "memory_end": In(32),
                "bus": Out(Bus),
                "bus_drained": In(1),
                "banks": Out(lane_port(banks_for(lanes))),
                "mma": Out(stream.Signature(MmaCommand)),
                "copy_in": Out(stream.Signature(CopyCommand)),
                "copy_out": Out(stream.Signature(CopyCommand)),
                "global_results": Out(stream.Signature(result(lanes))),
                "bank_results": Out(stream.Signature(result(lanes))),
                "group_opened": Out(flow(WARP_BITS)),
                "group_closed": Out(flow(WARP_BITS)),
                "copying": Out(sizes.warps),
                "fault": Out(FaultReport),
                "ordered": Out(1),
                "idle": Out(1),
                "active": Out(1),
                "global_row": Out(RowAccess),
                "bank_row": Out(RowAccess),
                "conflict": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, lanes = Module(), self.lanes
        require_all(
            MemoryOp, [*LOADS, *MATRIX_LOADS, *OTHER_ACCESSES, *ASYNCHRONOUS, *COMMANDS], self
        )
        commands = CommandUnit(lanes, self.sizes, self.bf16)
        m.submodules.address_decoder = decoder = AddressDecoder(lanes, self.sizes)
        m.submodules.coalescer = coalescer = sleeps_when_idle(Coalescer(lanes, self.in_flight))
        banks = BankScheduler(lanes, self.sizing.matrix_instructions)
        m.submodules.bank_scheduler = sleeps_when_idle(banks)
        is_command = self.beats.valid & self.beats.payload.instruction.op.matches(*COMMANDS)
        m.submodules.commands = sleeps_when_idle(commands, is_command)
        connect(m, coalescer.bus, flipped(self.bus))
        connect(m, coalescer.results, flipped(self.global_results))
        connect(m, banks.banks, flipped(self.banks))
        connect(m, banks.results, flipped(self.bank_results))
        connect(m, commands.mma, flipped(self.mma))
        connect(m, commands.copy_in, flipped(self.copy_in))
        connect(m, commands.copy_out, flipped(self.copy_out))

        beat, instruction = self.beats.payload, self.beats.payload.instruction
        m.d.comb += [
            decoder.windows.eq(beat.windows),
            decoder.memory_end.eq(self.memory_end),
            decoder.virtual.eq(beat.values[0]),
            decoder.mask.eq(beat.mask),
            decoder.instruction.eq(instruction),
            decoder.beat.eq(beat.beat),
            decoder.core.eq(self.core),
            decoder.only_shared.eq(instruction.op.matches(*MATRIX_LOADS)),
            commands.memory_end.eq(self.memory_end),
            commands.beats.payload.eq(beat),
            self.ordered.eq(~coalescer.sending & self.bus_drained),
            self.idle.eq(coalescer.idle & banks.idle & ~self.copying.any()),
            self.active.eq(self.beats.valid | coalescer.active | banks.active | ~self.idle),
            self.global_row.eq(coalescer.seen),
            self.bank_row.eq(banks.seen),
            self.conflict.eq(banks.conflict),
        ]

        # A fence has no address. It takes the global path, where it empties the L1.
        is_fence = instruction.op == MemoryOp.FENCE
        bank_lanes = wire(m, "bank_lanes", Mux(is_fence, 0, decoder.shared | decoder.accumulators))
        # The words of a stack are not adjacent, so a wide access to one goes word by word.
        by_words = wire(m, "by_words", (instruction.size > 2) & decoder.stack.any())

        # Both paths are shown the same access, each with its own lanes. The banks' part is
        # offered second, so if there is one, that is what completes the register.
        common = self._access(m, decoder, bank_lanes, by_words)
        m.d.comb += [
            coalescer.accesses.payload.eq(common),
            coalescer.accesses.payload.mask.eq(beat.mask & ~bank_lanes),
            coalescer.accesses.payload.to.last.eq(beat.last & ~bank_lanes.any()),
            banks.accesses.payload.eq(common),
            banks.accesses.payload.mask.eq(beat.mask & bank_lanes),
        ]

        faults = wire(m, "faults", decoder.faults & ~instruction.op.matches(*_WITHOUT_ADDRESS))
        banks_free = Signal(init=1)  # No asynchronous copy wants them in this cycle.
        with m.If(is_command):
            # The engines reach memory by ways of their own, so earlier stores must have landed.
            landed = ~banks.sending & (self.ordered | (instruction.op == MemoryOp.MMA))
            m.d.comb += [commands.beats.valid.eq(landed), self.fault.eq(commands.fault)]
            m.d.comb += self.beats.ready.eq(commands.beats.ready)
        with m.Elif(self.beats.valid & ~instruction.op.matches(*ASYNCHRONOUS) & banks_free):
            beat_sent = self._route(m, coalescer, banks, bank_lanes, by_words, decoder.word)
            m.d.comb += self.beats.ready.eq(beat_sent)
            m.d.sync += Assert(beat.mask.any(), "a memory instruction's beat has no thread")
        m.d.comb += common.void.eq(faults)
        with m.If(self.beats.valid & ~is_command):
            m.d.comb += [
                self.fault.kind.eq(Mux(faults, decoder.fault, Fault.NONE)),
                self.fault.address.eq(decoder.fault_address),
                self.fault.lane.eq(beat.beat * lanes + decoder.fault_lane),
                self.fault.pc.eq(instruction.pc),
                self.fault.warp.eq(instruction.warp),
            ]
        if self.sizing.matrix_instructions:
            m.d.comb += banks_free.eq(
                ~self._copy_asynchronously(m, decoder, faults, coalescer, banks)
            )
        return m

    def _copy_asynchronously(
        self,
        m: Module,
        decoder: AddressDecoder,
        faults: Value,
        coalescer: Coalescer,
        banks: BankScheduler,
    ) -> Value:
        """Lends the decoder and both paths to ``cp.async``. Returns whether it uses the banks."""
        starter, copies = CopyStarter(self.lanes), AsyncCopies(self.sizes.warps, self.lanes)
        is_asynchronous = self.beats.payload.instruction.op.matches(*ASYNCHRONOUS)
        m.submodules.copy_starter = sleeps_when_idle(starter, self.beats.valid & is_asynchronous)
        m.submodules.async_copies = sleeps_when_idle(copies)
        connect(m, starter.landings, copies.landings)
        connect(m, coalescer.copied, copies.arrivals)
        connect(m, starter.opened, flipped(self.group_opened))
        connect(m, copies.closed, flipped(self.group_closed))
        m.d.comb += [
            self.copying.eq(copies.copying),
            decoder.virtual.eq(starter.bases),  # These differ only in a copy's second step.
            decoder.mask.eq(starter.mask),
            starter.beats.payload.eq(self.beats.payload),
            starter.addresses.eq(decoder.addresses),
            starter.faults.eq(faults),
            starter.may_read.eq(coalescer.accesses.ready),
            copies.stores.ready.eq(banks.accesses.ready),
        ]
        with m.If(is_asynchronous):
            m.d.comb += [
                decoder.only_shared.eq(~starter.at_source),
                decoder.only_global.eq(starter.at_source),
                coalescer.accesses.payload.mask.eq(starter.mask),
                coalescer.accesses.payload.void.eq(starter.void),
            ]
            with m.If(self.beats.valid):
                m.d.comb += [starter.beats.valid.eq(1), self.beats.ready.eq(starter.beats.ready)]
                m.d.comb += coalescer.accesses.valid.eq(starter.reads)
        with m.If(copies.stores.valid):
            m.d.comb += banks.accesses.valid.eq(1)
            m.d.comb += banks.accesses.payload.eq(copies.stores.payload)
        return copies.stores.valid

    def _route(
        self,
        m: Module,
        coalescer: Coalescer,
        banks: BankScheduler,
        bank_lanes: Value,
        by_words: Value,
        word: Signal,
    ) -> Value:
        """Offers the beat's global lanes, then its bank lanes. Returns whether all are taken."""
        beat = self.beats.payload
        global_sent = Signal()  # Of this beat, or of this word of it.
        used_global, used_banks = Signal(), Signal()  # By any beat of this instruction so far.
        goes_global = (beat.mask & ~bank_lanes).any() & ~global_sent
        final_part = ~goes_global | ~bank_lanes.any()

        # Each path answers in order, but not in step with the other. So the part that releases the
        # register waits until the other path, if this instruction has used it, is empty.
        releases = beat.last & final_part & returns_data(beat.instruction.op)
        m.d.comb += [
            coalescer.accesses.valid.eq(goes_global & ~(releases & used_banks & ~banks.idle)),
            banks.accesses.valid.eq(~goes_global & ~(releases & used_global & ~coalescer.idle)),
        ]

        beat_sent = Signal()
        with m.If(moves(coalescer.accesses) | moves(banks.accesses)):
            m.d.sync += global_sent.eq(~final_part)
            m.d.sync += Mux(goes_global, used_global, used_banks).eq(1)
            with m.If(final_part & by_words & (word != last_word(beat.instruction.size))):
                m.d.sync += word.eq(word + 1)  # The same beat goes round again.
            with m.Elif(final_part):
                m.d.comb += beat_sent.eq(1)
                m.d.sync += word.eq(0)
                with m.If(beat.last):
                    m.d.sync += [used_global.eq(0), used_banks.eq(0)]
        m.d.sync += Assert(implies(word, by_words), "an access by words was left unfinished")
        return beat_sent

    def _access(
        self, m: Module, decoder: AddressDecoder, bank_lanes: Value, by_words: Value
    ) -> data.View:
        """The beat as the two paths need it, but for its mask."""
        beat, instruction = self.beats.payload, self.beats.payload.instruction
        common, size = Signal(access(self.lanes)), instruction.size

        # Operand 0 is the address, and the data to store follows. A byte or half word is repeated
        # across its word, so that it is in the right place whatever the address.
        for lane in range(self.lanes):
            word = select(decoder.word, [beat.values[1 + n][lane] for n in range(QUAD)])
            repeated = Mux(size == 1, word[:16].replicate(2), word[:8].replicate(4))
            m.d.comb += common.data[0][lane].eq(Mux(size >= 2, word, repeated))
        m.d.comb += [common.data[n].eq(beat.values[1 + n]) for n in range(1, QUAD)]

        # The trace port shows the order of those accesses that other cores could notice.
        shared_with_cores = (beat.mask & ~decoder.stack & ~bank_lanes).any()
        orders = instruction.op.matches(MemoryOp.STORE, MemoryOp.ATOMIC, MemoryOp.LOAD_VOLATILE)
        register = register_after(instruction.register, decoder.word, instruction.long)
        is_last = ~by_words | (decoder.word == last_word(size))
        m.d.comb += [
            common.addresses.eq(decoder.addresses),
            common.accumulators.eq(decoder.accumulators),
            common.stack.eq(decoder.stack),
            common.pc.eq(instruction.pc),
            common.atomic.eq(instruction.atomic),
            common.traced.eq(orders & shared_with_cores & is_last),
            common.to.op.eq(instruction.op),
            common.to.size.eq(Mux(by_words, 2, size)),
            common.to.warp.eq(instruction.warp),
            common.to.register.eq(register),
            common.to.long.eq(instruction.long),
            common.to.beat.eq(beat.beat),
            common.to.last.eq(beat.last),
        ]
        return common
