"""One thread's fused multiply-add: the operation that a GPU's FLOPS are counted in.

``a * b + c`` is computed exactly and rounded once. An addition is ``a * 1 + b`` and a
multiplication is ``a * b + 0``, so this one datapath does all three, in FP32 or FP16.

::

    stage 1: unpack, multiply  >  stage 2: align, add  >  stage 3: normalise  >  stage 4: round
"""

from dataclasses import replace

from amaranth.hdl import Cat, Const, Module, Mux

from warploom.arch.operations import FmaOp
from warploom.hw.arith.floats import HALF_BOX, fused_add, multiply, unpack
from warploom.hw.arith.lane import Lane
from warploom.hw.arith.rounding import round_to_float
from warploom.hw.parts.choices import require_all
from warploom.hw.parts.wires import register, wire

_SINGLE_ONE, _HALF_ONE = 0x3F80_0000, 0xFFFF_3C00
_ADDS = [FmaOp.ADD, FmaOp.SUB]
_FUSED = [FmaOp.MADD, FmaOp.MSUB, FmaOp.NMSUB, FmaOp.NMADD]


class FmaLane(Lane):
    """Every `FmaOp`, as IEEE 754 defines it, subnormals included. The timing is `Lane`'s."""

    def __init__(self) -> None:
        super().__init__(FmaOp)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op, a, b, c, half, rounding = self.first_stage(m, "op", "a", "b", "c", "half", "rounding")

        require_all(FmaOp, [*_ADDS, FmaOp.MUL, *_FUSED], self)
        adds, multiplies = op.matches(*_ADDS), op == FmaOp.MUL
        factor = wire(m, "factor", Mux(adds, Mux(half, _HALF_ONE, _SINGLE_ONE), b))
        zero = Mux(half, Cat(Const(0, 16), HALF_BOX), 0)
        term = wire(m, "term", Mux(adds, b, Mux(multiplies, zero, c)))
        product = multiply(unpack(m, "x", a, half), unpack(m, "y", factor, half))
        product = product.negated(op.matches(FmaOp.NMSUB, FmaOp.NMADD))
        addend = unpack(m, "z", term, half).negated(op.matches(FmaOp.SUB, FmaOp.MSUB, FmaOp.NMADD))
        # Only a zero of the product's own sign leaves a zero product as it is.
        addend = replace(addend, negative=Mux(multiplies, product.negative, addend.negative))

        half, rounding = register(m, "s2_half", half), register(m, "s2_rounding", rounding)
        total = fused_add(m, product, addend, rounding).held(m, "s3_sum", "sync")

        half, rounding = register(m, "s3_half", half), register(m, "s3_rounding", rounding)
        m.d.comb += self.result.eq(round_to_float(m, total, half, rounding, cycles=1))
        return m
