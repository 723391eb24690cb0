"""One thread's floating-point odd jobs: signs, comparisons, and changes of format."""

from dataclasses import replace

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, ValueLike

from warploom.arch.operations import ConvertOp, Rounding
from warploom.hw.arith.floats import (
    HALF_BOX,
    HALF_NAN,
    SINGLE,
    SINGLE_NAN,
    Number,
    choose,
    unbox,
    unpack,
    unpack_format,
)
from warploom.hw.arith.lane import Lane
from warploom.hw.arith.rounding import round_to_float, rounds_up
from warploom.hw.arith.shifters import shift_right_sticky
from warploom.hw.parts.choices import require_all
from warploom.hw.parts.wires import register, wire


def _box(value: Value) -> Value:
    return Cat(value[:16], HALF_BOX)


class ConvertLane(Lane):
    """Every `ConvertOp`. The timing is `Lane`'s.

    Stage 1 finishes whatever needs no rounding. Stage 2 shifts, and stage 3 rounds, to a float or
    to an integer.
    """

    def __init__(self) -> None:
        super().__init__(ConvertOp)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op, a, b, half, rounding = self.first_stage(m, "op", "a", "b", "half", "rounding")
        packs = wire(m, "packs", op == ConvertOp.PACK)
        x = unpack(m, "x", a, (half ^ (op == ConvertOp.RESIZE)) & ~packs)
        exact = Signal(32)
        results = self._exact(m, op, a, b, half, x)
        with m.Switch(op):
            for ops, value in results.items():
                with m.Case(*ops):
                    m.d.comb += exact.eq(value)

        negative = (op == ConvertOp.FROM_INT) & a[31]
        whole = Number(negative, Const(0), Mux(negative, -a, a)[:32], Const(0), Const(0))
        from_whole = op.matches(ConvertOp.FROM_INT, ConvertOp.FROM_UINT)
        x = choose(from_whole, whole, x.widened(8)).held(m, "s2_x", "sync")
        y = unpack_format(register(m, "s2_b", b), SINGLE).held(m, "s2_y")
        op, exact = register(m, "s2_op", op), register(m, "s2_exact", exact)
        half = register(m, "s2_half", half | packs)
        rounding = register(m, "s2_rounding", Mux(packs, Rounding.NEAREST_EVEN, rounding))

        as_float = wire(m, "as_float", round_to_float(m, x, half, rounding, cycles=1))
        upper = round_to_float(m, y, half=1, cycles=1)
        as_integer = self._to_integer(m, x, op == ConvertOp.TO_INT, rounding)
        rounded = {
            (ConvertOp.FROM_INT, ConvertOp.FROM_UINT, ConvertOp.RESIZE): as_float,
            (ConvertOp.PACK,): Cat(as_float[:16], upper[:16]),
            (ConvertOp.TO_INT, ConvertOp.TO_UINT): as_integer,
        }
        require_all(ConvertOp, [each for ops in [*results, *rounded] for each in ops], self)
        op, exact = register(m, "s3_op", op), register(m, "s3_exact", exact)
        s4_result = Signal(32, reset_less=True)
        with m.Switch(op):
            for ops, value in rounded.items():
                with m.Case(*ops):
                    m.d.sync += s4_result.eq(value)
            with m.Default():  # Stage 1 has finished it.
                m.d.sync += s4_result.eq(exact)
        m.d.comb += self.result.eq(s4_result)
        return m

    def _exact(
        self, m: Module, op: Value, a: Value, b: Value, half: Value, x: Number
    ) -> dict[tuple[ConvertOp, ...], ValueLike]:
        y = unpack(m, "y", b, half)
        p, q = (wire(m, "boxed", Mux(half, _box(unbox(bits)), bits)) for bits in (a, b))

        sign = Mux(op == ConvertOp.SGNJX, x.negative, op == ConvertOp.SGNJN) ^ y.negative
        signed = Mux(half, _box(Cat(p[:15], sign)), Cat(p[:31], sign))

        # Floats of one sign are ordered as their bits are, backwards if negative. -0 is below +0.
        below = wire(m, "below", Mux(x.negative == y.negative, (p < q) ^ x.negative, x.negative))
        equal, ordered = wire(m, "equal", (p == q) | (x.zero & y.zero)), ~(x.nan | y.nan)
        take_p = y.nan | (~x.nan & (below ^ (op == ConvertOp.MAX)))
        nan = Mux(half, _box(Const(HALF_NAN, 16)), SINGLE_NAN)

        normal, quiet = x.significand[23], x.significand[22]
        kinds = Cat(x.zero, ~normal & ~x.zero, normal & ~x.infinite, x.infinite)
        number_class = Mux(x.negative, kinds[::-1], kinds.shift_left(4))
        return {
            (ConvertOp.SGNJ, ConvertOp.SGNJN, ConvertOp.SGNJX): signed,
            (ConvertOp.MIN, ConvertOp.MAX): Mux(x.nan & y.nan, nan, Mux(take_p, p, q)),
            (ConvertOp.EQ,): ordered & equal,
            (ConvertOp.LT,): ordered & below & ~equal,
            (ConvertOp.LE,): ordered & (below | equal),
            (ConvertOp.CLASS,): Mux(x.nan, Cat(~quiet, quiet).shift_left(8), number_class),
            (ConvertOp.MOVE_TO_INT,): Mux(half, a[:16].as_signed(), a),
            (ConvertOp.MOVE_FROM_INT,): Mux(half, _box(a), a),
        }

    def _to_integer(self, m: Module, x: Number, signed: Value, rounding: Value) -> Value:
        """What does not fit becomes the nearest integer that does; NaN becomes the largest."""
        x = replace(x, negative=x.negative & ~x.nan)
        kept = shift_right_sticky(m, x.significand.shift_left(2), (-x.exponent).as_unsigned())

        kept, x = register(m, "s3_kept", kept), x.held(m, "s3_x", "sync")
        signed, rounding = register(m, "s3_signed", signed), register(m, "s3_rounding", rounding)
        size = wire(m, "whole", kept[2:] + rounds_up(rounding, x.negative, kept))
        limit = Mux(signed, 2**31 - 1 + x.negative, Mux(x.negative, 0, 2**32 - 1))
        too_large = x.nan | x.infinite | (x.exponent > 0) | (size > limit)
        return wire(m, "as_integer", Mux(too_large, limit, Mux(x.negative, -size, size))[:32])
