"""Making a capture."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from warploom.arch.config import PLACEMENT_PERIOD, Config
from warploom.arch.errors import KernelFault, Timeout
from warploom.arch.registers import QUEUE_BASE, QUEUE_STRIDE, QueueRegister, Register
from warploom.external.toolchain import Progress
from warploom.files.saving import check_writable
from warploom.runtime import Device
from warploom.runtime.code import Code
from warploom.runtime.launch import Launch
from warploom.runtime.observer import Observer
from warploom.tools.captures.counted import CountedPort
from warploom.tools.captures.file import STACK_ROOM, Capture, Launched, Step
from warploom.tools.captures.memory import Changes


class _Recorder(Observer):
    """A ``Port`` that notes all that passes through it."""

    def __init__(self, counted: CountedPort, capture: Capture, stacks: int) -> None:
        # Moving everything by whole periods changes no timing.
        self.stack_room = STACK_ROOM + stacks % PLACEMENT_PERIOD
        self._counted, self._port, self._capture = counted, counted.port, capture
        self.dram, self.dram_descriptor = self._port.dram, self._port.dram_descriptor
        self._changes, self._is_idle = Changes(self.dram), True
        self.blobs: dict[str, bytes] = {}

    def _keep(self, kind: str, content: bytes) -> str:
        name = f"{kind}/{len(self.blobs)}"
        self.blobs[name] = content
        return name

    def loaded(self, module: Code) -> None:
        self._capture.modules.append((module.address, self._keep("binaries", module.binary.elf)))

    def copied_in(self, address: int, data: np.ndarray) -> None:
        self._changes.will_write(address, data)

    def queued(self, launch: Launch, queue: int, arguments_address: int) -> None:
        self._capture.launches.append(
            Launched(launch.kernel.name, launch.grid, launch.block, queue)
        )

    def read(self, address: int) -> int:
        self._capture.steps.append(Step("read", int(address)))
        return self._port.read(address)

    def write(self, address: int, value: int) -> None:
        if address == Register.MEMORY_END:
            self._changes.reach(value)
        # The GPU reads no memory before a queue's registers are written.
        if address >= QUEUE_BASE and self._is_idle and (writes := self._changes.take()):
            self._capture.steps.append(Step("memory", name=self._keep("inputs", writes)))
        self._is_idle &= address < QUEUE_BASE or address % QUEUE_STRIDE != QueueRegister.TAIL
        self._capture.steps.append(Step("write", int(address), int(value)))
        self._counted.write(address, value)

    def idle(self, cycles: int) -> None:
        self._capture.steps.append(Step("idle", value=cycles))
        self._port.idle(cycles)

    def wait_for_interrupt(self) -> None:
        self._port.wait_for_interrupt()
        self._capture.steps.append(Step("wait", name=self._changes.take_digest()))
        self._is_idle = True

    def close(self) -> None:
        """The port belongs to ``capture``."""


@contextmanager
def capture(
    path: str | os.PathLike[str],
    config: Config | str | Path = "default",
    *,
    backend: str = "rtl",
    max_cycles: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Device]:
    """A device whose whole run is written to ``path`` when the block ends, after a fault too."""
    check_writable(path := Path(path))
    config = Config.load(config)
    counted = CountedPort(backend, config, progress)
    made = Capture(asdict(config), "emu" if backend == "emu" else "rtl")

    def save() -> None:
        made.counters = counted.totals()
        made.save(path, recorder.blobs)

    with (
        closing(counted.port),
        Device(
            recorder := _Recorder(counted, made, config.total_stack_bytes), config, max_cycles
        ) as device,
    ):
        device.backend = backend
        device._observers.append(recorder)
        try:
            yield device
        except (KernelFault, Timeout):
            save()
            raise
        save()
