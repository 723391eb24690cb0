"""One thread's integer arithmetic: most of it addresses, indices and loop counters."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, ValueLike

from warploom.arch.operations import IntOp
from warploom.hw.arith.lane import Lane
from warploom.hw.parts.choices import require_all
from warploom.hw.parts.wires import register, wire

Results = dict[IntOp, ValueLike]


def _bytes(word: Value) -> list[Value]:
    return [word[n : n + 8] for n in range(0, 32, 8)]


def _picked_byte(pair: Value, digit: Value) -> Value:
    byte = pair.word_select(digit[:3], 8)
    return Mux(digit[3], byte[7].replicate(8), byte)


def _choose(m: Module, op: Value, results: Results, otherwise: ValueLike) -> Value:
    chosen = Signal(32)
    with m.Switch(op):
        for name, value in results.items():
            with m.Case(name):
                m.d.comb += chosen.eq(value)
        with m.Default():
            m.d.comb += chosen.eq(otherwise)
    return chosen


class IntLane(Lane):
    """Every `IntOp`. The timing is `Lane`'s."""

    def __init__(self) -> None:
        super().__init__(IntOp)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op, a, b, c = self.first_stage(m, "op", "a", "b", "c")
        results = {
            **self._simple(a, b, c),
            **self._compare(m, op, a, b),
            **self._shift(m, op, a, b, c),
            **self._count(m, op, a),
        }
        term = register(m, "s2_c", c)
        products = self._multiply(m, op, a, b, term) | self._dot(m, op, a, b, term)
        require_all(IntOp, [*results, *products], self)

        # Stage 1 finishes all but the products, which stage 2 completes.
        quick = register(m, "s2_result", _choose(m, op, results, 0))
        chosen = _choose(m, register(m, "s2_op", op), products, quick)
        m.d.comb += self.result.eq(register(m, "result", chosen, self.latency - 2))
        return m

    def _simple(self, a: Value, b: Value, c: Value) -> Results:
        return {
            IntOp.ADD: a + b,
            IntOp.SUB: a - b,
            IntOp.SH1ADD: a.shift_left(1) + b,
            IntOp.SH2ADD: a.shift_left(2) + b,
            IntOp.SH3ADD: a.shift_left(3) + b,
            IntOp.AND: a & b,
            IntOp.OR: a | b,
            IntOp.XOR: a ^ b,
            IntOp.ANDN: a & ~b,
            IntOp.ORN: a | ~b,
            IntOp.XNOR: a ^ ~b,
            IntOp.SEXT_B: a[:8].as_signed(),
            IntOp.SEXT_H: a[:16].as_signed(),
            IntOp.ZEXT_H: a[:16],
            IntOp.ORC_B: Cat(Mux(byte, 0xFF, 0) for byte in _bytes(a)),
            IntOp.REV8: Cat(reversed(_bytes(a))),
            IntOp.CZERO_EQZ: Mux(b, a, 0),
            IntOp.CZERO_NEZ: Mux(b, 0, a),
            IntOp.SELECT: Mux(c, a, b),
            IntOp.PERMUTE: Cat(_picked_byte(Cat(a, b), c[n : n + 4]) for n in range(0, 16, 4)),
        }

    def _compare(self, m: Module, op: Value, a: Value, b: Value) -> Results:
        signed = op.matches(IntOp.SLT, IntOp.MIN, IntOp.MAX)
        less = wire(m, "less", (a < b) ^ (signed & (a[31] ^ b[31])))
        return {
            **dict.fromkeys([IntOp.SLT, IntOp.SLTU], less),
            **dict.fromkeys([IntOp.MIN, IntOp.MINU], Mux(less, a, b)),
            **dict.fromkeys([IntOp.MAX, IntOp.MAXU], Mux(less, b, a)),
        }

    def _shift(self, m: Module, op: Value, a: Value, b: Value, c: Value) -> Results:
        """One shifter does them all: it takes 32 bits from somewhere in a pair of words."""
        left, signed = [IntOp.SLL, IntOp.SLL_CLAMPED], [IntOp.SRA, IntOp.SRA_CLAMPED]
        right, is_funnel = [IntOp.SRL, IntOp.SRL_CLAMPED, *signed], op == IntOp.FUNNEL
        fill = wire(m, "fill", Mux(a[31] & op.matches(*signed), 2**32 - 1, 0))
        low = Mux(op.matches(*left), 0, a)
        high = Mux(op.matches(*right), fill, Mux(is_funnel, b, a))
        distance = Mux(is_funnel, c[:5], b[:5])
        places = Mux(op.matches(*left, IntOp.ROL), (32 - distance)[:6], distance)
        shifted = wire(m, "shifted", (Cat(low, high) >> places)[:32])
        wrapping = [IntOp.SLL, IntOp.SRL, IntOp.SRA, IntOp.ROL, IntOp.ROR, IntOp.FUNNEL]
        clamped = [IntOp.SLL_CLAMPED, IntOp.SRL_CLAMPED, IntOp.SRA_CLAMPED]
        return dict.fromkeys(wrapping, shifted) | dict.fromkeys(clamped, Mux(b[5:], fill, shifted))

    def _count(self, m: Module, op: Value, a: Value) -> Results:
        """Leading or trailing zeros are first turned into ones, so one counter does all three."""
        smeared = a
        for places in (1, 2, 4, 8, 16):
            smeared = wire(m, "smeared", smeared | smeared[places:])
        zeros = Mux(op == IntOp.CLZ, ~smeared, ~a & (a - 1)[:32])
        counts = wire(m, "counted", Mux(op == IntOp.CPOP, a, zeros))
        for width in (1, 2, 4, 8, 16):  # Add neighbouring fields, doubling their width each time.
            even = Const((2**32 - 1) // (2**width + 1), 32)
            counts = wire(m, "counts", ((counts & even) + (counts[width:] & even))[:32])
        return dict.fromkeys([IntOp.CLZ, IntOp.CTZ, IntOp.CPOP], counts)

    def _multiply(self, m: Module, op: Value, a: Value, b: Value, term: Value) -> Results:
        """A negative factor read as unsigned is 2**32 too large: the high word takes that off."""
        product = register(m, "s2_product", a * b)
        a_excess = Mux(a[31] & (op != IntOp.MULHU), b, 0)
        b_excess = Mux(b[31] & (op == IntOp.MULH), a, 0)
        high = product[32:] - register(m, "s2_excess", (a_excess + b_excess)[:32])
        return {
            IntOp.MUL: product[:32],
            IntOp.MAD: product[:32] + term,
            **dict.fromkeys([IntOp.MULH, IntOp.MULHSU, IntOp.MULHU], high),
        }

    def _dot(self, m: Module, op: Value, a: Value, b: Value, term: Value) -> Results:
        signed = wire(m, "signed_bytes", op == IntOp.DP4A)
        xs, ys = ([Cat(x, x[7] & signed).as_signed() for x in _bytes(word)] for word in (a, b))
        products = [x * y for x, y in zip(xs, ys, strict=True)]
        total = term + register(m, "s2_dot", sum(products[1:], products[0]))
        return {IntOp.DP4A: total, IntOp.DP4AU: total}
