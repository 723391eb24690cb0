"""RequestQueue offers the oldest request that the banks allow, and retires in order."""

import random

import cocotb
import pytest

from warploom.hw.memory.dram_queue import RequestQueue
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.lib.stimulus import (
    mask_of,
)

DEPTH, BANKS = 8, [0, 5, 15]


def banks_of(places):
    return mask_of(place["bank"] for place in places)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.6])
async def offers_match_a_list(dut, stall):
    reorder = parameter("reorder")
    # The offer on `column` follows the banks' states, and the test changes its mind on `put`.
    tb = await Bench.start(dut, RequestQueue(DEPTH, reorder), stall, may_withdraw=["put", "column"])
    plan.DRAM_QUEUE.watch(
        tb,
        full=lambda: tb.put.valid and not tb.put.ready,
        empty=lambda: tb.empty,
        row_conflict=lambda: tb.waiting & ~tb.hits,
    )
    rows, ring, unserved, finished, entered = dict.fromkeys(BANKS, 0), [], {}, set(), 0
    wanted = []
    await tb.opened.send_all({"bank": bank, "row": 0} for bank in BANKS)
    for _ in range(1500):
        new, opened = ({"bank": random.choice(BANKS), "row": random.randrange(2)} for _ in range(2))
        new["column"] = random.randrange(16)
        served = [slot for slot in ring if slot not in unserved and slot not in finished]
        tb.put.offer(None if tb.put.pauses() else new)
        tb.opened.offer(opened if random.random() < 0.3 else None)
        tb.finished.offer(random.choice(served) if served else None)
        tb.column.accept()
        tb.retire.accept()
        tb.drive(column_banks=random.getrandbits(16), row_banks=random.getrandbits(16))
        await tb.tick()

        visible = dict(list(unserved.items())[: DEPTH if reorder else 1])
        hits = {slot: p for slot, p in visible.items() if rows[p["bank"]] == p["row"]}
        assert (tb.waiting, tb.hits) == (banks_of(visible.values()), banks_of(hits.values()))
        columns = [
            {"place": p, "slot": s} for s, p in hits.items() if tb.column_banks & banks_of([p])
        ]
        assert tb.column.transfer == (columns[0] if columns and tb.column.ready else None)
        assert tb.row.transfer == (wanted[0] if wanted else None)  # Of the cycle before.
        wanted = [place for place in visible.values() if tb.row_banks & banks_of([place])]
        assert tb.retire.valid == (bool(ring) and ring[0] in finished)
        assert tb.put.ready == (len(ring) < DEPTH)

        if tb.column.moved:
            del unserved[tb.column.payload.slot]
        if tb.retire.moved:
            finished.remove(ring.pop(0))
        if tb.finished.moved:
            finished.add(tb.finished.payload)
        if tb.opened.moved:
            rows[opened["bank"]] = opened["row"]
        if tb.put.moved:
            ring.append(entered % DEPTH)
            unserved[ring[-1]], entered = new, entered + 1
    assert entered > 30


@pytest.mark.parametrize("reorder", [True, False])
def test_dram_queue(reorder):
    block = RequestQueue(DEPTH, reorder)
    simulate(block, __name__, parameters={"reorder": reorder}, covers=plan.DRAM_QUEUE)
