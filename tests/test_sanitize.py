"""The sanitizer names the line of each planted bug, and leaves correct idioms alone."""

import re
from pathlib import Path

import numpy as np
import pytest

from warploom import Config, Timeout, ops, tools
from warploom.arch.address_map import GLOBAL_BASE
from warploom.bench import suites
from warploom.bench.measure import measure
from warploom.tools.sanitize.allocations import Allocations

BUGS = sorted((Path(__file__).parents[1] / "examples" / "bugs").glob("*.cu"))
KERNELS = Path(__file__).parent / "kernels" / "sanitized.cu"


@pytest.mark.parametrize("path", BUGS, ids=lambda path: path.stem)
def test_a_planted_bug(warploom, marks_of, path):
    marks = marks_of(path)
    other = marks.pop("the other side", None)
    ((kind, line),) = marks.items()
    status, out, _ = warploom(f"sanitize --nan '{path}'")
    (finding,) = out.splitlines()
    assert status == 1
    assert finding.startswith(f"{path}:{line}: {kind}: ")
    assert other is None or f"{path}:{other}" in finding


@pytest.mark.parametrize(
    ("kernel", "blocks", "kind"),
    [
        ("same_flag", 4, None),
        ("bytes_of_one_word", 1, None),
        ("early_return", 1, None),
        ("warp_exchange", 2, None),
        ("locked", 3, None),
        ("last_block", 4, None),
        ("wide_tile", 2, None),
        ("flag_in_a_block", 1, None),
        ("arrive_and_wait", 1, None),
        ("wide_tile_unsynced", 1, "race"),
        ("flag_without_fence", 1, "race"),
        ("block_fence_between_blocks", 2, "race"),
        ("unused_garbage", 1, None),
        ("largest_by_cas", 2, None),
        ("padding_moved_about", 1, None),
        ("broadcast", 1, None),
        ("blank_broadcast", 1, "uninitialised"),
        ("blank_through_shared", 1, "uninitialised"),
        ("store_against_cas", 1, "race"),
        ("lanes_collide", 1, "race"),
        ("overwritten_too_soon", 1, "race"),
        ("atomic_against_plain", 2, "race"),
        ("two_barriers", 1, "barrier misuse"),
        ("blank_local_array", 1, "uninitialised"),
        ("blank_shared_total", 1, "uninitialised"),
        ("before_the_start", 1, "out of bounds"),
        ("past_shared", 1, "out of bounds"),
        ("wild", 1, "out of bounds"),
        ("source_changed", 1, "missing wait"),
        ("infinite_product", 1, "NaN"),
        ("copy_awaited", 2, None),
        ("copy_read_too_soon", 1, "missing wait"),
        ("copy_without_barrier", 1, "race"),
        ("copy_past_the_end", 1, "out of bounds"),
        ("blank_rows_unused", 1, None),
        ("blank_rows_stored", 1, "uninitialised"),
    ],
)
def test_idioms(kernel, blocks, kind):
    sanitizer = tools.Sanitizer(nan=True)
    with sanitizer as gpu:
        gpu.compile(KERNELS).kernel(kernel)(
            blocks, 64, (gpu.zeros(512, np.int32),), accumulator_mem=64
        )
    assert {finding.kind for finding in sanitizer.findings} == {kind} - {None}


NEIGHBOURS = """__shared__ int first[32];
__global__ void k(int* out, int which, int at) {
    __shared__ int second[5], large[8000];
    extern __shared__ int dynamic[];
    volatile int* array = which == 0 ? first : which == 1 ? second : which == 2 ? large : dynamic;
    array[at] = 1;
    *out = array[at];
}"""


@pytest.mark.parametrize(
    ("which", "size", "name"),
    [(0, 32, "array first"), (1, 5, "array second"), (2, 8000, "array large"), (3, 152, "memory")],
)
def test_each_shared_array_has_its_own_bounds(which, size, name):
    def findings(at):
        sanitizer = tools.Sanitizer("tiny")  # The block takes all of its shared memory.
        with sanitizer as gpu:
            kernel = gpu.compile(NEIGHBOURS).kernel("k")
            kernel(1, 1, (gpu.zeros(1, np.int32), which, at), shared_mem=608)
        return [str(finding) for finding in sanitizer.findings]

    assert findings(0) == findings(size - 1) == []
    assert re.search(f":6: out of bounds: .* 4 bytes past the end of .*{name}$", findings(size)[0])
    assert ":6: out of bounds" in findings(-1)[0]


@pytest.mark.parametrize("shape", [(40, 17), (70, 3)])
def test_attention_may_load_the_padding_of_its_tiles(shape):
    sanitizer = tools.Sanitizer()
    with sanitizer as gpu:
        q = gpu.asarray(np.random.default_rng(0).standard_normal(shape).astype(np.float16))
        ops.attention(q, q, q)
    assert sanitizer.findings == []


def test_a_launch_that_never_ends_is_not_clean():
    source = "__global__ void k(volatile int* x) {\n  if (threadIdx.x == 40)\n    while (!*x) {}\n}"
    sanitizer = tools.Sanitizer(max_cycles=200)
    with pytest.raises(Timeout), sanitizer as gpu:
        gpu.compile(source).kernel("k")(1, 64, (gpu.zeros(1, np.int32),))
    ((kind, line, message),) = [(f.kind, f.line, f.message) for f in sanitizer.findings]
    assert (kind, line) == ("timeout", 3)
    assert message.startswith("thread (40, 0, 0)")


@pytest.mark.parametrize(("cleared", "status"), [(128, 0), (124, 1)])
def test_a_copy_on_the_device_initialises_no_more_than_its_source(warploom, cleared, status):
    Path("copy.cu").write_text("""__global__ void k(int* y) { y[threadIdx.x] += 1; }
    int main(int, char** args) {
        int *x, *y;
        cudaMalloc(&x, 128), cudaMalloc(&y, 128);
        cudaMemset(x, 0, atoi(args[1]));
        cudaMemcpy(y, x, 128, cudaMemcpyDeviceToDevice);
        k<<<1, 32>>>(y);
        return cudaDeviceSynchronize();
    }""")
    found, out, _ = warploom(f"sanitize copy.cu {cleared}")
    assert (found, out.count("copy.cu:1: uninitialised: thread (31,")) == (status, status)


def test_the_ladders_and_operations_are_clean():
    sanitizer = tools.Sanitizer(nan=True)
    with sanitizer as gpu:
        for point in suites.SUITES["small"]:
            measure(gpu, point)
    assert sanitizer.findings == []


@pytest.mark.parametrize("explaining", [False, True])
def test_an_array_may_be_collected_while_the_allocations_are_searched(explaining):
    allocations, kept, collected = Allocations(Config.load("tiny")), GLOBAL_BASE, GLOBAL_BASE + 256

    class Collecting(int):
        """A size that stands in for the garbage collector, which may run at any addition."""

        def __radd__(self, other):
            allocations.freed(collected)
            return other + int(self)

        def __rsub__(self, other):
            allocations.freed(collected)
            return other - int(self)

    allocations.allocated(kept, Collecting(64))
    allocations.allocated(collected, 64)
    starts = np.array([kept, collected])
    if explaining:
        allocations.explain(kept, 99)
    else:
        allocations.outside(starts, starts + 4)
    assert allocations.outside(starts, starts + 4).tolist() == [False, True]
    assert allocations.explain(collected, 4)[0] == "use after free"
