"""Each warp's instructions leave its buffer in order."""

import random
from collections import deque

import cocotb
import pytest

from warploom.hw.core.frontend.instruction_buffer import InstructionBuffer
from warploom.tb.harness import parameter, simulate, tick
from warploom.tb.pins import Pins

DEPTH = parameter("depth", 1)
BLOCK = InstructionBuffer(4, DEPTH)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def buffers_are_queues(dut):
    pins = await Pins(dut, BLOCK).reset()
    queues = [deque() for _ in range(4)]
    for serial in range(1, 600):
        into, out_of = random.randrange(4), random.randrange(4)
        puts, takes = len(queues[into]) < DEPTH, bool(queues[out_of])
        item = {
            "needs": {"registers": serial},
            "buffered": {"word": serial, "instruction": {"warp": into}},
        }
        pins.offer("put", item if puts else None)
        pins.drive(warp=out_of, take=takes)
        await tick(dut)
        for warp, queue in enumerate(queues):
            assert pins["occupied"] >> warp & 1 == bool(queue)
            assert pins["has_space"] >> warp & 1 == (len(queue) < DEPTH)
            assert not queue or pins[f"needs.{warp}"]["registers"] == queue[0]
        if takes:
            assert pins["head"]["word"] == queues[out_of].popleft()
        if puts:
            queues[into].append(serial)


@pytest.mark.parametrize("depth", [1, 2])
def test_instruction_buffer(depth):
    simulate(InstructionBuffer(4, depth), __name__, parameters={"depth": depth})
