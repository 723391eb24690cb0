"""L2Cache in front of cocotbext-axi's RAM."""

import random

import cocotb

from warploom.hw.memory.l2_cache import L2Cache
from warploom.tb.lib.axi import axi_ram
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
    is_answered,
    random_request,
    read,
    write,
)
from warploom.tb.lib.simulation import simulate

SIZE, LINES, CLIENTS = 2**16, 16, 4
BLOCK = L2Cache(64 * LINES, 4, 8, CLIENTS)


async def run(tb, requests):
    """The clients ask in turn. Gives the lines that they get, and the cycles that those took."""
    tagged = [{"client": n % CLIENTS, "request": each} for n, each in enumerate(requests)]
    askers = [each["client"] for each in tagged if is_answered(each["request"])]
    began, sending = tb.cycle, tb.request.feed(tagged)
    responses = await tb.response.receive_many(len(askers))
    cycles = tb.cycle - began
    await sending
    await tb.until(lambda: tb.idle)
    assert [response.client for response in responses] == askers
    return [response.data for response in responses], cycles


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.6], spread=[3, 50])
async def it_acts_like_plain_memory(dut, stall, spread):
    tb = await Bench.start(dut, BLOCK, stall)
    ram, model = axi_ram(dut, stall, size=SIZE), LineMemory(SIZE)
    lines = random.sample(range(SIZE // 64), spread)
    requests = [random_request(lines) for _ in range(250)]

    responses, _ = await run(tb, requests)

    assert responses == model.apply_all(requests)
    assert ram.read(0, SIZE) == model.bytes.tobytes()


@cocotb.test(timeout_time=100, timeout_unit="us")
async def lines_stay_until_invalidated(dut):
    tb = await Bench.start(dut, BLOCK)
    ram = axi_ram(dut, stall=0, size=SIZE)
    reads, writes = ([kind(line) for line in range(LINES)] for kind in (read, write))
    await run(tb, writes)
    ram.write(0, bytes(SIZE))
    assert await run(tb, reads) == ([update["data"] for update in writes], LINES + 3)

    tb.invalidate = 1
    await tb.tick()
    tb.invalidate = 0
    responses, _ = await run(tb, reads)
    assert responses == [[0] * 16] * LINES


@cocotb.test(timeout_time=100, timeout_unit="us")
async def streams_push_nothing_out(dut):
    tb = await Bench.start(dut, BLOCK)
    ram, writes = axi_ram(dut, stall=0, size=SIZE), [write(line) for line in range(LINES)]
    others = [kind(line) | {"streaming": 1} for line in range(100, 200) for kind in (read, write)]
    await run(tb, writes + others)
    ram.write(0, bytes(SIZE))
    responses, _ = await run(tb, [read(line) for line in [*range(LINES), 199]])
    assert responses == [*(update["data"] for update in writes), [0] * 16]


def test_l2_cache():
    simulate(BLOCK, __name__)
