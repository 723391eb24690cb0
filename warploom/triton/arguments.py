"""From the arguments of a Triton kernel to those of the CUDA that stands for it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from triton.backends.driver import decompose_descriptor
from triton.runtime.jit import TensorWrapper

from warploom.arch.errors import LaunchError
from warploom.runtime import Array, Device
from warploom.runtime.device import DEVICES

Argument = tuple[str, Any]
"""The name of a parameter, and its value or a part of that."""

_FLOATS = {"f16": np.float16, "f32": np.float32, "f64": np.float64}


def flatten(signature: dict[str, Any], values: Sequence[object]) -> list[Argument]:
    """Without constants, and with tuples and tensor descriptors taken apart."""

    def parts(kind: Any, value: Any) -> list[object]:  # noqa: ANN401
        if isinstance(kind, tuple):
            return [part for pair in zip(kind, value, strict=True) for part in parts(*pair)]
        if kind.startswith("tensordesc"):
            return decompose_descriptor(value)
        return [] if kind == "constexpr" else [value]

    return [
        (name, part.base if isinstance(part, TensorWrapper) else part)
        for (name, kind), value in zip(signature.items(), values, strict=True)
        for part in parts(kind, value)
    ]


def device_of(kernel: str, arguments: list[Argument]) -> Device:
    """That of the first array, or else the current one."""
    arrays = (value.device for _, value in arguments if isinstance(value, Array))
    if (device := next(arrays, None) or DEVICES.current) is None:
        raise LaunchError(f"cannot launch {kernel}: no device is open; use `with wl.Device():`")
    return device


def share_memory(device: Device, arguments: list[Argument]) -> bool:
    """Whether two of them lead into one array, as an array, an address or a PyTorch tensor."""

    def home(value: Any) -> object:  # noqa: ANN401
        if hasattr(value, "untyped_storage"):
            return value.untyped_storage().data_ptr()
        address = value.data_ptr() if hasattr(value, "data_ptr") else value
        return device._memory.find(address) if isinstance(address, int) else None

    homes = [found for _, value in arguments if (found := home(value))]
    return len(set(homes)) < len(homes)


def packed(
    kernel: str,
    name: str,
    value: Any,  # noqa: ANN401
    element: str,
    address_of: Callable[[Any], int],
) -> object:
    """What a launch takes for a parameter of that type."""
    if element[0] == "*":
        if (
            isinstance(value, Array) and not value.is_contiguous()
        ):  # The kernel is told its strides.
            return value[(0,) * value.ndim]
        if isinstance(value, Array | int):
            return value
        if hasattr(value, "untyped_storage") and value.device.type == "cpu":
            return address_of(value)
        if hasattr(value, "untyped_storage"):
            raise LaunchError(f"cannot launch {kernel}: {name} is a tensor on {value.device}")
        return value.data_ptr()
    if element in _FLOATS:
        with np.errstate(over="ignore"):
            return _FLOATS[element](value)
    if element == "bf16":
        bits = int(np.float32(value).view(np.uint32))
        return np.uint16(bits + 0x7FFF + (bits >> 16 & 1) >> 16)
    return int(value)
