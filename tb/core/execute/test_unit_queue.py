"""A place is booked from issue until the last beat has left."""

import random
from collections import deque

import cocotb

from warploom.hw.core.execute.unit_queue import UnitQueue
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = UnitQueue(4, 16, 1, 3)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def bookings_follow_the_beats(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    booked, to_put, to_get = deque(), deque(), deque()
    for serial in range(400):
        warp, books = random.randrange(4), len(booked) < 3 and random.getrandbits(1)
        pins.offer("book", warp if books else None)
        pins.offer("put", to_put.popleft() if to_put else None)
        pins["get.ready"] = random.random() >= stall
        await tick(dut)
        assert pins["has_room"] == (len(booked) < 3)
        assert pins["warps"] == sum(1 << n for n in set(booked))
        if beat := pins.passing("get"):
            assert (beat["values"][0][0], beat["last"]) == to_get.popleft()
            if beat["last"]:
                booked.popleft()
        if books:
            booked.append(warp)
            to_put += [{"values": [[serial]], "last": last} for last in (0, 1)]
            to_get += [(serial, 0), (serial, 1)]
    assert len(to_get) <= 6


def test_unit_queue():
    simulate(BLOCK, __name__)
