"""Order the basic blocks of a function so that divergent threads meet again early.

A warp runs the threads at its lowest PC. If every block lies below the blocks that it leads to,
threads that get to a join first wait there for the rest. Loops break that rule, so each is kept
together and given one backward jump at its very end: the threads of an iteration meet there, and
those that have left the loop wait above it.
"""

from warploom.compiler.backend.flow import sort_blocks
from warploom.compiler.backend.ir import Block, Function, Instruction


def lay_out(function: Function) -> None:
    """The last pass on blocks. It does not keep their ``predecessors`` up to date."""
    for block in function.blocks:
        block.successors = [_past_empty(successor) for successor in block.successors]
        block.predecessors = []
    for block in function.blocks:
        for successor in block.successors:
            successor.predecessors.append(block)
    sort_blocks(function)
    function.blocks = _order(function.blocks, function.blocks[0])


def _past_empty(block: Block) -> Block:
    passed = set()
    while [each.op for each in block.instructions[:2]] == ["jump"] and block not in passed:
        passed.add(block)
        block = block.successors[0]
    return block


def _order(region: list[Block], head: Block) -> list[Block]:
    """Sort ``region`` topologically, ignoring edges to ``head``; inner loops move as one."""
    ordered = []
    for component in _components(region, head):
        if len(component) == 1:
            ordered += component
            continue
        members = set(component)
        outside = (block for block in region if block not in members)
        entered = {successor for block in outside for successor in block.successors}
        loop_head = next((block for block in component if block in entered), component[0])
        loop = _order(component, loop_head)
        if any(loop_head in block.successors for block in loop[:-1]):
            jump = Instruction("jump", [], [], loop[-1].instructions[-1].place)
            latch = Block([jump], successors=[loop_head])
            for block in loop:
                block.successors = [latch if to is loop_head else to for to in block.successors]
            loop.append(latch)
        ordered += loop
    return ordered


def _components(region: list[Block], head: Block) -> list[list[Block]]:
    """Strongly connected components in topological order, by Kosaraju's two searches."""
    position = {block: n for n, block in enumerate(region)}
    forward = {
        block: sorted(
            (to for to in block.successors if to in position and to is not head),
            key=position.__getitem__,
        )
        for block in region
    }
    backward: dict[Block, list[Block]] = {block: [] for block in region}
    finished, seen, path = [], {head}, [head]
    while path:
        if not forward[path[-1]]:
            finished.append(path.pop())
            continue
        to = forward[path[-1]].pop()  # The last first, so that ties keep the compiler's order.
        backward[to].append(path[-1])
        if to not in seen:
            seen.add(to)
            path.append(to)

    components = []
    for root in reversed(finished):
        if root in seen:
            seen.remove(root)
            component = [root]
            for block in component:
                fresh = seen.intersection(backward[block])
                seen -= fresh
                component += fresh
            components.append(sorted(component, key=position.__getitem__))
    return components
