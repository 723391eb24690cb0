"""AtomicAlu against the emulator's atomics."""

import random

import cocotb

from warploom.arch.operations import AtomicOp
from warploom.hw.memory.atomics import AtomicAlu
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
    atomic,
)
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_words,
)

BLOCK = AtomicAlu()
CORNERS = [0, 1, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF, 0x7F80_0000, 0xFF80_0000, 0x3F80_0000]


def pair():
    low, high = random.choices(CORNERS + random_words(8), k=2)
    return high << 32 | low


@cocotb.test(timeout_time=50, timeout_unit="us")
async def every_operation(dut):
    tb = await Bench.start(dut, BLOCK)
    for op in list(AtomicOp) * 100:
        old, operand = pair(), pair()
        if op is AtomicOp.FADD and random.random() < 0.5:  # The two nearly cancel.
            operand = old ^ 1 << 31 ^ random.getrandbits(24)
        compare = random.choice([old, old ^ 1, old ^ 1 << 32])
        model = LineMemory(old.to_bytes(64, "little"))
        model.apply(atomic(0, op, 0, compare << 64 | operand))

        tb.drive(valid=1, taken=0, op=op, old=old, operand=operand, compare=compare)
        for _ in range(2 if op is AtomicOp.FADD else 0):
            await tb.tick()
            assert not tb.done
        for taken in [0] * random.randrange(2) + [1]:
            tb.taken = taken
            await tb.tick()
            assert (tb.done, tb.new) == (1, int.from_bytes(model.bytes, "little")), op
        if random.random() < 0.3:
            tb.drive(valid=0, taken=0)
            await tb.tick()
            assert not tb.done


def test_atomics():
    simulate(BLOCK, __name__)
