"""Python's values as the arguments of a kernel or of a host function."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from warploom.arch.errors import LaunchError
from warploom.compiler import Argument
from warploom.runtime.borrowing import Address, is_tensor
from warploom.runtime.buffer import Buffer
from warploom.runtime.host_data import numpy_dtype
from warploom.runtime.memory import Memory

MAX_ARGUMENT_BYTES = 4096


def pack_arguments(memory: Memory, parameters: Sequence[Argument], args: Sequence[object]) -> bytes:
    """Each of ``args`` at its parameter's offset. Raises LaunchError for one that does not fit."""
    if not isinstance(args, tuple | list):
        raise LaunchError(f"the arguments must be a tuple, got {_describe(args)}")
    if len(args) != len(parameters):
        names = ", ".join(parameter.name or parameter.kind for parameter in parameters)
        raise LaunchError(f"it takes {len(parameters)} arguments ({names}), got {len(args)}")
    packed = b""
    for n, (parameter, value) in enumerate(zip(parameters, args, strict=True)):
        name = _name(n, parameter)
        if isinstance(value, Buffer) and value._memory is not memory:
            raise LaunchError(f"{name} is an array of another device")
        if isinstance(value, Buffer) and not value.is_contiguous():
            raise LaunchError(f"{name} is a view that is not contiguous: pass its copy() or ptr")
        raw = _pack(parameter, value)
        if raw is None and parameter.kind == "pointer" and type(value) is int and value >= 2**32:
            raise LaunchError(f"{name} is the host address {value:#x}: pass the array or tensor")
        if raw is None:
            raise LaunchError(f"{name} must be {_expected(parameter)}, got {_describe(value)}")
        packed = packed.ljust(parameter.offset, b"\0") + raw
    if (size := len(packed)) > MAX_ARGUMENT_BYTES:
        raise LaunchError(
            f"it needs {size} bytes of arguments, and the limit is {MAX_ARGUMENT_BYTES}"
        )
    return packed


def mismatches(parameters: Sequence[Argument], args: Sequence[Any]) -> list[str]:
    """Describe each array whose elements its pointer would misread."""
    return [
        f"{_name(n, parameter)} points at {parameter.element}, but the array holds {dtype}"
        for n, (parameter, value) in enumerate(zip(parameters, args, strict=False))
        if (dtype := _dtype_of(value)) is not None and _misreads(parameter.element, dtype)
    ]


def _dtype_of(value: Any) -> np.dtype | None:  # noqa: ANN401
    if not is_tensor(value):
        return value.dtype if isinstance(value, Buffer | np.ndarray) else None
    name = str(value.dtype).removeprefix("torch.")
    return numpy_dtype(name if name == "bfloat16" else np.sctypeDict.get(name, np.uint8))


def warn_of_mismatches(callee: str, parameters: Sequence[Argument], args: Sequence[object]) -> None:
    """Warn of each such array, at the line that called this function's caller."""
    for mismatch in mismatches(parameters, args):
        warnings.warn(f"{callee}: {mismatch}; its bytes are not converted", stacklevel=3)


def _misreads(element: str | None, dtype: np.dtype) -> bool:
    """Integers may hold the bits of floats, but ``int64`` is what ``asarray([1])`` makes."""
    if element is None:
        return False
    if dtype.kind == "c":
        return element != f"float{4 * dtype.itemsize}"
    if "float" in dtype.name:
        return element != dtype.name
    return dtype.name == "int64" and "float" in element and element != "float64"


def _name(n: int, parameter: Argument) -> str:
    return f"argument {n + 1}" + f" ({parameter.name})" * bool(parameter.name)


def _pack(parameter: Argument, value: object) -> bytes | None:
    """A NumPy scalar states its type, which must be right; a Python number is converted."""
    kind, size = parameter.kind, parameter.size
    if kind == "bits":  # The value says what it is.
        is_pointer = size == 8 and (value is None or isinstance(value, Buffer | Address))
        kind = (
            "pointer"
            if is_pointer
            else "float"
            if isinstance(value, float | np.floating)
            else "int"
        )
    if kind == "pointer":
        address = (
            value.ptr if isinstance(value, Buffer | Address) else 0 if value is None else value
        )
        if isinstance(address, np.integer) and address.itemsize == size:
            address = int(address)
        if type(address) is int and 0 <= address < 2**32:
            return address.to_bytes(size, "little")
        return None
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and kind == "struct"):
        kinds = {"int": "iub", "bool": "iub", "float": "f", "struct": "iubfcV"}[kind]
        if value.dtype.kind not in kinds or value.dtype.hasobject or value.nbytes != size:
            return None
        raw = value.astype(value.dtype.newbyteorder("<")).tobytes()
        return bytes([raw != b"\0"]) if kind == "bool" else raw
    if kind == "struct":
        return value if isinstance(value, bytes) and len(value) == size else None
    if kind == "float" and isinstance(value, int | float):
        return np.array(value, f"<f{size}").tobytes()
    least, most = (0, 1) if kind == "bool" else (-(2 ** (8 * size - 1)), 2 ** (8 * size) - 1)
    if isinstance(value, int) and least <= value <= most:
        return (value % 2 ** (8 * size)).to_bytes(size, "little")
    return None


def _expected(parameter: Argument) -> str:
    return {
        "pointer": "a device array, from asarray(), or an address",
        "int": f"an integer of {8 * parameter.size} bits",
        "float": f"a float of {8 * parameter.size} bits",
        "bool": "a bool",
        "bits": f"a number of {8 * parameter.size} bits"
        + ", or a device array" * (parameter.size == 8),
        "struct": f"a NumPy scalar, record or array of {parameter.size} bytes",
    }[parameter.kind]


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"a NumPy array of {value.nbytes} bytes"
    if isinstance(value, Buffer | Address):
        return "a device array" if isinstance(value, Buffer) else "a tensor"
    return repr(value) if isinstance(value, int | float | np.number) else type(value).__name__
