"""Fetch runs each warp up to its next control instruction."""

import cocotb
import numpy as np

from warploom.arch import isa
from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.encoding import encode
from warploom.arch.operations import ControlOp
from warploom.hw.core.frontend.fetch import Fetch
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
)
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_mask,
)

BLOCK = Fetch(4, 1024, GLOBAL_BASE)
ADD, ATOMIC, EXIT = (isa.BY_NAME[name].match for name in ["add", "amoadd.w", "exit"])


async def run(dut, program, groups, stall=0.0):
    """The (pc, op) that each warp is given, until all have stopped."""
    tb = await Bench.start(dut, BLOCK, stall)
    LineMemory(np.array(program, "<u4").tobytes().ljust(8192, b"\0")).serve(tb.bus)
    tb.memory_end = GLOBAL_BASE + 8192
    await tb.started.send_all({"warp": n, "registers": 64} for n in range(len(groups)))
    await tb.resume.send_all({"warp": n, "restart_polls": 1, **g} for n, g in enumerate(groups))
    await tb.tick()
    seen = [[] for _ in groups]
    while tb.running:
        tb.has_space = random_mask(4, stall)
        await tb.tick()
        if fetched := tb.fetched.transfer:
            instruction = fetched.buffered.instruction
            seen[instruction.warp].append((instruction.pc - GLOBAL_BASE, instruction.op))
    return seen


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def warps_that_evict_each_other_all_finish(dut, stall):
    program = ([ADD] * 255 + [EXIT]) * 4
    seen = await run(dut, program, [{"pc": GLOBAL_BASE + 1024 * n + 700} for n in range(4)], stall)
    for n, instructions in enumerate(seen):
        assert [pc for pc, _ in instructions] == list(range(1024 * n + 700, 1024 * (n + 1), 4))


@cocotb.test(timeout_time=200, timeout_unit="us")
async def groups_stop_to_join_to_yield_and_outside_memory(dut):
    groups = [
        {"pc": GLOBAL_BASE, "joinable": 1, "join_pc": GLOBAL_BASE + 12},
        {"pc": GLOBAL_BASE, "diverged": 1},
        {"pc": GLOBAL_BASE},
        {"pc": GLOBAL_BASE + 8192},
    ]
    back = encode(isa.BY_NAME["jal"], {"d": 0}, -160)
    seen = await run(dut, [ATOMIC] * 40 + [back], groups)
    assert [instructions[-1] for instructions in seen] == [
        (12, ControlOp.REGROUP.value),
        (160, ControlOp.YIELD.value),  # Not before the end of the loop.
        (160, ControlOp.JAL.value),
        (8192, ControlOp.BAD_FETCH.value),
    ]


@cocotb.test(timeout_time=200, timeout_unit="us")
async def long_forms_take_8_bytes_and_only_the_warps_own_registers(dut):
    add = isa.BY_NAME["add"]
    own, foreign = (encode(add, {"d": n, "s1": 1, "s2": 2}, long=True) for n in (63, 64))
    program = [own % 2**32, own >> 32, ADD, ADD, foreign % 2**32, foreign >> 32]
    (seen,) = await run(dut, program, [{"pc": GLOBAL_BASE}])
    assert seen == [(0, 0), (8, 0), (12, 0), (16, ControlOp.ILLEGAL.value)]


@cocotb.test(timeout_time=10, timeout_unit="us")
async def fetch_does_not_sleep_through_work(dut):
    """The warp that has missed has no space when its fill ends, and the other has none just yet."""
    tb = await Bench.start(dut, BLOCK)
    LineMemory(np.array([ADD] * 2048, "<u4").tobytes()).serve(tb.bus)
    tb.drive(memory_end=GLOBAL_BASE + 8192, has_space=0b01)
    await tb.started.send_all({"warp": n, "registers": 64} for n in range(2))
    await tb.resume.send_all({"warp": n, "pc": GLOBAL_BASE} for n in (1, 0))
    await tb.until(lambda: tb.missed)
    tb.has_space = 0
    await tb.until(lambda: tb.bus.response.valid)
    await tb.settle()
    while tb.active:  # In the core, the clock would stop here.
        await tb.tick()
        await tb.settle()
    tb.has_space = 0b10
    await tb.settle()
    assert tb.active


def test_fetch():
    simulate(BLOCK, __name__)
