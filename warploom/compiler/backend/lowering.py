"""Turn a function whose registers are allocated into a list of instructions of the machine."""

from dataclasses import dataclass

from warploom.arch.address_map import STACK_TOP
from warploom.arch.encoding import fits_short
from warploom.arch.isa import BY_NAME, FLOAT_BASE, SHORT_REGISTERS
from warploom.arch.isa import Instruction as Row
from warploom.arch.operations import Rounding
from warploom.compiler.backend.allocation import Assignment
from warploom.compiler.backend.calling import (
    CALLEE_ADDRESS,
    RETURN_ADDRESS,
    STACK_GROWTH,
    STACK_POINTER,
)
from warploom.compiler.backend.ir import ONES, Block, Constant, Function, Instruction, Value
from warploom.compiler.ptx.syntax import Place

_OPPOSITE = {"beq": "bne", "blt": "bge", "bltu": "bgeu", "bne": "beq"}

#: Rows that do the same, but whose short form reaches the upper 32 registers.
_FLOAT_TWINS = {name: f"f{name}" for name in ["lw", "sw", "lq", "sq"]}
_FLOAT_TWINS |= {f"shfl.{mode}": f"fshfl.{mode}" for mode in ["idx", "up", "down", "xor"]}
_COPIES = {(False, False): "addi", (False, True): "fmv.x.w", (True, False): "fmv.w.x"}


@dataclass(slots=True)
class Line:
    """A row of the table with the first register of each field; without a row, a bare word.

    It may jump to the block ``target``, or call the function ``callee``.
    """

    row: Row | None
    fields: dict[str, int]
    constant: Constant
    place: Place | None
    rounding: Rounding = Rounding.NEAREST_EVEN
    target: Block | None = None
    callee: str = ""


def lower(function: Function, registers: Assignment) -> list[Line | Block | str]:
    """The function's lines. Each block, and each label of debug information, marks its place."""
    return _Lowering(function, registers).run()


def _is_float(register: int) -> bool:
    return FLOAT_BASE <= register < SHORT_REGISTERS


class _Lowering:
    def __init__(self, function: Function, registers: Assignment) -> None:
        self.function, self.registers = function, registers
        self.lines: list[Line | Block | str] = []
        self.placed: set[Block] = set()
        self.place = next((each.place for each in function.instructions() if each.place), None)

    def run(self) -> list[Line | Block | str]:
        function = self.function
        if not function.is_kernel:
            self.move_stack(-function.frame)
        elif function.frame or function.grows_stack or self.calls():
            self.add("addi", STACK_TOP - function.frame, d=STACK_POINTER, s1=0)
        for block, following in zip(function.blocks, [*function.blocks[1:], None], strict=True):
            self.lines.append(block)
            self.placed.add(block)
            for each in block.instructions:
                self.place = each.place or self.place
                if each.op == "jump" or each.op in _OPPOSITE:
                    self.leave(each, block.successors, following)
                else:
                    self.instruction(each)
        return self.lines

    def calls(self) -> bool:
        return any(each.op == "call" for each in self.function.instructions())

    def add(self, name: str, constant: Constant = 0, **fields: int) -> Line:
        line = Line(BY_NAME[name], fields, constant, self.place)
        self.lines.append(line)
        return line

    def move_stack(self, by: int) -> None:
        if by:
            self.add("addi", by & ONES, d=STACK_POINTER, s1=STACK_POINTER)

    def instruction(self, each: Instruction) -> None:
        match each.op:
            case "copy":
                self.copy(each)
            case "call":
                self.call(each.name)
            case "return":
                self.move_stack(self.function.frame)
                self.add("jalr", d=0, s1=RETURN_ADDRESS)
            case "label":
                self.lines.append(each.name)
            case "enter" | "order" if not each.constant:
                pass
            case "word" | "order":
                self.lines.append(Line(None, {}, each.constant, self.place))
            case name:
                row = BY_NAME[name]
                named = zip(row.results + row.sources, each.results + each.operands, strict=True)
                fields = {r.field: self.registers[value] for r, value in named if r.offset == 0}
                if name in _FLOAT_TWINS and fits_short(BY_NAME[_FLOAT_TWINS[name]], fields):
                    name = _FLOAT_TWINS[name]
                self.add(name, each.constant, **fields).rounding = each.rounding

    def copy(self, copy: Instruction) -> None:
        to, operand = self.registers[copy.results[0]], copy.operands[0]
        if not isinstance(operand, Value) and operand != 0:
            self.add("addi", operand, d=to, s1=0)
        elif (source := self.registers[operand]) == to:
            pass
        elif name := _COPIES.get((_is_float(to), _is_float(source))):
            self.add(name, d=to, s1=source)
        else:
            self.add("fsgnj.s", d=to, s1=source, s2=source)

    def call(self, callee: str) -> None:
        if self.function.grows_stack:  # The callee's frame goes below what was allocated.
            self.add("sub", d=STACK_POINTER, s1=STACK_POINTER, s2=STACK_GROWTH)
            self.add("sw", s1=STACK_POINTER, s2=STACK_GROWTH)
        if callee:
            self.add("jal", d=RETURN_ADDRESS).callee = callee
        else:
            self.add("jalr", d=RETURN_ADDRESS, s1=CALLEE_ADDRESS)
        if self.function.grows_stack:
            self.add("lw", d=RETURN_ADDRESS, s1=STACK_POINTER)
            self.add("add", d=STACK_POINTER, s1=STACK_POINTER, s2=RETURN_ADDRESS)

    def leave(self, last: Instruction, successors: list[Block], following: Block | None) -> None:
        """No jump is needed to the block that follows, so a branch goes to the other one."""
        otherwise = successors[-1]
        if last.op != "jump" and successors[0] is not otherwise:
            name, taken = last.op, successors[0]
            # A loop's branch goes backwards itself, so that a round takes no second jump.
            if taken is following or (otherwise is not following and otherwise in self.placed):
                name, taken, otherwise = _OPPOSITE[name], otherwise, taken
            first, second = (self.registers[operand] for operand in last.operands)
            self.add(name, s1=first, s2=second).target = taken
        if otherwise is not following:
            self.add("jal", d=0).target = otherwise
