"""The state that a program has in the runtime, and the loop that serves its calls."""

import itertools
import struct
import sys
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from warploom.arch.errors import Error, InputError, KernelFault, LaunchError, Timeout
from warploom.compiler.host import Executable
from warploom.compiler.intrinsics import HEAP_STATE, HEAP_STATE_WORDS
from warploom.cudart.address_space import AddressSpace, Allocation, Variable
from warploom.cudart.codes import Refusal, number, require
from warploom.cudart.graphs import Capture, Node
from warploom.cudart.process import HostProcess, Request
from warploom.cudart.streams import Stream, Streams, Work
from warploom.runtime.device_output import OUTPUT_PLACE
from warploom.runtime.module import Module

Handler = TypeVar("Handler", bound=Callable[..., int | None])
Thing = TypeVar("Thing")
_HANDLERS: dict[str, Callable[..., int | None]] = {}
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
_MOST_PENDING = 1024
_NEAR_BYTES = 1 << 20  # A fault this close to null or to the last array is an index gone astray.
_GRID_STATE = "__wl_grid"  # Of cooperative_groups.h.
_NOWHERE = 0x0800_0000  # An address in no window, with room on both sides.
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
    """``mark`` is its latest record. If that was ``captured``, it stands for nodes instead."""

    timed: bool
    mark: Work | None = None
    captured: tuple[Capture, list[Node]] | None = None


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
        self.handles: dict[int, object] = {}
        self.captures: list[Capture] = []
        self.graph_memory: weakref.WeakSet[Allocation] = weakref.WeakSet()
        self.default_stream = LEGACY_STREAM  # The handle that 0 stands for.
        self.pool_threshold = 0
        self.ranges: dict[int, list[int]] = {}  # The open ones of NVTX: by thread, or else at 0.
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
        self.handles.clear()
        self.captures.clear()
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
        """Add work to its stream, or to the graph that is being captured from that."""
        if capture := self.capture_of(work.stream):
            capture.record(work)
            return work
        self.space.close_touched()
        if work.cooperative:  # It runs alone, so that all its blocks are resident.
            self._set_grid_state(work.stream, is_cooperative=True)
        self.streams.add(work)
        if work.cooperative:
            self._set_grid_state(work.stream, is_cooperative=False)
        if len(self.streams.pending) >= _MOST_PENDING:
            self.drain()
        return work

    def _set_grid_state(self, stream: Stream, *, is_cooperative: bool) -> None:
        action = partial(self.set_words, _GRID_STATE, is_cooperative, 0)
        self.streams.add(Work(stream, action=action), fence=True)

    def capture_of(self, stream: Stream) -> Capture | None:
        """The capture that a stream takes part in. Refuses one that would have to wait for any."""
        for capture in self.captures:
            if stream in capture.latest:
                return capture
            if stream is self.streams.legacy and any(each.blocking for each in capture.latest):
                why = "the default stream would wait for a stream that is being captured"
                raise capture.spoil("StreamCaptureImplicit", why)
        return None

    def require_no_capture(self, *, even_relaxed: bool = False) -> None:
        """For a call that a graph could not repeat."""
        for capture in self.captures:
            if even_relaxed or (capture.thread == self.thread and not capture.is_relaxed):
                raise capture.spoil("StreamCaptureUnsupported", "a stream is being captured")

    def drain(self) -> None:
        """Run all that is queued. A fault stays in ``fault``."""
        if self._draining or not self.streams.pending:
            return
        self.space.suspend()
        self._draining, queued = True, list(self.streams.pending)
        try:
            self.streams.drain()
        except (KernelFault, Timeout, LaunchError) as error:
            if isinstance(error, KernelFault):
                error.args = (str(error) + self._about_host_memory(error),)
            self.fault = error.with_traceback(None)
            self._on_fault(error)
            for work in queued:
                if work.if_dropped:
                    work.if_dropped()
        finally:
            self._draining = False
        print(end="", flush=True)
        self.space.refresh()

    def _about_host_memory(self, fault: KernelFault) -> str:
        """The GPU sees only the lower half of a pointer, which is compared with the host's maps."""
        if fault.address is None:
            return ""
        if fault.kind == "outside_memory" and fault.kernel in self.host_pointers:
            return self.host_pointers[fault.kernel]
        if (
            fault.address < _NEAR_BYTES
            or -_NEAR_BYTES < fault.address - self.device._memory.top < _NEAR_BYTES
        ):
            return ""
        if self.space.extent(fault.address) or not (whole := self.process.mapped_at(fault.address)):
            return ""
        return f"; that is the lower half of the host address {whole:#x}, which no kernel can reach"

    def device_pointer(self, pointer: int, kernel: str, role: str) -> int:
        """What a kernel gets for a pointer. The lower half of a host's could be a valid address."""
        if (pointer := self.space.translate(pointer)) < 2**32:
            return pointer
        self.host_pointers[kernel] = f"; its argument {role} is a host pointer"
        return _NOWHERE + pointer % 4096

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

    def get(self, pointer: int, layout: str) -> tuple[Any, ...]:
        """Read what the program points at, in a format of ``struct``."""
        require(pointer, why="a pointer is null")
        size = struct.calcsize(layout)
        if self.space.on_device(pointer, size):
            require(self.space.extent(pointer), why=f"{pointer:#x} is not allocated")
        return struct.unpack(layout, self.space.read(pointer, size).tobytes())

    def new_handle(self, thing: object) -> int:
        """What the program calls a new stream, event, graph or the like."""
        self.handles[handle := next(self._serial)] = thing
        return handle

    def find(self, handle: int, kind: type[Thing], what: str) -> Thing:
        """The thing behind a handle. ``what`` is for a message, such as "a stream"."""
        if not isinstance(thing := self.handles.get(handle), kind):
            raise Refusal("InvalidResourceHandle", f"{handle:#x} is not {what}")
        return thing

    def stream(self, handle: int) -> Stream:
        """0 is the default stream, 1 ``cudaStreamLegacy``, and 2 ``cudaStreamPerThread``."""
        if (handle := handle or self.default_stream) == LEGACY_STREAM:
            return self.streams.legacy
        if handle == PER_THREAD_STREAM:
            handle = self.thread
            self.handles.setdefault(handle, Stream())
        return self.find(handle, Stream, "a stream")

    def _answer(self, request: Request) -> int:
        name, self.thread = request.name, request.thread
        if not name.startswith(("cuda", "cublas")):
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
            if refusal.why:
                self._tell(
                    refusal.why
                    if refusal.why.startswith("cannot launch")
                    else f"{name} failed: {refusal.why}"
                )
            if name.startswith("cublas"):
                return refusal.blas_status
            self.last_errors[request.thread] = refusal.code
            return refusal.code

    def _tell(self, message: str) -> None:
        place = self.process.place()
        message = f"{place}: {message}" if place else message
        if message not in self._told:
            self._told.add(message)
            print(f"warploom: {message}", file=sys.stderr, flush=True)
