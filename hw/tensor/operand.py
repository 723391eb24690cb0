"""An operand of the array, taken apart once at the edge so that no cell has to do it.

FP16, BF16, TF32 and INT8 all become a sign and an 11-bit magnitude, and so share the cells'
multipliers. What BF16 and TF32 cost is their range: wider exponents, and sums that can overflow or
be subnormal.

Operands travel in *slots* of 16 bits. A TF32 fills two slots that follow each other along k, its
low half first. The second slot becomes the operand and the first a zero. So a cell adds half as
many products of TF32 at once, as NVIDIA's do.
"""

from dataclasses import dataclass

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from warploom.arch.operations import MmaFormat
from warploom.hw.arith.floats import HALF
from warploom.hw.parts.choices import require_all

POINT = 10  # Bits of a significand below its binary point.
#: Past the end of k, activations are +0 and weights this. Their product is -0, the one value that
#: changes no sum at all: +0 would turn a sum of -0 into +0.
HALF_MINUS_ZERO = 0x8000
BFLOAT = data.StructLayout({"fraction": 7, "exponent": 8, "negative": 1})
TF32 = data.StructLayout({"ignored": 13, "fraction": 10, "exponent": 8, "negative": 1})


@dataclass(frozen=True)
class Operands:
    """How an array holds its operands, with or without ``bf16``."""

    bf16: bool

    @property
    def bias(self) -> int:
        """So large that a zero, with exponent 0, never sets a cell's alignment."""
        return 512 if self.bf16 else 64

    @property
    def layout(self) -> data.StructLayout:
        """Infinity is ``special`` with significand 1, and NaN with 0: as if infinity times zero."""
        exponent = range(2 * self.bias)
        return data.StructLayout(
            {"significand": 1 + POINT, "exponent": exponent, "negative": 1, "special": 1}
        )

    def decode(self, m: Module, name: str, mode: data.View, bits: Value, pair: Value) -> data.View:
        """The operand in a slot of ``bits``. An INT8 is in their low half.

        ``pair`` is the TF32 that ends in this slot, or a zero if one begins here.
        """
        built = [MmaFormat.INT8, MmaFormat.BF16, MmaFormat.TF32, MmaFormat.FP16]
        require_all(MmaFormat, built, self)
        operand, byte = Signal(self.layout, name=name), bits[:8]
        with m.If(mode.format == MmaFormat.INT8):
            negative = byte[7] & ~mode.unsigned
            m.d.comb += [
                operand.significand.eq(Mux(negative, -byte, byte)[:8]),
                operand.exponent.eq(self.bias),
                operand.negative.eq(negative),
            ]
        if self.bf16:
            with m.Elif(mode.format == MmaFormat.BF16):
                self._decode_float(m, operand, BFLOAT(bits))
            with m.Elif(mode.format == MmaFormat.TF32):
                self._decode_float(m, operand, TF32(pair))
        with m.Else():
            self._decode_float(m, operand, HALF(bits))
        return operand

    def _decode_float(self, m: Module, operand: data.View, x: data.View) -> None:
        normal, special = x.exponent.any(), x.exponent.all()
        digits = Cat(Const(0, POINT - len(x.fraction)), x.fraction, normal)
        exponent = (x.exponent | ~normal) + (self.bias - ((1 << len(x.exponent) - 1) - 1))
        m.d.comb += [
            operand.significand.eq(Mux(special, x.fraction == 0, digits)),
            operand.exponent.eq(Mux(normal | x.fraction.any(), exponent, 0)),
            operand.negative.eq(x.negative),
            operand.special.eq(special),
        ]
