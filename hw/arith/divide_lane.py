"""One thread's division and square root, by the long method taught in school.

Each step finds two bits of the answer, a digit from 0 to 3. It brings down the next two bits (for a
root, the next four), and subtracts the largest multiple of the divisor that fits. For a root, the
divisor is made from the answer so far: a digit d after an answer a adds (8a + d) * d to its square.
"""

from dataclasses import replace

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import DivideOp
from warploom.hw.arith.floats import Number, choose, unpack
from warploom.hw.arith.lane import Lane
from warploom.hw.arith.rounding import round_to_float
from warploom.hw.arith.shifters import normalise
from warploom.hw.parts.choices import require_all
from warploom.hw.parts.wires import wire

_BITS = 4  # Of the answer, in a cycle: two steps.
_FLOAT_BITS = 28  # 24 bits and the guard bit, even after a leading zero.
_FLOATS = [DivideOp.FDIV, DivideOp.FSQRT]
_QUOTIENTS = [DivideOp.DIV, DivideOp.DIVU]
_REMAINDERS = [DivideOp.REM, DivideOp.REMU]


class DivideLane(Lane):
    """Every `DivideOp`. ``start`` takes the inputs; ``done`` is low until ``result`` holds.

    Latency: 9 cycles for floats. For integers, 2 and one for every 4 bits of the dividend.
    Throughput: one operation at a time. ``result`` and ``done`` stay until the next ``start``.
    """

    start: Signal  # Takes the operands, and begins.
    done: Signal  # The result holds.

    def __init__(self) -> None:
        super().__init__(DivideOp, start=In(1), done=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        require_all(DivideOp, [*_FLOATS, *_QUOTIENTS, *_REMAINDERS], self)
        ports = [self.op, self.a, self.b, self.half, self.rounding]
        op, a, b, half, rounding = [Signal.like(port, name_suffix="_held") for port in ports]
        with m.If(self.start):
            m.d.sync += Cat(op, a, b, half, rounding).eq(Cat(ports))

        root, floating = op == DivideOp.FSQRT, op.matches(*_FLOATS)
        x = unpack(m, "x", a, half).normalised(m).held(m, "x_normal")
        y = unpack(m, "y", b, half).normalised(m).held(m, "y_normal")
        signed = op.matches(DivideOp.DIV, DivideOp.REM)
        a_negative, b_negative = signed & a[31], signed & b[31]
        dividend, skipped = normalise(m, wire(m, "size", Mux(a_negative, -a, a)[:32]), _BITS)

        pending, remainder, answer, divisor = Signal(32), Signal(32), Signal(32), Signal(32)
        cycles, preparing = Signal(range(32 // _BITS + 1)), Signal()
        stepped = pending, remainder, answer
        for _ in range(_BITS // 2):
            stepped = self._step(m, root, divisor, *stepped)

        m.d.sync += preparing.eq(self.start)
        m.d.comb += self.done.eq(~preparing & (cycles == 0))
        with m.If(preparing):
            m.d.sync += [answer.eq(0), remainder.eq(0), cycles.eq(_FLOAT_BITS // _BITS)]
            with m.If(root):  # Only an even exponent can be halved.
                m.d.sync += pending.eq(x.significand.shift_left(8) >> x.exponent[0])
            with m.Elif(floating):
                m.d.sync += Cat(pending, remainder).eq(x.significand.shift_left(31))
                m.d.sync += divisor.eq(y.significand)
            with m.Else():
                m.d.sync += [pending.eq(dividend), cycles.eq(32 // _BITS - skipped)]
                m.d.sync += divisor.eq(Mux(b_negative, -b, b))
        with m.Elif(cycles != 0):
            m.d.sync += [
                old.eq(new) for old, new in zip((pending, remainder, answer), stepped, strict=True)
            ]
            m.d.sync += cycles.eq(cycles - 1)

        # All of a float but its digits is known early, and waits in registers.
        scale = choose(root, self._root(x), self._quotient(x, y)).held(m, "scale", "sync")
        digits = Cat(remainder.any(), answer[:_FLOAT_BITS])
        real = replace(scale, significand=wire(m, "digits", Mux(scale.significand, digits, 0)))
        rounded = round_to_float(m, real, half, rounding)
        with m.If(floating):
            m.d.comb += self.result.eq(rounded)
        with m.Elif(op.matches(*_REMAINDERS)):
            m.d.comb += self.result.eq(Mux(a_negative, -remainder, remainder))
        with m.Else():
            m.d.comb += self.result.eq(Mux(b, Mux(a_negative ^ b_negative, -answer, answer), -1))
        return m

    def _step(
        self,
        m: Module,
        root: Value,
        divisor: Value,
        pending: Value,
        remainder: Value,
        answer: Value,
    ) -> tuple[Value, Value, Value]:
        pair = Cat(pending, remainder)
        pending = Mux(root, pending.shift_left(4), pending.shift_left(2))[:32]
        brought_down = wire(m, "brought_down", Mux(root, pair[28:62], pair[30:]))

        # All three multiples are tried side by side.
        digit, left = Const(0, 2), brought_down
        for times in (1, 2, 3):
            trial = wire(m, "trial", Mux(root, Cat(Const(times, 3), answer[:29]), divisor))
            rest = wire(m, "rest", brought_down - times * trial)
            digit, left = Mux(rest < 0, digit, times), Mux(rest < 0, left, rest)
        answer = Cat(digit, answer[:30])
        return wire(m, "to_come", pending), wire(m, "left", left[:32]), wire(m, "so_far", answer)

    def _quotient(self, x: Number, y: Number) -> Number:
        """What the digits' last place is worth; likewise `_root`."""
        return Number(
            negative=x.negative ^ y.negative,
            exponent=x.exponent - y.exponent - _FLOAT_BITS,
            significand=~y.infinite,
            infinite=x.infinite | y.zero,
            nan=x.nan | y.nan | (x.zero & y.zero) | (x.infinite & y.infinite),
        )

    def _root(self, x: Number) -> Number:
        exponent = (x.exponent + 25).shift_right(1) - (_FLOAT_BITS + 1)
        return Number(x.negative, exponent, Const(1), x.infinite, x.nan | (x.negative & ~x.zero))
