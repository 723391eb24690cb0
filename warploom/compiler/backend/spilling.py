"""Spilling: where more values are live than there are registers, some have to live elsewhere.

A value that a few instructions can compute from nothing, such as a constant or ``4 * threadIdx.x``,
is *rematerialised* before each use. Any other is stored on the stack and loaded before each use,
which is far dearer, since the stack lies in DRAM.
"""

import heapq
from collections import Counter

import numpy as np

from warploom.arch.isa import BY_NAME
from warploom.arch.operations import Unit
from warploom.compiler.backend.coalescing import Bundle, Web
from warploom.compiler.backend.ir import STACK, Block, Effect, Function, Instruction, Operand, Value
from warploom.compiler.ptx.syntax import Place

#: What an access to the stack costs, in ordinary instructions.
LOAD_COST, STORE_COST = 4, 8
_LONGEST_RECIPE = 4
_CHEAP = {n for n, row in BY_NAME.items() if row.unit in (Unit.INT, Unit.INDEX, Unit.MEMORY)}


class Spiller:
    """Spills webs of one function. ``fleeting`` values are too short-lived to gain by it."""

    def __init__(
        self, function: Function, frequencies: dict[Block, float], fleeting: set[Value]
    ) -> None:
        self._function, self._frequencies, self._fleeting = function, frequencies, fleeting
        self.accesses: dict[Instruction, Value] = {}
        """The loads and stores that it has added, each with its slot, which has no offset yet."""
        self.has_spilled = False

    def relieve(self, bundles: list[Bundle], excess: np.ndarray) -> bool:
        """Free ``excess`` registers at each point, as far as possible. Return whether any was."""
        chosen = self._choose(bundles, excess.copy()) if excess.max() > 0 else []
        slots: dict[Operand, Value] = {}
        recipes: dict[Operand, list[Instruction]] = {}
        for values in chosen:
            if len(values) == 1 and (recipe := _recipe(values[0])):
                recipes[values[0]] = recipe
                self._fleeting.add(values[0])
            else:
                slots |= dict.fromkeys(values, Value())
        for block in self._function.blocks if chosen else []:
            rewritten = (self._rewrite(each, slots, recipes) for each in block.instructions)
            block.instructions = [each for several in rewritten for each in several]
        if recipes:
            self._drop_unused()
        self.has_spilled |= bool(chosen)
        return bool(chosen)

    def _choose(self, bundles: list[Bundle], excess: np.ndarray) -> list[list[Value]]:
        """Again and again, take the web that relieves the most points for its cost."""
        reads: Counter[Operand] = Counter()
        writes: Counter[Operand] = Counter()
        webs = [web for bundle in bundles for web in bundle.webs]
        web_of: dict[Operand, Web] = {value: web for web in webs for value in web.values}
        for block in self._function.blocks:
            weight = round(self._frequencies[block])
            for each in block.instructions:
                named = each.results + each.values()
                is_idle = each.op == "copy" and web_of[named[0]] is web_of.get(each.operands[0])
                if not is_idle or not self._fleeting.isdisjoint(named):
                    reads.update(dict.fromkeys(each.values(), weight))
                    writes.update(dict.fromkeys(each.results, weight))

        def relief(web: Web) -> int:
            return sum(int(crowded[stop] - crowded[start]) for start, stop in web.live)

        crowded = np.append(0, np.cumsum(excess > 0))
        queue = []
        for n, web in enumerate(webs):
            values = [value for value in web.values if value not in self._fleeting]
            if values and relief(web):
                cost = sum(LOAD_COST * reads[v] + STORE_COST * writes[v] for v in values)
                if len(values) == 1 and (recipe := _recipe(values[0])):
                    cost = len(recipe) * reads[values[0]]
                queue.append((cost / relief(web), n, cost, values))
        heapq.heapify(queue)
        chosen = []
        while queue and crowded[-1]:
            price, n, cost, values = heapq.heappop(queue)
            if (left := relief(webs[n])) and cost / left > price:
                heapq.heappush(queue, (cost / left, n, cost, values))
            elif left:
                chosen.append(values)
                for start, stop in webs[n].live:
                    excess[start:stop] -= 1
                crowded = np.append(0, np.cumsum(excess > 0))
        return chosen

    def _rewrite(
        self,
        old: Instruction,
        slots: dict[Operand, Value],
        recipes: dict[Operand, list[Instruction]],
    ) -> list[Instruction]:
        named = old.results + old.operands
        if slots.keys().isdisjoint(named) and recipes.keys().isdisjoint(named):
            return [old]
        if old.op == "copy" and slots.get(named[0], -1) == slots.get(named[1], -2):
            return []
        before, after = [], []
        stand_ins: dict[Operand, Value] = {}
        for value in old.values():
            if value in slots and value not in stand_ins:
                stand_ins[value] = self._fresh()
                before.append(self._access("lw", [stand_ins[value]], [], slots[value], old.place))
            for step in recipes.get(value, []):
                if step.results[0] not in stand_ins:
                    operands = [stand_ins.get(operand, operand) for operand in step.operands]
                    stand_ins[step.results[0]] = self._fresh()
                    before.append(step.with_values([stand_ins[step.results[0]]], operands))
                    before[-1].place = old.place
        results = [self._fresh() if each in slots else each for each in old.results]
        for result, spilled in zip(results, old.results, strict=True):
            if spilled in slots:
                after.append(self._access("sw", [], [result], slots[spilled], old.place))
        # A step of a recipe may still have a register of its own, and then it is read from there.
        moved = slots.keys() | recipes.keys()
        operands = [stand_ins[each] if each in moved else each for each in old.operands]
        return [*before, old.with_values(results, operands), *after]

    def _fresh(self) -> Value:
        self._fleeting.add(value := Value())
        return value

    def _access(
        self, op: str, results: list[Value], data: list[Value], slot: Value, place: Place | None
    ) -> Instruction:
        access = Instruction(op, results, [STACK, *data], place, name="local")
        self.accesses[access] = slot
        return access

    def _drop_unused(self) -> None:
        """Remove the old instructions of what has been rematerialised."""
        uses = Counter(value for each in self._function.instructions() for value in each.values())
        for block in reversed(self._function.blocks):
            kept = []
            for each in reversed(block.instructions):
                if each.effect is Effect.NONE and not any(uses[value] for value in each.results):
                    uses.subtract(each.values())
                else:
                    kept.append(each)
            block.instructions = kept[::-1]


def _recipe(value: Value, depth: int = _LONGEST_RECIPE) -> list[Instruction] | None:
    """The few instructions that compute a value from nothing, if there are such."""
    source = value.source
    if not depth or not source or source.op not in _CHEAP or source.effect is not Effect.NONE:
        return None
    if source.op in ("ld", "lq"):  # Of arguments of the kernel that were merged, only this one.
        assert type(source.constant) is int
        offset = source.constant + 4 * source.results.index(value)
        source = Instruction("lw", [value], source.operands, source.place, offset, name=source.name)
    steps: list[Instruction] = []
    for operand in source.values():
        if (more := _recipe(operand, depth - 1)) is None:
            return None
        steps += [step for step in more if step not in steps]
    return [*steps, source] if len(steps) < depth else None
