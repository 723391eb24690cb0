"""A kernel that goes wrong is stopped and explained, and the device works on."""

import re
from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom.arch.address_map import SHARED_BASE, STACK_TOP

SOURCE = Path(__file__).parent / "kernels" / "faults.cu"
GRID, BLOCK = 3, (8, 6)


def lines_tagged(tag):
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    return [number for number, line in lines if line.endswith(f"// {tag}")]


@pytest.fixture
def module(gpu):
    module = gpu.compile(SOURCE)
    yield module
    out = gpu.zeros(40, np.int32)
    module.kernel("healthy")(1, 40, (out,))
    assert out.get().tolist() == list(range(40))


def fault_of(module, name, *args):
    with pytest.raises(wl.KernelFault) as caught:
        module.kernel(name)(GRID, BLOCK, args)
    fault, (line,) = caught.value, lines_tagged(name)
    assert (fault.kernel, fault.file, fault.line) == (name, str(SOURCE), line)
    assert (fault.block, fault.thread) == ((1, 0, 0), (5, 4, 0))
    assert f"kernel {name}, {SOURCE}:{line}, block (1, 0, 0), thread (5, 4, 0)" in str(fault)
    return fault


@pytest.mark.parametrize("name", ["load", "store", "atomic", "copy"])
def test_wild_pointers(gpu, module, name):
    good = gpu.zeros(4, np.int32)
    for bad in (0, good.ptr + 4096, 0x4000_0000, 0xDEAD_BEE0):
        fault = fault_of(module, name, good, bad, good)
        assert (fault.kind, fault.address) == ("outside_memory", bad)
        assert f"{bad:#010x}" in str(fault)


@pytest.mark.parametrize("name", ["load", "store", "atomic"])
def test_misaligned_pointers(gpu, module, name):
    good = gpu.zeros(4, np.int32)
    fault = fault_of(module, name, good, good.ptr + 2, good)
    assert (fault.kind, fault.address) == ("misaligned", good.ptr + 2)


def test_an_access_just_past_shared_memory(gpu, module):
    fault = fault_of(module, "past_shared", gpu.zeros(1, np.int32), 16)
    assert (fault.kind, fault.address) == ("outside_memory", SHARED_BASE + 64)


def test_stack_overflow(gpu, module):
    fault = fault_of(module, "overflow", gpu.zeros(1, np.int32), 1000)
    assert fault.kind == "stack_overflow"
    assert 0 < STACK_TOP - gpu.config.stack_bytes - fault.address < 500


@pytest.mark.parametrize("name", ["assertion", "trap", "illegal"])
def test_faults_without_an_address(module, name):
    fault = fault_of(module, name, None, 1)
    assert (fault.kind.removesuffix("_instruction"), fault.address) == (name, None)


def test_a_jump_to_nowhere(module):
    with pytest.raises(wl.KernelFault, match="outside memory at address 0x00000040 in kernel jump"):
        module.kernel("jump")(1, 1, (0x40,))


def test_a_shuffle_that_waits_for_threads_at_a_barrier(gpu, module):
    with pytest.raises(wl.KernelFault, match="deadlock") as caught:
        module.kernel("deadlock")(1, 32, (gpu.zeros(1, np.int32),))
    assert caught.value.line in lines_tagged("deadlock")


def test_a_timeout_says_where_each_warp_stands(gpu, module):
    gpu.max_cycles = 3000
    with pytest.raises(wl.Timeout) as caught:
        module.kernel("endless")(2, 128, (gpu.zeros(1, np.int32),))
    spinning, barrier = (f"{SOURCE}:{lines_tagged(tag)[0]}" for tag in ("spinning", "barrier"))
    lines = str(caught.value).splitlines()
    assert lines[0] == "kernel endless did not finish within max_cycles = 3000"
    assert lines[1:] == [
        f"  block ({block}, 0, 0), {stand}"
        for block in range(2)
        for stand in (
            f"warp 0: running, {spinning}",
            f"warp 1: lanes 0-7 running, {spinning}; lanes 8-31 at a barrier, {barrier}",
            f"warps 2-3: at a barrier, {barrier}",
        )
    ]


def test_a_loop_that_does_nothing_is_endless_too(gpu, module):
    gpu.max_cycles = 2000
    place = f"{SOURCE}:{lines_tagged('empty_loop')[0]}"
    with pytest.raises(wl.Timeout, match=re.escape(place)):
        module.kernel("empty_loop")(1, 1)


def test_a_measurement_keeps_counting_after_a_fault(gpu, module):
    out = gpu.zeros(40, np.int32)
    with gpu.measure() as run:
        module.kernel("healthy")(2, 40, (out,))
        with pytest.raises(wl.KernelFault):
            module.kernel("jump")(1, 1, (None,))
        module.kernel("healthy")(3, 40, (out,))
    assert (run.counters["launches"], run.counters["blocks"]) == (2, 6)


def test_the_default_limit_says_how_to_raise_it(emu, monkeypatch):
    monkeypatch.setattr("warploom.runtime.machine._EMULATED_INSTRUCTIONS_PER_WARP", 100)
    kernel = emu.compile("__global__ void k(volatile int* x) { while (!*x) {} }").kernel("k")
    with pytest.raises(wl.Timeout, match="WARPLOOM_MAX_CYCLES raises it"):
        kernel(1, 1, (emu.zeros(1, np.int32),))
