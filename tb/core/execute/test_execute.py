"""Beats reach their units, and all slow results get their turn."""

from dataclasses import replace

import cocotb
import numpy as np

from warploom.arch.config import PRESETS
from warploom.arch.operations import DivideOp, IntOp, SpecialOp, Unit
from warploom.hw.core.execute.execute import Execute
from warploom.refmodels.arith import evaluate
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = Execute(replace(PRESETS["tiny"], lanes=4, special_lanes=1, divide_lanes=1))


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def every_register_is_written_and_released(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    ops = {Unit.DIVIDE: DivideOp.DIVU, Unit.SPECIAL: SpecialOp.RCP, Unit.INT: IntOp.ADD}
    operands = np.array([[0x4040_0000] * 4, [7] * 4], np.uint32)
    expected = {10 + unit.value: list(evaluate(op, *operands)) for unit, op in ops.items()}
    writes = tb.fast.collect(), tb.slow.collect()
    releases = tb.releases.fast.collect(), tb.releases.slow.collect()

    for n, unit in enumerate([tb.control_results, tb.global_results, tb.bank_results]):
        expected[30 + n] = [n] * 4
        unit.feed([{"register": 30 + n, "values": [n] * 4, "last": 1}])
    for unit in [Unit.CONTROL, Unit.MEMORY, *ops]:
        instruction = {"unit": unit, "op": ops.get(unit, 0), "register": 10 + unit.value, "warp": 3}
        await tb.issued.send({"unit": unit, "warp": 3})
        await tb.beats.send({"instruction": instruction, "values": operands, "mask": 15, "last": 1})
    await tb.until(lambda: sum(map(len, writes)) == len(expected))

    assert {each.register: each.values for port in writes for each in port} == expected
    assert sorted(each.register for port in releases for each in port) == sorted(expected)
    assert (tb.control.valid, tb.memory.valid, tb.in_memory_queue) == (1, 1, 1 << 3)


@cocotb.test(timeout_time=2, timeout_unit="us")
async def a_memory_instruction_gets_its_addresses_and_windows(dut):
    tb = await Bench.start(dut, BLOCK)
    launch = {"shared_bytes": 96, "accumulator_bytes": 32}
    tb.address_lookup.context = {
        "block": {"launch": launch},
        "shared_base": 2,
        "accumulator_base": 3,
    }
    await tb.issued.send({"unit": Unit.MEMORY})
    instruction, values = {"unit": Unit.MEMORY, "immediate": -8}, [[8, 9, 0, 100], [1, 2, 3, 4]]
    await tb.beats.send({"instruction": instruction, "values": values, "last": 1})
    beat = await tb.memory.receive()
    assert beat.values[:2] == [[0, 1, 2**32 - 8, 92], [1, 2, 3, 4]]
    assert beat.windows == launch | {"shared_base": 2, "accumulator_base": 3}


def test_execute():
    simulate(BLOCK, __name__)
