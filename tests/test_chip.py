"""Corners of the whole chip that ordinary kernels do not reach, most of them in machine code."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest

from warploom.arch.address_map import ACCUMULATOR_BASE, GLOBAL_BASE, SHARED_BASE, STACK_TOP
from warploom.arch.commands import COPY, MMA
from warploom.arch.counters import COUNTERS
from warploom.arch.registers import PLACE, THROTTLE_COST, Fault, Register
from warploom.refmodels.emulator import Emulator
from warploom.runtime.driver import read_counter
from warploom.tb.random.cases import Case, Stopped
from warploom.tb.random.code import Jump, constant, statement, word
from warploom.tb.random.commands import WINDOW_BYTES
from warploom.tb.random.threads import POINTER, PRIVATE, SCRATCH, THREAD

SHARED_END, SUMS_END = SHARED_BASE + WINDOW_BYTES, ACCUMULATOR_BASE + WINDOW_BYTES
NONE, OUTSIDE, MISALIGNED = Fault.NONE, Fault.OUTSIDE_MEMORY, Fault.MISALIGNED
CULPRIT = 45


@pytest.fixture(params=["tiny", "default"])
def chip(request, device_named):
    """A port to the RTL, and its config."""
    with device_named(f"rtl-{request.param}") as gpu:
        yield gpu._memory.driver.port, gpu.config


def case_of(*parts, **fields):
    shape = {"grid": (1, 1, 1), "block": (64, 1, 1), "queues": (0,), "max_cycles": 100_000}
    return Case(seed=0, body=(statement(*parts),), **shape | fields)


def outcome(case, port, config):
    """The fault, with its instruction, lane and address."""
    with contextlib.suppress(Stopped):
        case.run(port, config)
    kind, pc, address = map(
        port.read, [Register.FAULT_KIND, Register.FAULT_PC, Register.FAULT_ADDRESS]
    )
    lane = PLACE.unpack(port.read(Register.FAULT_PLACE))["lane"]
    return Fault(kind), pc, lane, address * (Fault(kind) in (OUTSIDE, MISALIGNED))


def command(name, packed):
    record = [w for n in range(6) for w in constant(20 + n, packed >> 32 * n & 0xFFFF_FFFF)]
    return [*record, *[word("add", 20, 20, PRIVATE)] * (name != "mma"), word(name, s1=20)]


def mma(**changes):
    """All three tiles end with their windows, so that anything more is too much."""
    tiles = {"a": SHARED_END - 3 * 8, "b": SHARED_END - 4 * 12, "d": SUMS_END - 3 * 24}
    shape = {"m": 3, "n": 6, "k": 4, "a_pitch": 8, "b_pitch": 12, "d_pitch": 24}
    return command("mma", MMA.pack(**tiles | shape | changes))


def copy(name="copy.in", **changes):
    fields = {"local": SHARED_END - 24, "local_pitch": 8, "rows": 3, "row_bytes": 8}
    return command(name, COPY.pack(**fields | changes))


def access(name, address):
    return [*constant(POINTER, address), word(name, 12, POINTER, 16)]


CORNERS = {
    "a product that just fits": (mma(), NONE),
    "so does one of transposed bytes": (mma(format=1, transpose_a=1, k=3, m=3), NONE),
    **{f"an empty {side} is dropped": (mma(a=1, **{side: 0}), NONE) for side in "mnk"},
    **{f"{t} is misaligned": (mma(**{t: SHARED_BASE + 2}), MISALIGNED) for t in "abd"},
    **{f"so is the pitch of {t}": (mma(**{f"{t}_pitch": 2}), MISALIGNED) for t in "abd"},
    **{
        f"{t} is too long": (mma(**{f"{t}_pitch": n}), OUTSIDE)
        for t, n in zip("abd", [12, 16, 28], strict=True)
    },
    **{f"{t} is too long when transposed": (mma(**{f"transpose_{t}": 1}), OUTSIDE) for t in "ab"},
    "a is too wide": (mma(a=SHARED_END - 20), OUTSIDE),
    "d is too wide": (mma(d=SUMS_END - 68), OUTSIDE),
    "unsigned floats": (mma(unsigned_a=1), Fault.ILLEGAL_INSTRUCTION),
    "a copy that just fits": (copy(), NONE),
    "a copy without rows": (copy(local=1, rows=0), NONE),
    "a copy without bytes": (copy(local=1, row_bytes=0), NONE),
    "a copy a byte too wide": (copy(row_bytes=9), OUTSIDE),
    "a copy a row too long": (copy("copy.out", rows=4), OUTSIDE),
    "a copy at an odd place": (copy(local=SHARED_BASE + 1), MISALIGNED),
    "a copy of an odd pitch": (copy(local_pitch=2), MISALIGNED),
    "a copy of half a sum": (copy(local=ACCUMULATOR_BASE, row_bytes=2), MISALIGNED),
    "a copy of too many rows": (copy(local_pitch=0, rows=2**16), OUTSIDE),
    "a copy of too many bytes": (copy(row_bytes=2**16), OUTSIDE),
    "a copy of too long a pitch": (copy(local_pitch=2**16, rows=1), OUTSIDE),
    "a copy beyond memory": (copy(remote_pitch=2**20), OUTSIDE),
    "a byte stored in the sums": (access("sb", ACCUMULATOR_BASE), MISALIGNED),
    "a load past the sums": (access("lb", SUMS_END), OUTSIDE),
    "a load of their last byte": (access("lb", SUMS_END - 1), NONE),
    "an atomic on the stack": (access("amoadd.w", STACK_TOP - 4), OUTSIDE),
    "a load above the stack": (access("lw", STACK_TOP), OUTSIDE),
    "a load from the stacks of others": (access("lw", GLOBAL_BASE), OUTSIDE),
    **{
        f"{n} at {at}": (access(n, SHARED_BASE + at), MISALIGNED)
        for n, at in [("lh", 1), ("sw", 1), ("lw", 2), ("amocas.d", 4), ("lq", 8)]
    },
    "a jump between two words": (
        [word("auipc", POINTER), word("jalr", 0, POINTER, i=10)],
        MISALIGNED,
    ),
    "a jump into the stacks": (access("jalr", GLOBAL_BASE), OUTSIDE),
    "an unknown CSR": ([word("csrr", 12, i=0xCD4)], Fault.ILLEGAL_INSTRUCTION),
    **{f"rounding mode {n}": ([word("fadd.s", rm=n)], Fault.ILLEGAL_INSTRUCTION) for n in (5, 6)},
}


@pytest.mark.parametrize("corner", CORNERS)
def test_a_fault_is_the_emulators(chip, corner):
    (port, config), (words, kind) = chip, CORNERS[corner]
    case = case_of(word("addi", SCRATCH, THREAD, i=-CULPRIT), Jump("bne", -1, SCRATCH), *words)
    found = outcome(case, port, config)
    assert found == outcome(case, Emulator(config), config)
    assert (found[0], found[2]) == (kind, CULPRIT % 32 * (kind is not NONE))


@pytest.mark.parametrize("shape", ["no blocks in x", "in y", "in z", "too many threads"])
def test_a_launch_that_fits_no_core(chip, shape):
    port, config = chip
    grid = tuple(int(not shape.endswith(f"in {axis}")) for axis in "xyz")
    block = (config.max_block_threads + ("threads" in shape), 1, 1)
    assert outcome(case_of(grid=grid, block=block), port, config)[0] is Fault.BAD_LAUNCH


def test_the_throttle_holds_instructions_and_rows_to_its_rate(chip):
    port, config = chip
    tall = mma(m=100, a=SHARED_BASE, a_pitch=0, d=ACCUMULATOR_BASE, d_pitch=0)
    free = case_of(*tall, block=(9, 1, 1))
    runs = []
    for case in (free, replace(free, throttle=THROTTLE_COST // 16)):
        case.run(port, config)
        runs.append({c.name: read_counter(port, n) for n, c in enumerate(COUNTERS)})
    work = [run["issued"] + run["array_cycles"] for run in runs]
    assert work[0] == work[1] > 900
    assert runs[0]["cycles"] < 14 * work[0] < runs[1]["cycles"] < runs[0]["cycles"] + 16 * work[0]


def test_global_memory_starts_just_above_the_stacks(chip):
    port, config = chip
    first = GLOBAL_BASE + config.total_stack_bytes
    for address, kind in [(first, NONE), (first - 1, OUTSIDE)]:
        assert outcome(case_of(*access("lb", address)), port, config)[0] is kind


FILLS_THE_CORES = """
#include <warploom/tensor.cuh>

__global__ void fill(const signed char* a, int* d, int rows, volatile unsigned* arrived) {
    extern __shared__ signed char staged[];
    int* sums = wl::accumulators<int>();
    int own = rows / (blockDim.x / 32), first = threadIdx.x / 32 * own;
    int row = blockIdx.x * rows + first;
    wl::Tile own_a(staged + first * 128, 128);
    wl::Tile own_d(sums + first * 16, 16);
    bool leads = threadIdx.x % 32 == 0;
    if (leads) {
        wl::copy_in(own_a, wl::Tile(a + row * 128, 128), own, 128);
        wl::copy_in(own_d, wl::Tile(d + row * 16, 16), own, 16);
        wl::wait<wl::LOAD>();
    }
    __syncthreads();
    if (threadIdx.x == 0) {  // No block goes on before all have put their data in a core.
        atomicAdd((unsigned*)arrived, 1);
        while (*arrived < gridDim.x) {}
    }
    __syncthreads();
    if (leads) {
        wl::mma(own_d, own_a, wl::transposed(wl::Tile(staged, 128)), own, 16, 128, true);
        wl::wait<wl::TENSOR>();
    }
    __syncthreads();
    for (int n = threadIdx.x; n < rows * 16; n += blockDim.x) sums[n] ^= ((int*)staged)[2 * n];
    __syncthreads();
    if (leads) wl::copy_out(wl::Tile(d + row * 16, 16), own_d, own, 16);
}
"""


@pytest.mark.parametrize("preset", ["tiny", "default"])
@pytest.mark.parametrize("takers", ["one block", "the most blocks"])
def test_every_warp_and_byte_of_the_cores_is_used_at_once(device_named, rng, preset, takers):
    with device_named(f"rtl-{preset}") as gpu:
        config = gpu.config
        blocks = 1 if takers == "one block" else config.blocks
        grid, rows = config.cores * blocks, config.accumulator_bytes // 64 // blocks
        assert blocks * rows * 128 == config.shared_bytes
        a = rng.integers(-128, 128, (grid, rows, 128), np.int8)
        before = rng.integers(-(2**30), 2**30, (grid, rows, 16), np.int32)
        d = gpu.asarray(before)
        gpu.compile(FILLS_THE_CORES).kernel("fill")(
            grid,
            32 * config.warps // blocks,
            (gpu.asarray(a), d, rows, gpu.zeros(1, np.uint32)),
            shared_mem=rows * 128,
            accumulator_mem=rows * 64,
        )
        sums = before + a.astype(np.int32) @ a[:, :16].transpose(0, 2, 1)
        np.testing.assert_array_equal(d.get(), sums ^ a.view(np.int32)[..., ::2])
