"""Choosing the DRAM's commands: one for a row and one for a column in each cycle.

Reads and writes share the data pins, and turning those around wastes about a dozen cycles. So the
scheduler serves one kind for a long turn, and opens rows for the other kind as that turn runs out.
"""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import DRAM_BANKS, Config
from warploom.hw.memory.dram_bank import BankState, DramBank, elapsed
from warploom.hw.memory.dram_pins import COMMAND_PINS, ColumnCommand, Place, RowCommand
from warploom.hw.memory.dram_queue import RequestQueue
from warploom.hw.memory.dram_refresh import Phase
from warploom.hw.parts.sharing import shared

_ACTIVATES_PER_FAW = 4


class DramScheduler(wiring.Component):
    """Serves the requests of two windows within the DRAM's timings, and passes refresh commands on.

    Latency: a command is on ``pins`` in the cycle after a window's offer is taken.
    Throughput: 1 column per cycle from open rows.
    """

    pins: Any
    phase: Signal
    precharge_all: Signal
    refresh: Signal
    may_close: Signal
    closed: Signal

    def __init__(self, config: Config, reads: RequestQueue, writes: RequestQueue) -> None:
        self.config, self.reads, self.writes = config, reads, writes
        refresher = {"phase": In(Phase), "precharge_all": In(1), "refresh": In(1)}
        banks = {"may_close": Out(1), "closed": Out(1)}
        super().__init__({"pins": Out(wiring.Signature(COMMAND_PINS)), **refresher, **banks})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banks = [shared(DramBank, self.config.dram) for _ in range(DRAM_BANKS)]
        for n, bank in enumerate(banks):
            m.submodules[f"bank_{n}"] = bank
        open_, closed, may_close = Signal(DRAM_BANKS), Signal(DRAM_BANKS), Signal(DRAM_BANKS)
        m.d.comb += [
            open_.eq(Cat(bank.state == BankState.OPEN for bank in banks)),
            closed.eq(Cat(bank.state == BankState.CLOSED for bank in banks)),
            may_close.eq(Cat(bank.may_close for bank in banks)),
            self.may_close.eq(may_close.all()),
            self.closed.eq(closed.all()),
        ]
        writing = Signal()
        self._columns(m, banks, open_, writing)
        self._rows(m, banks, open_, closed, may_close, writing)
        return m

    def _columns(self, m: Module, banks: list[DramBank], open_: Value, writing: Signal) -> None:
        t, reads, writes = self.config.dram, self.reads, self.writes
        read, write, place = reads.column.valid, writes.column.valid, Signal(Place)
        may_read = ~writing & elapsed(m, "write_to_read", (write, t.cwl + 1 + t.wtr))
        may_write = writing & elapsed(m, "read_to_write", (read, t.rtw))
        working = (self.phase == Phase.WORKING) | (self.phase == Phase.ENDING)
        m.d.comb += [
            reads.column_banks.eq(Mux(working & may_read, open_, 0)),
            writes.column_banks.eq(Mux(working & may_write, open_, 0)),
            reads.column.ready.eq(1),
            writes.column.ready.eq(1),
            place.eq(Mux(writing, writes.column.payload.place, reads.column.payload.place)),
        ]
        for n, bank in enumerate(banks):
            chosen = place.bank == n
            m.d.comb += [bank.read.eq(read & chosen), bank.write.eq(write & chosen)]
        m.d.sync += self.pins.column_command.eq(ColumnCommand.NONE)
        for command, chosen in [(ColumnCommand.READ, read), (ColumnCommand.WRITE, write)]:
            with m.If(chosen):
                m.d.sync += self.pins.column_command.eq(command)
                m.d.sync += [
                    self.pins.column_bank.eq(place.bank),
                    self.pins.column.eq(place.column),
                ]

        # A turn ends when its kind runs out, or has kept the other waiting for long enough.
        depth = reads.depth
        quota = Mux(writing, depth, 2 * depth) if self.config.dram_batch_writes else 1
        served = Signal(range(2 * depth + 2))
        own = Mux(writing, writes.waiting, reads.waiting).any()
        other = Mux(writing, reads.waiting, writes.waiting).any()
        with m.If(other & (~own | (served + (read | write) >= quota))):
            m.d.sync += [writing.eq(~writing), served.eq(0)]
        with m.Elif(other):
            m.d.sync += served.eq(served + (read | write))

    def _rows(
        self,
        m: Module,
        banks: list[DramBank],
        open_: Value,
        closed: Value,
        may_close: Value,
        writing: Value,
    ) -> None:
        reads, writes = self.reads, self.writes
        activate, precharge, place = Signal(), Signal(), Signal(Place)
        may_activate = self._may_activate(m, activate)
        for window, turn, other in [(reads, ~writing, writes), (writes, writing, reads)]:
            wrong_row = open_ & may_close & ~window.hits
            candidates = wrong_row | Mux(may_activate, closed, 0)
            # Out of turn, a window gets the banks that the other has done with, once that has
            # no row left to open.
            other_is_set = ~(other.waiting & ~(other.hits & ~closed)).any()
            allowed = Mux(turn, -1, Mux(other_is_set & self.config.dram_reorder, ~other.waiting, 0))
            m.d.comb += window.row_banks.eq(
                Mux(self.phase == Phase.WORKING, candidates & allowed, 0)
            )
            with m.If(window.row.valid):
                m.d.comb += place.eq(window.row.payload)
            m.d.comb += [
                window.opened.valid.eq(self.pins.row_command == RowCommand.ACTIVATE),
                window.opened.payload.bank.eq(self.pins.row_bank),
                window.opened.payload.row.eq(self.pins.row),
            ]
        with m.If(reads.row.valid | writes.row.valid):
            m.d.comb += [activate.eq(closed.bit_select(place.bank, 1)), precharge.eq(~activate)]
            m.d.sync += [self.pins.row_bank.eq(place.bank), self.pins.row.eq(place.row)]
        for n, bank in enumerate(banks):
            m.d.comb += bank.activate.eq(activate & (place.bank == n))
            m.d.comb += bank.precharge.eq(precharge & (place.bank == n) | self.precharge_all)

        m.d.sync += self.pins.row_command.eq(RowCommand.NONE)
        for command, chosen in [
            (RowCommand.ACTIVATE, activate),
            (RowCommand.PRECHARGE, precharge),
            (RowCommand.PRECHARGE_ALL, self.precharge_all),
            (RowCommand.REFRESH, self.refresh),
        ]:
            with m.If(chosen):
                m.d.sync += self.pins.row_command.eq(command)

    def _may_activate(self, m: Module, activate: Value) -> Value:
        """Opening a row draws much current, so only four may be opened within tFAW."""
        t, turn = self.config.dram, Signal(range(_ACTIVATES_PER_FAW))
        m.d.sync += turn.eq(turn + activate)
        credits = Cat(
            elapsed(m, f"faw_{n}", (activate & (turn == n), t.faw))
            for n in range(_ACTIVATES_PER_FAW)
        )
        return credits.bit_select(turn, 1) & elapsed(m, "rrd", (activate, t.rrd))
