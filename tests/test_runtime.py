"""Devices, arrays, launches and measurements, as a program meets them."""

import subprocess
import sys

import numpy as np
import pytest

import warploom as wl
from warploom.arch.counters import ISSUE_SLOTS
from warploom.arch.registers import RING_PACKETS
from warploom.ops.library import prepare, run

SOURCE = """
struct Pair { int a; float b; };
__global__ void scale(float* x, float factor, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= factor;
}
__global__ void mix(unsigned* x, unsigned value) { *x = *x * 31 + value; }
__global__ void paired(float* x, Pair pair) { *x = pair.a * pair.b; }
template <typename T> __global__ void fill(T* x) { *x = sizeof(T); }
template __global__ void fill(int*);
template __global__ void fill(char*);
"""


@pytest.mark.parametrize(
    "host",
    [
        np.arange(24, dtype=">f4").reshape(2, 3, 4),
        np.asfortranarray(np.arange(12, dtype=np.int16).reshape(3, 4)),
        np.arange(30.0).reshape(5, 6)[::-2, 1::2],
        np.broadcast_to(np.uint8(7), (2, 3)),
        np.array(True),
        np.empty((0, 3), np.float16),
    ],
    ids=["big-endian", "fortran", "strided", "broadcast", "scalar", "empty"],
)
def test_arrays_come_back_row_major_and_native(emu, host):
    array = emu.asarray(host)
    back = array.get()
    assert (array.shape, array.dtype) == (host.shape, host.dtype.newbyteorder("="))
    assert back.flags.c_contiguous
    np.testing.assert_array_equal(back, host.astype(array.dtype), strict=True)
    assert emu.asarray(array) is array


def test_memory_is_freed_with_its_array():
    with wl.Device("emu", "tiny") as gpu:
        size = gpu.info.dram_bytes * 2 // 3
        first = gpu.empty(size, np.uint8)
        with pytest.raises(wl.OutOfMemory, match="no room"):
            gpu.empty(size, np.uint8)
        address = first.ptr
        del first
        assert gpu.empty(size, np.uint8).ptr == address
        gpu.asarray([1, 2, 3])
        assert gpu.zeros(3, np.int64).get().tolist() == [0, 0, 0]


def test_a_kernel_sees_what_the_host_wrote_over_cached_data(gpu):
    scale = gpu.compile(SOURCE).kernel("scale")
    addresses = set()
    for n in range(3):
        x = gpu.asarray(np.arange(100, dtype=np.float32) + n)
        scale((2,), (64,), (x, np.float32(2), np.int32(99)))
        assert x.get().tolist() == [*range(2 * n, 2 * n + 198, 2), 99 + n]
        addresses.add(x.ptr)
        del x
    assert len(addresses) == 1


def test_more_launches_than_the_ring_holds_run_in_order(gpu):
    x, mix, expected = gpu.zeros(1, np.uint32), gpu.compile(SOURCE).kernel("mix"), 0
    values = range(RING_PACKETS + 20)
    run(*(prepare(mix, 1, 1, (x, value)) for value in values))
    for value in values:
        expected = (expected * 31 + value) % 2**32
    assert x.get()[0] == expected


def test_arguments_by_value_and_kernels_by_name(emu):
    module, x = emu.compile(SOURCE), emu.zeros(4, np.float32)
    module.kernel("paired")(1, 1, (x.ptr + 4, np.array((3, 1.5), "i4, f4")))
    module.kernel("scale")(1, 4, [x, 2, 4])
    assert x.get().tolist() == [0, 9, 0, 0]
    assert module.kernel("fill<char>").info == module.kernel("_Z4fillIcEvPT_").info
    with pytest.raises(wl.LaunchError, match="several kernels are named fill: fill<int>"):
        module.kernel("fill")
    with pytest.raises(wl.LaunchError, match=r"no kernel named 'scael' \(it has: scale, mix"):
        module.kernel("scael")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": 0}, "the grid must be one to three positive integers, got 0"),
        ({"grid": (1, 65536)}, "exceeds"),
        ({"grid": (2.5,)}, "the grid must be"),
        ({"block": (1, 1, 1, 1)}, "the block must be"),
        ({"block": (32, 33)}, "1056 threads in a block, and the limit is 1024"),
        ({"shared_mem": 2**17 + 1}, "131073 bytes of shared memory"),
        ({"shared_mem": -4}, "shared_mem must be a number of bytes"),
        ({"accumulator_mem": 2**20}, "bytes of accumulator memory"),
        ({"args": (None, 1.0)}, r"it takes 3 arguments \(x, factor, n\), got 2"),
        ({"args": None}, "the arguments must be a tuple"),
        ({"args": (np.zeros(4), 1.0, 1)}, r"argument 1 \(x\) must be a device array"),
        ({"args": (np.int32(4), 1.0, 1)}, r"argument 1 \(x\) must be a device array"),
        ({"args": (None, np.float64(1), 1)}, "must be a float of 32 bits, got np.float64"),
        ({"args": (None, 1.0, 1.0)}, r"argument 3 \(n\) must be an integer of 32 bits"),
        ({"args": (None, 1.0, 2**32)}, "must be an integer of 32 bits"),
    ],
)
def test_a_bad_launch_is_refused_in_one_line(emu, change, message):
    launch = {"grid": 1, "block": 1, "args": (None, 1.0, 0)} | change
    with pytest.raises(wl.LaunchError, match=f"^cannot launch scale: .*{message}.*$"):
        emu.compile(SOURCE).kernel("scale")(**launch)


def test_other_misuse_is_named(emu):
    for call, message in [
        (lambda: wl.Device("cuda"), "must be 'rtl' or 'emu', got 'cuda'"),
        (lambda: wl.Device("emu", "huge"), "neither a preset"),
        (lambda: wl.Device("emu", max_cycles=0), "max_cycles must be a positive integer"),
        (lambda: emu.empty((2, -1)), "a shape is made of integers"),
        (lambda: emu.empty(2, "float3"), "not a dtype"),
        (lambda: emu.asarray(["a"]), "holds numbers"),
        (lambda: emu.asarray([[1], [2, 3]]), "cannot make an array"),
        (lambda: np.asarray(emu.zeros(2)), r"call \.get\(\)"),
    ]:
        with pytest.raises(wl.Error, match=message):
            call()
    with wl.Device("emu") as other:
        foreign = other.zeros(1, np.uint32)
        with pytest.raises(wl.LaunchError, match="an array of another device"):
            emu.compile(SOURCE).kernel("mix")(1, 1, (foreign, 1))
    with pytest.raises(wl.Error, match="the device is closed"):
        foreign.get()


def test_a_measurement_repeats_exactly(gpu):
    a, kept, runs = gpu.asarray(np.ones(5000, np.float32)), [], []
    for _ in range(3):  # The first also loads the kernels, and each finds more memory taken.
        with gpu.measure() as measured:
            kept.append(wl.ops.sum(wl.ops.add(a, a)))
        runs.append((measured.cycles, measured.counters))
        wl.ops.add(a, a)
    assert runs[0] == runs[1] == runs[2]
    assert measured.cycles == measured.counters["cycles"] > 0


def test_every_cycle_of_every_core_is_accounted_for(rtl):
    a = rtl.zeros(5000, np.float32)
    with rtl.measure() as measured:
        wl.ops.add(a, a)
    counters = measured.counters
    assert sum(counters[slot.name] for slot in ISSUE_SLOTS) == 2 * counters["busy_cycles"]


def test_host_copies_are_charged(emu):
    with emu.measure() as measured:
        emu.asarray(np.zeros(6400, np.uint8)).get()
        with pytest.raises(wl.Error, match="no result before"):
            _ = measured.cycles
        with pytest.raises(wl.Error, match="nested"), emu.measure():
            pass
    assert measured.cycles == 2 * 6400 // emu.info.host_bytes_per_cycle
    assert emu.info.host_bytes_per_cycle < emu.info.dram_bytes_per_cycle


def test_a_device_by_name_runs_on_the_rtl():
    with wl.Device(config="tiny") as gpu:
        x = gpu.asarray([1.5, 2], np.float32)
        with gpu.measure() as measured:
            y = wl.ops.add(x, x)
        assert y.get().tolist() == [3, 4]
    assert measured.counters["dram_writes"] > 0


@pytest.mark.parametrize(
    "array",
    ["zeros(2, 'bfloat16')", "asarray([1, 2], 'bfloat16')", "zeros(2, 'u2').view('bfloat16')"],
)
def test_the_library_of_bfloat16_is_loaded_when_that_is_first_named(array):
    script = (
        "import sys, warploom as wl; gpu = wl.Device('rtl', 'tiny');"
        f"print('ml_dtypes' in sys.modules, gpu.{array}.dtype)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False bfloat16\n"


def test_the_emulator_needs_neither_amaranth_nor_cocotb():
    script = (
        "import sys, warploom as wl; gpu = wl.Device('emu'); wl.ops.sum(gpu.zeros(9, 'f4'));"
        "print(*sorted({'amaranth', 'cocotb'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
