"""Each register is where the register map says."""

import cocotb

from warploom.arch import registers
from warploom.arch.counters import COUNTERS
from warploom.arch.registers import Register
from warploom.hw.dispatch.host_registers import HostRegisters
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = HostRegisters(2)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def the_map_holds(dut):
    tb = await Bench.start(dut, BLOCK)
    queue = registers.QUEUE_BASE + registers.QUEUE_STRIDE
    written = {
        Register.MEMORY_END: 11,
        Register.MAX_CYCLES_HIGH: 12,
        Register.THROTTLE: 14,
        queue + registers.QueueRegister.TAIL: 13,
    }
    for address, value in [*written.items(), (Register.CONTROL, registers.Control.INVALIDATE)]:
        tb.bus.drive(write=1, write_address=address, write_data=value)
        await tb.tick()
    assert (tb.memory_end, tb.max_cycles, tb.throttle) == (11, 12 << 32, 14)
    assert (tb.queues[1].tail, tb.invalidate, tb.reset) == (13, 1, 0)

    tb.drive(fault={"pc": 21}, report={"block_y": 22}, count=23 << 32 | 24)
    tb.queues[1].head = 25
    shown = {
        Register.IDENTITY: registers.MAGIC,
        Register.FAULT_PC: 21,
        Register.WARP_BLOCK_Y: 22,
        queue + registers.QueueRegister.HEAD: 25,
        0x3FC: 0,
        0xFFC: 0,
        registers.COUNTER_BASE + 8 * len(COUNTERS): 0,
        registers.COUNTER_BASE + 24: 24,
        registers.COUNTER_BASE + 28: 23,
    }
    for address, value in (written | shown).items():
        tb.bus.read_address = address
        await tb.tick()
        assert tb.bus.read_data == value
    assert tb.counter == 3


def test_host_registers():
    simulate(BLOCK, __name__)
