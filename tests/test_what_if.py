"""A GPU with two DRAM channels, other cache ways and more registers, in lock step."""

from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom.arch.occupancy import occupancy
from warploom.sim.lockstep import LockStep
from warploom.tb.random.cases import Case
from warploom.tb.random.kernels import KernelWriter, registers_for

TINY = wl.Config.load("tiny")
CONFIG = wl.Config.load(Path(__file__).with_name("unusual.toml"))


@pytest.fixture(scope="module")
def port():
    with LockStep(CONFIG, random_start=1) as opened:
        yield opened


@pytest.mark.parametrize(("blocks", "threads"), [(4, 40), (2, 256)])
def test_random_programs_agree_with_the_emulator(port, blocks, threads):
    body = KernelWriter(blocks, CONFIG, threads).body(20, 1)
    registers = registers_for(CONFIG, threads)
    assert registers > 64
    shape = {"grid": (blocks, 1, 1), "block": (threads, 1, 1), "queues": (0,)}
    Case(seed=blocks, body=body, max_cycles=200_000, registers=registers, **shape).run(port, CONFIG)


def test_the_counters_add_up_both_channels(port, rng):
    a, b = rng.standard_normal((2, 4096), np.float32)
    with wl.Device(port, CONFIG) as gpu:
        operands = gpu.asarray(a), gpu.asarray(b)
        with gpu.measure() as run:
            total = wl.ops.add(*operands)
        np.testing.assert_array_equal(total.get(), a + b)
        assert run.counters["dram_writes"] * 64 >= a.nbytes
        assert run.counters["dram_reads"] * 64 >= 2 * a.nbytes
        assert gpu.info.dram_bytes_per_cycle == 128


def test_more_registers_let_more_blocks_in():
    assert [occupancy(each, 64, 0, registers=128).blocks for each in (TINY, CONFIG)] == [2, 4]
