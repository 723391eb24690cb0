"""Leave SSA form, and isolate by copies whatever constrains the choice of a register.

A phi becomes a variable that each predecessor copies to. An operand that has to be in a particular
register, or next to another, is copied there just before. This is always right, and coalescing
then removes most of the copies.
"""

from warploom.compiler.backend.flow import split_edge
from warploom.compiler.backend.immediates import COPYING
from warploom.compiler.backend.ir import Function, Instruction, Operand, Value
from warploom.compiler.ptx.syntax import Place

_ADDRESS_FIRST = ("sd", "sq", "amocas.w", "amocas.d")

#: Copies before a branch run whichever way it goes. More than these get a block of their own.
_COPIES_WORTH_A_JUMP = 3


def leave_ssa(function: Function) -> set[Value]:
    """Return the new values that live only from a copy to the instruction beside it."""
    for block in list(function.blocks):
        for n, predecessor in enumerate(block.predecessors):
            constants = sum(not isinstance(phi.operands[n], Value) for phi in block.phis)
            if constants > _COPIES_WORTH_A_JUMP and len(predecessor.successors) > 1:
                split_edge(function, block, n)
    for block in function.blocks:
        for phi in block.phis:
            shared = Value()
            block.instructions.insert(0, _copy(phi.results[0], shared, block.instructions[0].place))
            for predecessor, operand in zip(block.predecessors, phi.operands, strict=True):
                place = predecessor.instructions[-1].place
                predecessor.instructions.insert(-1, _copy(shared, operand, place))
        block.phis = []
    fleeting: set[Value] = set()
    for block in function.blocks:
        block.instructions = [new for old in block.instructions for new in _isolate(old, fleeting)]
    return fleeting


def _isolate(old: Instruction, fleeting: set[Value]) -> list[Instruction]:
    if old.op not in COPYING and old.op != "enter":
        return [old]
    kept = old.operands[: old.op in _ADDRESS_FIRST]
    copied = old.operands[len(kept) :]
    inputs, outputs = [Value() for _ in copied], [Value() for _ in old.results]
    if old.op.startswith("amocas"):  # The old contents replace the value to compare with.
        outputs = inputs[-len(outputs) :]
    fleeting.update(inputs, outputs)
    return [
        *(_copy(to, operand, old.place) for to, operand in zip(inputs, copied, strict=True)),
        old.with_values(outputs, [*kept, *inputs]),
        *(_copy(to, output, old.place) for to, output in zip(old.results, outputs, strict=True)),
    ]


def _copy(to: Value, operand: Operand, place: Place | None) -> Instruction:
    return Instruction("copy", [to], [operand], place)
