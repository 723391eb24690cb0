"""Beats reach their units, and all slow results get their turn."""

import random
from dataclasses import replace

import cocotb
import numpy as np

from warploom.arch.config import PRESETS
from warploom.arch.operations import (
    DivideOp,
    IntOp,
    SpecialOp,
    Unit,
)
from warploom.hw.core.execute.execute import Execute
from warploom.refmodels.arith import evaluate
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = Execute(replace(PRESETS["tiny"], lanes=4, special_lanes=1, divide_lanes=1))


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def every_register_is_written_and_released(dut, stall):
    pins = await Pins(dut, BLOCK).reset()
    ops = {Unit.DIVIDE: DivideOp.DIVU, Unit.SPECIAL: SpecialOp.RCP, Unit.INT: IntOp.ADD}
    a, b = np.array([[0x4040_0000] * 4, [7] * 4], np.uint32)
    expected = {10 + unit.value: list(evaluate(op, a, b)) for unit, op in ops.items()}

    async def issue():
        for unit in [Unit.CONTROL, Unit.MEMORY, *ops]:
            instruction = {
                "unit": unit,
                "op": ops.get(unit, 0),
                "register": 10 + unit.value,
                "warp": 3,
            }
            await pins.send("issued", instruction)
            await pins.send(
                "beats",
                {
                    "instruction": instruction,
                    "values": [a.tolist(), b.tolist()],
                    "mask": 15,
                    "last": 1,
                },
            )

    cocotb.start_soon(issue())
    for n, unit in enumerate(["control", "global", "bank"]):
        expected[30 + n] = [n] * 4
        cocotb.start_soon(
            pins.send(f"{unit}_results", {"register": 30 + n, "values": [n] * 4, "last": 1})
        )
    written, released = {}, set()
    while len(written) < len(expected):
        pins["slow.ready"] = random.random() >= stall
        await tick(dut)
        written |= {r["register"]: r["values"] for r in map(pins.passing, ["fast", "slow"]) if r}
        released |= {
            r["register"] for r in map(pins.passing, ["releases.fast", "releases.slow"]) if r
        }
    assert (written, released) == (expected, set(expected))
    assert (pins["control.valid"], pins["memory.valid"], pins["in_memory_queue"]) == (1, 1, 1 << 3)


def test_execute():
    simulate(BLOCK, __name__)
