"""What the bench beside exported Verilog runs: a launch that the runtime has really made."""

import numpy as np
from numpy.typing import NDArray

from warploom import ops
from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import LINE_BYTES, Config
from warploom.arch.registers import (
    QUEUE_BASE,
    QueueRegister,
    Register,
)
from warploom.refmodels import workloads
from warploom.refmodels.emulator import Emulator
from warploom.runtime import Device
from warploom.verilog.export import bench_script, expect_line, store_line

_SHAPE = (8, 8)
_MOST_CYCLES = 20_000


class _LaunchRecorder(Emulator):
    """Notes what the host has done by the time that it rings the doorbell."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.writes: list[tuple[int, int]] = []
        self.lines: dict[int, NDArray[np.uint8]] = {}
        self._first_line = config.total_stack_bytes // LINE_BYTES

    def write(self, address: int, value: int) -> None:
        if address != Register.CONTROL:  # The bench's chip is fresh from reset.
            self.writes.append((address, value))
        if address == QUEUE_BASE + QueueRegister.TAIL:
            end = dict(self.writes)[Register.MEMORY_END] - GLOBAL_BASE
            lines = self.dram[: end + -end % LINE_BYTES].reshape(-1, LINE_BYTES)[self._first_line :]
            used = np.flatnonzero(lines.any(axis=1))
            self.lines = {self._first_line + int(n): lines[n].copy() for n in used}
        super().write(address, value)


def addition_script(config: Config) -> str:
    """What the runtime does for a matrix addition, and NumPy's answer."""
    a, b = np.random.default_rng(0).standard_normal((2, *_SHAPE), np.float32)
    recorder = _LaunchRecorder(config)
    with Device(recorder, config) as gpu:
        first = (ops.add(gpu.asarray(a), gpu.asarray(b)).ptr - GLOBAL_BASE) // LINE_BYTES
    answer = workloads.add(a, b).view(np.uint8).reshape(-1, LINE_BYTES)
    return bench_script(
        config,
        f"add, {_SHAPE[0]} x {_SHAPE[1]}",
        _MOST_CYCLES,
        load_dram=[store_line(n, line) for n, line in recorder.lines.items()],
        launch=[f"write_register('h{at:x}, 'h{value:x});" for at, value in recorder.writes],
        check_answer=[expect_line(n, line) for n, line in enumerate(answer, first)],
    )
