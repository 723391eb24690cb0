"""Packets become blocks, one launch after the other."""

import random
from itertools import product

import cocotb

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import PRESETS
from warploom.arch.registers import PACKET, Fault
from warploom.hw.dispatch.command_queue import CommandQueue
from warploom.tb.bus_memory import serve
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = CommandQueue(PRESETS["tiny"])
LAUNCH = {"grid_x": 3, "grid_y": 2, "grid_z": 2, "threads": 33, "shared_bytes": 528}


async def submit(dut, launches, stall=0.0):
    pins = await Pins(dut, BLOCK).reset()
    ring = b"".join(PACKET.pack(**launch).to_bytes(64, "little") for launch in launches)
    cocotb.start_soon(serve(dut, pins, "bus", bytearray(128) + ring, stall))
    pins.drive(occupied=1, **{"pointers.ring": GLOBAL_BASE + 128, "pointers.tail": len(launches)})
    return pins


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def blocks_come_in_order(dut, stall):
    pins = await submit(dut, [LAUNCH, LAUNCH], stall)
    for head in range(2):
        blocks = []
        for _ in range(100):
            pins["blocks.ready"] = random.random() >= stall
            await tick(dut)
            blocks += filter(None, [pins.passing("blocks")])
        assert [(b["z"], b["y"], b["x"]) for b in blocks] == list(
            product(range(2), range(2), range(3))
        )
        assert (blocks[0]["warps"], blocks[0]["shared_granules"], pins["pointers.head"]) == (
            2,
            2,
            head,
        )
        assert blocks[0]["register_granules"] == 16, "a packet that does not say means 64 registers"
        pins["occupied"] = 0
        await tick(dut)
        pins["occupied"] = 1
    await tick(dut)
    assert pins["empty"]


@cocotb.test(timeout_time=200, timeout_unit="us")
async def bad_and_endless_launches_fault(dut):
    changes = [{"grid_y": 0}, {"threads": 257}, {"accumulator_bytes": 2**20}]
    changes += [
        {"registers": 60},
        {"registers": 264, "threads": 1},
        {"registers": 72, "threads": 256},
    ]
    pins = await submit(dut, [LAUNCH, *(LAUNCH | change for change in changes)])
    for slot, kind in enumerate([Fault.TIMEOUT] + [Fault.BAD_LAUNCH] * len(changes)):
        await pins.reset()
        pins.drive(
            max_cycles=50,
            **{
                "pointers.ring": GLOBAL_BASE + 128 + 64 * slot,
                "pointers.tail": 1,
                "bus.request.ready": 1,
            },
        )
        await tick(dut)
        while not pins["fault"]:
            await tick(dut)
        assert pins["fault"] == kind.value


def test_command_queue():
    simulate(BLOCK, __name__)
