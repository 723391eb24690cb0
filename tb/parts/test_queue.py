"""The queue keeps order, and loses nothing."""

import random

import cocotb

from warploom.hw.parts.queue import Queue
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import simulate

BLOCK = Queue(8, 3)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def items_leave_in_order(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    items = list(random.randbytes(200))
    plan.QUEUE.watch(
        tb,
        full=lambda: tb.put.valid and not tb.put.ready,
        empty=lambda: tb.get.ready and not tb.get.valid,
        in_and_out=lambda: tb.put.moved and tb.get.moved,
        leaves_when_full=lambda: tb.get.moved and tb.put.valid and not tb.put.ready,
    )

    tb.put.feed(items)
    await Scoreboard(tb.get, items).drained()

    assert stall or tb.cycle == len(items) + 1


def test_queue():
    simulate(BLOCK, __name__, covers=plan.QUEUE)
