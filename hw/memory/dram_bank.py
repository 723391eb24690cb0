"""What the controller knows of one bank of the DRAM: is a row open, and what may come next.

CLOSED --activate--> OPENING --tRCD--> OPEN --precharge--> CLOSING --tRP--> CLOSED
"""

from amaranth.hdl import Assert, Module, Signal, Value, ValueLike
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import DramTiming
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.replacing import replaceable


class BankState(enum.Enum, shape=2):
    """The state of a bank's row buffer."""

    CLOSED = 0
    OPENING = 1
    OPEN = 2
    CLOSING = 3


def elapsed(m: Module, name: str, *waits: tuple[ValueLike, int]) -> Value:
    """High unless one of the events happened less than its number of cycles ago."""
    left = Signal(range(max(cycles for _, cycles in waits)), name=name)
    with m.If(left.any()):
        m.d.sync += left.eq(left - 1)
    for event, cycles in sorted(waits, key=lambda wait: wait[1]):
        with m.If(event), m.If(left < cycles):
            m.d.sync += left.eq(cycles - 1)
    return ~left.any()


class DramBank(wiring.Component):
    """Follows the commands to one bank, each of which is an input that is high for a cycle.

    The bank may be activated while CLOSED, read or written while OPEN, and precharged while
    ``may_close``. The outputs come from registers alone.
    """

    activate: Signal  # A row is being opened.
    precharge: Signal  # The row is being closed.
    read: Signal  # A column is being read.
    write: Signal  # A column is being written.
    state: Signal  # Where the row buffer stands.
    may_close: Signal  # The timings allow a precharge.

    def __init__(self, timing: DramTiming) -> None:
        self.timing = timing
        commands = {name: In(1) for name in ("activate", "precharge", "read", "write")}
        super().__init__({**commands, "state": Out(BankState), "may_close": Out(1)})

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m, t, state = Module(), self.timing, self.state
        # The state changes a cycle after the wait ends.
        opening, closing = (self.activate, max(t.rcd - 1, 1)), (self.precharge, max(t.rp - 1, 1))
        changed = elapsed(m, "changing", opening, closing)
        with m.If(self.activate):
            m.d.sync += state.eq(BankState.OPENING)
        with m.Elif(self.precharge):
            m.d.sync += state.eq(BankState.CLOSING)
        with m.Elif(changed & (state == BankState.OPENING)):
            m.d.sync += state.eq(BankState.OPEN)
        with m.Elif(changed & (state == BankState.CLOSING)):
            m.d.sync += state.eq(BankState.CLOSED)

        # Reading a row drains its cells, and they need time to be charged again.
        waits = (self.activate, t.ras), (self.read, t.rtp), (self.write, t.cwl + 1 + t.wr)
        restored = elapsed(m, "restoring", *waits)
        m.d.comb += self.may_close.eq(restored & (state != BankState.OPENING))
        m.d.sync += Assert(~self.activate | (state == BankState.CLOSED), "the bank is not closed")
        m.d.sync += [
            Assert(
                implies(self.read | self.write, state == BankState.OPEN), "the bank has no open row"
            ),
            Assert(
                implies(self.precharge, self.may_close), "a row is closed before it is restored"
            ),
        ]
        return m
