"""A place is booked from issue until the last beat has left."""

import random
from collections import deque

import cocotb

from warploom.hw.core.execute.unit_queue import UnitQueue
from warploom.hw.interfaces.pipeline import operands
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    mask_of,
)

BLOCK = UnitQueue(4, 16, operands(16, 1), 3)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def bookings_follow_the_beats(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    plan.UNIT_QUEUE.watch(tb, empty=lambda: not tb.warps, booked_out=lambda: not tb.has_room)
    booked, to_put, to_get = deque(), deque(), deque()
    for serial in range(400):
        warp, books = random.randrange(4), len(booked) < 3 and random.getrandbits(1)
        tb.book.offer(warp if books else None)
        tb.put.offer(to_put.popleft() if to_put else None)
        tb.get.accept()
        await tb.tick()

        assert (tb.has_room, tb.warps) == (len(booked) < 3, mask_of(booked))
        if beat := tb.get.transfer:
            assert beat == to_get.popleft()
            if beat.last:
                booked.popleft()
        if books:
            booked.append(warp)
            beats = [{"values": [[serial]], "last": last} for last in (0, 1)]
            to_put += beats
            to_get += beats
    assert len(to_get) <= 6


def test_unit_queue():
    simulate(BLOCK, __name__, covers=plan.UNIT_QUEUE)
