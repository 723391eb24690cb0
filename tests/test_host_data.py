"""asarray on the arrays of other libraries."""

import array
import ctypes
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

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
    detached = SimpleNamespace(dtype="torch.bfloat16", float=lambda: MATRIX)
    array = emu.asarray(SimpleNamespace(requires_grad=True, detach=lambda: detached))
    assert (array.dtype.name, array.tolist()) == ("bfloat16", MATRIX.tolist())


def test_a_refusal_keeps_its_cause(emu):
    with pytest.raises(InputError, match="Refusing: it lives on another GPU"):
        emu.asarray(Refusing())


@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is optional, and not installed")
def test_the_pytorch_example():
    example = Path(__file__).parent.parent / "examples" / "torch_attention.py"
    subprocess.run([sys.executable, example, "emu"], check=True, timeout=300)


def tensor(host, start=0, place="cpu"):
    """As much of a PyTorch tensor as a launch looks at."""
    storage = SimpleNamespace(data_ptr=lambda: host.ctypes.data, nbytes=lambda: host.nbytes)
    view = SimpleNamespace(dtype=f"torch.{host.dtype}", device=SimpleNamespace(type=place))
    view.data_ptr, view.untyped_storage = lambda: host[start:].ctypes.data, lambda: storage
    return view


def test_a_cuda_kernel_borrows_tensors(emu):
    module = emu.compile("""
    __global__ void add(float* x, const float* y) { x[threadIdx.x] += y[threadIdx.x]; }
    void solve(float* x, const float* y) { add<<<1, 2>>>(x, y); }
    """)
    add, host = module.kernel("add"), np.arange(4, dtype=np.float32)
    add(1, 2, (tensor(host, 2), tensor(host)))
    module.function("solve")(tensor(host), tensor(host, 2))
    assert host.tolist() == [2, 5, 2, 4]
    with pytest.warns(UserWarning, match="points at float32, but the array holds float64"):
        add(1, 1, (tensor(np.zeros(2)), tensor(host)))
    with pytest.raises(wl.LaunchError, match="argument 2 is a tensor on"):
        add(1, 1, (tensor(host), tensor(host, place="meta")))
    with pytest.raises(wl.LaunchError, match=r"argument 1 \(x\) is the host address 0x7f"):
        add(1, 1, (0x7F12_3456_7000, None))
