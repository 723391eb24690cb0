"""Each warp's instructions leave its buffer in order."""

import random
from collections import deque

import cocotb
import pytest

from warploom.hw.core.frontend.instruction_buffer import InstructionBuffer
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import parameter, simulate

DEPTH = parameter("depth", 1)
BLOCK = InstructionBuffer(4, DEPTH)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def buffers_are_queues(dut):
    tb = await Bench.start(dut, BLOCK)
    plan.INSTRUCTION_BUFFER.watch(
        tb, all_empty=lambda: not tb.occupied, all_full=lambda: not tb.has_space
    )
    queues = [deque() for _ in range(4)]
    for serial in range(1, 600):
        into, out_of = random.randrange(4), random.randrange(4)
        filling = serial % 200 < 50  # Nothing issues for a while.
        puts, takes = len(queues[into]) < DEPTH, bool(queues[out_of]) and not filling
        item = {
            "needs": {"registers": serial},
            "buffered": {"word": serial, "instruction": {"warp": into}},
        }
        tb.put.offer(item if puts else None)
        tb.drive(warp=out_of, take=takes)
        await tb.tick()
        for warp, queue in enumerate(queues):
            assert tb.occupied >> warp & 1 == bool(queue)
            assert tb.has_space >> warp & 1 == (len(queue) < DEPTH)
            assert not queue or tb.needs[warp].registers == queue[0]
        if takes:
            assert tb.head.word == queues[out_of].popleft()
        if puts:
            queues[into].append(serial)


@pytest.mark.parametrize("depth", [1, 2])
def test_instruction_buffer(depth):
    block = InstructionBuffer(4, depth)
    simulate(block, __name__, parameters={"depth": depth}, covers=plan.INSTRUCTION_BUFFER)
