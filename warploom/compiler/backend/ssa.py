"""Static single assignment: turn variables, which are set often, into values that are set once.

Within a block, reading a variable gives whatever was last written to it. Before any write it gives
a placeholder. Once all blocks are known, each placeholder is traced back through the predecessors,
and where ways meet it becomes a phi.
"""

from collections import defaultdict
from collections.abc import Hashable

from warploom.compiler.backend.flow import Dominators, sort_blocks
from warploom.compiler.backend.ir import Block, Function, Instruction, Operand, Value


class Variables:
    """The variables of a function while its blocks are being built."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, dict[Block, Operand]] = defaultdict(dict)
        self._writers: dict[Hashable, set[Block]] = defaultdict(set)
        self._placeholders: list[tuple[Value, Hashable, Block]] = []

    def write(self, variable: Hashable, block: Block, operand: Operand) -> None:
        """From here on, the variable has this value."""
        self._latest[variable][block] = operand
        self._writers[variable].add(block)

    def read(self, variable: Hashable, block: Block) -> Operand:
        """The value of the variable at the end of ``block``, as far as that has been built."""
        latest = self._latest[variable]
        if block not in latest:
            latest[block] = placeholder = Value()
            self._placeholders.append((placeholder, variable, block))
        return latest[block]

    def resolve(self, function: Function) -> None:
        """Replace the placeholders. A variable that was never set reads as 0."""
        sort_blocks(function)
        dominators, reachable = Dominators(function), set(function.blocks)
        replacements: dict[Operand, Operand] = {}
        for placeholder, variable, block in self._placeholders:  # The list grows on the way.
            if block not in reachable:
                continue
            writers = self._writers[variable] & reachable
            only = next(iter(writers)) if len(writers) == 1 else block
            if not writers or not block.predecessors:
                replacements[placeholder] = 0
            elif only is not block and dominators.dominates(only, block):
                replacements[placeholder] = self.read(variable, only)
            elif len(block.predecessors) == 1:
                replacements[placeholder] = self.read(variable, block.predecessors[0])
            else:
                incoming = [self.read(variable, each) for each in block.predecessors]
                block.phis.append(Instruction("phi", [placeholder], incoming))
        function.substitute(replacements)
        remove_needless_phis(function)


def remove_needless_phis(function: Function) -> None:
    """A phi that chooses between one value and itself is that value."""
    replacements: dict[Operand, Operand] = {}

    def current(operand: Operand) -> Operand:
        while operand in replacements:
            operand = replacements[operand]
        return operand

    found = -1
    while found != len(replacements):
        found = len(replacements)
        for block in function.blocks:
            for phi in block.phis:
                choices = {current(operand) for operand in phi.operands} - {phi.results[0]}
                if len(choices) <= 1:
                    replacements[phi.results[0]] = choices.pop() if choices else 0
            block.phis = [phi for phi in block.phis if phi.results[0] not in replacements]
    function.substitute(replacements)
