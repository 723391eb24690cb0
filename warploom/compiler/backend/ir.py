"""The back end's form of a function: basic blocks of machine instructions on 32-bit values.

An instruction's ``op`` is the name of a row of the instruction table, or one of these:

    copy a         a
    phi a, b...    the operand that belongs to the block which the thread came from
    eq a, b        1 if they are equal, else 0
    pack a, b      the low half of a, with that of b above it
    enter          the return address and the arguments of a function
    call a, b...   the results of the function ``name``; without a name, of the one at a
    order          no access to memory moves across it; it is no code, or the word ``constant``
    label          nothing, but debug information refers to it by ``name``
    word           the bits of ``constant``, which are no known instruction
    jump           on to the block's one successor
    branch a       on to its first successor if a is not zero, else to its second
    return a, b... back to a, with the results b...

Until ``immediates`` has run, any operand may be a constant. Until ``out_of_ssa`` has, each value
is set by one instruction: the function is in static single assignment (SSA) form.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from warploom.arch.isa import INSTRUCTIONS, Csr
from warploom.arch.isa import Instruction as Row
from warploom.arch.operations import MemoryOp, Rounding, Unit
from warploom.compiler.ptx.syntax import Place

ONES = 0xFFFF_FFFF
SIGN = 0x8000_0000
HALF_BOX = 0xFFFF_0000
"""The upper half of a register that holds an FP16 number."""

_numbers = itertools.count()


class Value:
    """A virtual register, and the instruction that sets it."""

    __slots__ = ("number", "source")

    def __init__(self) -> None:
        self.number = next(_numbers)
        self.source: Instruction | None = None

    def __repr__(self) -> str:
        return f"v{self.number}"


STACK = Value()
"""The stack pointer: the address of the function's frame, which never changes while it runs."""


@dataclass(frozen=True, slots=True)
class Symbol:
    """The address of a variable or function, plus ``offset``: a constant that the loader knows."""

    name: str
    offset: int = 0


Constant = int | Symbol
Operand = Value | int | Symbol
"""An int is from 0 to ONES."""


def signed(word: int) -> int:
    """A word as a two's-complement number."""
    return (word ^ SIGN) - SIGN


def plus(constant: Constant, offset: int) -> Constant:
    """A constant, ``offset`` further on."""
    if isinstance(constant, Symbol):
        return Symbol(constant.name, signed(constant.offset + offset & ONES))
    return constant + offset & ONES


class Effect(Enum):
    """What an instruction does besides setting its results, and so how it may be moved."""

    NONE = 0  # It may run anywhere, or not at all.
    LOAD = 1
    STORE = 2
    ORDERED = 3  # It keeps its place among all instructions that have an effect.


def _effect(row: Row) -> Effect:
    if row.op in (MemoryOp.LOAD, MemoryOp.LOAD_SIGNED, MemoryOp.LOAD_BOXED):
        return Effect.LOAD
    if row.whole_warp:  # It needs all threads, so it may not leave its block, any more than a load.
        return Effect.LOAD
    if row.op is MemoryOp.STORE:
        return Effect.STORE
    return Effect.ORDERED if row.unit in (Unit.MEMORY, Unit.CONTROL) else Effect.NONE


_EFFECTS = {row.name: _effect(row) for row in INSTRUCTIONS}
_EFFECTS |= dict.fromkeys(["copy", "phi", "eq", "pack"], Effect.NONE)
PRODUCT_OPS = {row.name for row in INSTRUCTIONS if row.unit is Unit.MATRIX}
_CHANGING = (Csr.CLOCK, Csr.ACTIVE_MASK)


class Instruction:
    """``results = op(operands)``. An access is at its first operand plus ``constant``.

    ``name`` is the callee of a call, or the state space of an access, if that is known.
    """

    __slots__ = ("constant", "effect", "name", "op", "operands", "place", "results", "rounding")

    def __init__(
        self,
        op: str,
        results: Sequence[Value],
        operands: Sequence[Operand],
        place: Place | None = None,
        constant: Constant = 0,
        rounding: Rounding = Rounding.NEAREST_EVEN,
        name: str = "",
    ) -> None:
        self.op, self.results, self.operands = op, list(results), list(operands)
        self.place, self.constant, self.rounding, self.name = place, constant, rounding, name
        self.effect = _EFFECTS.get(op, Effect.ORDERED)
        if op == "csrr" and constant in _CHANGING:
            self.effect = Effect.ORDERED
        elif self.effect is Effect.LOAD and name == "param":  # A kernel's arguments stay put.
            self.effect = Effect.NONE
        for result in self.results:
            result.source = self

    def with_values(self, results: Sequence[Value], operands: Sequence[Operand]) -> "Instruction":
        """The same instruction on other values."""
        rest = self.place, self.constant, self.rounding, self.name
        twin = Instruction(self.op, results, operands, *rest)
        twin.effect = self.effect
        return twin

    def values(self) -> list[Value]:
        """The operands that need a register of their own."""
        return [each for each in self.operands if type(each) is Value and each is not STACK]

    def __repr__(self) -> str:
        notes = [str(each) for each in (self.constant, self.name) if each]
        return f"{self.results} = {self.op} {self.operands} {' '.join(notes)}".rstrip()


def source_of(operand: Operand, *ops: str) -> Instruction | None:
    """The instruction that sets ``operand``, if it is one of ``ops``."""
    source = operand.source if type(operand) is Value else None
    return source if source and source.op in ops else None


@dataclass(eq=False, slots=True, repr=False)
class Block:
    """Instructions that run one after the other. The last one says where to go on.

    Each of its ``phis`` has an operand for each of its ``predecessors``.
    """

    instructions: list[Instruction] = field(default_factory=list)
    phis: list[Instruction] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    predecessors: list["Block"] = field(default_factory=list)
    number: int = 0  # Its place in the PTX.


@dataclass(eq=False)
class Function:
    """The first block is the entry. ``frame`` is the bytes of stack that it takes."""

    name: str
    is_kernel: bool
    blocks: list[Block] = field(default_factory=list)
    frame: int = 0
    grows_stack: bool = False  # It allocates at run time. A call's last operand says how much.
    labels: list[str] = field(default_factory=list)  # For debug information, in their order.

    def reserve(self, size: int, alignment: int) -> int:
        """Make room in the frame, and return its offset from the stack pointer."""
        offset = -(-self.frame // alignment) * alignment
        self.frame = offset + size
        return offset

    def instructions(self) -> Iterator[Instruction]:
        """All of them, phis included."""
        for block in self.blocks:
            yield from block.phis
            yield from block.instructions

    def substitute(self, replacements: dict[Operand, Operand]) -> None:
        """Replace operands. A replacement may itself have one."""
        for instruction in self.instructions() if replacements else ():
            for n, operand in enumerate(instruction.operands):
                while operand in replacements:
                    operand = instruction.operands[n] = replacements[operand]

    def clone(self) -> "Function":
        """A copy that shares no block, instruction or value with this one."""
        blocks = {block: Block() for block in self.blocks}
        values = {old: Value() for each in self.instructions() for old in each.results}

        def twin(each: Instruction) -> Instruction:
            operands = [values.get(o, o) if type(o) is Value else o for o in each.operands]
            return each.with_values([values[result] for result in each.results], operands)

        for old, new in blocks.items():
            new.phis, new.instructions = [*map(twin, old.phis)], [*map(twin, old.instructions)]
            new.successors = [blocks[block] for block in old.successors]
            new.predecessors = [blocks[block] for block in old.predecessors]
        return Function(self.name, self.is_kernel, [*blocks.values()], self.frame, self.grows_stack)
