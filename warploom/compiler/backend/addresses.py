"""Move the constant part of each address into the offset of its load or store.

``tile[row + 1][k]`` is ``tile + ((row + 1) << 7) + 4 * k``. Written as ``(row << 7) + 4 * k`` plus
a constant, it shares one register with all its neighbours, and they can be seen to be neighbours.
Addresses wrap at 32 bits, so this holds whatever overflows.
"""

from warploom.arch.isa import BY_NAME, Immediate
from warploom.compiler.backend.ir import (
    ONES,
    Constant,
    Function,
    Instruction,
    Operand,
    Symbol,
    Value,
    plus,
    source_of,
)
from warploom.compiler.backend.rewriting import Rewriter

_WITH_OFFSET = {
    name for name, row in BY_NAME.items() if row.size and row.immediate is not Immediate.NONE
}
_LINEAR = ("add", "sub", "sll", "mul")


def fold_offsets(function: Function) -> None:
    """What becomes unused is left for the removal of dead code."""
    _Folder(function).run()


class _Folder(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.parts: dict[Operand, tuple[Operand, Constant]] = {}
        self.in_addresses: set[Instruction] = set()
        pending = [each.operands[0] for each in function.instructions() if each.op in _WITH_OFFSET]
        while pending:
            if (source := source_of(pending.pop(), *_LINEAR)) and source not in self.in_addresses:
                self.in_addresses.add(source)
                pending += source.operands

    def split(self, operand: Operand) -> tuple[Operand, Constant]:
        """An operand as a variable part and a constant."""
        return self.parts.get(operand, (operand, 0)) if isinstance(operand, Value) else (0, operand)

    def improve(self, instruction: Instruction) -> Operand | None:
        if instruction.op in _WITH_OFFSET and type(instruction.constant) is int:
            instruction.operands[0], constant = self.split(instruction.operands[0])
            instruction.constant = plus(constant, instruction.constant)
        return None

    def kept(self, instruction: Instruction) -> None:
        """The variable part is built right here, and so in no deeper loop than the whole."""
        if instruction not in self.in_addresses:
            return
        op, (a, first), (b, second) = instruction.op, *map(self.split, instruction.operands)
        if op == "add" and isinstance(second, Symbol):
            first, second = second, first
        if isinstance(second, Symbol) or first == second == 0:
            return
        if op == "add":
            parts = (self.make("add", a, b) if a and b else a or b), plus(first, second)
        elif op == "sub":
            parts = self.make("sub", a, b), plus(first, -second)
        elif b == 0 and type(first) is int:
            factor = second if op == "mul" else 1 << second % 32
            parts = self.make(op, a, second), first * factor & ONES
        else:
            return
        self.parts[instruction.results[0]] = parts
