"""A plain FP32 adder, for atomic additions, which happen beside the memory and not in a lane."""

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.arith.floats import SINGLE, add_singles, unpack_format
from warploom.hw.arith.rounding import round_to_float


class FloatAdd(wiring.Component):
    """``result`` is ``a + b`` to nearest even, with subnormals.

    Latency: 2 cycles. It compares the exponents, adds, and rounds, each in a cycle of its own.
    """

    latency = 2

    a: Signal  # An FP32 number.
    b: Signal  # Another.
    result: Signal  # Their sum.

    def __init__(self) -> None:
        super().__init__({"a": In(32), "b": In(32), "result": Out(32)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        x, y = unpack_format(self.a, SINGLE), unpack_format(self.b, SINGLE)
        total = add_singles(m, x, y, cycles=1).held(m, "sum", "sync")
        m.d.comb += self.result.eq(round_to_float(m, total))
        return m
