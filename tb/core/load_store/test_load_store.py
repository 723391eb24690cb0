"""Loads and stores whose lanes point into different windows, against flat memories."""

import random

import cocotb
import numpy as np

from warploom.arch.address_map import ACCUMULATOR_BASE, GLOBAL_BASE, SHARED_BASE, STACK_TOP
from warploom.arch.commands import COPY, MMA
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
BLOCK_WINDOWS = {"shared_bytes": 256, "accumulator_bytes": 256, "shared_base": 1}


async def start(dut, stall=0.0):
    """With shared and accumulator memory, but no global memory yet."""
    tb = await Bench.start(dut, BLOCK, stall)
    tb.drive(memory_end=GLOBAL_BASE + 32768, bus_drained=1)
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

        instruction = {"op": op, "size": size, "register": 8, "warp": 1}
        for beat in range(2):
            values = [addresses[8 * beat :][:8], *words[beat].T]
            common = {"instruction": instruction, "windows": BLOCK_WINDOWS, "mask": 255}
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
    return {
        "instruction": instruction,
        "values": [addresses],
        "windows": BLOCK_WINDOWS,
        "mask": 255,
        "last": 1,
    }


def command(op, record):
    words = [[record >> 32 * n & 2**32 - 1] for n in range(6)]
    return only_beat(op, 0, []) | {"mask": 1, "values": words}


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


@cocotb.test(timeout_time=4, timeout_unit="us")
async def a_command_goes_once_although_a_copy_lands_while_it_waits(dut):
    tb = await start(dut)
    LineMemory(32768).serve(tb.bus, latency=20)
    copy = only_beat(MemoryOp.COPY_ASYNC, 4, [SHARED_BASE + 128 * (n % 2) for n in range(8)])
    copy["values"] += [[WINDOWS[-1]] * 8, [16] * 8]
    await tb.beats.send(copy)
    tile = COPY.pack(remote=WINDOWS[-1], local=SHARED_BASE, rows=1, row_bytes=4)
    tb.beats.feed([command(MemoryOp.COPY_IN, tile)])
    await tb.until(lambda: tb.banks.access.valid)
    sent = tb.copy_in.collect()
    await tb.tick(30)
    assert len(sent) == 1


@cocotb.test(timeout_time=4, timeout_unit="us")
@cocotb.parametrize(store_is_in=["the unit", "the memory system"])
async def a_copy_waits_for_an_earlier_store_but_a_product_does_not(dut, store_is_in):
    tb = await start(dut)
    products, copies = tb.mma.collect(), tb.copy_in.collect()
    if store_is_in == "the memory system":
        tb.bus.request.collect()
        tb.bus_drained = 0
    await tb.beats.send(only_beat(MemoryOp.STORE, 2, [WINDOWS[-1]] * 8))
    product = MMA.pack(a=SHARED_BASE, b=SHARED_BASE, d=ACCUMULATOR_BASE, m=1, n=1, k=1)
    tile = COPY.pack(remote=WINDOWS[-1], local=SHARED_BASE, rows=1, row_bytes=4)
    tb.beats.feed([command(MemoryOp.MMA, product), command(MemoryOp.COPY_IN, tile)])
    await tb.tick(30)
    assert (len(products), len(copies)) == (1, 0)

    if store_is_in == "the unit":
        tb.bus.request.collect()
    tb.bus_drained = 1
    await tb.tick(30)
    assert len(copies) == 1


@cocotb.test(timeout_time=4, timeout_unit="us")
async def a_beat_that_faults_reaches_no_memory(dut):
    tb = await start(dut)
    requests, good = tb.bus.request.collect(), [WINDOWS[-1]] * 4 + [SHARED_BASE] * 4
    beats = [only_beat(op, 2, [*good[:7], 0]) for op in (MemoryOp.LOAD, MemoryOp.STORE)]
    copies = [(destination, WINDOWS[-1]) for destination in [0, *WINDOWS[1:]]]
    copies += [(SHARED_BASE, source) for source in [0, *WINDOWS[:-1]]]
    for destination, source in copies:
        beats.append(only_beat(MemoryOp.COPY_ASYNC, 2, [destination] * 8))
        beats[-1]["values"] += [[source] * 8, [4] * 8]
    for beat in beats:
        tb.beats.feed([beat])
        kinds = set()
        for _ in range(20):
            await tb.tick()
            kinds.add(tb.fault.kind)
            assert not tb.banks.access.valid
        assert (kinds, requests, tb.idle) == ({Fault.NONE, Fault.OUTSIDE_MEMORY}, [], 1)


def test_load_store():
    simulate(BLOCK, __name__)
