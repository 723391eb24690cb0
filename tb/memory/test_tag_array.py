"""TagArray never confuses lines, and keeps them for as long as it should."""

import random

import cocotb
import pytest

from warploom.hw.memory.tag_array import HASHED_BITS, TagArray
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import parameter, simulate


async def look_up(tb, line, change=None):
    tb.line = line
    await tb.tick()
    tb.drive(insert=0, remove=0, clear=0)
    await tb.settle()
    if change:
        tb[change] = 1
    return tb.hit, tb.slot


@cocotb.test(timeout_time=100, timeout_unit="us")
async def hits_are_what_the_slots_hold(dut):
    tb = await Bench.start(dut, TagArray(parameter("lines"), parameter("ways")))
    lines, slots = random.sample(range(2**24), 2 * parameter("lines")), {}
    for _ in range(3000):
        line = random.choice(lines[: random.choice([4, len(lines)])])
        change = random.choices(["insert", "remove", "clear", None], [500, 50, 1, 200])[0]
        hit, slot = await look_up(tb, line, change)
        assert hit == (line in slots.values())
        assert not hit or slots[slot] == line
        if change == "insert":
            slots[slot] = line
        elif change == "clear":
            slots.clear()
        elif change == "remove" and hit:
            del slots[slot]


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stride=[1, 4, 64, 512])
async def strides_of_a_power_of_two_fill_the_cache(dut, stride):
    tb = await Bench.start(dut, TagArray(parameter("lines"), parameter("ways")))
    lines = range(0, stride * parameter("lines"), stride)
    for line in lines:
        await look_up(tb, line, "insert")
    assert all([(await look_up(tb, line))[0] for line in lines])


@cocotb.test(timeout_time=100, timeout_unit="us")
async def a_set_holds_as_many_lines_as_it_has_ways(dut):
    tb = await Bench.start(dut, block := TagArray(parameter("lines"), parameter("ways")))
    lines = [n << HASHED_BITS for n in range(block.ways + 1)]
    for line in lines:
        await look_up(tb, line, "insert")
    assert [(await look_up(tb, line))[0] for line in lines] == [0] + [1] * block.ways


@pytest.mark.parametrize(("lines", "ways"), [(1, 4), (512, 4), (16, 1), (64, 16)])
def test_tag_array(lines, ways):
    simulate(TagArray(lines, ways), __name__, parameters={"lines": lines, "ways": ways})
