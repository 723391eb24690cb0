"""Every counter against a micro-kernel whose count follows from the design, on ``default``.

The latencies here are those that docs/architecture.md states.
"""

from pathlib import Path

import numpy as np
import pytest

from warploom.arch.counters import COUNTERS, ISSUE_SLOTS

SOURCE = Path(__file__).parent / "kernels" / "counters.cu"
FOLLOW = "x = *(unsigned*)(uintptr_t)x"
NEXT = "(round * LENGTH + n)"
PRODUCT = (
    'asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"'
    '"{%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"'
    ': "+f"(many[0]), "+f"(many[1]), "+f"(many[2]), "+f"(many[3]) : "r"(zero))'
)
NEW_LINE = f"far[1024 + 16 * {NEXT}]"

#: What one step adds to some counters. One warp runs, so the other core has none.
STEPS = {
    "a dependent multiply-add": (
        "f = f * f + f",
        0,
        {
            "issued": 1,
            "thread_instructions": 32,
            "stall_dependency": 4,
            "stall_no_warps": 5,
            "cycles": 5,
            "busy_cycles": 5,
        },
    ),
    "a dependent special function": ("f = __wl_fexp2_s(f)", 0, {"cycles": 13}),
    "independent ones, in four passes": (
        "many[n % 8] = __wl_fexp2_s(many[n % 8])",
        0,
        {"issued": 1, "stall_unit": 3},
    ),
    "a shuffle": ("x = __shfl_xor_sync(-1, x, 1)", 0, {"cycles": 9, "stall_fetch": 8}),
    "a barrier that opens at once": ("__syncthreads()", 0, {"cycles": 9, "stall_drain": 1}),
    "a shared load": (
        FOLLOW,
        "&near[lane]",
        {"stall_memory": 8, "shared_accesses": 1, "bank_conflicts": 0},
    ),
    "four lanes to a bank": (
        FOLLOW,
        "&near[4 * lane]",
        {"shared_accesses": 4, "bank_conflicts": 3},
    ),
    "a wide store, in two reads": (
        '*(uint4*)near = make_uint4(x, x, x, x); asm volatile("" ::: "memory")',
        0,
        {"stall_passes": 1},
    ),
    "a cached load": (
        FOLLOW,
        "far",
        {"cycles": 9, "global_requests": 1, "l1_hits": 1, "l1_misses": 0},
    ),
    "a volatile load": (
        "x = *(volatile unsigned*)(uintptr_t)x",
        "far",
        {"l1_hits": 0, "l2_hits": 1, "dram_reads": 0},
    ),
    "a new line": (f"x += {NEW_LINE}", 0, {"l1_misses": 1, "l2_misses": 1, "dram_reads": 1}),
    "a store to a new line": (f"{NEW_LINE} = x", 0, {"dram_writes": 1}),
    "a load from a new row": (f"x = far[4096 * ({NEXT} + 16) + x]", 0, {"dram_activates": 1}),
    "a split": (
        "if (lane >> n % 5 & 1) ((volatile unsigned*)near)[n] = x",
        0,
        {"divergent_branches": 1},
    ),
    "a copy of three lines": (
        "if (lane == 0) wl::copy_in(wl::Tile(near, 16), wl::Tile(far + 64, 64), 3, 16)",
        0,
        {"copy_lines": 3},
    ),
    "a product of 20 rows and two tiles": (
        "if (lane == 0) wl::mma(sums, operand, operand, 20, 16, 32, false)",
        0,
        {"tensor_commands": 1, "array_cycles": 40},
    ),
}
BY_OTHER_TESTS = {"launches", "blocks", "icache_misses", "dram_refreshes", "stall_engine"}


def count(gpu, step, start=0, length=1, rounds=1, blocks=1):
    module = gpu.compile(SOURCE, defines={"STEP": step, "START": start, "LENGTH": length})
    far = gpu.zeros(1 << 19, np.uint32)
    with gpu.measure() as run:
        module.kernel("steps")(blocks, 32, (far, rounds, 0, 0.5), accumulator_mem=16384)
    counters = run.counters
    assert sum(counters[slot.name] for slot in ISSUE_SLOTS) == 2 * counters["busy_cycles"]
    return counters


@pytest.mark.parametrize("name", STEPS)
def test_a_step(rtl, name):
    step, start, expected = STEPS[name]
    signs = {(8, 2): 1, (8, 4): -1, (16, 2): -1, (16, 4): 1}
    runs = {shape: count(rtl, step, start, *shape) for shape in signs}
    each = {c: sum(sign * runs[shape][c] for shape, sign in signs.items()) / 16 for c in expected}
    assert each == expected


def test_a_dependent_matrix_product(rtl):
    # By then the code is cached, and no refresh of DRAM delays one run more than the other.
    fewer, more = (count(rtl, PRODUCT, length=8, rounds=rounds) for rounds in (6, 8))
    assert [(more[c] - fewer[c]) / 16 for c in ("cycles", "array_cycles")] == [48, 8]


def test_a_longer_product_is_a_longer_wait(rtl):
    step = (
        "if (lane == 0) wl::mma(sums, operand, operand, {}, 16, 16, false); wl::wait<wl::TENSOR>()"
    )
    short, long = (count(rtl, step.format(rows)) for rows in (100, 250))
    assert long["stall_engine"] - short["stall_engine"] == 150


def test_the_clock_counts_cycles(rtl):
    source = """__global__ void k(unsigned* waited, unsigned cycles) {
        for (unsigned start = clock(); (*waited = clock() - start) < cycles;) {}
    }"""
    kernel, waited, beyond = rtl.compile(source).kernel("k"), rtl.zeros(1, np.uint32), []
    for cycles in (200, 500):
        with rtl.measure() as run:
            kernel(1, 1, (waited, cycles))
        beyond.append(run.counters["cycles"] - int(waited.get()[0]))
    assert 0 < beyond[0] == beyond[1]


def test_code_is_fetched_once_in_blocks_of_64_instructions(rtl):
    short, long = (count(rtl, "f = f * f + f", length=n, rounds=3) for n in (10, 10 + 3 * 64))
    assert long["icache_misses"] - short["icache_misses"] == 3


def test_launches_blocks_and_refreshes(rtl):
    counters = count(rtl, "f = f * f + f", length=8, rounds=300, blocks=5)
    assert (counters["launches"], counters["blocks"]) == (1, 5)
    assert counters["dram_refreshes"] == counters["cycles"] // rtl.config.dram.refi > 3


def test_every_counter_has_a_micro_kernel():
    covered = BY_OTHER_TESTS.union(*(expected for _, _, expected in STEPS.values()))
    assert covered == {counter.name for counter in COUNTERS}
