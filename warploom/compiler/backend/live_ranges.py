"""Where each value is live, on a line that runs through all the blocks of a function.

Instruction ``n`` reads its operands at point ``2n`` and sets its results at ``2n + 1``. So a result
may take the register of an operand that it was the last to need.
"""

from collections import defaultdict

from warploom.compiler.backend.flow import live_out
from warploom.compiler.backend.ir import Function, Value

Range = list[tuple[int, int]]
"""Intervals from a point up to, but without, another; in rising order, and apart."""


def live_ranges(function: Function) -> dict[Value, Range]:
    """Of a function that is out of SSA form, in the order in which the values were made."""
    found: dict[Value, Range] = defaultdict(list)
    stop = 0
    for block, live in live_out(function).items():
        start, stop = stop, stop + 2 * len(block.instructions)
        until = dict.fromkeys(live, stop)
        for point, each in zip(range(stop - 2, -1, -2), reversed(block.instructions), strict=False):
            for result in each.results:
                found[result].append((point + 1, until.pop(result, point + 2)))
            for value in each.values():
                until.setdefault(value, point + 1)
        for value, end in until.items():
            found[value].append((start, end))
    return {value: union(found[value]) for value in sorted(found, key=lambda value: value.number)}


def union(intervals: Range) -> Range:
    """Intervals in any order, which may overlap, as a range."""
    merged: Range = []
    for start, stop in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return merged


def intersection(a: Range, b: Range) -> Range:
    """The points that are in both."""
    common, m, n = [], 0, 0
    while m < len(a) and n < len(b):
        start, stop = max(a[m][0], b[n][0]), min(a[m][1], b[n][1])
        if start < stop:
            common.append((start, stop))
        m, n = (m + 1, n) if a[m][1] == stop else (m, n + 1)
    return common
