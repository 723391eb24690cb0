"""Each beat comes with the registers of its own threads."""

import random

import cocotb
import numpy as np

from warploom.arch.operations import MemoryOp, Unit
from warploom.hw.core.execute.operand_collector import OperandCollector
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = OperandCollector(8)


def contents(register, beat):
    return [register << 8 | beat * 8 + lane for lane in range(8)]


async def register_file(tb):
    while True:
        wanted = await tb.read.receive()
        tb.values = [contents(register, wanted.beat) for register in wanted.registers]


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def beats_carry_their_operands(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    items = [
        {
            "sources": random.sample(range(64), 6),
            "two_reads": random.getrandbits(1),
            "instruction": {"threads": random.choice([1, 0xFF00_0100, 2**32 - 1]), "pc": pc},
        }
        for pc in range(60)
    ]
    cocotb.start_soon(register_file(tb))
    tb.issued.feed(items)
    for item in items:
        masks = item["instruction"]["threads"].to_bytes(4, "little")
        beats, count = [beat for beat in range(4) if masks[beat]], 6 if item["two_reads"] else 3
        for beat in beats:
            got = await tb.beats.receive()
            assert got.values[:count] == [contents(n, beat) for n in item["sources"][:count]]
            assert got.pick("mask", "beat", "last") == (masks[beat], beat, beat == beats[-1])
            assert got.instruction == item["instruction"]


@cocotb.test(timeout_time=10, timeout_unit="us")
async def matrix_instructions_read_in_their_own_ways(dut):
    tb = await Bench.start(dut, BLOCK)
    cocotb.start_soon(register_file(tb))
    product = {"threads": 2**32 - 1, "unit": Unit.MATRIX, "long": 1}
    load = product | {"unit": Unit.MEMORY, "op": MemoryOp.LOAD_MATRIX.value, "results": 2}
    tb.issued.feed({"sources": [30, 70, 200], "instruction": each} for each in (product, load))
    for beat, n in np.ndindex(4, 4):
        got = await tb.beats.receive()
        assert got.values[:3] == [contents(first + n, beat) for first in (30, 70, 200)]
        assert got.last == (beat == n == 3)
    beats = await tb.beats.receive_many(2)
    assert [got.pick("beat", "last") for got in beats] == [(0, 0), (1, 1)], "16 threads name rows"


def test_operand_collector():
    simulate(BLOCK, __name__)
