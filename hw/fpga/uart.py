"""A serial line: a low start bit, eight data bits from the lowest up, and a high stop bit."""

from fractions import Fraction

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.ports import flow

_FRAME_BITS = 10


def _bit_clock(m: Module, cycles: Fraction, running: Value, head_start: Fraction) -> Value:
    """Pulses once in ``cycles``, which need not be whole, while ``running``."""
    whole, step = cycles.numerator, cycles.denominator
    phase = Signal(range(whole))
    pulse = phase + step >= whole
    advanced = phase + step - Mux(pulse, whole, 0)
    m.d.sync += phase.eq(Mux(running, advanced, int(head_start * whole)))
    return running & pulse


class Transmitter(wiring.Component):
    """Sends each byte on ``line``, at one bit in ``cycles``."""

    bytes: stream.Interface  # What to send.
    line: Signal  # The wire; high when idle.

    def __init__(self, cycles: Fraction) -> None:
        self.cycles = cycles
        super().__init__({"bytes": In(stream.Signature(8)), "line": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        left, bits = Signal(range(_FRAME_BITS + 1)), Signal(8)
        m.d.comb += self.bytes.ready.eq(left == 0)
        with m.If(_bit_clock(m, self.cycles, left != 0, Fraction(0))):
            m.d.sync += [Cat(self.line, bits).eq(Cat(bits, 1)), left.eq(left - 1)]
        with m.If(self.bytes.valid & self.bytes.ready):
            m.d.sync += [self.line.eq(0), bits.eq(self.bytes.payload), left.eq(_FRAME_BITS)]
        return m


class Receiver(wiring.Component):
    """Samples each bit of ``line`` in its middle. A byte without its stop bit is dropped."""

    line: Signal  # The wire; high when idle.
    bytes: stream.Interface  # What has come.

    def __init__(self, cycles: Fraction) -> None:
        self.cycles = cycles
        super().__init__({"line": In(1, init=1), "bytes": Out(flow(8))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # The line knows nothing of our clock, so a register gets a cycle to settle.
        unsettled, level = Signal(init=1), Signal(init=1)
        m.d.sync += [unsettled.eq(self.line), level.eq(unsettled)]

        left, byte = Signal(range(_FRAME_BITS + 1)), self.bytes.payload
        sample = _bit_clock(m, self.cycles, left != 0, Fraction(1, 2) + 1 / self.cycles)
        with m.If((left == 0) & ~level):
            m.d.sync += left.eq(_FRAME_BITS)
        with m.Elif(sample & (left == _FRAME_BITS) & level):  # A glitch, and no start bit.
            m.d.sync += left.eq(0)
        with m.Elif(sample):
            m.d.sync += [left.eq(left - 1), byte.eq(Cat(byte[1:], level))]
            m.d.comb += self.bytes.valid.eq((left == 1) & level)
        return m
