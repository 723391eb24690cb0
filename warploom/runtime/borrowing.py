"""PyTorch's tensors as arguments. They stay on the host, and a launch borrows their storage."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from warploom.arch.errors import LaunchError
from warploom.runtime.buffer import Buffer
from warploom.runtime.memory import Memory


class Address(NamedTuple):
    """Of a borrowed tensor. Unlike a number, it is an argument only for a pointer."""

    ptr: int


def is_tensor(value: object) -> bool:
    """Whether it is one of PyTorch's, which need not be installed."""
    return hasattr(value, "untyped_storage")


def borrowing(memory: Memory, stack: ExitStack) -> Callable[[Any], int]:
    """Gives the address of a copy of a PyTorch tensor, which goes back when ``stack`` ends."""
    copies: dict[int, Buffer] = {}

    def give_back(host: np.ndarray, copy: Buffer) -> None:
        if not np.array_equal(host, now := copy.get()):  # It may be mapped read-only.
            host[:] = now

    def address_of(tensor: Any) -> int:  # noqa: ANN401
        storage = tensor.untyped_storage()
        if (start := storage.data_ptr()) not in copies:
            host = np.frombuffer((ctypes.c_char * storage.nbytes()).from_address(start), np.uint8)
            copies[start] = Buffer(memory, host.shape, host.dtype)
            memory.upload(copies[start].ptr, host)
            stack.push(lambda failed, *_: None if failed else give_back(host, copies[start]))
        return copies[start].ptr + tensor.data_ptr() - start

    return address_of


@contextmanager
def tensors_borrowed(memory: Memory, args: Sequence[Any]) -> Iterator[Sequence[object]]:
    """``args``, with the address of a copy in the place of each tensor."""
    if not (isinstance(args, tuple | list) and any(map(is_tensor, args))):
        yield args
        return
    for n, value in enumerate(args, 1):
        if is_tensor(value) and value.device.type != "cpu":
            raise LaunchError(f"argument {n} is a tensor on {value.device}, and not on the host")
    with ExitStack() as stack:
        address_of = borrowing(memory, stack)
        yield [Address(address_of(value)) if is_tensor(value) else value for value in args]
