"""The decoder against the software's reading of the instruction table."""

import random

import cocotb

from warploom.arch import isa
from warploom.arch.isa import Csr
from warploom.arch.operations import ControlOp, Unit
from warploom.hw.core.frontend.decoder import Decoder
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    mask_of,
)

BLOCK = Decoder()
PC = 0x4000_1230


def words():
    for row in isa.INSTRUCTIONS:
        yield from (row.match | random.getrandbits(32) & ~row.mask for _ in range(8))
        yield from (row.match & ~1 | random.getrandbits(64) & ~row.mask for _ in range(8))  # Long.
    yield from (isa.BY_NAME["csrr"].match | csr << 20 for csr in Csr)
    yield from (random.getrandbits(32) | 3 for _ in range(1000))
    yield from (random.getrandbits(64) & ~1 | 2 for _ in range(500))


@cocotb.test(timeout_time=400, timeout_unit="us")
async def every_field_matches(dut):
    tb = await Bench.start(dut, BLOCK)
    for word in words():
        allotted = random.choice([isa.REGISTERS] * 3 + [40, 64, 128])
        beyond = 0 if isa.is_long(word) else random.getrandbits(32) << 32  # The next instruction.
        tb.drive(word=word | beyond, pc=PC, registers=allotted)
        tb.whole_warp = whole_warp = random.random() < 0.8
        await tb.tick(2)
        got, row = tb.decoded, isa.decode(word)
        instruction = got.instruction
        if row is None or isa.registers_needed(row, word) > allotted or row.whole_warp > whole_warp:
            assert instruction.pick("unit", "op") == (Unit.CONTROL, ControlOp.ILLEGAL.value)
            assert (got.synthetic, instruction.register) == (1, 0)
            continue
        sources, results = ([r.number(word) for r in group] for group in (row.sources, row.results))
        expected = {
            "unit": row.unit,
            "op": row.op.value,
            "half": row.half,
            "long": isa.is_long(word),
            "results": len(results),
            "register": results[0] if results else 0,
            "rounding": isa.rounding(row, word),
            "immediate": (isa.immediate(row.immediate, word) + PC * row.pc_relative) % 2**32,
        }
        assert {name: instruction[name] for name in expected} == expected, row.name
        assert row.size in (0, 1 << instruction.size)
        if row.unit is Unit.MATRIX:
            assert got.sources[:3] == [r.number(word) for r in row.sources if r.offset == 0]
        else:
            assert got.sources == sources + [0] * (6 - len(sources))
        assert (got.two_reads, tb.polls) == (
            len(sources) > 3 and row.unit is not Unit.MATRIX,
            row.polls,
        )
        assert got.word == word
        used = range(isa.REGISTERS) if row.name == "exit" else {*sources, *results}
        assert tb.needs.registers | 1 == mask_of(used) | 1
        assert tb.needs.results == mask_of(set(results) - {0})
        assert (tb.long, tb.is_control) == (isa.is_long(word), row.unit is Unit.CONTROL)

        tb.spinning = 1
        await tb.tick(2)
        assert tb.decoded.synthetic == isa.closes_loop(row, word)
        assert not tb.decoded.synthetic or tb.decoded.instruction.op == ControlOp.YIELD.value
        tb.spinning = 0


@cocotb.test(timeout_time=1, timeout_unit="us")
async def a_long_form_must_be_aligned(dut):
    tb = await Bench.start(dut, BLOCK)
    for pc, is_illegal in [(PC, 0), (PC + 4, 1)]:
        tb.drive(word=isa.BY_NAME["add"].match & ~1, pc=pc, registers=isa.REGISTERS)
        await tb.tick(2)
        assert tb.decoded.synthetic == is_illegal


def test_decoder():
    simulate(BLOCK, __name__)
