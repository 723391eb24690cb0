"""The DRAM controller breaks no timing, whatever comes in on AXI.

The proof is in two halves. The controller keeps the timings with any request windows that make only
proper offers; and a real window makes no others.
"""

from dataclasses import replace
from functools import partial
from unittest import mock

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from warploom.arch.config import DRAM_BANKS, Config, DramTiming
from warploom.hw.memory import dram_controller
from warploom.hw.memory.dram_bank import DramBank
from warploom.hw.memory.dram_controller import DramController
from warploom.hw.memory.dram_pins import ColumnCommand, RowCommand
from warploom.hw.memory.dram_queue import RequestQueue
from warploom.hw.memory.dram_refresh import Refresher
from warploom.hw.memory.dram_scheduler import DramScheduler
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.sharing import ports_of
from warploom.tb.formal.bugs import Bug
from warploom.tb.formal.proof import Monitor, Proof

#: Short, for the solver's sake, and such that each rule is the one that holds some command back.
SHORT = DramTiming(
    cl=2, cwl=1, rcd=3, rp=3, ras=6, rrd=2, faw=10, wr=2, wtr=2, rtp=3, rtw=4, rfc=4, refi=48
)


def _proper_offers(window: RequestQueue) -> dict[str, Value]:
    column, row = window.column, window.row
    may_serve = window.column_banks & window.hits & window.waiting
    return {
        "column_is_allowed": ~column.valid | may_serve.bit_select(column.payload.place.bank, 1),
        "empty_offers_nothing": ~window.empty | ~(column.valid | row.valid),
    }


def window(depth: int, monitor: Monitor) -> None:
    """A real window makes only proper offers, if only what it has served is said to finish."""
    block, under_way = monitor.examine(RequestQueue(depth, reorder=True)), Signal(depth)
    served = one_hot(block.column.payload.slot, depth, block.column.valid & block.column.ready)
    finished = one_hot(block.finished.payload, depth, block.finished.valid)
    monitor.m.d.sync += under_way.eq(under_way & ~finished | served)
    monitor.assume("only_the_served_finish", (finished & ~under_way) == 0)
    for name, holds in _proper_offers(block).items():
        monitor.claim(name, holds)
    monitor.cover("serves_while_full", served.any() & under_way.any() & ~block.put.ready)


class _AnyWindow(RequestQueue):
    """Its outputs are whatever the solver likes, among the proper offers."""

    def __init__(self, monitor: Monitor, depth: int, reorder: bool) -> None:
        super().__init__(depth, reorder)
        outputs = [signal for signal, flow in ports_of(self).values() if flow == Out]
        monitor.m.d.comb += [signal.eq(monitor.free(len(signal))) for signal in outputs]
        for name, holds in _proper_offers(self).items():
            monitor.assume(f"{name}{len(monitor.statements('assume'))}", holds)

    def elaborate(self, platform: object) -> Module:
        return Module()


def controller(timing: DramTiming, monitor: Monitor) -> None:
    """The rules of ``verilog/dram_device.v``, for any one bank, read off the pins."""
    block = DramController(replace(Config(), dram=timing))
    m, t, pins, bank = monitor.m, timing, block.dram, monitor.fixed(DRAM_BANKS)
    with mock.patch.object(dram_controller, "RequestQueue", partial(_AnyWindow, monitor)):
        m.submodules.block = block.elaborate(None)
    vars(block)["_MustUse__used"] = True
    monitor.leave_open(block)

    def rule(name: str, first: Value, cycles: int, second: Value) -> None:
        history = Signal(cycles - 1, name=f"since_{name}")  # A one for each cycle still to wait.
        m.d.sync += history.eq(Mux(first, -1, history[1:]))
        monitor.claim(name, ~history[:1].any(), when=second)

    activates, refreshes = (
        pins.row_command == c for c in (RowCommand.ACTIVATE, RowCommand.REFRESH)
    )
    reads, writes = (pins.column_command == c for c in (ColumnCommand.READ, ColumnCommand.WRITE))
    any_command = Cat(pins.row_command, pins.column_command).any()
    opens, here = activates & (pins.row_bank == bank), pins.column_bank == bank
    closes = (pins.row_command == RowCommand.PRECHARGE) & (pins.row_bank == bank)
    closes |= pins.row_command == RowCommand.PRECHARGE_ALL
    column, is_open = (reads | writes) & here, Signal()
    m.d.sync += is_open.eq(opens | is_open & ~closes)

    monitor.claim("columns_of_open_banks", is_open & ~closes, when=column)
    monitor.claim("only_closed_banks_open_or_refresh", ~is_open, when=opens | refreshes)
    rule("rcd", opens, t.rcd, column)
    rule("ras", opens, t.ras, closes)
    rule("rp", closes, t.rp, opens | refreshes)
    rule("rtp", reads & here, t.rtp, closes)
    rule("wr", writes & here, t.cwl + 1 + t.wr, closes)
    rule("rrd", activates, t.rrd, activates)
    rule("wtr", writes, t.cwl + 1 + t.wtr, reads)
    rule("rtw", reads, t.rtw, writes)
    rule("rfc", refreshes, t.rfc, any_command)
    turn = Signal(2)  # Every fourth ACTIVATE has the same turn.
    m.d.sync += turn.eq(turn + activates)
    for n in range(4):
        rule(f"faw{n}", activates & (turn == n), t.faw, activates & (turn == n))

    _refreshes_in_each_period(monitor, t, refreshes)

    has_read, has_written = Signal(), Signal()
    m.d.sync += has_read.eq(has_read | reads & here)
    m.d.sync += has_written.eq(has_written | writes & here)
    monitor.cover("reads_writes_and_opens_again", has_read & has_written & opens)


def _refreshes_in_each_period(monitor: Monitor, t: DramTiming, refreshes: Value) -> None:
    """The first period begins when start-up has waited out the longest timing, here tFAW."""
    left, refreshed = Signal(range(t.refi), init=t.faw), Signal(init=1)
    monitor.m.d.sync += left.eq(Mux(left == 0, t.refi - 1, left - 1))
    monitor.m.d.sync += refreshed.eq(refreshes | refreshed & (left != 0))
    monitor.claim("refi", refreshed, when=left == 0)


def _hasty(block: type[wiring.Component], timing: str, claim: str = "") -> Bug:
    """A block that is built for one timing a cycle shorter than the DRAM's."""
    wrong = replace(SHORT, **{timing: getattr(SHORT, timing) - 1})

    def fault(_outside: object, inside: DramBank | DramScheduler | Refresher) -> None:
        if isinstance(inside, DramScheduler):
            inside.config = replace(inside.config, dram=wrong)
        else:
            inside.timing = wrong

    return Bug(block, f"waits a cycle less than t{timing.upper()}", claim or timing, fault)


_BUGS = (
    *(_hasty(DramBank, timing) for timing in ("rcd", "ras", "rp", "rtp", "wr")),
    *(_hasty(DramScheduler, timing) for timing in ("wtr", "rtw", "rrd")),
    _hasty(DramScheduler, "faw", "faw0"),
    _hasty(Refresher, "rfc"),
    Bug(Refresher, "gives no REFRESH", "refi", lambda outside, _: outside.refresh.eq(0)),
)

_ANY_BANK = Bug(
    RequestQueue,
    "offers a column of any bank",
    "column_is_allowed",
    lambda _, inside: inside.column_banks.eq(-1),
)

PROOFS = [
    Proof("window4", "its `RequestQueue` of 4", partial(window, 4), (_ANY_BANK,)),
    Proof(
        "dram_short",
        "`DramController`, short timings",
        partial(controller, SHORT),
        _BUGS,
        depth=120,
        bounded=(("ras", 32), ("refi", 110)),
        apart=("faw", "rcd", "rp", "rtp", "columns", "only"),
        thorough=("wr",),
    ),
]
