"""What a rule of instruction selection works with: one statement, its modifiers and operands."""

import struct
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from warploom.arch.errors import CompileError
from warploom.compiler.backend.ir import ONES, STACK, Block, Function, Operand, Symbol
from warploom.compiler.backend.known_bits import STACK_ALIGNMENT
from warploom.compiler.ptx import syntax
from warploom.compiler.ptx.syntax import BITS, Group, Label, Name, Real, Statement, Variable
from warploom.compiler.selection.builder import Builder, Words
from warploom.compiler.selection.pointers import address_registers
from warploom.compiler.selection.special_registers import special_register

FLOATS = ("f16", "f16x2", "bf16", "bf16x2", "tf32", "f32", "f64")
_POLLING = {"call", "atom", "red", "volatile", "relaxed", "acquire", "cg", "cv"}


class Linker(Protocol):
    """How selection learns the names of what lies outside a function."""

    sanitized: bool  # Whether the code is for the sanitizer.

    def symbol(self, declared: Variable | syntax.Function, place: syntax.Place) -> str:
        """The linker's name of a variable or function that the code uses."""
        ...

    def support(self, name: str) -> str:
        """The linker's name of a routine of the support library that the code uses."""
        ...


Rule = Callable[["Selection"], None]
RULES: dict[tuple[str, bool], Rule] = {}
"""By the first part of an opcode, and by whether its last type is a floating-point one."""


def selects(*names: str, floats: bool | None = None) -> Callable[[Rule], Rule]:
    """Makes a function the rule for these opcodes; with ``floats``, for that kind of type only."""

    def register(rule: Rule) -> Rule:
        kinds = [False, True] if floats is None else [floats]
        RULES.update({(name, kind): rule for name in names for kind in kinds})
        return rule

    return register


def word_count(type_: str) -> int:
    """The words of a type. Above a narrower value, the bits of its word mean nothing."""
    return 2 if BITS[type_] == 64 else 1


def literal_bits(literal: int | Real, type_: str, place: syntax.Place) -> int:
    """A literal's bits in some type. An integer for a float could mean its value or its bits."""
    if isinstance(literal, Real):
        return _real_bits(literal, type_)
    if literal and type_ in ("f32", "f64"):
        raise syntax.refusal(place, f"the integer {literal} is no .{type_}: write {literal}.0")
    return literal


def _real_bits(real: Real, type_: str) -> int:
    dtype = {16: np.float16, 64: np.float64}.get(BITS[type_], np.float32)
    if type_ == "bf16":  # That import takes longer than compiling a small file.
        from ml_dtypes import bfloat16 as dtype
    if np.dtype(dtype).itemsize * 8 == real.width:
        return real.bits
    raw = real.bits.to_bytes(real.width // 8, "little")
    (value,) = struct.unpack("<f" if real.width == 32 else "<d", raw)
    with np.errstate(over="ignore"):
        return int.from_bytes(np.array(value, dtype).tobytes(), "little")


class Selection(Builder):
    """A rule takes the modifiers that it obeys. A statement with any left over is refused."""

    statement: Statement

    def __init__(self, source: syntax.Function, name: str, linker: Linker) -> None:
        super().__init__(Function(name, source.is_kernel), source.place)
        self.source, self.linker = source, linker
        self.name, self.types, self.modifiers = "", [], []
        self.guard: Operand | None = None
        """If this is set, registers are written only by the threads in which it is true."""
        self.addresses: dict[Variable, tuple[Operand, int]] = {}
        """The base and offset of each local variable, and of the parameters that lie in memory."""
        self.labels: dict[Label, Block] = {}

    @cached_property
    def pointers(self) -> set[Variable]:
        """The registers that hold addresses of the GPU's memory."""
        return address_registers(self.source)

    @cached_property
    def may_yield(self) -> bool:
        """Whether threads may spin here, in a caller or in a callee, and let others run ahead."""
        opcodes = (each.opcode for each in self.source.body or [] if isinstance(each, Statement))
        polls = (set(opcode.split(".")) & _POLLING for opcode in opcodes if opcode[:3] != "cp.")
        return not self.source.is_kernel or any(polls)

    def start(self, statement: Statement) -> None:
        """Turn to the next statement."""
        self.statement, self.place = statement, statement.place
        self.name, *parts = statement.opcode.split(".")
        self.types = [part for part in parts if part in BITS]
        self.modifiers = [part for part in parts if part not in BITS]

    def refuse(self, cause: str = "") -> CompileError:
        """The error for a statement that cannot be compiled."""
        opcode = self.statement.opcode
        cause = f"{opcode}: {cause}" if cause else f"the PTX instruction {opcode} is not supported"
        return syntax.refusal(self.place, cause)

    def has(self, modifier: str) -> bool:
        """Take a modifier, if the statement has it."""
        return self.one_of(modifier) is not None

    def one_of(self, *modifiers: str) -> str | None:
        """Take the first of the statement's modifiers that is among these."""
        for n, modifier in enumerate(self.modifiers):
            if modifier in modifiers:
                return self.modifiers.pop(n)
        return None

    def skip(self, *modifiers: str) -> None:
        """Take modifiers that make no difference on this machine."""
        self.modifiers = [each for each in self.modifiers if each not in modifiers]

    def needs(self, *modifiers: str) -> str:
        """Like ``one_of``, for a choice that the statement has to make."""
        if found := self.one_of(*modifiers):
            return found
        raise self.refuse("" if self.modifiers else f"it needs one of .{' .'.join(modifiers)}")

    def type(self, *allowed: str) -> str:
        """The statement's one type."""
        if len(self.types) != 1 or (allowed and self.types[0] not in allowed):
            raise self.refuse()
        return self.types[0]

    def operands(self, *counts: int) -> list[syntax.Operand]:
        """The statement's operands, of which there have to be one of these numbers."""
        if len(found := self.statement.operands) not in counts:
            raise self.refuse(
                f"it takes {' or '.join(map(str, counts))} operands, not {len(found)}"
            )
        return found

    def support(self, routine: str, *arguments: Operand, results: int = 1) -> Words:
        """Call a routine of the support library."""
        return self.call(self.linker.support(routine), arguments, results)

    def declared(
        self, operand: syntax.Operand
    ) -> Variable | Label | syntax.Function | Group | None:
        """What an operand names, if it is a name."""
        return self.statement.scope.find(operand.text) if isinstance(operand, Name) else None

    def items(self, operand: syntax.Operand) -> Sequence[syntax.Operand]:
        """The elements of a vector, or else the operand alone."""
        group = self.declared(operand) or operand
        return group.items if isinstance(group, Group) else [operand]

    def read(self, operand: syntax.Operand, type_: str) -> Words:
        """An operand as a value of some type."""
        count = word_count(type_)
        if isinstance(operand, int | Real):
            bits = literal_bits(operand, type_, self.place)
            return (
                (int(bits != 0),) if type_ == "pred" else (bits & ONES, bits >> 32 & ONES)[:count]
            )
        if not isinstance(operand, Name):
            raise self.refuse("an operand has to be a register or a constant")
        declared = self.declared(operand)
        if isinstance(declared, Variable) and declared.space == "reg":
            if word_count(declared.type) < count or (declared.type == "pred") != (type_ == "pred"):
                raise self.refuse(f"{operand.text} is a .{declared.type}, and no .{type_}")
            words = tuple(self.get((declared, n)) for n in range(count))
        elif isinstance(declared, Variable | syntax.Function):
            words = self.address_of(declared), 0
        elif (special := special_register(self, operand.text)) is not None:
            words = special
        else:
            raise self.refuse(f"{operand.text} is not declared, or not supported")
        low = self.negate(words[0]) if operand.negated else words[0]
        low = self.op("add", low, operand.offset & ONES) if operand.offset else low
        return (low, *words[1:])[:count]

    def word(self, operand: syntax.Operand, type_: str = "b32") -> Operand:
        """The low word of an operand."""
        return self.read(operand, type_)[0]

    def extended(self, operand: syntax.Operand, type_: str) -> Words:
        """An integer operand, with its sign or with zeros in the rest of its word."""
        low, *high = self.read(operand, type_)
        return self.extend(low, type_), *high

    def extend(self, word: Operand, type_: str) -> Operand:
        """Fill a word above a value of some type."""
        if BITS[type_] not in (8, 16):
            return word
        if type_[0] == "s":
            return self.op("sext.b" if type_ == "s8" else "sext.h", word)
        return self.op("and", word, (1 << BITS[type_]) - 1)

    def write(self, operand: syntax.Operand, words: Words, type_: str = "") -> None:
        """Set a register. If it is wider than ``type_``, the value is extended."""
        if operand == Name("_"):
            return
        register = self.declared(operand)
        if not isinstance(register, Variable) or register.space != "reg":
            raise self.refuse("a result has to go to a register that is declared")
        if type_ and BITS[register.type] > BITS[type_]:
            low = self.extend(words[0], type_)
            words = low, self.op("sra", low, 31) if type_[0] == "s" else 0
        count = word_count(register.type)
        if len(words) < count or (len(words) > count and not type_):
            raise self.refuse(f"the result does not have the width of {register.name}")
        for n, word in enumerate(words[:count]):
            if self.guard is not None:
                word = self.op("sel", word, self.get((register, n)), self.guard)
            self.set((register, n), word)

    def address_of(self, declared: Variable | syntax.Function) -> Operand:
        """There is one flat address space, so every address is a generic one."""
        if isinstance(declared, syntax.Function) or declared.space not in ("local", "param"):
            return Symbol(self.linker.symbol(declared, self.place))
        if declared not in self.addresses:
            self.addresses[declared] = STACK, self.reserve(declared.size, declared.alignment)
        base, offset = self.addresses[declared]
        if base is STACK and declared.alignment > STACK_ALIGNMENT:
            beyond = self.op("add", base, offset + declared.alignment - 1)
            return self.op("and", beyond, -declared.alignment & ONES)
        return self.op("add", base, offset)

    def reserve(self, size: int, alignment: int) -> int:
        """Room in the frame. What needs more alignment than the stack has gets room to move."""
        play = max(0, alignment - STACK_ALIGNMENT)
        return self.function.reserve(size + play, min(alignment, STACK_ALIGNMENT))

    def target(self, operand: syntax.Operand) -> Block:
        """The block that starts at a label."""
        label = self.declared(operand)
        if not isinstance(label, Label) or label.targets is not None:
            raise self.refuse("it needs a label that is defined")
        return self.labels.setdefault(label, Block())
