"""The state that a program has in the runtime, and the loop that serves its calls."""

import itertools
import struct
import sys
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from warploom.arch.errors import Error, InputError, KernelFault, LaunchError, Timeout
from warploom.compiler.host import Executable
from warploom.compiler.intrinsics import HEAP_STATE, HEAP_STATE_WORDS
from warploom.cudart.address_space import AddressSpace, Variable
from warploom.cudart.codes import Refusal, number, require
from warploom.cudart.process import HostProcess, Request
from warploom.cudart.streams import Stream, Streams, Work
from warploom.runtime.device_output import OUTPUT_PLACE
from warploom.runtime.module import Module

Handler = TypeVar("Handler", bound=Callable[..., int | None])
_HANDLERS: dict[str, Callable[..., int | None]] = {}
_MOST_PENDING = 1024
_FAULTS = {
    "outside_memory": "IllegalAddress",
    "misaligned": "MisalignedAddress",
    "stack_overflow": "HardwareStackError",
    "illegal_instruction": "IllegalInstruction",
    "assertion": "Assert",
}
_SURVIVE_FAULTS = ("cudaDeviceReset", "cudaGetDeviceCount", "cudaGetDeviceProperties")


def handles(*names: str) -> Callable[[Handler], Handler]:
    """Makes a function serve these requests. It gets the context and the request's words."""

    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


@dataclass
class HostKernel:
    """A kernel's name on the device, and what ``cudaFuncSetAttribute`` has set."""

    symbol: str
    most_dynamic_bytes: int | None = None
    accumulator_bytes: int = 0
    carveout: int = -1


@dataclass
class Event:
    """``mark`` is its latest record."""

    timed: bool
    mark: Work | None = None


@dataclass(eq=False)
class Limit:
    """What ``cudaDeviceSetLimit`` was given. The memory that it took is freed with this."""

    size: int


class Context:
    """A started program whose kernels are those of ``module``. ``on_fault`` hears of each fault."""

    def __init__(
        self,
        module: Module,
        executable: Executable,
        argv: Sequence[str],
        on_fault: Callable[[Error], None] = lambda _error: None,
    ) -> None:
        self._module, self.device, self._on_fault = weakref.ref(module), module.device, on_fault
        memory, dram_bytes = self.device._memory, self.device.config.dram_bytes
        dram = getattr(memory.driver.port, "dram_descriptor", None)
        if dram is None:
            raise InputError("host code needs a port with a dram_descriptor")
        self.process = HostProcess(executable, argv, dram, dram_bytes)
        self.device._programs.add(self.process)
        self.space = AddressSpace(memory, self.process, dram_bytes)
        self.streams = Streams(self.device)
        self.kernels: dict[int, HostKernel] = {}
        self.variables: dict[int, Variable] = {}
        self.handles: dict[int, Stream | Event] = {}
        self.constant_bytes = self.device_flags = 0
        self.limits: dict[int, Limit] = {}  # Those that the program has set.
        self.fault: Error | None = None
        self.refused_launch: LaunchError | None = None  # Until the program asks for its error.
        self.host_pointers: dict[str, str] = {}  # By kernel, a hint for when it faults.
        self.last_errors: dict[int, int] = {}
        self.thread = 0  # That of the present request.
        self.base = self.malloc = self.free = self.job = 0  # Addresses in the program.
        self.managed = range(0)
        self._serial = itertools.count(0x100, 0x10)
        self._told: set[str] = set()
        self._draining = False

    @property
    def module(self) -> Module:
        """Held weakly, since the module holds this context."""
        module = self._module()
        assert module is not None
        return module

    def close(self) -> None:
        """End the program, and free what it has left."""
        self.process.end()
        self.streams.pending.clear()
        self.space.clear()
        self.drop_limits()

    def set_words(self, symbol: str, *words: int) -> None:
        """Fill a variable that the headers define, if the module has it."""
        if (offset := self.module.binary.symbols.get(symbol)) is not None:
            data = np.array(words, "<u4").view(np.uint8)
            self.device._memory.upload(self.module.address + offset, data, charged=False)

    def drop_limits(self) -> None:
        """Give the module its own heap and ``printf`` buffer again."""
        if self.limits and self._module() and self.device._release.alive:
            self.set_words(OUTPUT_PLACE, 0, 0)
            if number("cudaLimitMallocHeapSize") in self.limits:
                self.set_words(HEAP_STATE, *[0] * HEAP_STATE_WORDS)
        self.limits.clear()

    def serve(self, until: str | None = None) -> Request:
        """Answer requests up to one named ``until``. Raises HostError when the program ends."""
        while (request := self.process.receive()).name != until:
            self.process.answer(self._answer(request))
        return request

    def call(self, function: int, *arguments: int) -> int:
        """Call a function of the program's while it waits for an answer."""
        self.process.start_call(function, *arguments)
        return self.serve("returned").words[0]

    def queue(self, work: Work) -> Work:
        """Add work to its stream."""
        self.space.close_touched()
        self.streams.add(work)
        if len(self.streams.pending) >= _MOST_PENDING:
            self.drain()
        return work

    def drain(self) -> None:
        """Run all that is queued. A fault stays in ``fault``."""
        if self._draining or not self.streams.pending:
            return
        self.space.suspend()
        self._draining, queued = True, list(self.streams.pending)
        try:
            self.streams.drain()
        except (KernelFault, Timeout, LaunchError) as error:
            if isinstance(error, KernelFault) and error.kind == "outside_memory":
                error.args = (str(error) + self.host_pointers.get(error.kernel, ""),)
            self.fault = error.with_traceback(None)
            self._on_fault(error)
            for work in queued:
                if work.if_dropped:
                    work.if_dropped()
        finally:
            self._draining = False
        print(end="", flush=True)
        self.space.refresh()

    def synchronise(self) -> None:
        """Run all that is queued, and refuse the call if a kernel has faulted."""
        self.drain()
        self.require_no_fault()

    def fault_refusal(self) -> Refusal | None:
        """What a call returns because of ``fault``, if there is one."""
        if isinstance(self.fault, KernelFault):
            return Refusal(_FAULTS.get(self.fault.kind, "LaunchFailure"))
        if self.fault:
            return Refusal("LaunchTimeout" if isinstance(self.fault, Timeout) else "LaunchFailure")
        return None

    def require_no_fault(self) -> None:
        """A fault is sticky: every call returns its code from then on."""
        if refusal := self.fault_refusal():
            raise refusal

    def put(self, pointer: int, layout: str, *values: float) -> None:
        """Store a result, in a format of ``struct``, where the program asked for it."""
        data = np.frombuffer(struct.pack(layout, *values), np.uint8)
        require(pointer, why="the pointer for the result is null")
        if not self.space.on_device(pointer, data.size):
            return self.process.write(pointer, data)
        require(self.space.extent(pointer), why=f"{pointer:#x} is not allocated")
        self.synchronise()
        self.space.suspend()
        self.space.write(pointer, data)
        self.space.refresh()

    def new_handle(self, thing: Stream | Event) -> int:
        """What the program calls a new stream or event."""
        self.handles[handle := next(self._serial)] = thing
        return handle

    def stream(self, handle: int) -> Stream:
        """0 and ``cudaStreamLegacy`` are the default stream; 2 is ``cudaStreamPerThread``."""
        if handle < 2:
            return self.streams.legacy
        if handle == 2:
            handle = self.thread
            self.handles.setdefault(handle, Stream())
        if not isinstance(stream := self.handles.get(handle), Stream):
            raise Refusal("InvalidResourceHandle", f"{handle:#x} is not a stream")
        return stream

    def _answer(self, request: Request) -> int:
        name, self.thread = request.name, request.thread
        if not name.startswith("cuda"):
            return _HANDLERS[name](self, *request.words) or 0
        self.process.serving = name
        for observer in self.device._observers:
            observer.called(name)
        try:
            require(not self._draining, "NotPermitted", "it was called from a stream's callback")
            if name not in _SURVIVE_FAULTS:
                self.require_no_fault()
            return _HANDLERS[name](self, *request.words) or number("cudaSuccess")
        except Refusal as refusal:
            self.last_errors[request.thread] = refusal.code
            if refusal.why:
                self._tell(refusal.why if "Launch" in name else f"{name} failed: {refusal.why}")
            return refusal.code

    def _tell(self, message: str) -> None:
        place = self.process.place()
        message = f"{place}: {message}" if place else message
        if message not in self._told:
            self._told.add(message)
            print(f"warploom: {message}", file=sys.stderr, flush=True)
