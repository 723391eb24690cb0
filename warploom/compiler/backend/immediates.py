"""Give each constant a place: the immediate field of its instruction, or else a register.

Register 0 holds zero, and the long form has room for any 32 bits, so ``addi`` makes any constant.
"""

from warploom.compiler.backend.ir import (
    PRODUCT_OPS,
    Function,
    Instruction,
    Operand,
    Symbol,
    Value,
    source_of,
)
from warploom.compiler.backend.rewriting import Rewriter

_WITH_IMMEDIATE = {op: f"{op}i" for op in ("add", "and", "or", "xor", "slt", "sll", "srl", "sra")}
_WITH_IMMEDIATE |= {"sltu": "sltiu", "ror": "rori"}

#: These copy their operands to particular registers anyway, and a constant is as good as a copy.
COPYING = {"call", "return", "sd", "sq", "mma", "copy.in", "copy.out", "amocas.w", "amocas.d"}
COPYING |= PRODUCT_OPS


def place_constants(function: Function) -> None:
    """This also replaces ``eq``, for which the machine has no instruction."""
    _Placer(function).run()


class _Placer(Rewriter):
    def improve(self, instruction: Instruction) -> Operand | None:
        op, operands = instruction.op, instruction.operands
        if op == "eq":
            return self.make("sltu", self.difference(*operands), 1)
        if op == "xor" and operands[1] == 1 and (tested := self.tested_for_zero(operands[0])):
            return self.make("sltu", 0, tested)
        if op == "sel" and (tested := self.tested_for_zero(operands[2])):
            operands[:] = operands[1], operands[0], tested
        if op == "and" and operands[1] == 0xFFFF:
            return self.make("zext.h", operands[0])
        last = operands[-1] if op in _WITH_IMMEDIATE else None
        if type(last) is int or (op == "add" and isinstance(last, Symbol)):
            instruction.op, instruction.constant = _WITH_IMMEDIATE[op], last
            del operands[1]
        for n, operand in enumerate(operands):
            is_copied = op in COPYING and (n > 0 or op == "call")
            if not isinstance(operand, Value) and operand != 0 and not is_copied:
                operands[n] = self.make("addi", 0, constant=operand)
        return None

    def difference(self, a: Operand, b: Operand) -> Operand:
        return a if b == 0 else self.make("xor", a, b)

    def tested_for_zero(self, condition: Operand) -> Operand | None:
        """The value of which a condition says that it is zero."""
        test = source_of(condition, "sltiu")
        return test.operands[0] if test and test.constant == 1 else None
