# amaranth: UnusedElaboratable=no
"""Every block goes to exactly one core that has room, and none waits for long once one has."""

import random

import cocotb

from warploom.hw.dispatch.block_dispatcher import BlockDispatcher
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.side_by_side import SideBySide
from warploom.tb.lib.simulation import STAND_IN, simulate
from warploom.tb.lib.stimulus import bits_of, mask_of

BLOCK = SideBySide(three=BlockDispatcher(3, 3), one=BlockDispatcher(1, 1))
LONGEST_WAIT = 24


def random_block(launch_bits):
    sizes = {"warps": random.randint(1, 4), "shared_granules": random.randrange(64)}
    sizes |= {"accumulator_granules": random.randrange(64), "register_granules": 1}
    place = {"x": random.getrandbits(32), "y": random.getrandbits(16), "z": random.getrandbits(16)}
    return {"launch": random.getrandbits(launch_bits), **place, **sizes}


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(size=list(BLOCK.blocks))
async def blocks_go_where_they_fit(dut, size):
    tb, block = await Bench.start(dut, BLOCK), BLOCK.blocks[size]
    ports, cores, launch_bits = tb[size], len(block.fits), block.block.launch.shape().size
    offers, waited = [None] * len(block.queues), [0] * len(block.queues)
    placed = 0
    for cycle in range(800):
        if cycle % 40 == 0:  # Each core has room for so many warps.
            rooms = [random.choice([0, 0, 1, 2, 3, 4]) if cycle else 4 for _ in range(cores)]
        for n, queue in enumerate(ports.queues):
            if offers[n] is None and random.random() < (1 if cycle < 400 else 0.2):
                offers[n] = random_block(launch_bits)
            queue.offer(offers[n])
        await tb.settle()
        # A core that has just taken a block is sometimes busy, whatever its room.
        fitting = [n for n in range(cores) if ports.block.warps <= rooms[n]]
        busy = placed and random.random() < 0.3
        ports.fits = fits = 0 if busy else mask_of(fitting)
        await tb.tick()

        placed, taken = ports.place, [n for n, queue in enumerate(ports.queues) if queue.moved]
        tb.require(
            placed in [0, *(1 << n for n in bits_of(fits))],
            f"place is {placed:#b} while fits is {fits:#b}: expected 0, or one bit of fits",
        )
        tb.require(
            len(taken) == bool(placed),
            f"place is {placed:#b}, and blocks leave the queues {taken}: expected one to leave "
            "in each cycle in which one is placed, and none otherwise",
        )
        for n in taken:
            for name, value in (offers[n] | {"queue": n}).items():
                why = f"the block of queue {n} is being placed"
                tb.expect(f"block.{name}", int(ports.block[name]), value, why)
            offers[n] = None
        for n, offer in enumerate(offers):
            waited[n] = waited[n] + 1 if offer and offer["warps"] <= max(rooms) else 0
            tb.require(
                waited[n] <= LONGEST_WAIT,
                f"the block of queue {n} has fitted a core for {LONGEST_WAIT} cycles: "
                "expected it to be placed by now",
            )


@cocotb.test(timeout_time=200, timeout_unit="us", skip=STAND_IN)
async def ours_takes_the_cores_in_turn(dut):
    tb = await Bench.start(dut, BLOCK)
    ports, cores = tb["three"], []
    ports.fits = 0b111
    for queue in range(2):
        ports.queues[queue].feed({"x": x} for x in range(30))
    while len(cores) < 60:
        await tb.until(lambda: ports.place)
        cores.append(ports.place)
    assert cores == [0b001, 0b010, 0b100] * 20


@cocotb.test(timeout_time=200, timeout_unit="us", skip=STAND_IN)
async def ours_shows_each_queue_in_turn_while_nothing_fits(dut):
    tb, shown = await Bench.start(dut, BLOCK), set()
    for number, queue in enumerate(tb["three"].queues):
        queue.offer({"x": 1 + number})
    for _ in range(5):
        await tb.tick()
        shown.add(tb["three"].block.x)
    assert shown >= {1, 2, 3}


@cocotb.test(timeout_time=200, timeout_unit="us", skip=STAND_IN)
@cocotb.parametrize(cycles=[3, 4])
async def ours_places_a_lone_block_as_soon_as_it_fits(dut, cycles):
    tb = await Bench.start(dut, BLOCK)
    ports = tb["three"]
    ports.queues[1].offer({"x": 7})
    await tb.tick(cycles)
    ports.fits = 0b100
    await tb.tick()
    assert (ports.place, ports.block.x) == (0b100, 7)


def test_block_dispatcher(attempt=None):
    simulate(BLOCK, __name__, attempt=attempt)
