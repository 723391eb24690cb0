"""The whole path from the clients to the DRAM model: order of memory, and bandwidth."""

import random
from dataclasses import replace

import cocotb
from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import flipped

from warploom.arch.config import PRESETS
from warploom.arch.operations import AtomicOp
from warploom.hw.memory.dram_controller import DramController
from warploom.hw.memory.memory_system import MemorySystem
from warploom.sim.board import dram_device
from warploom.sim.dram import inherited_descriptor, map_contents
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
    atomic,
    exchange,
    random_request,
    read,
    write,
)
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.lib.stimulus import (
    bits_of,
    random_bytes,
)

CLIENTS = 3
PERIODS = 2
DEFAULT = PRESETS["default"]
CONFIG = replace(DEFAULT, dram_channels=parameter("channels", 1))
REFRESH_PERIOD = DEFAULT.dram.refi


class MemoryPath(wiring.Component):
    def __init__(self, config):
        self.config, self.system = config, MemorySystem(config, CLIENTS)
        members = {name: m for name, m in self.system.signature.members.items() if name != "axi"}
        super().__init__(members | {"ready": wiring.Out(1), "burst": wiring.Out(1)})

    def elaborate(self, platform):
        m, system = Module(), self.system
        m.submodules.system = system
        controllers = [DramController(self.config) for _ in system.axi]
        for n, controller in enumerate(controllers):
            m.submodules[f"controller{n}"] = controller
            m.submodules[f"device{n}"] = dram_device(self.config, controller.dram, n)
            wiring.connect(m, system.axi[n], controller.axi)
        m.d.comb += self.ordered.eq(system.ordered)
        for outer, inner in zip(self.clients, system.clients, strict=True):
            wiring.connect(m, flipped(outer), inner)
        m.d.comb += [system.invalidate.eq(self.invalidate), self.idle.eq(system.idle)]
        m.d.comb += [self.events.eq(system.events), self.ready.eq(controller.ready)]
        m.d.comb += self.burst.eq(controller.events.dram_reads | controller.events.dram_writes)
        return m


async def start(dut, stall=0.0):
    tb = await Bench.start(dut, MemoryPath(CONFIG), stall)
    await tb.until(lambda: tb.ready)
    return tb


async def run(tb, requests):
    """Give each client its requests, and wait until all is idle. Gives their responses."""
    clients = [cocotb.start_soon(exchange(tb.clients[n], mine)) for n, mine in enumerate(requests)]
    responses = [await client for client in clients]
    await tb.until(lambda: tb.idle)
    return responses


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(stall=[0.0, 0.6], spread=[3, 60, 20000])
async def order_is_that_of_the_arbiter(dut, stall, spread):
    tb = await start(dut, stall)
    model, dram = LineMemory(2**22), map_contents(inherited_descriptor())[: 2**22]
    lines, order = random.sample(range(len(model.lines)), spread), []

    async def watch():
        while True:
            await tb.until(lambda: tb.ordered)
            assert tb.ordered.bit_count() <= CONFIG.dram_channels
            order.extend(bits_of(tb.ordered))

    cocotb.start_soon(watch())
    for _ in range(2):  # The host changes everything behind the cache in between.
        dram[:] = model.bytes[:] = random_bytes(len(dram))
        for level in (1, 0):
            tb.invalidate = level
            await tb.tick()
        order.clear()
        requests = [
            [random_request(lines) | {"last": 1} for _ in range(60)] for _ in range(CLIENTS)
        ]
        responses = await run(tb, requests)
        expected = [[] for _ in requests]
        for client in order:
            expected[client] += model.apply_all([requests[client].pop(0)])
        assert responses == expected
        assert (dram == model.bytes).all()


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def order_keeps_a_held_run_together(dut):
    """Each client writes its number to eight lines as one run, and reads them back as another."""
    tb, lines = await start(dut, 0.2), random.sample(range(2**16), 8)
    holds = [{"hold": line != lines[-1]} for line in lines]

    def runs(client):
        writes = [write(line) | {"data": [1 + client] * 16} for line in lines]
        return [x | hold for x, hold in zip([*writes, *map(read, lines)], 2 * holds, strict=True)]

    seen = await run(tb, [runs(client) * 20 for client in range(CLIENTS)])
    snapshots = [mine[n : n + 8] for mine in seen for n in range(0, len(mine), 8)]
    assert len(snapshots) == 20 * CLIENTS
    assert all(snapshot == [snapshot[0]] * 8 for snapshot in snapshots)
    assert all(1 <= snapshot[0][0] <= CLIENTS for snapshot in snapshots)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def atomics_on_one_word_keep_pace(dut):
    tb = await start(dut)
    began = tb.cycle
    await run(tb, [[atomic(5, AtomicOp.ADD, 3, 1)] * 300])
    assert tb.cycle - began < 1.5 * 300


def chunks(first, count, size, shuffle):
    """The lines of a stream, whose chunks are each up to ``shuffle`` places out of order."""
    starts = sorted(range(0, count, size), key=lambda n: n / size + random.uniform(0, shuffle))
    return [range(first + start, first + start + size) for start in starts]


async def share_of_peak(dut, requests):
    """The share of cycles in which the DRAM moves a line, over whole refresh periods."""
    tb, moved = await start(dut), 0
    cocotb.start_soon(run(tb, requests))
    await tb.tick(700)
    for _ in range(PERIODS * REFRESH_PERIOD):
        await tb.tick()
        moved += tb.burst
    share = moved / (PERIODS * REFRESH_PERIOD)
    cocotb.log.info(f"share of peak: {share:.1%}")
    return share


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(size=[2, 8])
async def bandwidth_of_interleaved_reads(dut, size):
    pieces = chunks(0x12340, 2400 * PERIODS + 1000, size, 64)
    requests = [[read(line) for piece in pieces[n::2] for line in piece] for n in range(2)]
    assert await share_of_peak(dut, requests) >= (0.91 if size == 8 else 0.88)


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(size=[2, 8])
async def bandwidth_of_two_reads_and_a_write(dut, size):
    requests = [[], []]
    for n, piece in enumerate(chunks(0x10000, 800 * PERIODS + 400, size, 32)):
        requests[n % 2] += [read(base + line) for base in (0, 0x10000) for line in piece]
        requests[n % 2] += [write(0x20000 + line) for line in piece]
    assert await share_of_peak(dut, requests) >= (0.83 if size == 8 else 0.75)


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize((("pitch", "width"), [(4, 1), (16, 2), (64, 1), (64, 2)]))
async def bandwidth_of_tiles(dut, pitch, width):
    tiles = [range(n * 64 * pitch, (n + 1) * 64 * pitch, pitch) for n in range(50 * PERIODS)]
    requests = [
        [read(row + n) for tile in tiles[c::2] for row in tile for n in range(width)]
        for c in range(2)
    ]
    assert await share_of_peak(dut, requests) >= 0.4 * width


def test_default():
    simulate(MemoryPath(DEFAULT), __name__, dram_bytes=DEFAULT.dram_bytes)


def test_without_l2():
    config = PRESETS["tiny"]
    simulate(MemoryPath(config), __name__, tests="order|atomics", dram_bytes=config.dram_bytes)


def test_four_channels():
    config, given = replace(DEFAULT, dram_channels=4), {"channels": 4}
    path, size = MemoryPath(config), config.dram_bytes
    simulate(path, __name__, tests="order|atomics", parameters=given, dram_bytes=size)
