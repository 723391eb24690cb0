"""Append instructions and blocks to a function of the back end."""

from collections.abc import Hashable, Sequence

from warploom.arch.operations import Rounding
from warploom.compiler.backend.flow import link
from warploom.compiler.backend.ir import Block, Constant, Function, Instruction, Operand, Value
from warploom.compiler.backend.known_bits import STACK_ALIGNMENT
from warploom.compiler.backend.ssa import Variables
from warploom.compiler.ptx.syntax import Place

Words = tuple[Operand, ...]
"""A number of any width, in words, the lowest first."""

STACK_GROWTH = "stack growth"
"""The variable that counts the bytes which a function has allocated at run time."""


class Builder:
    """New instructions go to the end of ``block``, and belong to the line ``place``."""

    def __init__(self, function: Function, place: Place) -> None:
        self.function, self.place, self.variables = function, place, Variables()
        self.block = Block()
        function.blocks.append(self.block)

    def op(
        self,
        op: str,
        *operands: Operand,
        constant: Constant = 0,
        rounding: Rounding = Rounding.NEAREST_EVEN,
    ) -> Value:
        """Add an instruction with one result, and return that."""
        result = Value()
        new = Instruction(op, (result,), operands, self.place, constant, rounding)
        self.block.instructions.append(new)
        return result

    def emit(
        self,
        op: str,
        results: int,
        operands: Sequence[Operand] = (),
        constant: Constant = 0,
        name: str = "",
    ) -> tuple[Value, ...]:
        """Add an instruction with any number of results, and return them."""
        values = tuple(Value() for _ in range(results))
        new = Instruction(op, values, operands, self.place, constant, name=name)
        self.block.instructions.append(new)
        return values

    def call(self, callee: str, arguments: Sequence[Operand], results: int) -> Words:
        """Call a function by its linker's name; without one, that at the first argument."""
        if self.function.grows_stack:
            arguments = [*arguments, self.op("add", self.get(STACK_GROWTH), STACK_ALIGNMENT)]
        return self.emit("call", results, arguments, name=callee)

    def negate(self, condition: Operand) -> Operand:
        """The opposite of a truth value, which is always 0 or 1."""
        return self.op("xor", condition, 1)

    def choose(self, condition: Operand, yes: Words, no: Words) -> Words:
        """One of two numbers."""
        return tuple(self.op("sel", a, b, condition) for a, b in zip(yes, no, strict=True))

    def get(self, variable: Hashable) -> Operand:
        """The present value of a variable."""
        return self.variables.read(variable, self.block)

    def set(self, variable: Hashable, value: Operand) -> None:
        """Give a variable a new value."""
        self.variables.write(variable, self.block, value)

    def end_block(
        self, op: str, operands: Sequence[Operand] = (), successors: Sequence[Block] = ()
    ) -> None:
        """End the block. Whatever follows cannot be reached, until ``begin`` is called."""
        self.emit(op, 0, operands)
        link(self.block, *successors)
        self.begin(Block())

    def begin(self, block: Block) -> None:
        """Go on in another block."""
        self.block, block.number = block, len(self.function.blocks)
        self.function.blocks.append(block)

    def fall_into(self, block: Block) -> None:
        """End the block with a jump, and go on at its target."""
        self.emit("jump", 0)
        link(self.block, block)
        self.begin(block)

    def branch(self, condition: Operand, taken: Block) -> None:
        """End the block with a branch, and go on where it is not taken."""
        self.emit("branch", 0, [condition])
        link(self.block, taken, following := Block())
        self.begin(following)
