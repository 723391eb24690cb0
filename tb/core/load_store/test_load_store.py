"""Loads and stores whose lanes point into different windows, against flat memories."""

import random

import cocotb
import numpy as np

from warploom.arch.address_map import ACCUMULATOR_BASE, GLOBAL_BASE, SHARED_BASE, STACK_TOP
from warploom.arch.operations import MemoryOp
from warploom.arch.registers import Fault
from warploom.hw.core.load_store.address_decoder import MemoryMap
from warploom.hw.core.load_store.load_store import LoadStore
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
)
from warploom.tb.lib.local_memory import serve_lanes
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    bits_of,
)

BLOCK = LoadStore(8, 4, MemoryMap(2, 1, 256, 512, 256, GLOBAL_BASE + 16384))
WINDOWS = [SHARED_BASE, ACCUMULATOR_BASE, STACK_TOP - 256, GLOBAL_BASE + 16384]


async def start(dut, stall=0.0):
    """With shared and accumulator memory, but no global memory yet."""
    tb = await Bench.start(dut, BLOCK, stall)
    tb.drive(memory_end=GLOBAL_BASE + 32768, bus_drained=1)
    launch = {"shared_bytes": 256, "accumulator_bytes": 256}
    tb.lookup.context = {"block": {"launch": launch}, "shared_base": 1}
    serve_lanes(tb.banks, np.zeros((2, 1024), np.uint8))
    return tb


async def write_back(results, registers, released):
    """Be the register file behind one of the two paths."""
    while True:
        result = await results.receive()
        assert result.register not in released, "a part came after the last"
        for lane in bits_of(result.mask):
            registers[result.register, result.beat * 8 + lane] = result.values[lane]
        released += [result.register] * result.last


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def loads_return_what_was_stored(dut, stall):
    tb, model, registers, released = await start(dut, stall), {}, {}, []
    LineMemory(32768).serve(tb.bus)
    for results in (tb.global_results, tb.bank_results):
        cocotb.start_soon(write_back(results, registers, released))
    for _ in range(120):
        size, op = random.choice([0, 1, 2, 4]), random.choice([MemoryOp.LOAD, MemoryOp.STORE])
        allowed = [w for w in WINDOWS if size >= 2 or w != ACCUMULATOR_BASE]
        windows = random.choices(random.sample(allowed, random.randint(1, 3)), k=16)
        addresses = [window + random.randrange(0, 128, 1 << size) for window in windows]
        stored = [random.randbytes(16) for _ in addresses]
        words = np.frombuffer(b"".join(stored), "<u4").reshape(2, 8, 4)

        instruction = {"op": op, "size": size, "register": 8, "warp": 1, "immediate": 4}
        for beat in range(2):
            values = [[a - 4 for a in addresses[8 * beat :][:8]], *words[beat].T]
            common = {"instruction": instruction, "mask": 255}
            await tb.beats.send(common | {"values": values, "beat": beat, "last": beat})
            assert tb.fault.kind is Fault.NONE
        count = 4 if size == 4 else 1
        while op is MemoryOp.LOAD and len(released) < count:
            await tb.tick()

        for thread, address in enumerate(addresses):
            owner = thread if windows[thread] == STACK_TOP - 256 else None
            places = [(owner, address + n) for n in range(1 << size)]
            if op is MemoryOp.STORE:
                model |= zip(places, stored[thread], strict=False)
            else:
                got = b"".join(registers[8 + n, thread].to_bytes(4, "little") for n in range(count))
                assert got == bytes(model.get(place, 0) for place in places).ljust(4, b"\0")
        released.clear()


def only_beat(op, size, addresses, register=8):
    instruction = {"op": op, "size": size, "register": register}
    return {"instruction": instruction, "values": [addresses], "mask": 255, "last": 1}


@cocotb.test(timeout_time=2, timeout_unit="us")
async def a_shared_load_overtakes_an_earlier_global_one(dut):
    tb = await start(dut)
    unanswered = tb.bus.request.collect()
    await tb.beats.send(only_beat(MemoryOp.LOAD, 2, [WINDOWS[-1]] * 8, register=8))
    await tb.beats.send(only_beat(MemoryOp.LOAD, 2, [SHARED_BASE] * 8, register=9))
    assert (await tb.bank_results.receive()).register == 9
    assert len(unanswered) == 1
    assert not tb.global_results.valid


@cocotb.test(timeout_time=2, timeout_unit="us")
async def a_store_that_goes_by_words_is_traced_once_at_its_end(dut):
    tb = await start(dut)
    requests = tb.bus.request.collect()
    await tb.beats.send(only_beat(MemoryOp.STORE, 4, [WINDOWS[-1]] * 4 + [STACK_TOP - 16] * 4))
    await tb.tick(60)
    assert len(requests) >= 8
    assert [request.last for request in requests] == [0] * (len(requests) - 1) + [1]


def test_load_store():
    simulate(BLOCK, __name__)
