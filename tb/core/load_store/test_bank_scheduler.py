"""An access takes as many passes as its busiest bank has words to deliver."""

import cocotb
import numpy as np

from warploom.arch.operations import AtomicOp, MemoryOp
from warploom.hw.core.load_store.bank_scheduler import BankScheduler
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.local_memory import serve_lanes
from warploom.tb.lib.simulation import simulate

LANES = 8
BLOCK = BankScheduler(LANES)


async def start(dut, stall):
    """Gives the bench, the words of shared memory, and the log of the passes over its banks."""
    tb, words = await Bench.start(dut, BLOCK, stall), np.arange(1000, 1256, dtype="<u4")
    return tb, words, serve_lanes(tb.banks, [words.view(np.uint8)])


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def conflicts_cost_passes(dut, stall):
    tb, words, passes = await start(dut, stall)
    banks = tb.banks.access
    plan.SHARED_BANKS.watch(
        tb, conflict_while_stalled=lambda: passes and banks.valid and not banks.ready
    )
    for stride, expected in [(0, 1), (1, 1), (2, 2), (8, 8), (9, 1)] * 2:
        places = stride * np.arange(LANES)
        await tb.accesses.send({"addresses": 4 * places, "mask": 255, "to": {"size": 2}})
        assert (await tb.results.receive()).values == list(words[places])
        assert len(passes) == expected

        banks_used = passes[0].enable.bit_count()
        plan.SHARED_BANKS.sample(
            broadcast=len(passes) == 1 and banks_used == 1,
            conflict_free=len(passes) == 1 and banks_used == LANES,
            two_way=len(passes) == 2,
            all_one_bank=len(passes) == LANES,
        )
        passes.clear()


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def atomics_on_one_word_go_lane_by_lane(dut, stall):
    tb, words, _ = await start(dut, stall)
    add = {"atomic": AtomicOp.ADD, "to": {"op": MemoryOp.ATOMIC, "size": 2}}
    await tb.accesses.send(add | {"addresses": [20] * LANES, "data": [[3] * LANES], "mask": 255})
    assert (await tb.results.receive()).values == [1005 + 3 * n for n in range(LANES)]
    await tb.until(lambda: tb.idle)
    assert words[5] == 1005 + 3 * LANES


def test_bank_scheduler():
    simulate(BLOCK, __name__, covers=plan.SHARED_BANKS)
