"""The requests that wait for the DRAM, and the choice of which to serve next: FR-FCFS.

That stands for "first ready, first come first served". Requests enter and leave in order, around a
ring of slots, but are served in any order: the oldest *row hit*, whose row is already open, goes
first. Meanwhile the rows of the others are opened, again oldest first. No request starves, since
the ring cannot turn past it. Sets of requests are masks of slots.
"""

from functools import reduce
from operator import or_

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import DRAM_BANKS
from warploom.hw.memory.dram_pins import ROW_BITS, Bank, Place
from warploom.hw.parts.bits import first_set, one_hot, select
from warploom.hw.parts.invariants import implies, subset
from warploom.hw.parts.ports import flow, moves
from warploom.hw.parts.search import rows_equal_to
from warploom.hw.parts.wires import wire

Row = data.StructLayout({"row": ROW_BITS, "bank": Bank})


def column_offers(depth: int) -> stream.Signature:
    """Requests that could have their column command now, each with its slot."""
    return stream.Signature(data.StructLayout({"place": Place, "slot": range(depth)}))


class RequestQueue(wiring.Component):
    """A ring of ``depth`` reads, or of writes. Without ``reorder`` only the oldest can be served.

    The scheduler says which banks could take a command now, and the queue offers its best request.
    Latency: a request counts from the cycle after ``put``. ``column`` follows its mask at once, and
    ``row`` a cycle later.
    """

    put: stream.Interface  # A new request.
    tail: Signal  # The slot that it gets.
    opened: stream.Interface  # Each ACTIVATE, before its bank counts as open.
    waiting: Signal  # The banks that any request is for.
    hits: Signal  # The banks whose last opened row some request wants.
    column_banks: Signal  # The banks that could take a READ or WRITE now.
    column: stream.Interface  # The oldest row hit in those banks.
    row_banks: Signal  # The banks that could take an ACTIVATE or PRECHARGE now.
    row: stream.Interface  # The oldest request in those banks.
    finished: stream.Interface  # The data of this slot has crossed the pins.
    retire: stream.Interface  # The oldest slot, once it has finished.
    empty: Signal  # There is no request.

    def __init__(self, depth: int, reorder: bool) -> None:
        self.depth, self.reorder, slot = depth, reorder, range(depth)
        super().__init__(
            {
                "put": In(stream.Signature(Place)),
                "tail": Out(slot),
                "opened": In(flow(Row)),
                "waiting": Out(DRAM_BANKS),
                "hits": Out(DRAM_BANKS),
                "column_banks": In(DRAM_BANKS),
                "column": Out(column_offers(depth)),
                "row_banks": In(DRAM_BANKS),
                "row": Out(flow(Place)),
                "finished": In(flow(slot)),
                "retire": Out(stream.Signature(slot)),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.places = places = memory.Memory(shape=Place, depth=self.depth, init=[])
        write, entered = places.write_port(), Signal(self.depth)
        m.d.comb += [
            write.en.eq(self.put.valid & self.put.ready),
            write.addr.eq(self.tail),
            write.data.eq(self.put.payload),
            entered.eq(one_hot(self.tail, self.depth, write.en)),
        ]
        before_wrap = self._turn(m, write.en)

        def oldest(slots: Value) -> Value:
            # The ring wraps, so the slots from the head upward are older than those below it.
            slots, early = wire(m, "slots", slots), wire(m, "early", slots & before_wrap)
            return Mux(early.any(), first_set(early), first_set(slots))

        # For each bank, the requests that still need their column command.
        unserved = [Signal(self.depth, name=f"unserved_{n}") for n in Bank]
        on_row = self._track_rows(m, places, unserved, entered)
        visible = unserved
        if not self.reorder:
            first = one_hot(oldest(reduce(or_, unserved)), self.depth)
            visible = [slots & first for slots in unserved]
        m.d.comb += self.waiting.eq(Cat(slots.any() for slots in visible))
        m.d.comb += self.hits.eq(Cat((slots & on_row).any() for slots in visible))

        # The oldest row hit gets the column command, and the oldest in a bank that needs another
        # row gets the row command.
        def within(banks: Value) -> Value:
            return reduce(or_, (Mux(banks[n], visible[n], 0) for n in Bank))

        column, row = places.read_port(domain="comb"), places.read_port(domain="comb")
        with m.If(self.column.valid):
            m.d.comb += column.addr.eq(oldest(within(self.column_banks) & on_row))
        wants_row = (self.row_banks & self.waiting).any()
        m.d.sync += self.row.valid.eq(wants_row)
        with m.If(wants_row):
            m.d.sync += row.addr.eq(oldest(within(self.row_banks)))
        m.d.comb += [
            self.column.valid.eq((self.column_banks & self.hits).any()),
            self.column.payload.place.eq(column.data),
            self.column.payload.slot.eq(column.addr),
            self.row.payload.eq(row.data),
        ]
        # A request is unserved from entering until its column command is taken.
        served = wire(m, "served", one_hot(column.addr, self.depth, moves(self.column)))
        for bank, slots in enumerate(unserved):
            enters = write.en & (self.put.payload.bank == bank)
            with m.If(enters | moves(self.column)):
                m.d.sync += slots.eq(slots & ~served | Mux(enters, entered, 0))
        m.d.sync += [
            Assert(subset(served, on_row), "a request is served that is no row hit"),
            Assert(implies(self.empty, ~self.waiting.any()), "an empty queue waits for a bank"),
        ]
        return m

    def _turn(self, m: Module, enters: Value) -> Value:
        """Move the ring's ends. Gives the slots from the oldest request to the highest slot."""
        head, leaves = self.retire.payload, self.retire.valid & self.retire.ready
        level, finished = Signal(range(self.depth + 1)), Signal(self.depth)
        before_wrap = Signal(self.depth, init=(1 << self.depth) - 1)
        m.d.comb += [self.put.ready.eq(level != self.depth), self.empty.eq(level == 0)]
        m.d.comb += self.retire.valid.eq(finished.bit_select(head, 1))
        m.d.sync += [level.eq(level + enters - leaves), self.tail.eq(self.tail + enters)]
        with m.If(leaves | self.finished.valid):
            newly = one_hot(self.finished.payload, self.depth, self.finished.valid)
            m.d.sync += finished.eq(finished & ~one_hot(head, self.depth, leaves) | newly)
        with m.If(leaves):
            m.d.sync += head.eq(head + 1)
            m.d.sync += before_wrap.eq(Mux(head.all(), before_wrap.init, before_wrap << 1))
        m.d.sync += Assert(
            implies(self.retire.valid, level), "a slot retires that holds no request"
        )
        return before_wrap

    def _track_rows(
        self, m: Module, places: memory.Memory, unserved: list[Signal], entered: Signal
    ) -> Signal:
        """The requests for the row that their bank opened last."""
        m.submodules.rows = rows = memory.Memory(shape=ROW_BITS, depth=DRAM_BANKS, init=[])
        write, read = rows.write_port(), rows.read_port(domain="comb")
        opened, new = self.opened.payload, self.put.payload
        m.d.comb += [write.en.eq(self.opened.valid), write.addr.eq(opened.bank)]
        m.d.comb += [write.data.eq(opened.row), read.addr.eq(new.bank)]
        # A new request is compared with its bank's row, which may be opening in this very cycle.
        new_hits = new.row == Mux(write.en & (opened.bank == new.bank), opened.row, read.data)

        # When a bank opens a row, its requests stop being hits, but for those that want that row.
        on_row, updated = Signal(self.depth), Signal(self.depth)
        same_row = rows_equal_to(m, places, opened.as_value())
        m.d.comb += updated.eq(on_row)
        with m.If(self.opened.valid):
            m.d.comb += updated.eq(on_row & ~select(opened.bank, unserved) | same_row)
        m.d.sync += on_row.eq(Mux(new_hits, updated | entered, updated & ~entered))
        return on_row
