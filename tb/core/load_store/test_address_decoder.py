"""The edges of every window."""

import cocotb

from warploom.arch.address_map import ACCUMULATOR_BASE, GLOBAL_BASE, SHARED_BASE, STACK_TOP
from warploom.arch.registers import Fault
from warploom.hw.core.load_store.address_decoder import AddressDecoder, MemoryMap
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

START = GLOBAL_BASE + 2**20
BLOCK = AddressDecoder(4, MemoryMap(8, 3, 1024, 512, 256, START))
STACK_ROW, STACK_COLUMN = 3 * 8 * 32 * 4, ((2 * 8 + 5) * 32 + 4 + 2) * 4
CASES = {
    SHARED_BASE: 1024,
    SHARED_BASE + 92: 1116,
    SHARED_BASE + 96: Fault.OUTSIDE_MEMORY,
    ACCUMULATOR_BASE + 28: 796,
    ACCUMULATOR_BASE + 32: Fault.OUTSIDE_MEMORY,
    STACK_TOP - 1024: STACK_COLUMN,
    STACK_TOP - 4: 255 * STACK_ROW + STACK_COLUMN,
    STACK_TOP - 1028: Fault.STACK_OVERFLOW,
    STACK_TOP: Fault.OUTSIDE_MEMORY,
    START: 2**20,
    START + 60: 2**20 + 60,
    START + 64: Fault.OUTSIDE_MEMORY,
    START - 4: Fault.OUTSIDE_MEMORY,
    0: Fault.OUTSIDE_MEMORY,
    START + 2: Fault.MISALIGNED,
}


def start(dut):
    """Only lane 2 takes part."""
    tb = Bench(dut, BLOCK)
    tb.windows = {
        "shared_bytes": 96,
        "accumulator_bytes": 32,
        "shared_base": 2,
        "accumulator_base": 3,
    }
    tb.instruction = {"size": 2, "warp": 5}
    tb.drive(mask=0b0100, beat=1, core=2, memory_end=START + 64, only_shared=0, only_global=0)
    return tb


@cocotb.test(timeout_time=200, timeout_unit="us")
async def addresses_land_or_fault(dut):
    tb = start(dut)
    for address, expected in CASES.items():
        tb.virtual = [1, 1, address, 1]
        await tb.settle()
        if isinstance(expected, Fault):
            assert (tb.fault, tb.fault_lane, tb.fault_address) == (expected, 2, address)
        else:
            assert (tb.fault, tb.addresses[2]) == (Fault.NONE, expected)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(is_source=[False, True])
async def each_end_of_a_copy_has_one_window(dut, is_source):
    tb, allowed = start(dut), START if is_source else SHARED_BASE
    tb.drive(only_shared=not is_source, only_global=is_source)
    for address in (SHARED_BASE, ACCUMULATOR_BASE, STACK_TOP - 4, START):
        tb.virtual = [1, 1, address, 1]
        await tb.settle()
        assert tb.fault is (Fault.NONE if address == allowed else Fault.OUTSIDE_MEMORY)


def test_address_decoder():
    simulate(BLOCK, __name__)
