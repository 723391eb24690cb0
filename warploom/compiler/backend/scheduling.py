"""List scheduling: order each block so that loads start early and results are ready when needed.

A warp issues in order, and stalls at the first instruction whose operand is still being computed.
So of the instructions that could go next without a stall, the one that is due soonest goes
first. Whatever moves up holds a register for longer, which only happens within a budget.
"""

from bisect import insort
from collections import defaultdict

from warploom.arch.isa import BY_NAME
from warploom.arch.operations import Unit
from warploom.compiler.backend.aliasing import conflict
from warploom.compiler.backend.flow import live_out
from warploom.compiler.backend.ir import Block, Effect, Function, Instruction, Operand, Value

#: Cycles until a dependent instruction can issue. A load from global memory is taken to miss.
_LATENCIES = {Unit.SPECIAL: 13, Unit.DIVIDE: 30, Unit.CONTROL: 9, Unit.MEMORY: 60}
_LATENCIES[Unit.MATRIX] = 48
_USUAL_LATENCY, _NEAR_LOAD_LATENCY = 5, 12
_ISSUE_CYCLES = 2  # Between two instructions of one warp.
_WINDOW = 160  # No instruction moves up by more.

#: Nothing moves across these. A program puts work before a wait so that the two overlap.
_BOUNDARIES = {"enter", "call", "label", "bar", "bar.any", "wait", "mma", "copy.in", "copy.out"}


def schedule(function: Function, budget: int) -> None:
    """Reorder each block, but not so that more than ``budget`` values are live where fewer were."""
    phis = [phi for block in function.blocks for phi in block.phis]
    renews: dict[Operand, Value] = {new: phi.results[0] for phi in phis for new in phi.operands}
    for block, live in live_out(function).items():
        _delay_renewals(block, renews)
        regions, region = [], []
        for n, each in enumerate(reversed(block.instructions)):
            if (
                n == 0
                or each.op in _BOUNDARIES
                or (each.op == "csrr" and each.effect is Effect.ORDERED)
            ):
                regions += [region[::-1], [each]]
                region = []
            else:
                region.append(each)
        ordered = []
        regions.append(region[::-1])
        for region in regions:  # From the last one up, as ``live`` is updated.
            after = set(live)
            pressure = _pressure(region, live)
            if len(region) > 2:
                region = _Region(region, after, pressure, renews).order(budget)
            ordered.append(region)
        block.instructions = [each for region in reversed(ordered) for each in region]


def peak_pressure(function: Function) -> int:
    """The most values that are live at once."""
    ends = live_out(function).items()
    return max(max(_pressure(block.instructions, live)) for block, live in ends)


def _pressure(instructions: list[Instruction], live: set[Value]) -> list[int]:
    """How many values are live after each instruction. ``live`` goes from the end to the start."""
    counts = []
    for each in reversed(instructions):
        live.update(each.results)
        counts.append(len(live))
        live.difference_update(each.results)
        live.update(each.values())
    return counts[::-1]


def _delay_renewals(block: Block, renews: dict[Operand, Value]) -> None:
    """Step a loop's pointer after the last use of the old one, so that they share a register."""
    instructions = block.instructions
    for step in [each for each in instructions if each.op == "addi" and each.results[0] in renews]:
        new, start = step.results[0], instructions.index(step)
        last = start
        for n in range(start + 1, len(instructions) - 1):
            if new in instructions[n].operands:
                break
            if renews[new] in instructions[n].operands:
                last = n
        instructions.insert(last, instructions.pop(start))


def _latency(instruction: Instruction) -> int:
    if instruction.name in ("shared", "param", "local", "const"):
        return _NEAR_LOAD_LATENCY
    row = BY_NAME.get(instruction.op)
    return _LATENCIES.get(row.unit, _USUAL_LATENCY) if row else _USUAL_LATENCY


class _Region:
    """Instructions between two boundaries, known by their places in the old order.

    ``pressure`` always counts for the order that takes the rest of them as they stood.
    """

    def __init__(
        self,
        instructions: list[Instruction],
        live_after: set[Value],
        pressure: list[int],
        renews: dict[Operand, Value],
    ) -> None:
        self.instructions, self.live_after, self.pressure = instructions, live_after, pressure
        self.readers: dict[Value, list[int]] = defaultdict(list)
        self.followers: list[list[tuple[int, int]]] = [[] for _ in instructions]  # With a delay.
        self.waits_for = [0] * len(instructions)
        self._find_dependences(renews)

    def _find_dependences(self, renews: dict[Operand, Value]) -> None:
        writers: dict[Value, int] = {}
        effects: list[int] = []
        for n, each in enumerate(self.instructions):
            before = []
            for value in dict.fromkeys(each.values()):
                self.readers[value].append(n)
                if value in writers:
                    before.append((writers[value], _latency(self.instructions[writers[value]])))
            for result in each.results:
                writers[result] = n
                if result in renews:
                    before += [(other, 0) for other in self.readers[renews[result]] if other != n]
            if each.effect is not Effect.NONE:
                for other in reversed(effects):
                    if n - other > _WINDOW:
                        break
                    if conflict(self.instructions[other], each):
                        before.append((other, 0))
                        if self.instructions[other].effect is Effect.ORDERED:
                            break
                effects.append(n)
            self.waits_for[n] = len(before)
            for other, delay in before:
                self.followers[other].append((n, delay))

    def order(self, budget: int) -> list[Instruction]:
        """The instructions in their new order."""
        count = len(self.instructions)
        # The cycle by which each has to issue, if the old order were to run without a stall.
        due = [n * _ISSUE_CYCLES for n in range(count)]
        for n in reversed(range(count)):
            due[n] = min([due[n], *(due[m] - delay for m, delay in self.followers[n])])
            if self.instructions[n].effect is Effect.LOAD:  # Its use may lie in a later block.
                due[n] = min(due[n], count * _ISSUE_CYCLES - _latency(self.instructions[n]))

        ready = [n for n in range(count) if not self.waits_for[n]]
        earliest, ordered, cycle = [0] * count, [], 0
        while ready:
            first = ready[0]
            ranked = sorted(
                (max(earliest[n], cycle), due[n], n) for n in ready if n - first <= _WINDOW
            )
            start, _, chosen = next(r for r in ranked if self._fits(first, r[2], budget))
            self._move_up(first, chosen)
            ready.remove(chosen)
            ordered.append(self.instructions[chosen])
            cycle = start + _ISSUE_CYCLES
            for follower, delay in self.followers[chosen]:
                earliest[follower] = max(earliest[follower], start + delay)
                self.waits_for[follower] -= 1
                if not self.waits_for[follower]:
                    insort(ready, follower)
        return ordered

    def _fits(self, first: int, n: int, budget: int) -> bool:
        """Whether instruction ``n`` can go before ``first``, the lowest that is left."""
        each = self.instructions[n]
        dying = {v for v in each.values() if len(self.readers[v]) == 1 and v not in self.live_after}
        growth = len(each.results) - len(dying)
        return n == first or growth <= 0 or max(self.pressure[first:n]) + growth <= budget

    def _move_up(self, first: int, n: int) -> None:
        each = self.instructions[n]
        self._add_pressure(first, n, len(each.results))
        for value in set(each.values()):
            readers = self.readers[value]
            readers.remove(n)
            if value not in self.live_after:
                self._add_pressure(readers[-1] if readers else first, n, -1)

    def _add_pressure(self, start: int, stop: int, amount: int) -> None:
        if amount and start < stop:
            self.pressure[start:stop] = [count + amount for count in self.pressure[start:stop]]
