"""asarray on the arrays of other libraries."""

import array
import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import warploom as wl
from warploom.arch.errors import InputError

MATRIX = np.arange(24, dtype=np.float32).reshape(4, 6)


class OnlyDLPack:
    def __init__(self, source):
        self.__dlpack__, self.__dlpack_device__ = source.__dlpack__, source.__dlpack_device__


class Refusing:
    def __dlpack__(self, **_):
        raise BufferError("it lives on another GPU")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\x01\x00\xff", np.array([1, 0, 255], np.uint8)),
        (bytearray(b"ab"), np.array([97, 98], np.uint8)),
        (array.array("h", [-1, 2]), np.array([-1, 2], np.int16)),
        ((ctypes.c_float * 2)(0.5, 3), np.array([0.5, 3], np.float32)),
        (memoryview(MATRIX[::-2, 1::2]), MATRIX[::-2, 1::2]),
        (OnlyDLPack(MATRIX), MATRIX),
        (OnlyDLPack(MATRIX.T[1::2]), MATRIX.T[1::2]),
    ],
)
def test_buffers_and_dlpack_strided_or_not(emu, data, expected):
    np.testing.assert_array_equal(emu.asarray(data).get(), expected, strict=True)


def test_a_bfloat16_parameter_of_pytorchs(emu):
    array = emu.asarray(torch.nn.Parameter(torch.from_numpy(MATRIX).bfloat16()))
    assert (array.dtype.name, array.tolist()) == ("bfloat16", MATRIX.tolist())


def test_a_refusal_keeps_its_cause(emu):
    with pytest.raises(InputError, match="Refusing: it lives on another GPU"):
        emu.asarray(Refusing())


def test_the_pytorch_example():
    example = Path(__file__).parent.parent / "examples" / "torch_attention.py"
    subprocess.run([sys.executable, example, "emu"], check=True, timeout=300)


def test_a_cuda_kernel_borrows_tensors(emu):
    module = emu.compile("""
    __global__ void add(float* x, const float* y) { x[threadIdx.x] += y[threadIdx.x]; }
    void solve(float* x, const float* y) { add<<<1, 2>>>(x, y); }
    """)
    add, host = module.kernel("add"), torch.arange(4.0)
    add(1, 2, (host[2:], host))
    module.function("solve")(host, host[2:])
    assert host.tolist() == [2, 5, 2, 4]
    add(1, 2, (weights := torch.nn.Parameter(torch.ones(2)), host))
    assert weights.tolist() == [3, 6]
    add(1, 1, (host, torch.tensor(0.5)))
    assert host[0] == 2.5
    for dtype in ["float64", "bfloat16"]:
        with pytest.warns(UserWarning, match=f"points at float32, but the array holds {dtype}"):
            add(1, 1, (torch.zeros(2, dtype=getattr(torch, dtype)), host))
    with pytest.raises(wl.LaunchError, match="argument 2 is a tensor on meta"):
        add(1, 1, (host, host.to("meta")))
    with pytest.raises(wl.LaunchError, match=r"argument 1 \(x\) is the host address 0x7f"):
        add(1, 1, (0x7F12_3456_7000, None))
