"""Packets become blocks, one launch after the other."""

from itertools import product

import cocotb

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import PRESETS
from warploom.arch.registers import PACKET, Fault
from warploom.hw.dispatch.command_queue import CommandQueue
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
)
from warploom.tb.lib.simulation import simulate

BLOCK = CommandQueue(PRESETS["tiny"])
LAUNCH = {"grid_x": 3, "grid_y": 2, "grid_z": 2, "threads": 33, "shared_bytes": 528}
BAD_CHANGES = [
    {"grid_y": 0},
    {"threads": 257},
    {"accumulator_bytes": 2**20},
    {"registers": 60},
    {"registers": 264, "threads": 1},
    {"registers": 72, "threads": 256},
]


async def submit(dut, launch, count=1, stall=0.0):
    """Put the launch into the ring ``count`` times, and ring the doorbell."""
    tb = await Bench.start(dut, BLOCK, stall)
    LineMemory(bytes(128) + PACKET.pack(**launch).to_bytes(64, "little") * count).serve(tb.bus)
    tb.pointers.drive(ring=GLOBAL_BASE + 128, tail=count)
    return tb


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def blocks_come_in_order(dut, stall):
    tb = await submit(dut, LAUNCH, 2, stall)
    blocks, tb.occupied = tb.blocks.collect(), 1
    for head in range(2):
        await tb.tick(100)
        assert [b.pick("z", "y", "x") for b in blocks] == [*product(range(2), range(2), range(3))]
        assert (blocks[0].warps, blocks[0].shared_granules, tb.pointers.head) == (2, 2, head)
        assert blocks[0].register_granules == 16, "a packet that does not say means 64 registers"
        blocks.clear()
        tb.occupied = 0
        await tb.tick()
        tb.occupied = 1
    await tb.tick()
    assert tb.empty


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(change=[{}, *BAD_CHANGES])
async def bad_and_endless_launches_fault(dut, change):
    tb = await submit(dut, LAUNCH | change)
    tb.max_cycles = 50
    await tb.until(lambda: tb.fault is not Fault.NONE)
    assert tb.fault is (Fault.BAD_LAUNCH if change else Fault.TIMEOUT)


def test_command_queue():
    simulate(BLOCK, __name__)
