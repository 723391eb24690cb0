"""PyTorch's tensors on the device, and back."""

import hashlib
import weakref
from typing import Any

import numpy as np
import torch
from torch.utils.weak import WeakIdKeyDictionary

from warploom.arch.errors import InputError
from warploom.ops.general import terms
from warploom.ops.layout import Layout
from warploom.runtime import Array, Device
from warploom.torch.builder import falling

_DTYPES = {getattr(torch, dtype.name): dtype for dtype in terms.DTYPES}
#: For each storage, the copies of its parts. All plans share them.
_WEIGHTS: Any = WeakIdKeyDictionary()


def dtype_of(tensor: torch.Tensor) -> np.dtype:
    """As NumPy names it."""
    if tensor.dtype not in _DTYPES:
        raise InputError(f"the GPU does not compute with {tensor.dtype}")
    return _DTYPES[tensor.dtype]


def torch_dtype(dtype: np.dtype) -> torch.dtype:
    """As PyTorch names it."""
    return getattr(torch, dtype.name)


def _in_memory_order(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().permute(falling(tensor.stride()))


class Copy:
    """The elements of a tensor on the device, in the order in which the host has them."""

    def __init__(self, device: Device, tensor: torch.Tensor, *, is_weight: bool) -> None:
        if tensor.device.type != "cpu" or tensor.layout != torch.strided:
            got = f"{tensor.layout} on {tensor.device}"
            raise InputError(f"warploom takes dense tensors on the CPU, got {got}")
        self.array = device.empty(tensor.numel(), dtype_of(tensor))
        self.is_weight, self.digest = is_weight, b""
        self.storage = weakref.ref(tensor.untyped_storage())

    def update(self, tensor: torch.Tensor) -> None:
        """A weight's contents are compared, since a write to ``.data`` leaves no other trace."""
        if not tensor.numel():
            return
        flat = _in_memory_order(tensor).resolve_neg().contiguous().as_strided([tensor.numel()], [1])
        raw = flat.view(torch.uint8).numpy()
        digest = hashlib.sha256(raw.data).digest() if self.is_weight else b""
        if not digest or digest != self.digest:
            self.array._memory.upload(self.array.ptr, raw)
            self.digest = digest


def layout_of(tensor: torch.Tensor) -> Layout:
    """Where its elements are in its `Copy`."""
    order, packed = falling(tensor.stride()), Layout(tuple(_in_memory_order(tensor).shape))
    return Layout(tuple(tensor.shape), tuple(packed.strides[n] for n in np.argsort(order)))


def resident(device: Device, value: object) -> Copy | None:
    """The lasting copy of a module's parameter or buffer, or of a view of all of one."""
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        return None
    is_weight = isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")
    storage, packed = value.untyped_storage(), _in_memory_order(value)
    if not is_weight and storage not in _WEIGHTS:
        return None
    order = None if packed.is_contiguous() else (packed.shape, packed.stride())
    part = value.storage_offset(), value.numel(), value.dtype, order
    parts = _WEIGHTS.setdefault(storage, {})
    if part not in parts or parts[part].array.device is not device:
        parts[part] = Copy(device, value, is_weight=True)
    return parts[part]


def fetched(array: Array, like: torch.Tensor) -> torch.Tensor:
    """The array holds the elements in the order in which ``like`` has them in memory."""
    tensor = torch.from_numpy(array.get().view(f"i{array.itemsize}")).view(like.dtype)
    return tensor.permute(np.argsort(falling(like.stride())).tolist())
