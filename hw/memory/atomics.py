"""The arithmetic of atomic operations.

Thousands of threads may add to one counter. If each loaded it, added and stored it, most of the
additions would be lost. So the operation travels to the memory instead, and is done there in one
step: beside the L2 for global memory, beside the banks for shared memory.
"""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import AtomicOp
from warploom.hw.arith.float_add import FloatAdd
from warploom.hw.parts.choices import require_all


class AtomicAlu(wiring.Component):
    """``new`` is what an atomic leaves in place of ``old``.

    Only CAS64 acts on the upper 32 bits; the others pass those of ``old`` through.
    Latency: none, but for FADD, whose inputs must have been there for `FloatAdd.latency` cycles.
    """

    op: Signal  # The operation.
    old: Signal  # What the memory holds.
    operand: Signal  # What the thread brings.
    compare: Signal  # What a compare-and-swap expects.
    new: Signal  # What the memory is to hold.

    def __init__(self) -> None:
        values = {"old": In(64), "operand": In(64), "compare": In(64), "new": Out(64)}
        super().__init__({"op": In(AtomicOp), **values})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.adder = adder = FloatAdd()
        a, b = self.old[:32], self.operand[:32]
        results = {
            AtomicOp.SWAP: b,
            AtomicOp.ADD: a + b,
            AtomicOp.AND: a & b,
            AtomicOp.OR: a | b,
            AtomicOp.XOR: a ^ b,
            AtomicOp.MIN: Mux(a.as_signed() < b.as_signed(), a, b),
            AtomicOp.MAX: Mux(a.as_signed() < b.as_signed(), b, a),
            AtomicOp.MINU: Mux(a < b, a, b),
            AtomicOp.MAXU: Mux(a < b, b, a),
            AtomicOp.FADD: adder.result,
            AtomicOp.CAS: Mux(a == self.compare[:32], b, a),
        }
        require_all(AtomicOp, [*results, AtomicOp.CAS64], self)
        m.d.comb += [adder.a.eq(a), adder.b.eq(b), self.new.eq(self.old)]
        with m.Switch(self.op):
            for op, result in results.items():
                with m.Case(op):
                    m.d.comb += self.new[:32].eq(result)
            with m.Case(AtomicOp.CAS64), m.If(self.old == self.compare):
                m.d.comb += self.new.eq(self.operand)
        return m
