"""RequestQueue offers the oldest request that the banks allow, and retires in order."""

import random

import cocotb
import pytest

from warploom.hw.memory.dram_queue import RequestQueue
from warploom.tb.harness import parameter, simulate, tick
from warploom.tb.pins import Pins

DEPTH, BANKS = 8, [0, 5, 15]


def mask(places):
    return sum({1 << place["bank"] for place in places})


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.6])
async def offers_match_a_list(dut, stall):
    pins = await Pins(dut, RequestQueue(DEPTH, True)).reset()
    rows, ring, unserved, finished, entered = {}, [], {}, set(), 0
    for bank in BANKS:
        await pins.send("opened", {"bank": bank, "row": rows.setdefault(bank, 0)})
    for _ in range(1500):
        new, opened = ({"bank": random.choice(BANKS), "row": random.randrange(2)} for _ in range(2))
        new["column"] = random.randrange(16)
        served = [slot for slot in ring if slot not in unserved and slot not in finished]
        pins.offer("put", new if random.random() >= stall else None)
        pins.offer("opened", opened if random.random() < 0.3 else None)
        pins.offer("finished", random.choice(served) if served else None)
        pins["column.ready"], pins["retire.ready"] = (random.random() >= stall for _ in range(2))
        pins.drive(column_banks=random.getrandbits(16), row_banks=random.getrandbits(16))
        await tick(dut)

        visible = dict(list(unserved.items())[: DEPTH if parameter("reorder") else 1])
        hits = {slot: p for slot, p in visible.items() if rows[p["bank"]] == p["row"]}
        assert (pins["waiting"], pins["hits"]) == (mask(visible.values()), mask(hits.values()))
        columns = [
            {"place": p, "slot": s} for s, p in hits.items() if pins["column_banks"] & mask([p])
        ]
        assert pins.passing("column") == (columns[0] if columns and pins["column.ready"] else None)
        wanted = [place for place in visible.values() if pins["row_banks"] & mask([place])]
        assert pins.passing("row") == (wanted[0] if wanted else None)
        assert pins["retire.valid"] == (bool(ring) and ring[0] in finished)
        assert pins["put.ready"] == (len(ring) < DEPTH)

        if column := pins.passing("column"):
            del unserved[column["slot"]]
        if pins.passing("retire") is not None:
            finished.remove(ring.pop(0))
        if (slot := pins.passing("finished")) is not None:
            finished.add(slot)
        if pins.passing("opened"):
            rows[opened["bank"]] = opened["row"]
        if pins.passing("put"):
            ring.append(entered % DEPTH)
            unserved[ring[-1]], entered = new, entered + 1
    assert entered > 30


@pytest.mark.parametrize("reorder", [True, False])
def test_dram_queue(reorder):
    simulate(RequestQueue(DEPTH, reorder), __name__, parameters={"reorder": reorder})
