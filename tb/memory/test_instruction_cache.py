"""Hits give the right word, through fills, evictions and invalidation."""

import random

import cocotb

from warploom.hw.memory.instruction_cache import InstructionCache
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
)
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_words,
)

BLOCK = InstructionCache(1024)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def hits_are_right(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    memory, hits, asked = LineMemory(1280), 0, None
    memory.serve(tb.bus)
    words = memory.bytes.view("<u4")
    for _ in range(3):
        words[:] = random_words(len(words))
        for _ in range(400):
            address = 4 * random.randrange(len(words))
            tb.drive(read=1, address=address)
            await tb.tick()
            if asked is not None and tb.hit:
                assert tb.word == words[asked // 4]
                assert tb.next_word == words[asked // 4 | 1]
                hits += 1
            asked = address
        tb.read, asked = 0, None
        await tb.tick(50)
        tb.invalidate = 1
        await tb.tick()
        tb.invalidate = 0
    assert hits > 500


def test_instruction_cache():
    simulate(BLOCK, __name__)
