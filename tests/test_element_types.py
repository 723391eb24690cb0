"""An array whose elements are not what its parameter points at gets a warning."""

import warnings

import numpy as np
import pytest
from ml_dtypes import bfloat16

import warploom as wl

SOURCE = """
#include <cuda_bf16.h>
typedef const float Real;
struct Pair { float x, y; };
template <typename T> __global__ void of(T* x) {}
template __global__ void of(half*), of(nv_bfloat16*), of(float4*), of(int*), of(char*);
extern "C" __global__ void plain(Pair first, Real* __restrict__ x) {}
__global__ void untyped(void* x, Pair* y, float** z) {}
__global__ void __launch_bounds__(32) bounded() {}
int size(const float* x) { return 4; }
int size(const double* x) { return 8; }
""".replace(", of(", ";\ntemplate __global__ void of(")


def warned(call, *args):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*args)
    assert all(each.filename == __file__ for each in caught)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize(
    ("kernel", "right", "wrong"),
    [
        ("of<__half>", [np.float16, np.uint16], [bfloat16, np.float32]),
        ("of<__nv_bfloat16>", [bfloat16], [np.float16]),
        ("of<float4>", [np.float32, np.complex64, np.uint8], [np.float64, np.int64]),
        ("of<int>", [np.int32, np.uint32], [np.float32, np.float64]),
        ("of<char>", [np.float64], []),
    ],
)
def test_each_kind_of_element(emu, kernel, right, wrong):
    launch = emu.compile(SOURCE).kernel(kernel)
    counts = [len(warned(launch, 1, 1, (emu.zeros(4, dtype),))) for dtype in right + wrong]
    assert counts == [0] * len(right) + [1] * len(wrong)


def test_the_warning_names_both_types(emu):
    module, x = emu.compile(SOURCE), emu.asarray([1.0])
    (message,) = warned(module.kernel("plain"), 1, 1, (bytes(8), x))
    assert message.startswith(
        "plain: argument 2 (x) points at float32, but the array holds float64"
    )
    assert warned(module.kernel("untyped"), 1, 1, (x, x, x)) == []


def test_a_host_function_is_chosen_by_its_elements(emu):
    size = emu.compile(SOURCE).function("size")
    assert [size(emu.zeros(1, np.float32)), size(np.zeros(1))] == [4, 8]
    assert len(warned(size, np.zeros(1, np.float16))) == 1


def test_a_launch_from_python_obeys_the_kernels_bounds(emu):
    bounded = emu.compile(SOURCE).kernel("bounded")
    bounded(1, 32)
    with pytest.raises(wl.LaunchError, match="allow 32 threads in a block, not 33"):
        bounded(1, 33)
