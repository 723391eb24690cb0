"""The host's side of the register protocol: reset, the command queues, caches and counters."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import LINE_BYTES, Config
from warploom.arch.counters import COUNTERS
from warploom.arch.errors import SimulatorError
from warploom.arch.port import Port
from warploom.arch.progress import BLOCKS_COUNTER, LISTENER
from warploom.arch.registers import (
    COUNTER_BASE,
    MAGIC,
    QUEUE_BASE,
    QUEUE_STRIDE,
    RING_PACKETS,
    Control,
    QueueRegister,
    Register,
    Status,
)
from warploom.runtime.launch import Launch
from warploom.runtime.lock import DeviceLock
from warploom.runtime.observer import Observer
from warploom.runtime.post_mortem import explain_fault
from warploom.runtime.progress import showing_blocks

_RING_BYTES = RING_PACKETS * LINE_BYTES
_ARGUMENT_BYTES = 32 * 1024
_WATCH_CYCLES = 64
_REPORTING_PAUSE = 256  # Between polls as far apart as this, the blocks are counted too.
_READY_POLLS = 100_000


class Driver:
    """Drives one GPU through its port. It keeps the memory below ``heap_start`` for itself."""

    def __init__(self, port: Port, config: Config, observers: list[Observer]) -> None:
        self.port, self._config, self.observers = port, config, observers
        self.lock = DeviceLock()  # Those who call ``run`` or ``write`` hold it.
        # A port that makes a capture leaves room for the stacks of larger GPUs.
        first_ring = GLOBAL_BASE + getattr(port, "stack_room", config.total_stack_bytes)
        self._arguments = first_ring + _RING_BYTES
        others = [self._arguments + _ARGUMENT_BYTES + n * _RING_BYTES for n in range(4)]
        self._rings = [first_ring, *others][: config.queues]
        self.heap_start = others[max(1, config.queues - 1)]
        self._await_ready()
        if port.read(Register.IDENTITY) != MAGIC:
            raise SimulatorError("the port does not lead to a warploom GPU")
        self.restart()

    def restart(self) -> None:
        """Count from zero, with empty caches.

        The reset waits for the next launch, which so always meets the same phase of DRAM refresh.
        """
        with self.lock:
            self._needs_reset = True
            self._counted: Counter[str] = Counter()
            self._tails = [0] * len(self._rings)
            self._ring_known: set[int] = set()
            self._argument_bytes = self._limit = self._blocks = 0
            self._reach = 0  # The GPU may have cached any address below this.
            self._stale = False

    def write(self, address: int, data: bytes | bytearray | np.ndarray, *, fresh: bool) -> None:
        """Copy bytes into DRAM. ``fresh`` promises that the GPU has none of them in a cache."""
        raw = data if isinstance(data, np.ndarray) else np.frombuffer(data, np.uint8)
        self.view(address, raw.size)[:] = raw
        self._stale |= not fresh and address < self._reach

    def distrust_caches(self) -> None:
        """Empty them before the next launch."""
        self._stale = True

    def view(self, address: int, size: int) -> np.ndarray:
        """Bytes of DRAM, which holds every write of the launches that have finished."""
        return self.port.dram[address - GLOBAL_BASE :][:size]

    def run(
        self, launches: Sequence[Launch], memory_end: int, max_cycles: int, *, timed: bool = False
    ) -> list[int]:
        """Run the launches of each queue in order, with one doorbell for as many as it takes.

        If ``timed``, return the ``cycles`` at which each was seen to have finished.
        """
        batch: dict[int, Launch] = {}
        ends: list[int] = []
        for launch in launches:
            size = max(1, -(-len(launch.arguments) // LINE_BYTES)) * LINE_BYTES
            tail = self._tails[launch.queue]
            ring_wraps = tail > 0 and tail % RING_PACKETS == 0
            if ring_wraps or self._argument_bytes + size > _ARGUMENT_BYTES:
                ends += self._submit(batch, memory_end, max_cycles, timed)
                batch, self._argument_bytes, self._stale = {}, 0, True
            address = self._arguments + self._argument_bytes
            slot = self._rings[launch.queue] + tail % RING_PACKETS * LINE_BYTES
            self.write(address, launch.arguments, fresh=True)
            self.write(slot, launch.packet(address), fresh=True)
            batch[address] = launch
            for observer in self.observers:
                observer.queued(launch, launch.queue, address)
            self._tails[launch.queue] += 1
            self._argument_bytes += size
        return ends + self._submit(batch, memory_end, max_cycles, timed)

    def cycles(self) -> int:
        """The counter ``cycles`` alone."""
        with self.lock:
            return self._count(next(n for n, c in enumerate(COUNTERS) if c.name == "cycles"))

    def counters(self) -> dict[str, int]:
        """Every counter, since ``restart``."""
        with self.lock:
            return {counter.name: self._count(n) for n, counter in enumerate(COUNTERS)}

    def _count(self, number: int) -> int:
        earlier = self._counted[COUNTERS[number].name]
        return earlier if self._needs_reset else earlier + read_counter(self.port, number)

    def _submit(
        self, batch: dict[int, Launch], memory_end: int, max_cycles: int, timed: bool
    ) -> list[int]:
        if not batch:
            return []
        port = self.port
        if self._needs_reset:
            self._control(Control.RESET)
        elif self._stale:
            self._control(Control.INVALIDATE)
        self._needs_reset = self._stale = False
        queues = sorted({launch.queue for launch in batch.values()})
        for queue in (queue for queue in queues if queue not in self._ring_known):
            port.write(_register(queue, QueueRegister.RING), self._rings[queue])
        self._ring_known.update(queues)
        if max_cycles != self._limit:
            port.write(Register.MAX_CYCLES, max_cycles % 2**32)
            port.write(Register.MAX_CYCLES_HIGH, max_cycles >> 32)
            self._limit = max_cycles
        port.write(Register.MEMORY_END, memory_end)
        self._reach = max(self._reach, memory_end)
        for queue in queues:
            port.write(_register(queue, QueueRegister.TAIL), self._tails[queue] % 2**32)
        with showing_blocks(self._config, list(batch.values()), self._blocks):
            ends = self._watch([launch.queue for launch in batch.values()]) if timed else []
            port.wait_for_interrupt()
        self._blocks += sum(math.prod(launch.grid) for launch in batch.values())
        for observer in self.observers:
            observer.synchronised()
        if port.read(Register.STATUS) & Status.FAULT:
            error = explain_fault(port, self._config, batch, max_cycles)
            counted = self.counters()
            self.restart()
            self._counted.update(counted)
            raise error
        return ends

    def _watch(self, queues: list[int]) -> list[int]:
        """Poll, ever less often, for the end of each launch. ``queues`` has the queue of each."""
        ends, waited, status = [0] * len(queues), 0, 0
        unfinished = {q: [n for n, queue in enumerate(queues) if queue == q] for q in set(queues)}
        while any(unfinished.values()) and not status & Status.FAULT:
            pause = max(_WATCH_CYCLES, waited // _WATCH_CYCLES)
            self.port.idle(pause)
            waited += pause
            status = self.port.read(Register.STATUS)
            if pause >= _REPORTING_PAUSE:  # Also without a listener, who must not change the time.
                begun = self.port.read(BLOCKS_COUNTER)
                if listener := LISTENER.get():
                    listener(begun, False)
            for queue, numbers in unfinished.items():
                head = self.port.read(_register(queue, QueueRegister.HEAD))
                while len(numbers) > (self._tails[queue] - head) % 2**32:
                    ends[numbers.pop(0)] = self.cycles()
        return ends

    def _control(self, action: Control) -> None:
        self.port.write(Register.CONTROL, int(action))
        self._reach = 0
        self._await_ready()

    def _await_ready(self) -> None:
        for _ in range(_READY_POLLS):
            if self.port.read(Register.STATUS) & Status.READY:
                return
            self.port.idle(16)
        raise SimulatorError("the GPU never became ready")


def _register(queue: int, register: QueueRegister) -> int:
    return QUEUE_BASE + QUEUE_STRIDE * queue + register


def read_counter(port: Port, number: int) -> int:
    """A counter of the hardware, by its place in the dictionary."""
    address = COUNTER_BASE + 8 * number
    return port.read(address) | port.read(address + 4) << 32
