"""Analyses of the control-flow graph: an order of the blocks, dominators, loops and liveness."""

from dataclasses import dataclass

from warploom.compiler.backend.ir import STACK, Block, Function, Instruction, Value

#: How often a loop is taken to go round.
TRIPS = 8


def link(block: Block, *successors: Block) -> None:
    """Add edges to blocks that have no phis yet."""
    for successor in successors:
        block.successors.append(successor)
        successor.predecessors.append(block)


def unlink(block: Block, successor: Block) -> None:
    """Remove an edge, and the operands that phis have for it."""
    block.successors.remove(successor)
    n = successor.predecessors.index(block)
    del successor.predecessors[n]
    for phi in successor.phis:
        del phi.operands[n]


def split_edge(function: Function, block: Block, n: int) -> None:
    """Put an empty block on the way to ``block`` from its predecessor ``n``."""
    source = block.predecessors[n]
    jump = Instruction("jump", [], [], source.instructions[-1].place)
    block.predecessors[n] = between = Block([jump], [], [block], [source], source.number)
    source.successors[source.successors.index(block)] = between
    function.blocks.insert(function.blocks.index(source) + 1, between)


def sort_blocks(function: Function) -> None:
    """Drop the blocks that cannot be reached, and put the rest in reverse postorder.

    In that order a block comes after all that lead to it, but for the back edges of loops.
    Where that leaves a choice, the blocks keep the order that they have.
    """
    position = {block: n for n, block in enumerate(function.blocks)}
    unvisited = {block: sorted(block.successors, key=position.__getitem__) for block in position}
    path, seen, finished = [function.blocks[0]], {function.blocks[0]}, []
    while path:
        if not unvisited[path[-1]]:
            finished.append(path.pop())
        elif (block := unvisited[path[-1]].pop()) not in seen:
            seen.add(block)
            path.append(block)
    for block in function.blocks:
        while block not in seen and block.successors:
            unlink(block, block.successors[0])
    function.blocks = finished[::-1]


class Dominators:
    """A block dominates another if every way there leads through it. The blocks must be sorted."""

    def __init__(self, function: Function) -> None:
        self._bit = {block: 1 << n for n, block in enumerate(function.blocks)}
        self._blocks, entry = function.blocks, function.blocks[0]
        self._above = dict.fromkeys(function.blocks, -1) | {entry: 1}
        changed = True
        while changed:
            changed = False
            for block in function.blocks[1:]:
                common = -1
                for predecessor in block.predecessors:
                    common &= self._above[predecessor]
                changed |= self._above[block] != common | self._bit[block]
                self._above[block] = common | self._bit[block]

    def dominates(self, upper: Block, lower: Block) -> bool:
        """Every block dominates itself."""
        return bool(self._above[lower] & self._bit[upper])

    def immediate(self, block: Block) -> Block:
        """The nearest other block that dominates one which is not the entry."""
        return self._blocks[(self._above[block] ^ self._bit[block]).bit_length() - 1]


@dataclass
class Loop:
    """A natural loop: it is entered at ``header``, to which its ``latches`` jump back."""

    header: Block
    latches: list[Block]
    blocks: set[Block]


def find_loops(function: Function, dominators: Dominators) -> list[Loop]:
    """Inner loops come before the loops around them."""
    loops = []
    for header in reversed(function.blocks):
        latches = [block for block in header.predecessors if dominators.dominates(header, block)]
        blocks, pending = {header}, list(latches)
        while pending:
            if (block := pending.pop()) not in blocks:
                blocks.add(block)
                pending += block.predecessors
        if latches:
            loops.append(Loop(header, latches, blocks))
    return loops


def frequencies(function: Function) -> dict[Block, float]:
    """A guess at how often each block runs: more in each loop, and less if it can be skipped."""
    dominators = Dominators(function)
    guesses = dict.fromkeys(function.blocks, 1.0)
    for loop in find_loops(function, dominators):
        for block in loop.blocks:
            always = all(dominators.dominates(block, latch) for latch in loop.latches)
            guesses[block] *= TRIPS if always else TRIPS / 2
    return guesses


def live_out(function: Function) -> dict[Block, set[Value]]:
    """For each block, the values that may still be read after it."""
    needed: dict[Block, set[Value]] = {}  # At the start of a block.
    defined: dict[Block, set[Value]] = {}
    live: dict[Block, set[Value]] = {block: set() for block in function.blocks}
    for block in function.blocks:
        reads, writes = set(), set()
        for phi in block.phis:
            writes.update(phi.results)
            for predecessor, operand in zip(block.predecessors, phi.operands, strict=True):
                if type(operand) is Value and operand is not STACK:
                    live[predecessor].add(operand)
        for instruction in block.instructions:
            reads.update(value for value in instruction.values() if value not in writes)
            writes.update(instruction.results)
        needed[block], defined[block] = reads, writes
    changed = True
    while changed:
        changed = False
        for block in reversed(function.blocks):
            live[block].update(*(needed[successor] for successor in block.successors))
            before = len(needed[block])
            needed[block] |= live[block] - defined[block]
            changed |= len(needed[block]) != before
    return live
