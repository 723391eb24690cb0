"""Data meets its landing, and a group closes only after all copies before it."""

import random

import cocotb
import numpy as np

from warploom.hw.core.load_store.async_copies import AsyncCopies
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import mask_of, random_bytes

WARPS, LANES = 4, 2
BLOCK = AsyncCopies(WARPS, LANES)


def random_copy():
    """Its landing, the words that arrive for it, and what it stores."""
    size, words = random.choice([2, 3, 4]), random.sample(range(2**16), LANES)
    lengths = random.choices([0, 0, 1, 4, 6, 16], k=LANES)
    data = random_bytes(LANES << size).reshape(LANES, -1)
    kept = np.where(np.arange(1 << size) < np.c_[lengths], data, 0).astype(np.uint8)
    landing = {"words": words, "lengths": lengths, "size": size, "reads": any(lengths)}
    arrivals = [{"values": word} for word in data.view(np.uint32).T.tolist()] * any(lengths)
    return landing, arrivals, ([4 * word for word in words], kept.view(np.uint32).T.tolist())


async def answer(tb, arrivals, entered):
    """As the coalescer does: never before the landing is in the queue."""
    for n, words in enumerate(arrivals):
        if words and len(entered) <= n:
            await tb.until(lambda n=n: len(entered) > n)
        await tb.arrivals.send_all(words)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.6])
async def copies_and_commits_leave_in_order(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    jobs = [
        random_copy() if random.random() < 0.7 else ({"commits": 1}, [], None) for _ in range(150)
    ]
    warps, entered, left = random.choices(range(WARPS), k=len(jobs)), [], 0
    tb.landings.feed(job[0] | {"warp": warp} for job, warp in zip(jobs, warps, strict=True))
    cocotb.start_soon(answer(tb, [job[1] for job in jobs], entered))
    while left < len(jobs):
        tb.stores.accept()
        await tb.tick()
        assert tb.copying == mask_of(set(warps[left : len(entered)]))
        entered += [None] * tb.landings.moved
        (landing, _, stored), store = jobs[left], tb.stores.transfer
        if store is not None:
            assert (store.addresses, store.data[: len(stored[1])]) == stored
        if tb.closed.valid:
            assert (stored, tb.closed.payload) == (None, warps[left])
        left += tb.stores.moved + tb.closed.valid
        plan.ASYNC_COPIES.sample(
            queue_full=tb.landings.valid and not tb.landings.ready,
            only_zeros=tb.stores.moved and not landing["reads"],
            banks_busy=tb.stores.valid and not tb.stores.ready,
        )


def test_async_copies():
    simulate(BLOCK, __name__, covers=plan.ASYNC_COPIES)
