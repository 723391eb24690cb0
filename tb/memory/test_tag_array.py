# amaranth: UnusedElaboratable=no
"""TagArray never confuses lines, and keeps them for as long as it should."""

import random

import cocotb

from warploom.hw.memory.bus import LINE_ADDRESS_BITS
from warploom.hw.memory.tag_array import HASHED_BITS, TagArray
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.side_by_side import SideBySide
from warploom.tb.lib.simulation import STAND_IN, parameter, simulate

# Lines and ways: the L1 of `tiny`, the one line that stands for its L2, and some extremes.
TINY = {"lines64": (64, 4), "lines1": (1, 4), "direct": (16, 1)}
SIZES = parameter("sizes", TINY)


def side_by_side(sizes):
    return SideBySide(**{name: TagArray(*size) for name, size in sizes.items()})


class Directory:
    """Drives lookups back to back, and holds the answers against what was put in each slot."""

    def __init__(self, tb, size):
        self.tb, self.tags, self.slots = tb, tb[size], {}
        self.lines, self.ways = SIZES[size][0], min(SIZES[size])

    async def look_up(self, steps):
        """Each step is a line, and what to do once its answer is there. Gives the hits."""
        tb, tags, slots, hits = self.tb, self.tags, self.slots, []
        tags.drive(line=steps[0][0], insert=0, remove=0, clear=0)
        await tb.tick()
        for (line, changes), (following, _) in zip(steps, [*steps[1:], (0, "")], strict=True):
            tags.drive(line=following, **{c: c in changes for c in ("insert", "remove", "clear")})
            await tb.tick()
            home = next((slot for slot, held in slots.items() if held == line), None)
            why = f"line {line:#x} is in " + ("no slot" if home is None else f"slot {home}")
            tb.expect("hit", tags.hit, home is not None, why)
            if home is not None:
                tb.expect("slot", tags.slot, home, why)
            hits.append(tags.hit)
            if "insert" in changes:
                slots[tags.slot] = line
            if "remove" in changes:
                slots.pop(home, None)
            if "clear" in changes:
                slots.clear()
        return hits

    async def must_hold(self, lines, what):
        await self.look_up([(0, "clear"), *((line, "insert") for line in lines)])
        lost = [hex(line) for line in lines if line not in self.slots.values()]
        self.tb.require(
            not lost, f"expected the empty cache to take {what}, but it has replaced {lost[:4]}"
        )
        await self.look_up([(line, "") for line in lines])


async def start(dut, size):
    return Directory(await Bench.start(dut, side_by_side(SIZES)), size)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(size=list(SIZES))
async def hits_are_what_the_slots_hold(dut, size):
    cache = await start(dut, size)
    for _ in range(2):  # The second time after a reset, which must empty it.
        lines = random.sample(range(2**LINE_ADDRESS_BITS), 2 * cache.lines)
        alike = [lines[0] ^ 1 << bit for bit in range(LINE_ADDRESS_BITS)]
        pools = [lines[:3], alike, lines, lines]
        kinds = ["insert", "remove", "clear", "insert clear", "remove clear", ""]
        changes = random.choices(kinds, [500, 80, 1, 1, 1, 200], k=max(500, 3 * cache.lines))
        steps = [(random.choice(random.choice(pools)), change) for change in changes]
        ending = [(lines[0], change) for change in ["insert clear", "insert", "remove", "insert"]]
        await cache.look_up(steps + ending)
        await cache.tb.start_over()
        cache.slots.clear()
        await cache.look_up([(line, "") for line in lines[:8]])


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(size=list(SIZES))
async def every_slot_and_way_is_used(dut, size):
    cache = await start(dut, size)
    await cache.must_hold(range(cache.lines), f"the lines 0 to {cache.lines - 1}")
    apart = [n << HASHED_BITS for n in range(cache.ways)]
    await cache.must_hold(apart, f"any {cache.ways} lines")


@cocotb.test(timeout_time=100, timeout_unit="us", skip=STAND_IN)
@cocotb.parametrize(size=list(SIZES))
async def ours_is_filled_by_any_stride_and_replaces_the_oldest(dut, size):
    cache = await start(dut, size)
    for stride in [4, 64, 512]:
        await cache.must_hold(range(0, stride * cache.lines, stride), f"lines {stride} apart")
    lines = [n << HASHED_BITS for n in range(cache.ways + 1)]
    await cache.look_up([(0, "clear"), *((line, "insert") for line in lines)])
    assert await cache.look_up([(line, "") for line in lines]) == [0] + [1] * cache.ways


def test_tag_array(attempt=None, sizes=TINY):
    simulate(side_by_side(sizes), __name__, parameters={"sizes": sizes}, attempt=attempt)


def test_many_sets_and_many_ways():
    test_tag_array(sizes={"lines512": (512, 4), "ways16": (64, 16)})
