"""Hits give the right word, through fills, evictions and invalidation."""

import random

import cocotb

from warploom.hw.memory.instruction_cache import InstructionCache
from warploom.tb.bus_memory import serve
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = InstructionCache(1024)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def hits_are_right(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    memory, hits, asked = bytearray(1280), 0, None
    cocotb.start_soon(serve(dut, pins, "bus", memory, stall))
    for _ in range(3):
        memory[:] = random.randbytes(len(memory))
        for _ in range(400):
            address = random.randrange(0, len(memory), 4)
            pins.drive(read=1, address=address)
            await tick(dut)
            if asked is not None and pins["hit"]:
                assert pins["word"] == int.from_bytes(memory[asked : asked + 4], "little")
                assert pins["next_word"] == int.from_bytes(memory[asked | 4 :][:4], "little")
                hits += 1
            asked = address
        pins["read"], asked = 0, None
        await tick(dut, 50)
        pins["invalidate"] = 1
        await tick(dut)
        pins["invalidate"] = 0
    assert hits > 500


def test_instruction_cache():
    simulate(BLOCK, __name__)
