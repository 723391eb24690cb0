"""Choosing the DRAM's commands: one for a row and one for a column in each cycle.

Reads and writes share the data pins, and turning those around wastes about a dozen cycles. So the
scheduler serves one kind for a long turn, and opens rows for the other kind as that turn runs out.

In each cycle it does three things.

1. It tells each request queue which banks the timings allow a command to. The queue picks among
   their requests (``dram_queue.py``).
2. It puts the offers on the pins, and tells the banks, which start their timers (``dram_bank.py``).
3. It decides whether the turn goes to the other kind.
"""

from typing import Protocol

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect

from warploom.arch.config import DRAM_BANKS, Config
from warploom.hw.memory.dram_bank import BankState, DramBank, elapsed
from warploom.hw.memory.dram_pins import COMMAND_PINS, ColumnCommand, CommandPort, Place, RowCommand
from warploom.hw.memory.dram_queue import RequestQueue, Row, column_offers
from warploom.hw.memory.dram_refresh import Phase
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.invariants import at_most_one, implies
from warploom.hw.parts.ports import Port, flow
from warploom.hw.parts.sharing import shared
from warploom.hw.parts.wires import wire

_ACTIVATES_PER_FAW = 4


def _queue_side(depth: int) -> wiring.Signature:
    masks = {"waiting": In(DRAM_BANKS), "hits": In(DRAM_BANKS)}
    columns = {"column_banks": Out(DRAM_BANKS), "column": In(column_offers(depth))}
    rows = {"row_banks": Out(DRAM_BANKS), "row": In(flow(Place)), "opened": Out(flow(Row))}
    return wiring.Signature(masks | columns | rows)


class QueuePort(Port, Protocol):
    """What the scheduler sees of a request queue."""

    waiting: Signal  # The banks that any request is for.
    hits: Signal  # The banks whose last opened row some request wants.
    column_banks: Signal  # The banks that could take a READ or WRITE now.
    column: stream.Interface  # The oldest row hit in those banks.
    row_banks: Signal  # The banks that could take an ACTIVATE or PRECHARGE now.
    row: stream.Interface  # The oldest request in those banks, a cycle later.
    opened: stream.Interface  # Each ACTIVATE.


def show_queue(m: Module, queue: RequestQueue, scheduler: QueuePort) -> None:
    """Connect a queue to the scheduler."""
    connect(m, queue.column, scheduler.column)
    connect(m, queue.row, scheduler.row)
    connect(m, scheduler.opened, queue.opened)
    m.d.comb += [
        scheduler.waiting.eq(queue.waiting),
        scheduler.hits.eq(queue.hits),
        queue.column_banks.eq(scheduler.column_banks),
        queue.row_banks.eq(scheduler.row_banks),
    ]


class DramScheduler(wiring.Component):
    """Serves the requests of two queues within the DRAM's timings, and passes refresh commands on.

    Latency: a command is on ``pins`` in the cycle after a queue's offer is taken.
    Throughput: 1 column per cycle from open rows.
    """

    reads: QueuePort  # The queue of reads, which has ``depth`` slots.
    writes: QueuePort  # That of writes.
    pins: CommandPort  # The DRAM's command pins.
    phase: Signal  # The refresher's; it says which commands may still be given.
    precharge_all: Signal  # The refresher closes all banks.
    refresh: Signal  # The refresher refreshes them.
    may_close: Signal  # All banks may be precharged.
    closed: Signal  # All banks are closed.

    def __init__(self, config: Config, depth: int) -> None:
        self.config, self.depth = config, depth
        queues = {"reads": Out(_queue_side(depth)), "writes": Out(_queue_side(depth))}
        refresher = {"phase": In(Phase), "precharge_all": In(1), "refresh": In(1)}
        banks = {"may_close": Out(1), "closed": Out(1)}
        super().__init__(queues | {"pins": Out(wiring.Signature(COMMAND_PINS))} | refresher | banks)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banks = [shared(DramBank, self.config.dram) for _ in range(DRAM_BANKS)]
        for n, bank in enumerate(banks):
            m.submodules[f"bank_{n}"] = bank
        open_ = wire(m, "open_", Cat(bank.state == BankState.OPEN for bank in banks))
        closed = wire(m, "closed_banks", Cat(bank.state == BankState.CLOSED for bank in banks))
        may_close = wire(m, "closable_banks", Cat(bank.may_close for bank in banks))
        m.d.comb += [self.may_close.eq(may_close.all()), self.closed.eq(closed.all())]

        writing, activate = Signal(), Signal()  # Whose turn it is; a row is being opened.
        self._columns(m, banks, open_, writing)
        activatable = Mux(self._may_activate(m, activate), closed, 0)
        allowed = self._allow_rows(m, open_ & may_close, activatable, closed, writing)
        self._rows(m, banks, closed, activate, self._choose_row(m, allowed, writing))
        self._take_turns(m, writing)
        return m

    def _columns(self, m: Module, banks: list[DramBank], open_: Value, writing: Value) -> None:
        """Sends a READ or a WRITE to an open row."""
        t, reads, writes = self.config.dram, self.reads, self.writes
        read, write, place = reads.column.valid, writes.column.valid, Signal(Place)

        # After a change of turn, the data pins must first be clear of the other kind.
        may_read = ~writing & elapsed(m, "write_to_read", (write, t.cwl + 1 + t.wtr))
        may_write = writing & elapsed(m, "read_to_write", (read, t.rtw))
        working = (self.phase == Phase.WORKING) | (self.phase == Phase.ENDING)
        m.d.comb += [
            reads.column_banks.eq(Mux(working & may_read, open_, 0)),
            writes.column_banks.eq(Mux(working & may_write, open_, 0)),
            reads.column.ready.eq(1),  # Whatever is offered is allowed, and so is taken.
            writes.column.ready.eq(1),
            place.eq(Mux(writing, writes.column.payload.place, reads.column.payload.place)),
        ]
        for n, bank in enumerate(banks):
            chosen = place.bank == n
            m.d.comb += [bank.read.eq(read & chosen), bank.write.eq(write & chosen)]

        pins = self.pins
        m.d.sync += pins.column_command.eq(ColumnCommand.NONE)
        for command, chosen in [(ColumnCommand.READ, read), (ColumnCommand.WRITE, write)]:
            with m.If(chosen):
                m.d.sync += pins.column_command.eq(command)
                m.d.sync += [pins.column_bank.eq(place.bank), pins.column.eq(place.column)]
        m.d.sync += Assert(~(read & write), "a read and a write want the data pins at once")

    def _allow_rows(
        self, m: Module, closable: Value, activatable: Value, closed: Value, writing: Value
    ) -> list[Value]:
        """For each queue, the banks in which it may have a row command."""
        reads, writes, masks = self.reads, self.writes, []
        for queue, has_turn, other in [(reads, ~writing, writes), (writes, writing, reads)]:
            # An open-page policy: a row is only closed when none of these requests hits it.
            candidates = closable & ~queue.hits | activatable

            # Out of turn, a queue gets the banks that the other has done with, once that has
            # no row left to open. That is only a guess at the future, so last cycle's will do.
            other_is_set = Signal()
            m.d.sync += other_is_set.eq(~(other.waiting & ~(other.hits & ~closed)).any())
            left_over = Mux(other_is_set & self.config.dram_reorder, ~other.waiting, 0)
            allowed = candidates & Mux(has_turn, -1, left_over)
            masks.append(wire(m, "allowed", Mux(self.phase == Phase.WORKING, allowed, 0)))
        return masks

    def _choose_row(self, m: Module, allowed: list[Value], writing: Value) -> Value:
        """Puts the place of an offer on the pins. Returns its bank as a mask, or else none.

        A queue takes a cycle to find its offer, so the bank has to be allowed still.
        """
        queues, pins = (self.reads, self.writes), self.pins
        for_read, for_write = (
            wire(m, "offered", one_hot(queue.row.payload.bank, DRAM_BANKS, queue.row.valid) & mask)
            for queue, mask in zip(queues, allowed, strict=True)
        )
        is_write = for_write.any() & (writing | ~for_read.any())  # If both ask, the turn decides.
        chosen = wire(m, "chosen", Mux(is_write, for_write, for_read))
        place = Place(Mux(is_write, self.writes.row.payload, self.reads.row.payload))
        with m.If(chosen.any()):
            m.d.sync += [pins.row_bank.eq(place.bank), pins.row.eq(place.row)]
        for queue, mask, offered in zip(queues, allowed, (for_read, for_write), strict=True):
            m.d.comb += queue.row_banks.eq(mask & ~offered)
        return chosen

    def _rows(
        self, m: Module, banks: list[DramBank], closed: Value, activate: Signal, chosen: Value
    ) -> None:
        """Sends a row command to the ``chosen`` bank, or that of the refresher."""
        pins = self.pins
        for queue in (self.reads, self.writes):
            m.d.comb += [  # Both queues hear of each ACTIVATE, to find their new row hits.
                queue.opened.valid.eq(pins.row_command == RowCommand.ACTIVATE),
                queue.opened.payload.bank.eq(pins.row_bank),
                queue.opened.payload.row.eq(pins.row),
            ]

        # A closed bank is activated. An open one holds the wrong row, and is precharged first.
        for n, bank in enumerate(banks):
            m.d.comb += bank.activate.eq(chosen[n] & closed[n])
            m.d.comb += bank.precharge.eq(chosen[n] & ~closed[n] | self.precharge_all)
        m.d.comb += activate.eq((chosen & closed).any())

        commands = {
            RowCommand.ACTIVATE: activate,
            RowCommand.PRECHARGE: (chosen & ~closed).any(),
            RowCommand.PRECHARGE_ALL: self.precharge_all,
            RowCommand.REFRESH: self.refresh,
        }
        m.d.sync += pins.row_command.eq(RowCommand.NONE)
        for command, chosen in commands.items():
            with m.If(chosen):
                m.d.sync += pins.row_command.eq(command)
        m.d.sync += [
            Assert(at_most_one(Cat(commands.values())), "two row commands fall in one cycle"),
            Assert(implies(self.refresh, self.closed), "a refresh finds a bank open"),
        ]

    def _take_turns(self, m: Module, writing: Signal) -> None:
        """A turn ends when its kind runs out, or has kept the other waiting for long enough."""
        reads, writes, depth = self.reads, self.writes, self.depth
        quota = Mux(writing, depth, 2 * depth) if self.config.dram_batch_writes else 1
        served = Signal(range(2 * depth + 2))  # In this turn, while the other kind has waited.
        serving = reads.column.valid | writes.column.valid
        own = Mux(writing, writes.waiting, reads.waiting).any()
        other = Mux(writing, reads.waiting, writes.waiting).any()
        with m.If(other & (~own | (served + serving >= quota))):
            m.d.sync += [writing.eq(~writing), served.eq(0)]
        with m.Elif(other):
            m.d.sync += served.eq(served + serving)

    def _may_activate(self, m: Module, activate: Value) -> Value:
        """Opening a row draws much current, so only four may be opened within tFAW."""
        # Four timers are used in turn, so the next one was started four ACTIVATEs ago.
        t, turn = self.config.dram, Signal(range(_ACTIVATES_PER_FAW))
        m.d.sync += turn.eq(turn + activate)
        credits = Cat(
            elapsed(m, f"faw_{n}", (activate & (turn == n), t.faw))
            for n in range(_ACTIVATES_PER_FAW)
        )
        return credits.bit_select(turn, 1) & elapsed(m, "rrd", (activate, t.rrd))
