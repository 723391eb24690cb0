"""Every block goes to exactly one core that has room."""

import random

import cocotb

from warploom.hw.dispatch.block_dispatcher import BlockDispatcher
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = BlockDispatcher(3, 3)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def queues_and_cores_take_turns(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    for queue in range(2):
        cocotb.start_soon(pins.send(f"queues.{queue}", *({"x": x} for x in range(30))))
    placed, cores = [[], []], []
    while len(cores) < 60:
        pins["fits"] = fits = sum((random.random() >= stall) << n for n in range(3))
        await tick(dut)
        if place := pins["place"]:
            assert place & fits == place
            placed[pins["block"]["queue"]].append(pins["block"]["x"])
            cores.append(place)
    assert placed == [list(range(30))] * 2
    assert set(cores) == {1, 2, 4}
    assert stall or cores == [1, 2, 4] * 20


@cocotb.test(timeout_time=200, timeout_unit="us")
async def blocks_that_fit_nowhere_keep_no_queue_from_trying(dut):
    pins, shown = await Pins(dut, BLOCK).reset(), set()
    for queue in range(3):
        pins.offer(f"queues.{queue}", {"x": 1 + queue})
    for _ in range(5):
        await tick(dut)
        shown.add(pins["block"]["x"])
    assert shown >= {1, 2, 3}


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(cycles=[3, 4])
async def a_block_that_waits_alone_is_placed_as_soon_as_it_fits(dut, cycles):
    pins = await Pins(dut, BLOCK).reset()
    pins.offer("queues.1", {"x": 7})
    await tick(dut, cycles)
    pins["fits"] = 4
    await tick(dut)
    assert (pins["place"], pins["block"]["x"]) == (4, 7)


def test_block_dispatcher():
    simulate(BLOCK, __name__)
