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
    # `slow` shows the result of whichever unit has its turn.
    tb = await Bench.start(dut, BLOCK, stall, may_withdraw=["slow"])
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
        await tb.issued.send(instruction)
        await tb.beats.send({"instruction": instruction, "values": operands, "mask": 15, "last": 1})
    await tb.until(lambda: sum(map(len, writes)) == len(expected))

    assert {each.register: each.values for port in writes for each in port} == expected
    assert sorted(each.register for port in releases for each in port) == sorted(expected)
    assert (tb.control.valid, tb.memory.valid, tb.in_memory_queue) == (1, 1, 1 << 3)


def test_execute():
    simulate(BLOCK, __name__)
