# amaranth: UnusedElaboratable=no
"""The queue keeps order, loses nothing, and is full and empty exactly when it should be."""

import random
from collections import deque

import cocotb

from warploom.hw.parts.queue import Queue
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.side_by_side import SideBySide
from warploom.tb.lib.simulation import simulate

SIZES = {"depth4": (8, 4), "depth3": (8, 3), "depth1": (1, 1), "depth16": (70, 16)}
BLOCK = SideBySide(**{name: Queue(*size) for name, size in SIZES.items()})


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(size=list(SIZES))
async def items_leave_in_order(dut, size):
    tb, (width, depth) = await Bench.start(dut, BLOCK), SIZES[size]
    queue, held, offered = tb[size], deque(), None
    # The chances of an offer and of a taker: it fills, empties, streams, and then does all three.
    for puts, gets in [(1, 0), (0, 1), (1, 1), (0.8, 0.3), (0.5, 0.5), (0.3, 0.8), (0.8, 0.5)]:
        for _ in range(3 * depth + 20):
            if offered is None and random.random() < puts:
                offered = random.getrandbits(width)
            wanted = random.random() < gets
            queue.put.offer(offered)
            queue.get.accept(wanted)
            await tb.tick()

            why = f"the queue holds {len(held)} of {depth} items"
            tb.expect("level", queue.level, len(held), why)
            tb.expect("put.ready", queue.put.ready, len(held) < depth, why)
            tb.expect("get.valid", queue.get.valid, len(held) > 0, why)
            if held:
                tb.expect("get.payload", queue.get.payload, held[0], "that is the oldest item")
            refused = offered is not None and not queue.put.ready
            plan.QUEUE.sample(
                full=refused,
                empty=wanted and not held,
                in_and_out=queue.put.moved and queue.get.moved,
                leaves_when_full=queue.get.moved and refused,
            )
            if queue.get.moved:
                held.popleft()
            if queue.put.moved:
                held.append(offered)
                offered = None


def test_queue(attempt=None):
    simulate(BLOCK, __name__, covers=plan.QUEUE, attempt=attempt)
