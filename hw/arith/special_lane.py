"""One thread's exp2, log2, reciprocal and reciprocal square root: the math library's base.

A float's exponent is easy to deal with: negate it, halve it, or take it for the logarithm's whole
part. What is left is a smooth curve between 0 and 1, and a table holds a parabola for each short
stretch of that.

::

    1: reduce, look up  >  2, 3: evaluate the parabola  >  4: scale, normalise  >  5: round
"""

from dataclasses import replace
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, memory

from warploom.arch.operations import SpecialOp
from warploom.arch.special_tables import (
    FRACTION_BITS,
    OFFSET_BITS,
    VALUE_BITS,
    Curve,
    coefficients,
)
from warploom.hw.arith.floats import EXPONENT, SINGLE, Number, choose, unpack_format
from warploom.hw.arith.lane import Lane
from warploom.hw.arith.rounding import round_to_float
from warploom.hw.parts.choices import require_all
from warploom.hw.parts.wires import register, wire

_PARABOLA = data.StructLayout({"c0": VALUE_BITS + 1, "c1": signed(22), "c2": signed(14)})
_WHOLE_BITS = 8  # exp2 of anything beyond 2**8 is as good as zero or infinite.


class SpecialLane(Lane):
    """Every `SpecialOp`, within the errors in docs/numerics.md. The timing is `Lane`'s."""

    latency = 5

    def __init__(self) -> None:
        super().__init__(SpecialOp)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op, a = self.first_stage(m, "op", "a")
        x = unpack_format(a, SINGLE).held(m, "x")
        curve, fraction, whole = self._reduce(m, op, x)

        rows: list[Any] = [dict(zip(_PARABOLA.members, row, strict=True)) for row in coefficients()]
        m.submodules.table = table = memory.Memory(shape=_PARABOLA, depth=len(rows), init=rows)
        lookup = table.read_port()
        m.d.comb += lookup.addr.eq(Cat(fraction[OFFSET_BITS:], curve))
        t = register(m, "s2_t", fraction[:OFFSET_BITS])

        # Horner's rule, with one multiplication in each stage.
        parabola = _PARABOLA(lookup.data)
        slope = register(m, "s3_slope", parabola.c1 + (parabola.c2 * t).shift_right(OFFSET_BITS))
        c0, t = register(m, "s3_c0", parabola.c0), register(m, "s3_t", t)
        value = register(m, "s4_value", (c0 + (slope * t).shift_right(OFFSET_BITS))[:29])

        op, whole = register(m, "s4_op", op, 3), register(m, "s4_whole", whole, 3)
        result = self._assemble(m, op, x.delayed(m, "s4_x", 3), whole, value).held(m, "exact")
        m.d.comb += self.result.eq(round_to_float(m, result, cycles=1))
        return m

    def _reduce(self, m: Module, op: Value, x: Number) -> tuple[Value, Value, Value]:
        """Which curve, where on it, and the whole number that goes with its value."""
        # For exp2, x in fixed point.
        places = wire(m, "places", _WHOLE_BITS - 24 - x.exponent)
        size = x.significand.shift_left(_WHOLE_BITS + FRACTION_BITS - 24) >> places.as_unsigned()
        size = wire(m, "size", Mux(places < 0, 1 << _WHOLE_BITS + FRACTION_BITS, size))
        fixed = wire(m, "fixed", Mux(x.negative, -size, size))

        # For the others, x as (1 + fraction) * 2**power.
        x = x.normalised(m)
        power = wire(m, "power", x.exponent + 23)

        curve, fraction, whole = Signal(Curve), Signal(FRACTION_BITS), Signal(EXPONENT)
        m.d.comb += fraction.eq(x.significand[:23].shift_left(FRACTION_BITS - 23))
        rsqrt = Mux(power[0], Curve.RSQRT_ODD, Curve.RSQRT_EVEN)
        reductions = {
            SpecialOp.EXP2: [curve.eq(Curve.EXP2), Cat(fraction, whole).eq(fixed)],
            SpecialOp.LOG2: [curve.eq(Curve.LOG2), whole.eq(power)],
            SpecialOp.RCP: [curve.eq(Curve.RCP), whole.eq(-power)],
            SpecialOp.RSQRT: [curve.eq(rsqrt), whole.eq(-power.shift_right(1))],
        }
        require_all(SpecialOp, reductions, self)
        with m.Switch(op):
            for name, statements in reductions.items():
                with m.Case(name):
                    m.d.comb += statements
        return curve, fraction, whole

    def _assemble(self, m: Module, op: Value, x: Number, whole: Value, value: Value) -> Number:
        """``whole + value`` for the logarithm, else ``value * 2**whole``; and the special cases."""
        inverts = op.matches(SpecialOp.RCP, SpecialOp.RSQRT)
        needs_positive = op.matches(SpecialOp.LOG2, SpecialOp.RSQRT)
        scaled = Number(
            negative=x.negative & inverts,
            exponent=whole - VALUE_BITS,
            significand=Mux(inverts & x.infinite, 0, value),
            infinite=inverts & x.zero,
            nan=x.nan | (needs_positive & x.negative & ~x.zero),
        )
        total = wire(m, "logarithm", whole[:9].as_signed().shift_left(VALUE_BITS) + value)
        logarithm = replace(
            scaled,
            negative=total < 0,
            exponent=Const(-VALUE_BITS),
            significand=abs(total),
            infinite=x.zero | x.infinite,
        )
        return choose(op == SpecialOp.LOG2, logarithm, scaled)
