"""Keeps the systolic array fed, and puts its results away.

Two things happen at once. The weights of the next tile go into the set that is not in use, and the
rows of A go through the other, each with its sums from accumulator memory. A ticket
travels beside each row and says where its results belong.

A row waits, and the array gets a bubble, when:

- its weights or its activations have not arrived;
- the sums that it needs are still in the array, as after a short strip (the *interlock*);
- another client has the section of accumulator memory that it reads;
- the throttle has paused the core.

When another client has the section that a row of results goes to, the whole array stands still.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MmaFormat
from warploom.hw.interfaces.commands import WORD_ADDRESS_BITS, Done
from warploom.hw.interfaces.pipeline import WARP_BITS
from warploom.hw.memory.bank_clients import VectorPort, vector_reader, vector_writer
from warploom.hw.parts.invariants import implies
from warploom.hw.tensor.operand import HALF_MINUS_ZERO
from warploom.hw.tensor.shared_array import ArrayPort, array_port
from warploom.hw.tensor.tiler import LENGTH_BITS, Strip
from warploom.hw.tensor.transposer import vector

#: A row's results belong in words ``start`` up to ``end``. A bubble has ``end`` 0.
_Ticket = data.StructLayout(
    {"start": WORD_ADDRESS_BITS, "end": WORD_ADDRESS_BITS + 1, "last": 1, "warp": WARP_BITS}
)


class Sequencer(wiring.Component):
    """Runs tile products on an array with that ``latency``: a strip, a tile of B, the rows of A.

    Latency: the array's, from a row's start to its write. ``done`` comes with the last write.
    Throughput: 1 row per cycle. A tile of weights takes ``depth`` cycles to load.
    """

    strips: stream.Interface  # Where in D each tile product goes.
    activations: stream.Interface  # The rows of A.
    weights: stream.Interface  # The rows of each tile of B.
    array: ArrayPort  # The systolic array.
    sums: VectorPort  # Reads D from accumulator memory.
    results: VectorPort  # Writes it back.
    done: stream.Interface  # A command of this warp has finished.
    row_starts: Signal  # A row of A enters the array.
    pause: Signal  # The throttle lets no row enter.

    def __init__(self, depth: int, columns: int, latency: int) -> None:
        self.depth, self.columns, self.latency = depth, columns, latency
        super().__init__(
            {
                "strips": In(stream.Signature(Strip)),
                "activations": In(stream.Signature(vector(depth))),
                "weights": In(stream.Signature(vector(columns))),
                "array": Out(array_port(depth, columns)),
                "sums": Out(vector_reader(columns)),
                "results": Out(vector_writer(columns)),
                "done": Out(Done),
                "row_starts": Out(1),
                "pause": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        array, advance = self.array, self.array.advance
        loaded = Signal(2)  # Which sets of weights are complete.
        tickets = [Signal(_Ticket, name=f"ticket_{n}") for n in range(self.latency)]

        self._load_weights(m, array, advance, loaded)
        ticket = self._start_row(m, array, advance, loaded, tickets)
        with m.If(advance):
            m.d.sync += [new.eq(old) for new, old in zip(tickets, [ticket, *tickets], strict=False)]
        self._write_back(m, array, tickets[-1])
        m.d.comb += advance.eq(~self.results.valid | self.results.ready)
        return m

    def _load_weights(self, m: Module, array: ArrayPort, advance: Value, loaded: Value) -> None:
        given, row = self.weights.payload, array.weight_row
        slot, weight_set, padding = Signal(range(self.depth)), Signal(), Signal()
        room = advance & ~loaded.bit_select(weight_set, 1)
        m.d.comb += [
            self.weights.ready.eq(room & ~padding),
            row.valid.eq(room & (padding | self.weights.valid)),
            row.slot.eq(slot),
            row.mode.weight_set.eq(weight_set),
            row.mode.format.eq(Mux(padding, MmaFormat.FP16, given.format)),
            row.mode.unsigned.eq(given.unsigned),
        ]
        for n, weight in enumerate(array.weights):
            m.d.comb += weight.eq(Mux(padding, HALF_MINUS_ZERO, given.operands[n]))
        with m.If(row.valid):
            m.d.sync += [slot.eq(slot + 1), padding.eq(padding | given.last)]
            with m.If(slot == self.depth - 1):
                m.d.sync += [padding.eq(0), weight_set.eq(~weight_set)]
                m.d.sync += loaded.bit_select(weight_set, 1).eq(1)

    def _start_row(
        self,
        m: Module,
        array: ArrayPort,
        advance: Value,
        loaded: Value,
        tickets: list[data.View],
    ) -> Value:
        """Returns the ticket of the row that starts in this cycle."""
        given, row, weight_set, interlock = (
            self.activations.payload,
            Signal(_Ticket),
            Signal(),
            Signal(),
        )
        has_strip, strip, end = self._walk_strip(m, given.last)
        overlaps = Cat((row.start < other.end) & (other.start < row.end) for other in tickets)
        arrived = has_strip & self.activations.valid & loaded.bit_select(weight_set, 1)
        can_start = arrived & ~interlock & ~self.pause
        m.d.comb += [
            row.start.eq(strip.address),
            row.end.eq(end),
            row.last.eq(strip.last & given.last),
            row.warp.eq(strip.warp),
            interlock.eq(strip.accumulate & overlaps.any()),
            self.sums.valid.eq(can_start & strip.accumulate),
            self.sums.address.eq(row.start),
            self.row_starts.eq(can_start & self.sums.ready & advance),
            self.activations.ready.eq(self.row_starts),
            array.mode.weight_set.eq(weight_set),
            array.mode.format.eq(given.format),
            array.mode.unsigned.eq(given.unsigned),
        ]
        for k, activation in enumerate(array.activations):
            m.d.comb += activation.eq(Mux(k < given.length, given.operands[k], 0))
        with m.If(self.row_starts & given.last):
            m.d.sync += [weight_set.eq(~weight_set), loaded.bit_select(weight_set, 1).eq(0)]
        m.d.sync += Assert(
            implies(self.row_starts, strip.columns <= self.columns), "a strip is too wide"
        )

        # The memory offers the sums for one cycle only, in which the array may stand still.
        fresh = Signal()
        m.d.sync += fresh.eq(self.sums.valid & self.row_starts)
        for word, port in zip(self.sums.data, array.sums, strict=True):
            kept = Signal(32, reset_less=True)
            m.d.comb += port.eq(Mux(fresh, word, kept))
            m.d.sync += kept.eq(Mux(advance, 0, port))
        return Mux(self.row_starts, row, 0)

    def _walk_strip(self, m: Module, last_row: Value) -> tuple[Value, data.View, Value]:
        """Whether there is a strip; what is left of it; and where its next row ends."""
        has_strip, strip, end = Signal(), Signal(Strip), Signal(WORD_ADDRESS_BITS + 1)
        m.d.comb += self.strips.ready.eq(~has_strip | self.row_starts & last_row)
        with m.If(self.strips.ready):
            new = self.strips.payload
            m.d.sync += [has_strip.eq(self.strips.valid), strip.eq(new)]
            m.d.sync += end.eq(new.address + new.columns)
        with m.Elif(self.row_starts):
            m.d.sync += [strip.address.eq(strip.address + strip.pitch), end.eq(end + strip.pitch)]
        return has_strip, strip, end

    def _write_back(self, m: Module, array: ArrayPort, ticket: data.View) -> None:
        columns = Signal(LENGTH_BITS)
        m.d.comb += [
            columns.eq(ticket.end - ticket.start),
            self.results.valid.eq(ticket.end != 0),
            self.results.address.eq(ticket.start),
            self.done.valid.eq(ticket.last & self.results.ready),
            self.done.payload.eq(ticket.warp),
        ]
        for n, result in enumerate(array.results):
            m.d.comb += self.results.data[n].eq(result)
            m.d.comb += self.results.strobes[n].eq(Mux(n < columns, 0b1111, 0))
