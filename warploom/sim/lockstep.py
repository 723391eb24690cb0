"""Lock step: run launches on the RTL, and have the emulator repeat them from the trace.

    with LockStep("tiny") as port, Device(port, "tiny") as gpu:
        ...  # Any launch on which the two disagree raises Mismatch.

The emulator takes the warps in the order in which the RTL issued them, and atomics in the order in
which they reached memory. It decides by itself which threads run next and what they compute; the
PC, the mask and every register that they write must equal the RTL's, and in the end so must memory.
A kernel with a data race may differ for that reason alone.
"""

import tempfile
from pathlib import Path
from typing import Self

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import Config
from warploom.arch.registers import (
    QUEUE_BASE,
    QUEUE_STRIDE,
    Control,
    Fault,
    QueueRegister,
    Register,
)
from warploom.refmodels.emulator.host import read_packet
from warploom.sim.follower import Follower, Mismatch
from warploom.sim.rtl import RtlPort
from warploom.sim.trace_file import TraceEvent, read_trace

__all__ = ["LockStep", "Mismatch"]


class LockStep:
    """A ``Port`` to the RTL that checks what runs on it. ``checked`` counts warp instructions.

    The options are those of ``RtlPort``.
    """

    def __init__(
        self,
        config: Config | str | Path = "default",
        *,
        random_start: int | None = None,
        random_delays: bool = False,
        exported: bool = False,
    ) -> None:
        self.config = Config.load(config)
        self.checked = 0
        self._folder = tempfile.TemporaryDirectory(prefix="warploom-")
        self._trace = Path(self._folder.name) / "trace"
        self._trace_position = 0
        self._rtl = RtlPort(
            self.config,
            trace=self._trace,
            random_start=random_start,
            random_delays=random_delays,
            exported=exported,
        )
        self.dram, self.dram_descriptor = self._rtl.dram, self._rtl.dram_descriptor
        self.read, self.idle = self._rtl.read, self._rtl.idle
        self._written: dict[int, int] = {}
        self._packets: list[dict[str, int]] = []
        self._before = np.empty(0, np.uint8)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the simulator."""
        self._rtl.close()
        self._folder.cleanup()

    def write(self, address: int, value: int) -> None:
        """Write a register; the first doorbell since a wait copies memory for the emulator."""
        queue, offset = divmod(address - QUEUE_BASE, QUEUE_STRIDE)
        if 0 <= queue < self.config.queues and offset == QueueRegister.TAIL:
            if not self._packets:
                start, end = self.config.total_stack_bytes, self._written[Register.MEMORY_END]
                self._before = np.zeros(end - GLOBAL_BASE, np.uint8)
                self._before[start:] = self.dram[start : end - GLOBAL_BASE]
            ring = self._written[address - offset + QueueRegister.RING]
            numbers = range(self._written.get(address, 0), value)
            self._packets += [read_packet(self.dram, ring, number) for number in numbers]
        if address == Register.CONTROL and value & Control.RESET:
            self._written.clear()
        self._written[address] = value
        self._rtl.write(address, value)

    def wait_for_interrupt(self) -> None:
        """Run the RTL, then the emulator after it."""
        self._rtl.wait_for_interrupt()
        fault = Fault(self.read(Register.FAULT_KIND))
        packets, self._packets = self._packets, []
        follower = Follower(self.config, self._before, packets, self.events(), fault)
        try:
            follower.follow()
        finally:
            self.checked += follower.checked
        if fault is Fault.NONE:
            self._compare_memory()

    def events(self) -> list[TraceEvent]:
        """What the trace port has shown since the last call."""
        self._rtl.flush_trace()
        fresh = self._trace.with_suffix(".fresh")
        with self._trace.open("r+b") as file:
            file.seek(self._trace_position)
            self._trace_position += fresh.write_bytes(file.read())
            file.truncate(0)  # The simulator writes on where it was, after a hole.
        return list(read_trace(fresh, self.config))

    def _compare_memory(self) -> None:
        start = self.config.total_stack_bytes
        ours, theirs = self._before[start:], self.dram[start : self._before.size]
        if (differing := np.flatnonzero(ours != theirs)).size:
            first = differing[0]
            raise Mismatch(
                f"{differing.size} bytes of memory differ; at {GLOBAL_BASE + start + first:#x} the"
                f" RTL has {theirs[first]:#04x}, and the emulator {ours[first]:#04x}"
            )
