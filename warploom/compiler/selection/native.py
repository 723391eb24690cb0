"""Statements that name an instruction of the machine itself, such as ``fpack.h %f3, %f1, %f2``.

This is how CUDA code reaches the tensor core, and any row that is added to the instruction table.
The operands are the registers of the row, its results first, and then its constant or rounding.
A RISC-V instruction has a PTX equivalent, so one that is written by name is kept just as it stands.
"""

from warploom.arch import isa
from warploom.arch.isa import BY_NAME, FIELD_SHIFT, Immediate
from warploom.arch.isa import Instruction as Row
from warploom.arch.operations import ControlOp, Rounding, Unit
from warploom.compiler.backend.ir import HALF_BOX, ONES, Effect, Operand
from warploom.compiler.ptx import syntax
from warploom.compiler.ptx.syntax import BITS, Name, Variable
from warploom.compiler.selection.context import Selection

_ROUNDINGS = dict(zip(["rne", "rtz", "rdn", "rup", "rmm"], Rounding, strict=True))
_ROUNDINGS["dyn"] = Rounding.NEAREST_EVEN
_ENDING = (ControlOp.EXIT, ControlOp.TRAP, ControlOp.ASSERT)
_ZERO = (Name("x0"), Name("zero"))

#: What ``.insn`` lists in each format: fields by their lowest bit, then registers and a constant.
_FORMATS = {
    "r": ((0, 12, 25), ("d", "s1", "s2")),
    "r4": ((0, 12, 25), ("d", "s1", "s2", "s3")),
    "i": ((0, 12), ("d", "s1", "constant")),
}


def is_native(opcode: str) -> bool:
    """PTX spells a type after nearly every opcode, so the two sets of names do not meet."""
    return opcode in BY_NAME or opcode.startswith(".insn")


def select_native(s: Selection) -> None:
    """Add the statement's instruction."""
    s.modifiers, operands = [], list(s.statement.operands)
    if s.statement.opcode not in BY_NAME:
        return _select_numbered(s, operands)
    row, rounding = BY_NAME[s.statement.opcode], Rounding.NEAREST_EVEN
    last = operands[-1] if operands else None
    if row.has_rounding and isinstance(last, Name) and last.text in _ROUNDINGS:
        rounding, operands = _ROUNDINGS[last.text], operands[:-1]
    return _add(s, row, operands, rounding)


def _add(s: Selection, row: Row, operands: list[syntax.Operand], rounding: Rounding) -> None:
    if (
        row.immediate in (Immediate.B, Immediate.J)
        or row.op is ControlOp.JALR
        or row.size
        or row.whole_warp
    ):
        raise s.refuse("jumps, products and accesses to memory have to be written in PTX")
    wanted = len(row.results) + len(row.sources) + (row.immediate is not Immediate.NONE)
    if len(operands) != wanted:
        raise s.refuse(f"it takes {wanted} operands, not {len(operands)}")
    constant = 0 if row.immediate is Immediate.NONE else operands.pop()
    if not isinstance(constant, int):
        raise s.refuse("its last operand has to be a constant")
    if row.op in _ENDING:
        return s.end_block(row.name)
    sources = [_read(s, operand, row.half) for operand in operands[len(row.results) :]]
    constant = constant << 12 if row.immediate is Immediate.U else constant
    results = s.emit(row.name, len(row.results), sources, constant & ONES)
    added = s.block.instructions[-1]
    added.rounding = rounding
    if not row.doc and row.unit is not Unit.INDEX:
        added.effect = Effect.ORDERED
    for operand, result in zip(operands, results, strict=False):
        if operand not in _ZERO:
            s.write(operand, (result,), "b32")
    return None


def _read(s: Selection, operand: syntax.Operand, is_half: bool) -> Operand:
    word, register = 0 if operand in _ZERO else s.word(operand), s.declared(operand)
    is_narrow = isinstance(register, Variable) and BITS[register.type] == 16
    return s.op("or", word, HALF_BOX) if is_half and is_narrow else word


def _select_numbered(s: Selection, operands: list[syntax.Operand]) -> None:
    """RISC-V assemblers take an instruction that they do not know as ``.insn`` and its fields."""
    shifts, fields = _FORMATS.get(s.statement.opcode.rpartition(".")[2], ((), ()))
    numbers = [each for each in operands[: len(shifts)] if isinstance(each, int)]
    if not shifts or len(numbers) + len(fields) != len(operands):
        raise s.refuse(f"it takes the fields of one of the formats {', '.join(_FORMATS)}")
    word = sum(number << shift for number, shift in zip(numbers, shifts, strict=True)) & ONES
    named = dict(zip(fields, operands[len(shifts) :], strict=True))
    if not (row := isa.decode(word)):
        if any(named[field] not in _ZERO for field in named if field in FIELD_SHIFT):
            raise s.refuse("no instruction has these fields")
        s.emit("word", 0, constant=word)
        return
    listed = [named.get(register.field, 0) for register in row.results + row.sources]
    listed += [operand for field, operand in named.items() if field == "constant"]
    _add(s, row, listed, isa.rounding(row, word))
