"""Finds room for a block in the register file, or in shared or accumulator memory."""

from amaranth.hdl import Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import GRANULES
from warploom.hw.parts.bits import first_set


class FirstFit(wiring.Component):
    """The first run of ``count`` granules that are not ``used``, combinationally."""

    used: Signal  # The granules that other blocks hold.
    count: Signal  # How many are wanted.
    fits: Signal  # There is such a run.
    base: Signal  # Its first granule.
    claim: Signal  # The run, as a mask.

    def __init__(self) -> None:
        inputs = {"used": In(GRANULES), "count": In(range(GRANULES + 1))}
        outputs = {"fits": Out(1), "base": Out(range(GRANULES)), "claim": Out(GRANULES)}
        super().__init__(inputs | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Bit p of `run` says that 1, 2, 4... granules are free from p on. Chaining the runs that
        # the bits of `count` name gives the places where all of it fits.
        run: Value = ~self.used
        places: Value = Const(2**GRANULES - 1)
        for bit in range(len(self.count)):
            length = 1 << bit
            rest_fits = Mux(self.count[:bit].any(), places.shift_right(length), places)
            chained, doubled = Signal(GRANULES), Signal(GRANULES)
            m.d.comb += chained.eq(Mux(self.count[bit], run & rest_fits, places))
            m.d.comb += doubled.eq(run & run.shift_right(length))
            places, run = chained, doubled

        ones = ~(Const(2**GRANULES - 1) << self.count)[:GRANULES]
        m.d.comb += [
            self.fits.eq(places.any()),
            self.base.eq(first_set(places)),
            self.claim.eq(ones << self.base),
        ]
        return m
