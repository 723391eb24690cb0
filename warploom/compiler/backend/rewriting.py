"""The frame of the passes that replace instructions by better ones, with value numbering.

Blocks are built anew, each after those that dominate it. An instruction that repeats one which has
certainly run before it is dropped, and the earlier result is used.
"""

from warploom.arch.operations import Rounding
from warploom.compiler.backend.flow import Dominators
from warploom.compiler.backend.ir import (
    Block,
    Constant,
    Effect,
    Function,
    Instruction,
    Operand,
    Value,
)
from warploom.compiler.ptx.syntax import Place


class Rewriter:
    """A pass overrides ``improve``, and builds what it needs with ``make``."""

    def __init__(self, function: Function) -> None:
        self.function, self.block = function, function.blocks[0]
        self._dominators = Dominators(function)
        self._computed: dict[tuple[object, ...], list[tuple[Block, list[Value]]]] = {}
        self._replacements: dict[Operand, Operand] = {}
        self._place: Place | None = None

    def improve(self, instruction: Instruction) -> Operand | None:
        """What to use in place of the instruction's result, or None to keep it, perhaps changed."""
        raise NotImplementedError

    def run(self) -> None:
        """Rewrite the function."""
        replacements = self._replacements
        for block in self.function.blocks:
            self.block, old, block.instructions = block, block.instructions, []
            for instruction in old:
                self._place = instruction.place
                instruction.operands = [replacements.get(o, o) for o in instruction.operands]
                better = self._add(instruction)
                if better is not instruction.results:
                    replacements.update(zip(instruction.results, better, strict=True))
        for block in self.function.blocks:
            for phi in block.phis:
                phi.operands = [replacements.get(operand, operand) for operand in phi.operands]

    def make(self, op: str, *operands: Operand, constant: Constant = 0) -> Operand:
        """The result of a new instruction, which is improved in its turn."""
        rest = self._place, constant, Rounding.NEAREST_EVEN
        return self._add(Instruction(op, [Value()], operands, *rest))[0]

    def existing(self, op: str, *operands: Operand) -> Value | None:
        """The result of such an instruction, if one has certainly run by now."""
        results = self._earlier((op, 0, Rounding.NEAREST_EVEN, *operands))
        return results[0] if results else None

    def kept(self, instruction: Instruction) -> None:
        """Called after an instruction has been added to the block."""

    def _earlier(self, key: tuple[object, ...]) -> list[Value] | None:
        for block, results in reversed(self._computed.get(key, ())):
            if self._dominators.dominates(block, self.block):
                return results
        return None

    def _add(self, new: Instruction) -> list[Value] | list[Operand]:
        if (better := self.improve(new)) is not None:
            return [better]
        if new.effect is Effect.NONE:
            key = new.op, new.constant, new.rounding, *new.operands
            if results := self._earlier(key):
                return results
            self._computed.setdefault(key, []).append((self.block, new.results))
        self.block.instructions.append(new)
        self.kept(new)
        return new.results
