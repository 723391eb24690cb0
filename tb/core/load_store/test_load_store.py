"""Loads and stores whose lanes point into different windows, against flat memories."""

import random

import cocotb
import numpy as np

from warploom.arch.address_map import ACCUMULATOR_BASE, GLOBAL_BASE, SHARED_BASE, STACK_TOP
from warploom.arch.operations import (
    MemoryOp,
)
from warploom.hw.core.load_store.address_decoder import MemoryMap
from warploom.hw.core.load_store.load_store import LoadStore
from warploom.tb.bank_model import serve_banks
from warploom.tb.bus_memory import serve
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = LoadStore(8, 4, MemoryMap(2, 1, 256, 512, 256, GLOBAL_BASE + 16384))
WINDOWS = [SHARED_BASE, ACCUMULATOR_BASE, STACK_TOP - 256, GLOBAL_BASE + 16384]


async def collect(dut, pins, stall, registers, released):
    while True:
        for path in ["global", "bank"]:
            pins[f"{path}_results.ready"] = random.random() >= stall
        await tick(dut)
        for result in filter(None, map(pins.passing, ["global_results", "bank_results"])):
            assert result["register"] not in released, "a part came after the last"
            for lane in range(8):
                if result["mask"] >> lane & 1:
                    registers[result["register"], result["beat"] * 8 + lane] = result["values"][
                        lane
                    ]
            released += [result["register"]] * result["last"]


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def loads_return_what_was_stored(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    pins.drive(memory_end=GLOBAL_BASE + 32768, bus_drained=1)
    pins["lookup.context"] = {
        "block": {"launch": {"shared_bytes": 256, "accumulator_bytes": 256}},
        "shared_base": 1,
    }
    model, registers, released = {}, {}, []
    cocotb.start_soon(serve(dut, pins, "bus", bytearray(32768), stall))
    cocotb.start_soon(serve_banks(dut, pins, "banks", [bytearray(1024), bytearray(1024)], stall))
    cocotb.start_soon(collect(dut, pins, stall, registers, released))
    for _ in range(120):
        size, op = random.choice([0, 1, 2, 4]), random.choice([MemoryOp.LOAD, MemoryOp.STORE])
        windows = random.sample(
            [w for w in WINDOWS if size >= 2 or w != ACCUMULATOR_BASE], random.randint(1, 3)
        )
        addresses = [
            random.choice(windows) + random.randrange(0, 128, 1 << size) for _ in range(16)
        ]
        stored = [random.randbytes(16) for _ in addresses]
        words = np.frombuffer(b"".join(stored), "<u4").reshape(2, 8, 4)
        instruction = {"op": op, "size": size, "register": 8, "warp": 1, "immediate": 4}
        for beat in range(2):
            values = [[a - 4 for a in addresses[8 * beat : 8 * beat + 8]], *words[beat].T.tolist()]
            await pins.send(
                "beats",
                {
                    "instruction": instruction,
                    "values": values,
                    "mask": 255,
                    "beat": beat,
                    "last": beat,
                },
            )
            assert pins["fault"]["kind"] == 0
        count = 4 if size == 4 else 1
        while op is MemoryOp.LOAD and len(released) < count:
            await tick(dut)
        for thread, address in enumerate(addresses):
            owner = thread if address >> 28 == 3 else None
            places = [(owner, address + n) for n in range(1 << size)]
            if op is MemoryOp.STORE:
                model |= zip(places, stored[thread], strict=False)
            else:
                got = b"".join(registers[8 + n, thread].to_bytes(4, "little") for n in range(count))
                assert got == bytes(model.get(place, 0) for place in places).ljust(4, b"\0")
        released.clear()


async def with_shared_memory(dut):
    pins = await Pins(dut, BLOCK).reset()
    pins.drive(memory_end=GLOBAL_BASE + 32768, bus_drained=1)
    pins.drive(**{"bus.request.ready": 1, "global_results.ready": 1, "bank_results.ready": 1})
    pins["lookup.context"] = {"block": {"launch": {"shared_bytes": 256}}}
    cocotb.start_soon(serve_banks(dut, pins, "banks", [bytearray(1024), bytearray(1024)], 0.0))
    return pins


def only_beat(op, size, addresses, register=8):
    instruction = {"op": op, "size": size, "register": register}
    return {"instruction": instruction, "values": [addresses], "mask": 255, "last": 1}


@cocotb.test(timeout_time=2, timeout_unit="us")
async def a_shared_load_overtakes_an_earlier_global_one(dut):
    pins = await with_shared_memory(dut)
    await pins.send("beats", only_beat(MemoryOp.LOAD, 2, [WINDOWS[-1]] * 8, register=8))
    await pins.send("beats", only_beat(MemoryOp.LOAD, 2, [SHARED_BASE] * 8, register=9))
    while not (results := [*filter(None, map(pins.passing, ["global_results", "bank_results"]))]):
        await tick(dut)
    assert [result["register"] for result in results] == [9]


@cocotb.test(timeout_time=2, timeout_unit="us")
async def a_store_that_goes_by_words_is_traced_once_at_its_end(dut):
    pins, marks = await with_shared_memory(dut), []
    addresses = [WINDOWS[-1]] * 4 + [STACK_TOP - 16] * 4
    cocotb.start_soon(pins.send("beats", only_beat(MemoryOp.STORE, 4, addresses)))
    for _ in range(60):
        await tick(dut)
        marks += [request["last"] for request in filter(None, [pins.passing("bus.request")])]
    assert len(marks) >= 8
    assert marks == [0] * (len(marks) - 1) + [1]


def test_load_store():
    simulate(BLOCK, __name__)
