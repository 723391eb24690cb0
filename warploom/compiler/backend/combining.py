"""Peephole optimisation: use one instruction where the machine has one for two."""

from collections import Counter

from warploom.arch.operations import Rounding
from warploom.compiler.backend.ir import (
    HALF_BOX,
    ONES,
    Block,
    Function,
    Instruction,
    Operand,
    Value,
    source_of,
)
from warploom.compiler.backend.rewriting import Rewriter

_INVERTED = {"and": "andn", "or": "orn", "xor": "xnor"}
_SHIFT_AND_ADD = {1: "sh1add", 2: "sh2add", 3: "sh3add"}
_BRANCHES = {"eq": "beq", "slt": "blt", "sltu": "bltu"}
_EXTENDING = {("sext.b", "lbu"): "lb", ("sext.h", "lhu"): "lh", ("or", "lhu"): "flh"}

#: The multiply-adds, by whether the product and the addend are negated.
_MULTIPLY_ADDS = {
    (False, False): "fmadd.s",
    (False, True): "fmsub.s",
    (True, False): "fnmsub.s",
    (True, True): "fnmadd.s",
}


def combine(function: Function) -> None:
    """This also replaces ``branch`` and ``pack`` by instructions of the machine."""
    _Combiner(function).run()


class _Combiner(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.uses = Counter(o for each in function.instructions() for o in each.operands)
        self.homes: dict[Instruction, Block] = {}

    def kept(self, instruction: Instruction) -> None:
        self.homes[instruction] = self.block

    def absorbable(self, operand: Operand, *ops: str) -> Instruction | None:
        """The source of an operand, if it is in this block and would be dead without this use."""
        source = source_of(operand, *ops)
        is_near = source is not None and self.homes.get(source) is self.block
        return source if is_near and self.uses[operand] == 1 else None

    def improve(self, instruction: Instruction) -> Operand | None:
        op, operands = instruction.op, instruction.operands
        if op == "add":
            return self.sum(*operands) or self.sum(*operands[::-1])
        if op == "branch":
            self.branch(instruction)
        elif op == "fmadd.s":
            self.multiply_add(instruction)
        elif op == "pack":
            return self.pack(*operands)
        elif op in ("sext.b", "sext.h") or (op == "or" and operands[1] == HALF_BOX):
            return self.extending_load(op, operands[0])
        elif op in _INVERTED:
            return self.logic(op, *operands)
        return None

    def sum(self, a: Operand, b: Operand) -> Operand | None:
        if not isinstance(b, Value):  # A constant is free in an addition, and would not be here.
            return None
        if product := self.absorbable(a, "mul"):
            return self.make("mad", *product.operands, b)
        shift = source_of(a, "sll")
        if shift and self.homes.get(shift) is self.block and type(shift.operands[1]) is int:
            op = _SHIFT_AND_ADD.get(shift.operands[1])
            return self.make(op, shift.operands[0], b) if op else None
        return None

    def logic(self, op: str, a: Operand, b: Operand) -> Operand | None:
        if op == "xor" and b == ONES and (inner := self.absorbable(a, "xor")):
            return self.make("xnor", *inner.operands)
        for plain, other in [(a, b), (b, a)]:
            inverse = source_of(other, "xor")
            if inverse and inverse.operands[1] == ONES and isinstance(plain, Value):
                return self.make(_INVERTED[op], plain, inverse.operands[0])
        return None

    def extending_load(self, op: str, loaded: Operand) -> Operand | None:
        load = source_of(loaded, "lbu", "lhu")
        if load and self.uses[loaded] == 1 and (op, load.op) in _EXTENDING:
            load.op = _EXTENDING[op, load.op]
            return loaded
        return None

    def pack(self, low: Operand, high: Operand) -> Operand:
        first, second = source_of(low, "fcvt.h.s"), source_of(high, "fcvt.h.s")
        if first and second and first.rounding is second.rounding is Rounding.NEAREST_EVEN:
            return self.make("fpack.h", first.operands[0], second.operands[0])
        return self.make("prmt", low, high, 0x5410)

    def multiply_add(self, instruction: Instruction) -> None:
        negated = []
        for n, operand in enumerate(instruction.operands):
            sign = source_of(operand, "fsgnjn.s")
            negated.append(sign is not None and sign.operands[0] == sign.operands[1])
            if sign and negated[-1]:
                instruction.operands[n] = sign.operands[0]
        instruction.op = _MULTIPLY_ADDS[negated[0] != negated[1], negated[2]]

    def branch(self, instruction: Instruction) -> None:
        """A branch compares two registers itself. For the opposite, its successors swap."""
        condition = instruction.operands[0]
        if (opposite := source_of(condition, "xor")) and opposite.operands[1] == 1:
            condition = opposite.operands[0]
            self.block.successors.reverse()
        test = source_of(condition, *_BRANCHES)
        if test and (self.homes.get(test) is self.block or 0 in test.operands):
            instruction.op, instruction.operands = _BRANCHES[test.op], list(test.operands)
        else:
            instruction.op, instruction.operands = "bne", [condition, 0]
