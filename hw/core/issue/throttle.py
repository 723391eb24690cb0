"""The throttle caps how hard a core works, and so how hot it gets.

What draws most power is issuing an instruction and starting a row through the systolic array. Each
of these costs credit, and credit trickles in at a rate that the host sets. A core in debt pauses
both. A light kernel never notices, and a heavy one slows down; neither computes anything else.
"""

from amaranth.hdl import Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.registers import THROTTLE_BITS, THROTTLE_COST
from warploom.hw.parts.bits import select

#: Credit saved while idle pays for at most this many instructions or rows at full speed.
BURST = 16


class Throttle(wiring.Component):
    """Allows ``rate / THROTTLE_COST`` instructions and rows a cycle. A ``rate`` of 0 is no limit.

    Latency: ``pause`` rises 1 cycle after the work that used up the credit.
    """

    rate: Signal  # The credit that comes in each cycle.
    issued: Signal  # An instruction issues.
    row_started: Signal  # A row enters the systolic array.
    pause: Signal  # The core is in debt, and must do neither.

    def __init__(self) -> None:
        work = dict.fromkeys(["issued", "row_started"], In(1))
        super().__init__({"rate": In(THROTTLE_BITS), **work, "pause": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        most = BURST * THROTTLE_COST
        credit = Signal(signed(most.bit_length() + 1))
        # What the core does is known late in the cycle, so each outcome is worked out beforehand.
        left = [credit + self.rate - work * THROTTLE_COST for work in range(3)]
        capped = [Mux(each > most, most, each) for each in left]
        with m.If(self.rate == 0):
            m.d.sync += credit.eq(0)
        with m.Else():
            m.d.sync += credit.eq(select(self.issued + self.row_started, capped))
        m.d.comb += self.pause.eq(credit < 0)
        return m
