"""Loop-invariant code motion: compute before a loop what is the same in every round of it.

Constants are most of that. If they turn out to cost too many registers, spilling brings them back.
"""

from warploom.arch.isa import BY_NAME
from warploom.arch.operations import Unit
from warploom.compiler.backend.flow import Dominators, find_loops, split_edge
from warploom.compiler.backend.ir import Effect, Function, Instruction

_TOO_SLOW_TO_GUESS = {name for name, row in BY_NAME.items() if row.unit is Unit.DIVIDE}


def hoist_invariants(function: Function) -> None:
    """Inner loops go first, so that an instruction can leave several."""
    _add_preheaders(function)
    dominators = Dominators(function)
    loops = find_loops(function, dominators)
    headers = {loop.header for loop in loops}
    for loop in loops:
        blocks = [block for block in function.blocks if block in loop.blocks]
        varying = {v for b in blocks for each in b.phis + b.instructions for v in each.results}
        is_innermost = len(headers & loop.blocks) == 1
        hoisted: list[Instruction] = []
        for block in blocks:
            # Work that a round may skip is worth doing in advance only for an innermost loop.
            if not is_innermost and not all(dominators.dominates(block, b) for b in loop.latches):
                continue
            staying = []
            for each in block.instructions:
                movable = each.effect is Effect.NONE and each.op not in _TOO_SLOW_TO_GUESS
                if movable and varying.isdisjoint(each.operands):
                    hoisted.append(each)
                    varying.difference_update(each.results)
                else:
                    staying.append(each)
            block.instructions = staying
        dominators.immediate(loop.header).instructions[-1:-1] = hoisted


def _add_preheaders(function: Function) -> None:
    """Give each loop that a branch enters a block that runs only on the way into it."""
    for loop in find_loops(function, Dominators(function)):
        for n, outside in enumerate(loop.header.predecessors):
            if outside not in loop.latches and len(outside.successors) > 1:
                split_edge(function, loop.header, n)
