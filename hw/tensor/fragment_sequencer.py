"""Runs warp-level products on the systolic array.

A product has 16 rows but only 8 columns, so the array computes its transpose. A stays in the cells
as the weights, with each of its rows in a column of cells. The 8 columns of B flow through, each
with a column of C. That takes 8 cycles, so the next A has to load in 8 too: two slots of k a cycle.

::

    cycle      0       8       16      24
    weights    | A 0   | A 1   | A 2   |         into one set of weights, then the other
    B and C            | B 0   | B 1   | B 2     D follows by the array's latency

A smaller array takes A in tiles: all of them across its rows, then the next ones along k. The sums
wait in a queue from one step along k to the next.
"""

from amaranth.hdl import Assert, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.fragments import COLUMNS, ROWS
from warploom.arch.operations import MmaFormat
from warploom.hw.arith.floats import HALF, unpack_format
from warploom.hw.arith.rounding import round_to_float
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.wires import wire
from warploom.hw.tensor.fragment_buffer import Stationary, Streamed, Target
from warploom.hw.tensor.operand import HALF_MINUS_ZERO
from warploom.hw.tensor.shared_array import ArrayPort, array_port

SLOTS = 16  # Along k, in a product that is not shallow.

#: Which sums of which product: those of ``column``, from ``first_row`` on.
Position = data.StructLayout(
    {"column": range(COLUMNS), "first_row": range(ROWS), "half_sums": 1, "last": 1, "to": Target}
)

#: A tile of A: its first row, and its first pair of slots along k.
_Tile = data.StructLayout({"first_row": range(ROWS), "first_pair": range(SLOTS // 2)})

#: Travels beside each column of B. Its sums are ``final`` after the last tile along k.
_Ticket = data.StructLayout({"position": Position, "final": 1, "valid": 1})


def finished(array_columns: int) -> data.StructLayout:
    """A column of D, or as much of one as the array is wide."""
    sums = data.ArrayLayout(32, min(array_columns, ROWS))
    return data.StructLayout({"sums": sums, "position": Position})


def _two_slots(fragment: data.View, kind: data.View, line: Value, pair: Value) -> Value:
    """The 32 bits that go to slots ``2 * pair`` and the next, from a row of A or a column of B.

    Pairs 0 to 3 are the words of a line's four threads, and pairs 4 to 7 their next register. INT8
    has only those four words, and takes their upper halves instead. A and B agree on that order of
    k, and a sum of integers does not depend on it.
    """
    is_bytes, is_upper = kind.format == MmaFormat.INT8, pair[2]
    word = fragment[Cat(pair[:2], line, is_upper & ~is_bytes)]
    two_bytes = word.word_select(is_upper, 16)
    return Mux(is_bytes, Cat(two_bytes[:8], Const(0, 8), two_bytes[8:]), word)


def _pairs(kind: data.View) -> Value:
    """How many pairs of slots a product fills."""
    return Mux(kind.shallow, SLOTS // 4, SLOTS // 2)


class FragmentSequencer(wiring.Component):
    """Feeds an array of ``depth`` by ``columns``, whose results come after ``latency`` cycles.

    Throughput: a product in 8 cycles for each tile of A. An array of 16 x 16 takes A in one tile.
    Backpressure: the whole array stands still while a finished column waits.
    """

    stationary: stream.Interface  # A. It is taken when its last tile has been loaded.
    streamed: stream.Interface  # B and C. They are taken when their last column has started.
    array: ArrayPort  # The systolic array.
    owns_array: Signal  # The array listens to this block.
    finished: stream.Interface  # The columns of D, in FP32 or INT32.
    column_starts: Signal  # A column of B enters the array.
    pause: Signal  # The throttle lets none enter.
    busy: Signal  # A column is in the array.

    def __init__(self, depth: int, columns: int, latency: int) -> None:
        self.depth, self.width, self.latency = depth, min(columns, ROWS), latency
        super().__init__(
            {
                "stationary": In(stream.Signature(Stationary)),
                "streamed": In(stream.Signature(Streamed)),
                "array": Out(array_port(depth, columns)),
                "owns_array": In(1),
                "finished": Out(stream.Signature(finished(columns))),
                "column_starts": Out(1),
                "pause": In(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, array = Module(), self.array
        loaded = Signal(2)  # Which sets of weights are complete.
        tickets = [Signal(_Ticket, name=f"ticket_{n}") for n in range(self.latency)]
        leaving, results = tickets[-1], Cat(array.results[: self.width])

        self._load_weights(m, loaded)
        ticket = self._start_column(m, loaded, leaving.valid & ~leaving.final, results)
        with m.If(array.advance):
            m.d.sync += [new.eq(old) for new, old in zip(tickets, [ticket, *tickets], strict=False)]
        m.d.comb += [
            self.finished.valid.eq(leaving.valid & leaving.final),
            self.finished.payload.sums.eq(results),
            self.finished.payload.position.eq(leaving.position),
            array.advance.eq(~self.finished.valid | self.finished.ready),
            self.busy.eq(Cat(each.valid for each in tickets).any()),
        ]
        m.d.sync += Assert(implies(self.busy, self.owns_array), "the array was lost in mid-flight")
        return m

    def _walk_tiles(
        self, m: Module, name: str, kind: data.View, step: Value
    ) -> tuple[data.View, Value, Value]:
        """The present tile, whether it is the last along k, and whether it is the very last."""
        tile = Signal(_Tile, name=name)
        ends_rows = tile.first_row == ROWS - self.width
        ends_k = tile.first_pair + self.depth // 2 >= _pairs(kind)
        with m.If(step):
            m.d.sync += tile.first_row.eq(tile.first_row + self.width)
            with m.If(ends_rows):
                m.d.sync += tile.first_pair.eq(Mux(ends_k, 0, tile.first_pair + self.depth // 2))
        return tile, ends_k, ends_rows & ends_k

    def _load_weights(self, m: Module, loaded: Signal) -> None:
        """Puts two slots of each of a tile's rows into the set of weights that is not in use."""
        given, array, row = self.stationary.payload, self.array, self.array.weight_row
        step, weight_set, tile_ends = Signal(range(self.depth // 2)), Signal(), Signal()
        tile, _, is_last = self._walk_tiles(m, "loading", given.kind, tile_ends)
        pair = wire(m, "pair", tile.first_pair + step)
        is_padding = pair >= _pairs(given.kind)

        # No product fills more than SLOTS, so the padding of a deeper array is loaded only once.
        is_padded = Signal(2)
        steps = Mux(is_padded.bit_select(weight_set, 1), min(self.depth, SLOTS), self.depth) >> 1
        has_room = self.owns_array & array.advance & ~loaded.bit_select(weight_set, 1)
        m.d.comb += [
            row.valid.eq(self.stationary.valid & has_room),
            row.slot.eq(2 * step),
            row.pair.eq(1),
            row.mode.weight_set.eq(weight_set),
            row.mode.format.eq(Mux(is_padding, MmaFormat.FP16, given.kind.format)),
            row.mode.unsigned.eq(given.kind.unsigned_a),
            tile_ends.eq(row.valid & (step == steps - 1)),
            self.stationary.ready.eq(tile_ends & is_last),
        ]
        for n in range(self.width):
            slots = _two_slots(given.a, given.kind, tile.first_row | n, pair)
            padding = Const(HALF_MINUS_ZERO, 16).replicate(2)
            m.d.comb += Cat(array.weights[n], array.next_weights[n]).eq(
                Mux(is_padding, padding, slots)
            )

        with m.If(tile_ends):
            m.d.sync += [step.eq(0), weight_set.eq(~weight_set)]
            m.d.sync += [each.bit_select(weight_set, 1).eq(1) for each in (loaded, is_padded)]
        with m.Elif(row.valid):
            m.d.sync += step.eq(step + 1)
        with m.Elif(~self.owns_array):
            m.d.sync += is_padded.eq(0)

    def _start_column(self, m: Module, loaded: Signal, returns: Value, results: Value) -> Value:
        """Sends a column of B through a loaded tile. Returns its ticket."""
        given, array, starts = self.streamed.payload, self.array, self.column_starts
        column, weight_set = Signal(range(COLUMNS)), Signal()
        tile_ends = starts & (column == COLUMNS - 1)
        tile, ends_k, is_last = self._walk_tiles(m, "streaming", given.kind, tile_ends)
        has_sums, sums = self._find_sums(m, tile, column, returns, results)
        has_weights = loaded.bit_select(weight_set, 1)
        m.d.comb += [
            starts.eq(array.advance & has_weights & has_sums & ~self.pause),
            self.streamed.ready.eq(tile_ends & is_last),
            array.mode.weight_set.eq(weight_set),
            array.mode.format.eq(given.kind.format),
            array.mode.unsigned.eq(given.kind.unsigned_b),
        ]
        for n in range(min(self.depth, SLOTS) // 2):
            pair = tile.first_pair | n
            slots = Mux(pair < _pairs(given.kind), _two_slots(given.b, given.kind, column, pair), 0)
            m.d.comb += Cat(array.activations[2 * n : 2 * n + 2]).eq(slots)
        with m.If(array.advance):  # The array takes the sums a cycle after their activations.
            m.d.sync += Cat(array.sums[: self.width]).eq(sums)

        with m.If(starts):
            m.d.sync += column.eq(column + 1)
            m.d.sync += Assert(self.streamed.valid, "weights were loaded for no product")
        with m.If(tile_ends):
            m.d.sync += [weight_set.eq(~weight_set), loaded.bit_select(weight_set, 1).eq(0)]

        ticket = Signal(_Ticket)
        m.d.comb += [
            ticket.valid.eq(starts),
            ticket.final.eq(ends_k),
            ticket.position.column.eq(column),
            ticket.position.first_row.eq(tile.first_row),
            ticket.position.half_sums.eq(given.kind.half_sums),
            ticket.position.last.eq(self.streamed.ready),
            ticket.position.to.eq(given.to),
        ]
        return ticket.as_value()

    def _find_sums(
        self, m: Module, tile: data.View, column: Value, returns: Value, results: Value
    ) -> tuple[Value, Value]:
        """Whether the sums of a column are there, and those: from C, or from the tile before."""
        given, from_c = self.streamed.payload, []
        for n in range(self.width):
            row = tile.first_row | n
            thread = Cat(column[1:], row[:3])
            half = given.c[Cat(thread, row[3])].word_select(column[0], 16)
            widened = round_to_float(m, unpack_format(wire(m, f"half_{n}", half), HALF))
            whole = given.c[Cat(thread, column[0], row[3])]
            from_c.append(Mux(given.kind.half_sums, widened, whole))
        if self.depth >= SLOTS:
            return Const(1), Cat(from_c)

        m.submodules.partial_sums = partial = Queue(len(results), COLUMNS * ROWS // self.width)
        begins = tile.first_pair == 0
        m.d.comb += [
            partial.put.valid.eq(returns),
            partial.put.payload.eq(results),
            partial.get.ready.eq(self.column_starts & ~begins),
        ]
        m.d.sync += Assert(implies(returns, partial.put.ready), "a partial sum is lost")
        return begins | partial.get.valid, Mux(begins, Cat(from_c), partial.get.payload)
