"""What the operations share: loading a file of ``warploom/kernels``, and checking operands."""

from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import DTypeLike

from warploom.arch.errors import InputError
from warploom.runtime import Array, Device, Module
from warploom.runtime.launch import Launch
from warploom.runtime.module import prepare

__all__ = ["ACTIVATIONS", "C_TYPES", "device_of", "load", "prepare", "require_dtype", "run"]

KERNELS = Path(__file__).parent.parent / "kernels"
ACTIVATIONS = ("relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh")  # Of activations.cuh.
C_TYPES = {
    np.dtype(np.float32): "float",
    np.dtype(np.float16): "half",
    np.dtype(bfloat16): "__nv_bfloat16",
    np.dtype(np.int32): "int",
    np.dtype(np.int8): "signed char",
    np.dtype(np.uint8): "unsigned char",
}

_WIDEST_ACCESS = 16


def load(device: Device, file: str, **defines: object) -> Module:
    """The module of ``kernels/<file>``, compiled and loaded once for each device and defines."""
    key = file, tuple(sorted(defines.items()))
    if key not in device._library:
        device._library[key] = device.compile(KERNELS / file, defines=defines)
    return device._library[key]


def run(*launches: Launch) -> None:
    """Queue launches, made by ``prepare``, back to back, and wait for the last."""
    if launches:
        launches[0].device._run(launches, known_to_end=True)


def is_packed(array: Array) -> bool:
    """Whether kernels that were written for whole arrays can take it."""
    return array.is_contiguous() and array.ptr % _WIDEST_ACCESS == 0


def device_of(operation: str, **operands: object) -> Device:
    """The one device whose arrays the operands all are."""
    devices = []
    for name, operand in operands.items():
        if not isinstance(operand, Array):
            kind = type(operand).__name__
            raise InputError(f"{operation}: {name} must be a device array (asarray), got {kind}")
        if not is_packed(operand):
            raise InputError(
                f"{operation}: {name} is a view that is not contiguous, or does not start at a"
                f" multiple of {_WIDEST_ACCESS} bytes: pass its copy()"
            )
        devices.append(operand.device)
    if any(device is not devices[0] for device in devices):
        raise InputError(f"{operation}: {' and '.join(operands)} are not on the same device")
    return devices[0]


def require_dtype(operation: str, dtype: DTypeLike, **operands: Array) -> None:
    """Refuse any operand of another dtype."""
    for name, operand in operands.items():
        if operand.dtype != dtype:
            raise InputError(f"{operation}: {name} must be {np.dtype(dtype)}, got {operand.dtype}")
