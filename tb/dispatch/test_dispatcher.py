"""From the doorbell to the interrupt."""

from dataclasses import replace

import cocotb

from warploom.arch import registers
from warploom.arch.config import PRESETS
from warploom.arch.registers import PACKET
from warploom.hw.dispatch.dispatcher import Dispatcher
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import LineMemory
from warploom.tb.lib.simulation import simulate

BLOCK = Dispatcher(replace(PRESETS["tiny"], cores=2, queues=2), {})


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def a_launch_ends_when_its_cores_are_empty(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    packet = PACKET.pack(grid_x=5, grid_y=1, grid_z=1, threads=1, entry=0x80)
    LineMemory(packet.to_bytes(64, "little")).serve(tb.buses[1])
    tb.memory_idle = 1
    tb.cores[0].idle = 1
    tb.cores[1].drive(idle=1, fits=1, queues=0b10)

    doorbell = registers.QUEUE_BASE + registers.QUEUE_STRIDE + registers.QueueRegister.TAIL
    tb.registers.drive(write=1, write_address=doorbell, write_data=1)
    await tb.tick()
    placed = []
    for _ in range(40):
        await tb.tick()
        assert not tb.irq
        placed += [(n, core.block.x) for n, core in enumerate(tb.cores) if core.place]
    assert placed == [(1, x) for x in range(5)]

    tb.cores[1].queues = 0
    await tb.tick(2)
    assert tb.irq


def test_dispatcher():
    simulate(BLOCK, __name__)
