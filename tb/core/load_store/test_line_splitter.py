"""Every lane of a beat is served once, with all the lanes that may share its request."""

import random

import cocotb

from warploom.hw.core.load_store.line_splitter import LineSplitter, Sharing
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import STAND_IN, simulate
from warploom.tb.lib.stimulus import bits_of, mask_of, random_mask

LANES = 8
BLOCK = LineSplitter(LANES)


def random_addresses():
    """Evenly spaced, or in a few lines that differ in a single bit."""
    base, stride = random.getrandbits(31), random.choice([0, 4, 16, 64, 200])
    lines = [base, *(base ^ 1 << random.randrange(6, 32) for _ in range(2))]
    scattered = [random.choice(lines) ^ random.randrange(64) for _ in range(LANES)]
    return random.choice([[base + stride * n for n in range(LANES)], scattered])


def check(tb, waiting, addresses, sharing):
    """Gives the lanes of the group that is on offer."""
    group, why = tb.groups.payload, f"the lanes {waiting} are waiting"
    leader = group.leader
    tb.require(leader in waiting, f"leader is {leader}, but {why}: expected one of them")
    if sharing is Sharing.NONE or not STAND_IN:
        tb.expect("leader", leader, waiting[0], f"{why}, and sharing is {sharing.name}")
    tb.expect("address", group.address, addresses[leader], f"the leader is lane {leader}")
    lanes = {
        Sharing.BY_LINE: [n for n in waiting if addresses[n] // 64 == addresses[leader] // 64],
        Sharing.NONE: [leader],
        Sharing.ALL: waiting,
    }[sharing]
    places = ", ".join(f"{addresses[n]:#x}" for n in waiting)
    because = f"{why} at {places}, lane {leader} leads, and sharing is {sharing.name}"
    tb.expect("lanes", group.lanes, mask_of(lanes), because)
    tb.expect("last", group.last, lanes == waiting, f"{why}, and this group has {lanes}")
    return lanes


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def lanes_share_what_they_may(dut, stall):
    tb, waiting, addresses, sharing = await Bench.start(dut, BLOCK, stall), [], [], Sharing.ALL
    for _ in range(600):
        tb.groups.accept()
        await tb.settle()
        is_free = not waiting or (tb.groups.ready and tb.groups.payload.last)
        starts = is_free and random.random() >= stall
        mask = random_mask(LANES, random.choice([0, 0, 0.4, 0.9]))
        tb.beat.offer(mask if starts else None)
        await tb.tick()

        tb.expect("groups.valid", tb.groups.valid, bool(waiting), f"{len(waiting)} lanes wait")
        served = check(tb, waiting, addresses, sharing) if waiting else []
        if tb.groups.moved:
            waiting = [n for n in waiting if n not in served]
        if starts:
            waiting, addresses = bits_of(mask), random_addresses()
            (sharing,) = random.choices(list(Sharing), [6, 2, 1])
            tb.drive(addresses=addresses, sharing=sharing)


def test_line_splitter(attempt=None):
    simulate(BLOCK, __name__, attempt=attempt)
