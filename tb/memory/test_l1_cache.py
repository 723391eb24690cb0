"""L1Cache in front of a plain memory that is slow to answer."""

import random
from dataclasses import replace

import cocotb

from warploom.arch.config import PRESETS
from warploom.hw.memory.bus import BusOp
from warploom.hw.memory.l1_cache import L1Cache
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    FENCE,
    LineMemory,
    exchange,
    random_request,
    read,
    write,
)
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_bytes,
)

CONFIG = replace(PRESETS["tiny"], l1_bytes=1024)
SIZE, LATENCY = 2**16, 10


async def start(dut, stall=0.0):
    """Gives the bench, and the memory behind the cache."""
    tb, memory = await Bench.start(dut, L1Cache(CONFIG), stall), LineMemory(SIZE)
    memory.serve(tb.memory, LATENCY)
    asked = tb.core.request
    plan.L1.watch(
        tb,
        hit=lambda: tb.events.l1_hits,
        miss=lambda: tb.events.l1_misses,
        miss_queue_full=lambda: (
            asked.valid
            and not asked.ready
            and asked.payload.op is BusOp.READ
            and tb.memory.request.ready
        ),
        core_stalls=lambda: tb.core.response.valid and not tb.core.response.ready,
    )
    return tb, memory


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5], spread=[3, 40])
async def a_lone_core_sees_plain_memory(dut, stall, spread):
    tb, memory = await start(dut, stall)
    model, lines = LineMemory(SIZE), random.sample(range(1024), spread)
    requests = [random_request(lines) | {"bypass": random.random() < 0.1} for _ in range(400)]
    requests += [read(lines[0]), *(write(lines[0], 0xFF << n) for n in range(30)), read(lines[0])]
    for _ in range(5):
        requests.insert(random.randrange(400), FENCE)

    assert await exchange(tb.core, requests) == model.apply_all(requests)
    await tb.until(lambda: tb.idle)
    assert (memory.bytes == model.bytes).all()


@cocotb.test(timeout_time=100, timeout_unit="us")
async def a_full_miss_queue_holds_reads_back(dut):
    tb, memory = await start(dut)
    memory.bytes[:] = random_bytes(SIZE)
    lines = range(4 * CONFIG.loads_in_flight)
    sending = tb.core.request.feed(map(read, lines))
    await tb.tick(2 * len(lines))
    assert not sending.done()
    await Scoreboard(tb.core.response, memory.apply_all(map(read, lines))).drained()


@cocotb.test(timeout_time=100, timeout_unit="us")
async def cache_keeps_misses_in_flight_and_hits_at_home(dut):
    tb, memory = await start(dut)
    requests = [read(line) for line in range(12)] * 2
    run, hits, misses = cocotb.start_soon(exchange(tb.core, requests)), 0, 0
    while not run.done():
        await tb.tick()
        hits, misses = hits + tb.events.l1_hits, misses + tb.events.l1_misses
    assert (len(memory.requests), hits, misses) == (12, 12, 12)

    began = tb.cycle
    await exchange(tb.core, requests)
    assert (tb.cycle - began, len(memory.requests)) == (len(requests) + 3, 12)

    began = tb.cycle
    await exchange(tb.core, [read(line) for line in range(16, 28)] * 2)
    assert tb.cycle - began <= len(requests) + LATENCY + 2


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(how=["fence", "bypass", "pulse"], delay=[0, 1, 2, 30])
async def cache_shows_the_write_of_another_core(dut, how, delay):
    tb, memory = await start(dut)
    update = write(7)
    responses = Scoreboard(tb.core.response, [[0] * 16, update["data"], update["data"]])
    await tb.core.request.send(read(7))
    while not memory.requests:
        await tb.tick()
    await tb.tick(delay)

    memory.apply(update)
    tb.invalidate = how == "pulse"
    await tb.core.request.send(*[FENCE] * (how == "fence"), read(7) | {"bypass": how == "bypass"})
    tb.invalidate = 0
    await tb.core.request.send(read(7))
    await responses.drained()


def test_l1_cache():
    simulate(L1Cache(CONFIG), __name__, covers=plan.L1)


def test_without_l1():
    simulate(L1Cache(replace(CONFIG, l1_bytes=0)), __name__, tests="lone")
