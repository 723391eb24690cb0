"""Places in the frame for spilled values. Those that are never live at once share a word."""

from collections.abc import Mapping

from warploom.compiler.backend.ir import Block, Function, Instruction, Value
from warploom.compiler.backend.live_ranges import live_ranges


def place_slots(function: Function, accesses: Mapping[Instruction, Value]) -> None:
    """Give each of the spiller's loads and stores the offset of its slot."""
    if not accesses:
        return
    taken: dict[int, int] = {}  # For each word of the frame, a bit for each point where it is live.
    offsets: dict[Value, int] = {}
    for slot, live in live_ranges(_on_slots(function, accesses)).items():
        points = sum((1 << stop) - (1 << start) for start, stop in live)
        free = next((offset for offset, busy in taken.items() if not busy & points), None)
        offsets[slot] = offset = function.reserve(4, 4) if free is None else free
        taken[offset] = taken.get(offset, 0) | points
    for access, slot in accesses.items():
        access.constant = offsets[slot]


def _on_slots(function: Function, accesses: Mapping[Instruction, Value]) -> Function:
    """The same blocks with only those accesses, as if each slot were a register."""
    twins = {block: Block() for block in function.blocks}
    for block, twin in twins.items():
        twin.successors = [twins[successor] for successor in block.successors]
        for each in block.instructions:
            if (slot := accesses.get(each)) is not None:
                results, operands = ([slot], []) if each.op == "sw" else ([], [slot])
                twin.instructions.append(Instruction(each.op, results, operands))
    return Function(function.name, function.is_kernel, [*twins.values()])
