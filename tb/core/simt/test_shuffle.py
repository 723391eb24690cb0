"""Shuffles against CUDA's description of them."""

import random
from itertools import product

import cocotb

from warploom.arch.operations import ControlOp
from warploom.hw.core.simt.shuffle import Shuffle
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_mask,
)

BLOCK = Shuffle(8)


def source(op, lane, n, width):
    first = lane - lane % width
    if op is ControlOp.SHUFFLE_INDEX:
        return first + n % width
    if op is ControlOp.SHUFFLE_UP:
        return lane - n if lane - n >= first else lane
    wanted = lane + n if op is ControlOp.SHUFFLE_DOWN else lane ^ n
    return wanted if wanted < first + width else lane


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def each_mode_reads_its_lane(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    modes = [op for op in ControlOp if op.name.startswith("SHUFFLE")]
    for op, width in product([*modes, ControlOp.BALLOT], [1, 2, 8, 16, 32]):
        values = [random.choice([0, random.getrandbits(32)]) for _ in range(32)]
        ns, present = random.choices(range(32), k=32), random_mask(32, 0.25)
        exchange = {"values": values, "selectors": [n | 32 - width << 8 for n in ns]}
        exchange |= {"present": present, "receivers": -1, "instruction": {"op": op}}
        await tb.exchange.send(exchange)
        got = [value for beat in await tb.results.receive_many(4) for value in beat.values]

        shown = [value * (present >> lane & 1) for lane, value in enumerate(values)]
        if op is ControlOp.BALLOT:
            assert got == [sum(bool(value) << lane for lane, value in enumerate(shown))] * 32
        else:
            assert got == [shown[source(op, lane, ns[lane], width)] for lane in range(32)]


def test_shuffle():
    simulate(BLOCK, __name__)
