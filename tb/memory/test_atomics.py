"""AtomicAlu against the emulator's atomics."""

import random

import cocotb

from warploom.arch.operations import AtomicOp
from warploom.hw.memory.atomics import AtomicAlu
from warploom.tb.harness import settle, simulate, tick
from warploom.tb.memory.bus_model import PlainMemory, atomic, read

CORNERS = [0, 1, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF, 0x7F80_0000, 0xFF80_0000, 0x3F80_0000]


def pair():
    low, high = (
        random.choice([*CORNERS, *(random.getrandbits(32) for _ in range(8))]) for _ in "lh"
    )
    return high << 32 | low


@cocotb.test(timeout_time=10, timeout_unit="us")
async def every_operation(dut):
    model = PlainMemory(64)
    for op in list(AtomicOp) * 100:
        old, operand = pair(), pair()
        if op is AtomicOp.FADD and random.random() < 0.5:  # The two nearly cancel.
            operand = old ^ 1 << 31 ^ random.getrandbits(24)
        compare = random.choice([old, old ^ 1, old ^ 1 << 32])
        model.bytes[:8] = list(old.to_bytes(8, "little"))
        model.serve(atomic(0, op, 0, compare << 64 | operand))
        dut.op.value, dut.old.value = op.value, old
        dut.operand.value, dut.compare.value = operand, compare
        if op is AtomicOp.FADD:
            await tick(dut)
        await settle()
        assert int(dut.new.value) == model.serve(read(0)), op


def test_atomics():
    simulate(AtomicAlu(), __name__)
