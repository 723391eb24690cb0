"""Turns the columns that leave the array back into a fragment, and writes it to the registers.

A column of D has a word or two for each of eight threads, and a register has a word for all 32. So
no register is complete before the last column. One result is written while the next one fills.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import WARP_SIZE
from warploom.hw.arith.floats import SINGLE, unpack_format
from warploom.hw.arith.rounding import round_to_float
from warploom.hw.interfaces.pipeline import MAX_RESULTS, register_after, result
from warploom.hw.parts.bits import select
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import moves
from warploom.hw.parts.wires import wire
from warploom.hw.tensor.fragment_sequencer import Position, finished

PLACES = 2


class ResultBuffer(wiring.Component):
    """Holds the results of two products. It rounds those that are to be FP16.

    Latency: 2 cycles from the last column to the first register.
    Throughput: a column a cycle in, and a beat of a register a cycle out.
    """

    finished: stream.Interface  # The columns of D.
    results: stream.Interface  # The beats of the registers to write.
    busy: Signal  # It holds a column.

    def __init__(self, lanes: int, array_columns: int) -> None:
        self.lanes, self.array_columns = lanes, array_columns
        super().__init__(
            {
                "finished": In(stream.Signature(finished(array_columns))),
                "results": Out(stream.Signature(result(lanes))),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Each pointer counts on to twice PLACES, which tells a full ring from an empty one.
        filled, freed = (Signal(range(2 * PLACES), name=name) for name in ["filled", "freed"])
        held, is_held = Signal(finished(self.array_columns), reset_less=True), Signal()
        has_room = (filled ^ freed) != PLACES
        stores = wire(m, "stores", is_held & has_room)
        m.d.comb += [
            self.finished.ready.eq(~is_held | has_room),
            self.results.valid.eq(filled != freed),
            self.busy.eq(is_held | self.results.valid),
        ]
        with m.If(self.finished.ready):
            m.d.sync += [is_held.eq(self.finished.valid), held.eq(self.finished.payload)]
        m.d.sync += filled.eq(filled + (stores & held.position.last))

        m.submodules.positions = positions = memory.Memory(shape=Position, depth=PLACES, init=[])
        write, oldest = positions.write_port(), positions.read_port(domain="comb")
        m.d.comb += [write.en.eq(stores), write.addr.eq(filled), write.data.eq(held.position)]
        m.d.comb += oldest.addr.eq(freed)

        sums = [self._rounded(m, word, held.position.half_sums) for word in held.sums]
        registers = [
            self._keep(m, n, sums, held.position, stores, filled, freed) for n in range(MAX_RESULTS)
        ]
        m.d.sync += freed.eq(freed + self._write_back(m, registers, oldest.data))
        return m

    def _rounded(self, m: Module, word: Value, to_half: Value) -> Value:
        half = round_to_float(m, unpack_format(word, SINGLE), half=1)
        return wire(m, "rounded", Mux(to_half, half, word))

    def _keep(
        self,
        m: Module,
        number: int,
        sums: list[Value],
        at: data.View,
        stores: Value,
        filled: Value,
        freed: Value,
    ) -> Value:
        """A RAM with one register of each place. ``arch.fragments`` says what each thread holds."""
        ram = memory.Memory(shape=32 * WARP_SIZE, depth=PLACES, init=[])
        m.submodules[f"d{number}"] = ram
        write, read = ram.write_port(granularity=32), ram.read_port(domain="comb")
        words, enables = [], []
        for thread in range(WARP_SIZE):
            row, column = thread // 4 + 8 * (number // 2), 2 * (thread % 4) + number % 2
            words.append(sums[row % len(sums)])
            enables.append((at.column == column) & (at.first_row == row - row % len(sums)))
        m.d.comb += [
            write.en.eq(Mux(stores, Cat(enables), 0)),
            write.addr.eq(filled),
            write.data.eq(Cat(words)),
            read.addr.eq(freed),
        ]
        return read.data

    def _write_back(self, m: Module, registers: list[Value], position: data.View) -> Value:
        """Offers the oldest result, register by register. Returns whether its last beat leaves."""
        out, to, beats = self.results.payload, position.to, WARP_SIZE // self.lanes
        index, beat = Signal(range(MAX_RESULTS)), Signal(range(beats))

        def this_beat(choice: Value, among: list[Value]) -> Value:
            return wire(m, "words", select(choice, among).word_select(beat, 32 * self.lanes))

        low, high = this_beat(index, registers[0::2]), this_beat(index, registers[1::2])
        packed = Cat(Cat(low[n : n + 16], high[n : n + 16]) for n in range(0, len(low), 32))
        m.d.comb += [
            out.values.eq(Mux(position.half_sums, packed, this_beat(index, registers))),
            out.mask.eq(-1),
            out.warp.eq(to.warp),
            out.register.eq(register_after(to.register, index, to.long)),
            out.beat.eq(beat),
            out.last.eq(beat == beats - 1),
        ]
        ends = out.last & (index == Mux(position.half_sums, 1, 3))
        with m.If(moves(self.results)):
            m.d.sync += [beat.eq(beat + 1), index.eq(Mux(ends, 0, index + out.last))]
        m.d.sync += Assert(implies(self.results.valid, position.last), "a result leaves unfinished")
        return moves(self.results) & ends
