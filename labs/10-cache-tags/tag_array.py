"""Lab 10: the tags of a cache. README.md in this folder says what they must do."""

from amaranth.hdl import Array, Cat, Module, Mux, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2


class TagArray(wiring.Component):
    """Knows which line of memory lies in each slot of a cache of ``sets`` times ``ways`` slots."""

    def __init__(self, sets: int, ways: int) -> None:
        self.sets, self.ways = sets, ways
        super().__init__(
            {
                "line": In(24),  # The line to look up. The answer is due in the next cycle.
                "hit": Out(1),  # The line of the cycle before is in the cache.
                "slot": Out(range(sets * ways)),  # Where that line is, or else where it would go.
                "insert": In(1),  # Put that line into that slot.
                "remove": In(1),  # Drop that line, if it is there.
                "clear": In(1),  # Drop every line.
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 30 lines.
        return m
