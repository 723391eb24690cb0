"""Each beat comes with the registers of its own threads."""

import random

import cocotb

from warploom.hw.core.execute.operand_collector import OperandCollector
from warploom.tb.harness import simulate
from warploom.tb.pins import Pins

BLOCK = OperandCollector(8)


def contents(register, beat):
    return [register << 8 | beat * 8 + lane for lane in range(8)]


async def register_file(dut, pins):
    while True:
        read = await pins.receive("read")
        for n, register in enumerate(read["registers"]):
            pins[f"values.{n}"] = contents(register, read["beat"])


@cocotb.test(timeout_time=200, timeout_unit="us")
async def beats_carry_their_operands(dut):
    pins = await Pins(dut, BLOCK).reset()
    items = [
        {
            "sources": random.sample(range(64), 6),
            "two_reads": random.getrandbits(1),
            "instruction": {"threads": random.choice([1, 0xFF00_0100, 2**32 - 1]), "pc": pc},
        }
        for pc in range(60)
    ]
    cocotb.start_soon(register_file(dut, pins))
    cocotb.start_soon(pins.send("issued", *items))
    for item in items:
        threads, count = item["instruction"]["threads"], 6 if item["two_reads"] else 3
        beats = [beat for beat in range(4) if threads >> 8 * beat & 255]
        for beat in beats:
            got = await pins.receive("beats")
            assert got["values"][:count] == [contents(n, beat) for n in item["sources"][:count]]
            assert (got["mask"], got["beat"], got["last"]) == (
                threads >> 8 * beat & 255,
                beat,
                beat == beats[-1],
            )
            assert got["instruction"]["pc"] == item["instruction"]["pc"]


def test_operand_collector():
    simulate(BLOCK, __name__)
