"""Whether two instructions may touch the same memory, so that they must stay in their order."""

from warploom.arch.isa import BY_NAME
from warploom.compiler.backend.ir import ONES, Effect, Instruction, Operand, Symbol


def location(access: Instruction) -> tuple[tuple[Operand, str], int]:
    """An unknown base, and an offset. Accesses with equal bases differ by their offsets."""
    if isinstance(constant := access.constant, Symbol):
        return (access.operands[0], constant.name), constant.offset & ONES
    return (access.operands[0], ""), constant


def conflict(a: Instruction, b: Instruction) -> bool:
    """Whether swapping two instructions that have effects might change a result."""
    if a.effect is Effect.ORDERED or b.effect is Effect.ORDERED:
        return True
    if a.effect is b.effect is Effect.LOAD or "const" in (a.name, b.name):
        return False
    if a.name and b.name and a.name != b.name:  # Different state spaces.
        return False
    (base_a, offset_a), (base_b, offset_b) = location(a), location(b)
    if base_a != base_b:
        return True
    distance = offset_b - offset_a
    return distance & ONES < BY_NAME[a.op].size or -distance & ONES < BY_NAME[b.op].size
