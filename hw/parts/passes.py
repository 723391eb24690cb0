"""Serving many threads with few lanes: a *pass* takes as many of them as there are lanes."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.bits import encode, lowest_bit


class Passes(wiring.Component):
    """Steps through the parts of ``mask``, each ``width`` lanes wide, and skips the empty ones.

    ``index``, ``part`` and ``last`` follow ``mask`` combinationally. ``step`` moves to the next
    part, or after the last one back to the first.
    """

    mask: Signal  # The active threads.
    step: Signal  # This pass is over.
    index: Signal  # The number of this pass.
    part: Signal  # The active threads in it.
    last: Signal  # No later pass has any.

    def __init__(self, lanes: int, width: int) -> None:
        self.count, self.width = lanes // width, width
        outputs = {"index": Out(range(self.count)), "part": Out(width), "last": Out(1)}
        super().__init__({"mask": In(lanes), "step": In(1)} | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self.count == 1:
            m.d.comb += [self.part.eq(self.mask), self.last.eq(1)]
            return m

        done, left = Signal(self.count), Signal(self.count)
        occupied = Cat(self.mask.word_select(n, self.width).any() for n in range(self.count))
        current = lowest_bit(left)
        m.d.comb += [
            left.eq(occupied & ~done),
            self.index.eq(encode(current)),
            self.part.eq(self.mask.word_select(self.index, self.width)),
            self.last.eq(left == current),
        ]
        with m.If(self.step):
            m.d.sync += done.eq(Mux(self.last, 0, done | current))
        return m
