"""One core by itself: a block moves in, runs a few instructions, and leaves."""

from dataclasses import replace

import cocotb
import numpy as np

from warploom.arch.address_map import GLOBAL_BASE, SHARED_BASE
from warploom.arch.config import PRESETS
from warploom.arch.counters import ISSUE_SLOTS
from warploom.arch.isa import Csr
from warploom.arch.operations import Engine
from warploom.arch.registers import Fault, reciprocal
from warploom.arch.trace import SAMPLED_COUNTERS
from warploom.hw.observe.observed_core import ObservedCore
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import (
    LineMemory,
)
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_words,
)
from warploom.tb.random.code import word

CONFIG = replace(PRESETS["tiny"], warps=2, blocks=1, lanes=4, stack_bytes=256)
BLOCK = ObservedCore(CONFIG)  # A core with its counters' events, which the coverage reads.
CODE, DATA, THREADS = CONFIG.total_stack_bytes, CONFIG.total_stack_bytes + 4096, 37
BUSES = ("code_bus", "data_bus", "load_bus")

#: x5 = thread; x10 = &data[thread]; x11 = &shared[thread]
PROLOGUE = [
    word("csrr", 5, i=Csr.THREAD_X),
    word("lui", 6, i=GLOBAL_BASE + DATA),
    word("sh2add", 10, 5, 6),
    word("lui", 6, i=SHARED_BASE),
    word("sh2add", 11, 5, 6),
]
#: data[thread] = x7
EPILOGUE = [word("sw", s1=10, s2=7), word("exit")]

SQUARE = [word("mul", 7, 5, 5), word("bar")]

#: Odd and even threads fill shared memory, each with a barrier of its own. All then read it
#: backwards, and so from the other warp too.
EXCHANGE = [
    word("andi", 7, 5, i=1),
    word("bne", s1=7, s2=0, i=20),
    word("addi", 7, 5, i=100),
    word("sw", s1=11, s2=7),
    word("bar.any"),
    word("jal", 0, i=16),
    word("addi", 7, 5, i=200),
    word("sw", s1=11, s2=7),
    word("bar.any"),
    word("sub", 8, 0, 5),
    word("sh2add", 8, 8, 6),
    word("lw", 7, 8, i=4 * (THREADS - 1)),
]

#: Copies data[thread] to shared memory, loads it from there, and adds up its quotients.
DIVISORS = range(2, 8)
COPY_AND_DIVIDE = [
    *(word("addi", 12 + n, i=field) for n, field in enumerate([4, 4, 1, 4])),  # A row of 4 bytes.
    word("copy.in", s1=10),
    word("wait", i=16 * Engine.LOAD.value),
    word("lw", 8, 11),
    *(word("addi", 20 + n, i=n) for n in DIVISORS),
    *(word("divu", 20 + n, 8, 20 + n) for n in DIVISORS),
    word("addi", 7),
    *(word("add", 7, 7, 20 + n) for n in DIVISORS),
]


async def cover(tb):
    while True:
        await tb.tick()
        events, issued = tb.events, tb.trace.issue.transfer
        plan.CORE.sample(**{slot.name: events[slot.name] for slot in ISSUE_SLOTS})
        plan.CORE.sample(divergent_branch=events.divergent_branches)
        if issued and issued.warp == 0 and issued.word in (word("bar"), word("bar.any")):
            whole = issued.mask.bit_count() == 32
            plan.CORE.sample(whole_warp_at_barrier=whole, diverged_warp_at_barrier=not whole)


async def check_samples(tb):
    """The profiler's sample tells of the same cycle as the trace and the counters."""
    while True:
        await tb.tick()
        sample, issued = tb.trace.sample.transfer, tb.trace.issue.transfer
        assert tb.events[ISSUE_SLOTS[sample.slot].name]
        if issued:
            assert sample.pick("warp", "pc") == issued.pick("warp", "pc")
        for name in SAMPLED_COUNTERS.keys() - {"thread_instructions"}:  # That counter lags.
            assert sample[name] == tb.events[name], name


async def start(dut, program, stall=0.0, room=THREADS, buses=BUSES):
    """Place one block on the core. Gives the bench, and the array ``data``."""
    tb = await Bench.start(dut, BLOCK, stall)
    memory = LineMemory(bytes(CODE) + np.array(program, "<u4").tobytes().ljust(8192, b"\0"))
    for bus in buses:
        memory.serve(tb[bus], latency=60 if bus == "load_bus" else 10)
    cocotb.start_soon(cover(tb))
    cocotb.start_soon(check_samples(tb))

    launch = {"entry": GLOBAL_BASE + CODE, "threads": THREADS, "shared_bytes": 256}
    launch |= {"block_x": THREADS, "over_x": reciprocal(THREADS)}
    tb.dispatch.block = {
        "launch": launch,
        "warps": 2,
        "shared_granules": 1,
        "register_granules": 64,
    }
    tb.dispatch.memory_end = GLOBAL_BASE + DATA + 4 * room
    await tb.tick(2)
    assert tb.dispatch.fits
    tb.dispatch.place = 1
    await tb.tick()
    tb.dispatch.place = 0
    await tb.tick(2)
    return tb, memory.bytes[DATA:].view("<u4")[: THREADS + 1]


async def finish(tb):
    await tb.until(lambda: tb.dispatch.idle and not tb.dispatch.queues)
    assert tb.dispatch.fault.kind is Fault.NONE


@cocotb.test(timeout_time=20, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def a_partial_block_stores_its_squares(dut, stall):
    tb, data = await start(dut, PROLOGUE + SQUARE + EPILOGUE, stall)
    await finish(tb)
    assert list(data) == [n * n for n in range(THREADS)] + [0]


@cocotb.test(timeout_time=20, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def threads_meet_at_barriers_in_both_arms_of_a_branch(dut, stall):
    tb, data = await start(dut, PROLOGUE + EXCHANGE + EPILOGUE, stall)
    await finish(tb)
    assert list(data[:THREADS]) == [n + (200 if n % 2 else 100) for n in reversed(range(THREADS))]


@cocotb.test(timeout_time=20, timeout_unit="us")
async def warps_wait_for_a_copy_a_load_and_the_divider(dut):
    tb, data = await start(dut, PROLOGUE + COPY_AND_DIVIDE + EPILOGUE)
    data[:THREADS] = given = np.array(random_words(THREADS)) >> 20
    await finish(tb)
    assert list(data[:THREADS]) == list(sum(given // n for n in DIVISORS))


@cocotb.test(timeout_time=20, timeout_unit="us")
async def samples_name_the_instructions_that_use_memory_and_their_registers(dut):
    program = PROLOGUE + COPY_AND_DIVIDE + EPILOGUE
    tb, _ = await start(dut, program)
    samples, commands = tb.trace.sample.collect(), tb.trace.command.collect()
    await finish(tb)

    def words_at(pcs):
        return {program[(pc - GLOBAL_BASE - CODE) // 4] for pc in pcs if pc}

    assert words_at(command.pc for command in commands) == {word("copy.in", s1=10)}
    assert words_at(sample.near_pc for sample in samples) == {word("lw", 8, 11)}
    assert words_at(sample.far_pc for sample in samples) == {word("sw", s1=10, s2=7)}
    for path, register in [("fast", 7), ("slow", 8)]:
        released = {sample.pick(f"{path}_warp", f"{path}_register") for sample in samples}
        assert {(0, register), (1, register)} <= released


@cocotb.test(timeout_time=20, timeout_unit="us")
async def the_thread_beyond_memory_faults(dut):
    tb, _ = await start(dut, PROLOGUE + SQUARE + EPILOGUE, room=THREADS - 1)
    await tb.until(lambda: tb.dispatch.fault.kind is not Fault.NONE)
    assert tb.dispatch.fault.pick("kind", "warp", "lane") == (Fault.OUTSIDE_MEMORY, 1, 4)


@cocotb.test(timeout_time=20, timeout_unit="us")
@cocotb.parametrize(answered=[False, True])
async def the_core_is_idle_only_once_its_load_is_answered(dut, answered):
    program = [word("lui", 6, i=GLOBAL_BASE + DATA), word("lw", 7, 6), word("exit")]
    tb, _ = await start(dut, program, buses=BUSES if answered else ["code_bus"])
    tb.data_bus.request.accept()
    await tb.tick(300)
    assert tb.dispatch.idle == answered


@cocotb.test(timeout_time=20, timeout_unit="us")
@cocotb.parametrize(answered=[False, True])
async def a_block_keeps_its_shared_memory_until_its_copies_have_landed(dut, answered):
    copy = [word("addi", 7, i=4), word("cp.async.4", s1=10, s2=11, s3=7), word("exit")]
    tb, _ = await start(dut, PROLOGUE + copy, buses=BUSES if answered else ["code_bus"])
    tb.data_bus.request.accept()
    await tb.tick(600)
    assert tb.dispatch.fault.kind is Fault.NONE
    assert tb.dispatch.fits == answered


def test_core():
    simulate(BLOCK, __name__, covers=plan.CORE)
