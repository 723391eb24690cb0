"""The arithmetic of atomic operations.

Thousands of threads may add to one counter. If each loaded it, added and stored it, most of the
additions would be lost. So the operation travels to the memory instead, and is done there in one
step: beside the L2 for global memory, beside the banks for shared memory.
"""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import AtomicOp
from warploom.hw.arith.float_add import FloatAdd
from warploom.hw.parts.choices import require_all


class AtomicAlu(wiring.Component):
    """``new`` is what an atomic leaves in place of ``old``.

    Only CAS64 acts on the upper 32 bits; the others pass those of ``old`` through.
    Latency: none, but 2 cycles for FADD.
    """

    valid: Signal  # The inputs are there, and stay until the result is taken.
    done: Signal  # So is `new`.
    taken: Signal  # The next cycle may bring other inputs.
    op: Signal  # The operation.
    old: Signal  # What the memory holds.
    operand: Signal  # What the thread brings.
    compare: Signal  # What a compare-and-swap expects.
    new: Signal  # What the memory is to hold.

    def __init__(self) -> None:
        values = {"old": In(64), "operand": In(64), "compare": In(64), "new": Out(64)}
        handshake = {"valid": In(1), "done": Out(1), "taken": In(1)}
        super().__init__({**handshake, "op": In(AtomicOp), **values})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.adder = adder = FloatAdd()
        waited = Signal(FloatAdd.latency)  # A one for each cycle that the inputs have been there.
        m.d.sync += waited.eq(Mux(self.valid & ~self.taken, Cat(1, waited), 0))
        m.d.comb += self.done.eq(self.valid & (waited.all() | (self.op != AtomicOp.FADD)))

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
