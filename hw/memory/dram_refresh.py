"""Refresh: DRAM cells leak, so every few microseconds all work stops and they are recharged."""

from amaranth.hdl import Module, Signal
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import DramTiming


class Phase(enum.Enum, shape=3):
    """Where the DRAM stands between one refresh and the next."""

    STARTING = 0  # After a reset: whatever the DRAM was doing gets time to end.
    CLOSING = 1
    CLOSED = 2
    REFRESHING = 3
    WORKING = 4
    ENDING = 5  # A row opened now could not be closed in time.


class Refresher(wiring.Component):
    """Closes all banks and refreshes them, after a reset and then once in every tREFI.

    The commands are the pulses ``precharge_all`` and ``refresh``. ``ready`` rises a fixed time
    after reset, so the phase of refresh is the same in every run.
    """

    may_close: Signal  # All banks may be precharged.
    closed: Signal  # All banks are closed.
    precharge_all: Signal  # Closes them.
    refresh: Signal  # Refreshes them.
    phase: Signal  # Where the DRAM stands between two refreshes.
    ready: Signal  # The first refresh after reset is over.

    def __init__(self, timing: DramTiming) -> None:
        self.timing = timing
        commands = {"precharge_all": Out(1), "refresh": Out(1)}
        status = {"phase": Out(Phase), "ready": Out(1)}
        super().__init__({"may_close": In(1), "closed": In(1), **commands, **status})

    def elaborate(self, platform: object) -> Module:
        m, t = Module(), self.timing
        longest = max(t.rfc, t.ras, t.rtp, t.cwl + 1 + t.wr, t.faw, t.rrd, t.rtw, t.cwl + 1 + t.wtr)
        due = Signal(range(max(t.refi, longest + 1)), init=longest)
        refreshing = Signal(range(t.rfc))
        m.d.sync += [due.eq(due - 1), refreshing.eq(refreshing - 1)]
        with m.If(due == 0):
            m.d.sync += due.eq(t.refi - 1)

        with m.Switch(self.phase):
            with m.Case(Phase.STARTING, Phase.ENDING), m.If(due == 0):
                m.d.sync += self.phase.eq(Phase.CLOSING)
            with m.Case(Phase.CLOSING), m.If(self.may_close):
                m.d.comb += self.precharge_all.eq(1)
                m.d.sync += self.phase.eq(Phase.CLOSED)
            with m.Case(Phase.CLOSED), m.If(self.closed):
                m.d.comb += self.refresh.eq(1)
                m.d.sync += [self.phase.eq(Phase.REFRESHING), refreshing.eq(max(t.rfc - 2, 0))]
            with m.Case(Phase.REFRESHING), m.If(refreshing == 0):
                m.d.sync += [self.phase.eq(Phase.WORKING), self.ready.eq(1)]
            with m.Case(Phase.WORKING), m.If(due <= max(t.ras - t.rtp, 1)):
                m.d.sync += self.phase.eq(Phase.ENDING)
        return m
