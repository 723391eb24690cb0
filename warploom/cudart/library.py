"""A module's host functions, called from Python.

They are compiled when the first is asked for, and run in one child process, which keeps their
static variables and their allocations from call to call.
"""

from collections.abc import Sequence

import numpy as np

from warploom.arch.errors import CompileError, HostError, LaunchError
from warploom.compiler import Argument
from warploom.compiler.host import Executable, HostFunction, compile_host
from warploom.cudart.api import Context
from warploom.runtime.arguments import mismatches, pack_arguments, warn_of_mismatches
from warploom.runtime.borrowing import tensors_borrowed
from warploom.runtime.module import Module
from warploom.runtime.source import Source

_ALIGNMENT = 64


class HostLibrary:
    """The host code of one source."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._executable: Executable | None = None
        self._context: Context | None = None

    def function(self, module: Module, name: str) -> "Function":
        """All overloads of ``name``."""
        if self._executable is None:
            source = self._source
            if source.has_changed:
                raise CompileError(f"{source.given} has changed since its kernels were compiled")
            self._executable = compile_host(
                source.given, source.defines, source.include_dirs, as_library=True
            )
        functions = self._executable.functions
        if found := [each for each in functions if name in (each.name, each.symbol)]:
            return Function(module, self, found)
        if any(name == kernel.name.partition("<")[0] for kernel in module.binary.kernels):
            raise LaunchError(f"{name} is a kernel: use kernel({name!r})")
        known = ", ".join(dict.fromkeys(each.name for each in functions)) or "none"
        raise LaunchError(f"the module has no host function named {name!r} (it has: {known})")

    def call(
        self, module: Module, function: HostFunction, packed: bytes, args: Sequence[object]
    ) -> object:
        """Run a function and all that it queues. ``args`` has the NumPy arrays to lend it."""
        assert self._executable is not None
        _ = module.device._memory.driver
        try:
            if self._context is None:
                self._context = Context(module, self._executable, [function.name])
                self._context.job = self._context.serve("idle").words[0]
                self._context.space.suspend()
            cuda = self._context
            result = _call(cuda, self._executable, function, bytearray(packed), args)
        except BaseException as error:  # The next call starts afresh.
            cuda, self._context = self._context, None
            if cuda:
                cuda.close()
                # A program that checks for errors exits, but the error itself says more.
                if isinstance(error, HostError) and cuda.fault:
                    raise cuda.fault from None
            raise
        failure = cuda.fault or cuda.refused_launch
        cuda.fault, cuda.refused_launch, cuda.last_errors, cuda.host_pointers = None, None, {}, {}
        if failure:
            raise failure
        return result


class Function:
    """A host function. It returns when the function and the kernels that it launched have."""

    def __init__(
        self, module: Module, library: HostLibrary, overloads: Sequence[HostFunction]
    ) -> None:
        self.module, self.name = module, overloads[0].name
        self._library, self._overloads = library, overloads

    def __call__(self, *args: object) -> object:
        """A pointer takes a device array, a tensor, an address, or a NumPy array as host memory."""
        with tensors_borrowed(self.module.device._memory, args) as values:
            function, packed = self._choose(args, values)
            warn_of_mismatches(self.name, function.arguments, args)
            with self.module.device._memory.lock:
                return self._library.call(self.module, function, packed, args)

    def _choose(
        self, given: Sequence[object], args: Sequence[object]
    ) -> tuple[HostFunction, bytes]:
        """The overload that takes the arguments, and those as it takes them."""
        errors, memory = [], self.module.device._memory
        overloads = sorted(self._overloads, key=lambda each: len(mismatches(each.arguments, given)))
        for exact in (True, False):
            for function in overloads:
                values = [
                    _value(*pair, exact) for pair in zip(function.arguments, args, strict=False)
                ]
                try:
                    values += args[len(values) :]
                    return function, pack_arguments(memory, function.arguments, values)
                except LaunchError as error:
                    errors.append(error)
        raise LaunchError(f"cannot call {self.name}: {errors[-1]}")


def _lent(parameter: Argument, value: object) -> bool:
    return (
        parameter.kind == "pointer" and isinstance(value, np.ndarray) and not value.dtype.hasobject
    )


def _value(parameter: Argument, value: object, exact: bool) -> object:
    """As in C, a number converts to its parameter's type; but only if it fits."""
    if _lent(parameter, value):
        return None
    number = isinstance(value, np.number | np.bool_) and parameter.kind in ("int", "float", "bool")
    return value.item() if number and not exact and isinstance(value, np.generic) else value


def _call(
    cuda: Context,
    executable: Executable,
    function: HostFunction,
    packed: bytearray,
    args: Sequence[object],
) -> object:
    process, blocks = cuda.process, []

    def lend(data: bytes | bytearray) -> int:
        blocks.append(cuda.call(cuda.malloc, len(data) + 2 * _ALIGNMENT))
        process.write(address := -(-blocks[-1] & -_ALIGNMENT), bytes(data))
        return address

    arrays: dict[int, tuple[np.ndarray, int]] = {}  # One that is passed twice is lent once.
    for parameter, value in zip(function.arguments, args, strict=True):
        if _lent(parameter, value) and isinstance(value, np.ndarray):
            if id(value) not in arrays:
                arrays[id(value)] = value, lend(value.astype(_native(value)).tobytes())
            packed[parameter.offset : parameter.offset + 8] = np.uint64(
                arrays[id(value)][1]
            ).tobytes()
    dtype = np.dtype(function.result or "u1")
    result, entry = lend(bytes(dtype.itemsize)), executable.offset_of(function.entry)
    assert entry is not None

    cuda.put(cuda.job, "3Q", cuda.base + entry, lend(packed), result)
    cuda.space.refresh()
    process.answer(0)
    cuda.serve("idle")
    cuda.drain()
    cuda.space.suspend()
    cuda.space.close_touched()

    for array, address in arrays.values():
        if array.flags.writeable and array.size:
            array[...] = (
                process.read(address, array.nbytes).view(_native(array)).reshape(array.shape)
            )
    returned = process.read(result, dtype.itemsize).view(dtype)[0].item()
    for block in blocks:
        cuda.call(cuda.free, block)
    return returned if function.result else None


def _native(array: np.ndarray) -> np.dtype:
    return array.dtype.newbyteorder("=")
