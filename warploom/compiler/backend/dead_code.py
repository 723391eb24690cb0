"""Remove what cannot matter: unused results, branches that always go one way, and needless jumps.

This is what makes 64-bit pointers cheap. The hardware looks only at the low half of an address, so
all the arithmetic on the upper half is dead unless the pointer is stored or compared.
"""

from warploom.compiler.backend.flow import sort_blocks, unlink
from warploom.compiler.backend.ir import Effect, Function, Instruction, Value
from warploom.compiler.backend.ssa import remove_needless_phis


def remove_dead_code(function: Function) -> None:
    """Keep the instructions that write or wait, and whatever those depend on."""
    pending = [i for i in function.instructions() if i.effect in (Effect.STORE, Effect.ORDERED)]
    needed, read = set(pending), set()
    while pending:
        for operand in pending.pop().operands:
            if type(operand) is Value and operand.source:
                read.add(operand)
                if operand.source not in needed:
                    needed.add(operand.source)
                    pending.append(operand.source)
    for block in function.blocks:
        block.phis = [phi for phi in block.phis if phi in needed]
        block.instructions = [each for each in block.instructions if each in needed]
        for each in block.instructions:
            if each.op == "ld" and each.results[1] not in read:  # The low half of a pointer.
                each.op, each.results = "lw", each.results[:1]


def simplify_branches(function: Function) -> None:
    """Turn each branch that is decided into a jump, and join blocks that only follow each other."""
    for block in function.blocks:
        last = block.instructions[-1]
        if last.op == "branch" and type(last.operands[0]) is int:
            unlink(block, block.successors[1 if last.operands[0] else 0])
            block.instructions[-1] = Instruction("jump", [], [], last.place)
    sort_blocks(function)
    remove_needless_phis(function)
    for block in function.blocks:
        while len(block.successors) == 1 and block.successors[0].predecessors == [block]:
            follower = block.successors[0]
            block.instructions[-1:] = follower.instructions
            block.successors, follower.successors = follower.successors, []
            for successor in block.successors:
                successor.predecessors[successor.predecessors.index(follower)] = block
    sort_blocks(function)
