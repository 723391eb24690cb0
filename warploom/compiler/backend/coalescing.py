"""Coalescing: give both sides of a copy one register, so that the copy does nothing.

Values that are to share a register form a *web*. Webs that must lie in consecutive registers, such
as the four words of a ``float4``, form a *bundle*. Most bundles have one web.

A sum that a loop carries also keeps its register from one step to the next. Otherwise the steps of
an unrolled loop would wander through the file, and leave no room for bundles.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from warploom.arch.isa import BY_NAME
from warploom.compiler.backend.calling import fixed_registers
from warploom.compiler.backend.ir import PRODUCT_OPS, Block, Function, Instruction, Operand, Value
from warploom.compiler.backend.live_ranges import Range, intersection, live_ranges, union

#: These add something to their last operands.
_ACCUMULATING = {"fmadd.s", "fmadd.h", "mad", "dp4a", "dp4au", *PRODUCT_OPS}


@dataclass(eq=False, slots=True)
class Web:
    """Values that share a register, and where any of them is live."""

    values: list[Value]
    live: Range


@dataclass(eq=False, slots=True)
class Bundle:
    """Webs in consecutive registers. The calling convention may have ``fixed`` the register."""

    webs: list[Web]
    fixed: int | None = None
    hints: list[Value] = field(default_factory=list)  # Across the copies that are left.


def coalesce(function: Function, frequencies: dict[Block, float]) -> list[Bundle]:
    """All values of the function, in bundles. The copies that run most often go first."""
    return _Coalescer(function).run(frequencies)


def _groups(instruction: Instruction) -> list[list[Operand]]:
    """The results and operands that one field of the instruction names together."""
    row = BY_NAME.get(instruction.op)
    if row is None or "*" not in row.operands:
        return []
    fields: dict[str, dict[Operand, None]] = defaultdict(dict)
    named = zip(row.results + row.sources, instruction.results + instruction.operands, strict=True)
    for register, operand in named:
        fields[register.field][operand] = None
    return [list(group) for group in fields.values() if len(group) > 1]


class _Coalescer:
    def __init__(self, function: Function) -> None:
        self.function, self.ranges = function, live_ranges(function)
        #: Each value's bundle, and the place of its web there.
        self.homes: dict[Operand, tuple[Bundle, int]] = {
            value: (Bundle([Web([value], live)]), 0) for value, live in self.ranges.items()
        }
        self.set_at: dict[Operand, list[int]] = defaultdict(list)
        #: The values that each is copied to or from, with the copy's point and its block's end.
        self.copied: dict[Operand, list[tuple[Value, int, int]]] = defaultdict(list)

    def run(self, frequencies: dict[Block, float]) -> list[Bundle]:
        copies, steps, point = [], [], 1
        for block in self.function.blocks:
            end = point - 1 + 2 * len(block.instructions)
            for each in block.instructions:
                for result in each.results:
                    self.set_at[result].append(point)
                if each.op == "copy" and each.values():
                    a, b = each.results + each.values()
                    copies.append((-frequencies[block], point, a, b))
                    self.copied[a].append((b, point, end))
                    self.copied[b].append((a, point, end))
                if each.op in _ACCUMULATING and each.operands[-len(each.results)] in self.homes:
                    steps.append((each.results[0], each.operands[-len(each.results)]))
                for value, register in fixed_registers(self.function, each).items():
                    self.homes[value][0].fixed = register
                for group in _groups(each):
                    bundle = Bundle([self.homes[value][0].webs[0] for value in group])
                    self.homes.update({value: (bundle, n) for n, value in enumerate(group)})
                point += 2
        left = [(a, b) for _, _, a, b in sorted(copies) if not self.join(a, b)]
        for total, addend in steps:
            if len(self.web_of(addend).values) > 1:
                self.join(total, addend)
        for a, b in left:
            self.homes[a][0].hints.append(b)
            self.homes[b][0].hints.append(a)
        return list(dict.fromkeys(bundle for bundle, _ in self.homes.values()))

    def web_of(self, value: Operand) -> Web:
        bundle, place = self.homes[value]
        return bundle.webs[place]

    def join(self, a: Operand, b: Operand) -> bool:
        """Put two values into one web, if their bundles can be laid one inside the other."""
        homes = sorted([self.homes[a], self.homes[b]], key=lambda home: len(home[0].webs))
        (inner, inner_place), (outer, outer_place) = homes
        shift = outer_place - inner_place
        if inner is outer:
            return shift == 0
        if inner.fixed or outer.fixed or not 0 <= shift <= len(outer.webs) - len(inner.webs):
            return False
        if not all(map(self.can_share, inner.webs, outer.webs[shift:])):
            return False
        for n, web in enumerate(inner.webs):
            host = outer.webs[shift + n]
            host.values += web.values
            host.live = union(host.live + web.live)
            self.homes.update(dict.fromkeys(web.values, (outer, shift + n)))
        return True

    def can_share(self, one: Web, other: Web) -> bool:
        """Two webs may be live at once wherever a copy makes sure that they are equal."""
        if not (overlap := intersection(one.live, other.live)):
            return True
        small, large = sorted([one, other], key=lambda web: len(web.values))
        equal = [
            span
            for a in small.values
            for b, copied_at, block_end in self.copied[a]
            if self.web_of(b) is large
            for span in self.equal(a, b, copied_at, block_end)
        ]
        return union(intersection(overlap, union(equal))) == union(overlap)

    def equal(self, a: Value, b: Value, copied_at: int, block_end: int) -> Range:
        """Where both sides of a copy are live, and neither can have changed since."""
        both, settings = (
            intersection(self.ranges[a], self.ranges[b]),
            self.set_at[a] + self.set_at[b],
        )
        if len(settings) == 2:
            return both
        stop = min([block_end, *(point for point in settings if point > copied_at)])
        return intersection(both, [(copied_at, stop)])
