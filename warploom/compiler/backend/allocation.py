"""Register allocation: coalesce, spill until no point needs too many registers, and assign them.

Each bundle gets the first registers that are free wherever it is live. Taken in the order of their
starts, ranges without holes need no more registers than are live at once. Holes and bundles can
cost a few more; then something else is spilled, and it all starts again.
"""

from collections import Counter
from collections.abc import Callable, Collection

import numpy as np

from warploom.arch.isa import BY_NAME, FLOAT_BASE, SHORT_REGISTERS
from warploom.compiler.backend.calling import STACK_POINTER
from warploom.compiler.backend.coalescing import Bundle, coalesce
from warploom.compiler.backend.flow import frequencies
from warploom.compiler.backend.ir import STACK, Function, Instruction, Operand
from warploom.compiler.backend.out_of_ssa import leave_ssa
from warploom.compiler.backend.spilling import Spiller
from warploom.compiler.backend.stack_slots import place_slots

RESERVED = (0, STACK_POINTER)

Assignment = dict[Operand, int]
Clobbers = Callable[[Instruction], Collection[int]]
"""The registers that a call may change."""


def allocate(function: Function, limit: int, clobbers: Clobbers) -> tuple[Assignment, Spiller]:
    """Take the function out of SSA form, and give each value a register below ``limit``."""
    fleeting = leave_ssa(function)
    weights, usable = frequencies(function), limit - len(RESERVED)
    spiller = Spiller(function, weights, fleeting)
    setbacks = 0
    while True:
        bundles, instructions = coalesce(function, weights), list(function.instructions())
        taken = np.zeros((2 * len(instructions), limit), bool)  # By point and register.
        for n, each in enumerate(instructions):
            if each.op == "call":
                taken[2 * n + 1, [r for r in clobbers(each) if r < limit]] = True
        taken[:, RESERVED] = False
        excess = _pressure(bundles, taken) - usable
        if spiller.relieve(bundles, excess):
            continue

        taken[:, RESERVED] = True
        floats = _used_as_floats(instructions)
        assignment, homeless = _assign(sorted(bundles, key=_by_start), taken.copy(), floats)
        if homeless:
            assignment, homeless = _assign(sorted(bundles, key=_by_length), taken, Counter())
        if not homeless:
            place_slots(function, spiller.accesses)
            return assignment, spiller
        setbacks += 1
        crowded = np.zeros_like(excess)
        for web in (web for bundle in homeless for web in bundle.webs):
            busiest = max(excess[start:stop].max() for start, stop in web.live)
            for start, stop in web.live:
                crowded[start:stop] = np.maximum(
                    crowded[start:stop], excess[start:stop] - busiest + setbacks
                )
        assert spiller.relieve(bundles, crowded) or setbacks < limit, "nothing is left to spill"


def _pressure(bundles: list[Bundle], clobbered: np.ndarray) -> np.ndarray:
    """How many registers each point needs."""
    steps = [0] * (len(clobbered) + 1)
    for web in (web for bundle in bundles for web in bundle.webs):
        for start, stop in web.live:
            steps[start] += 1
            steps[stop] -= 1
    return np.cumsum(steps[:-1]) + clobbered.sum(axis=1)


def _by_start(bundle: Bundle) -> tuple[int, ...]:
    return not bundle.fixed, -len(bundle.webs), min(web.live[0][0] for web in bundle.webs)


def _by_length(bundle: Bundle) -> tuple[int, ...]:
    length = sum(stop - start for web in bundle.webs for start, stop in web.live)
    return not bundle.fixed, -len(bundle.webs), -length


def _used_as_floats(instructions: list[Instruction]) -> Counter[Operand]:
    """For each value, its uses as a float less those as an integer. Memory moves either."""
    votes: Counter[Operand] = Counter()
    for each in instructions:
        if row := BY_NAME.get(each.op):
            named = zip(row.results + row.sources, each.results + each.operands, strict=True)
            for register, operand in named:
                if not row.size or register.field == "s1":
                    votes[operand] += 1 if register.is_float else -1
    return votes


def _assign(
    bundles: list[Bundle], taken: np.ndarray, floats: Counter[Operand]
) -> tuple[Assignment, list[Bundle]]:
    """Returns the assignment, and the bundles for which there was no room.

    Any register does for anything. But with floats in the upper half of the first 64 and integers
    in the lower, most instructions have the short form, and the instruction cache holds more.
    """
    assignment: Assignment = {0: 0, STACK: STACK_POINTER}
    homeless, limit = [], taken.shape[1]
    for bundle in bundles:
        width = len(bundle.webs)
        busy = np.zeros(limit - width + 1, bool)  # By the bundle's first register.
        for n, web in enumerate(bundle.webs):
            for start, stop in web.live:
                busy |= taken[start:stop, n : n + busy.size].any(axis=0)
        if width == 4:  # Quads that are aligned leave no gaps between them.
            busy[np.arange(busy.size) % 4 != 0] |= not busy[::4].all()
        free = busy.tobytes()
        hinted = [assignment[value] for value in bundle.hints if value in assignment and width == 1]
        choices = [register for register in hinted if not free[register]]
        if sum(floats[value] for web in bundle.webs for value in web.values) > 0:
            choices.append(free.find(0, FLOAT_BASE, SHORT_REGISTERS))
        first = bundle.fixed or next((r for r in [*choices, free.find(0)] if r >= 0), None)
        if first is None:
            homeless.append(bundle)
            continue
        for register, web in enumerate(bundle.webs, first):
            assignment.update(dict.fromkeys(web.values, register))
            for start, stop in web.live:
                taken[start:stop, register] = True
    return assignment, homeless
