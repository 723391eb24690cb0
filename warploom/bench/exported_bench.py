"""What the bench beside exported Verilog runs: launches that the runtime has really made."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import LINE_BYTES, Config
from warploom.arch.counters import COUNTERS
from warploom.arch.errors import InputError, SimulatorError
from warploom.arch.port import Port
from warploom.arch.registers import QUEUE_BASE, QUEUE_STRIDE, QueueRegister, Register, Status
from warploom.bench.problem import Problem
from warploom.bench.workloads import attention, gemm, life, matadd
from warploom.external.toolchain import Progress, quiet
from warploom.runtime import Device
from warploom.runtime.driver import read_counter
from warploom.runtime.machine import open_port
from warploom.tools.captures.replayer import replay
from warploom.verilog.bench import Script

#: Small, since Icarus runs about a thousand cycles a second.
WORKLOADS: dict[str, Callable[[np.random.Generator], Problem]] = {
    "matadd": lambda rng: matadd(*rng.standard_normal((2, 8, 8), np.float32)),
    "gemm": lambda rng: gemm(*rng.standard_normal((2, 8, 8)).astype(np.float16)),
    "attention": lambda rng: attention(*rng.standard_normal((3, 8, 8)).astype(np.float16)),
    "life": lambda rng: life(rng.integers(0, 2, (8, 32), np.uint8), 2),
}

#: The bench gives up on a hung GPU after so many cycles for each of these events.
_PATIENCE = {"launches": 20_000, "issued": 500, "tensor_commands": 100_000}


class Recorder:
    """A ``Port`` that notes what passes through it, and what changes in memory, as a script.

    An ``exact`` script repeats each read and pause too, so it only suits the very same hardware.
    """

    def __init__(self, port: Port, config: Config, *, exact: bool = False) -> None:
        self.script, self.dram, self._port, self._exact = Script(), port.dram, port, exact
        self._first = self._end = 0 if exact else config.total_stack_bytes // LINE_BYTES
        self._lines, self._is_idle = port.dram.reshape(-1, LINE_BYTES), True
        self._known = np.zeros(self._lines.shape, np.uint8)

    def _note_changes(self, command: str) -> None:
        span = slice(self._first, self._end)
        now: NDArray[np.uint8] = self._lines[span]
        changed = np.flatnonzero((now != self._known[span]).any(axis=1))
        self._known[span][changed] = now[changed]
        for n in changed:
            self.script.add(command, self._first + int(n), now[n])

    def read(self, address: int) -> int:
        """Read a register."""
        value = self._port.read(address)
        if self._exact:
            self.script.add("read", address, value)
        return value

    def write(self, address: int, value: int) -> None:
        """Write a register."""
        if address == Register.MEMORY_END:
            self._end = max(self._end, -((GLOBAL_BASE - value) // LINE_BYTES))
        if address >= QUEUE_BASE and address % QUEUE_STRIDE == QueueRegister.TAIL and self._is_idle:
            self._note_changes("store")
            self._is_idle = False
        self._port.write(address, value)
        self.script.add("write", address, value)
        if address == Register.CONTROL and not self._exact:
            self.script.add("ready")

    def idle(self, cycles: int) -> None:
        """Let time pass."""
        self._port.idle(cycles)
        if self._exact:
            self.script.add("idle", cycles)

    def wait_for_interrupt(self) -> None:
        """Run until the interrupt is high. How far a faulting launch gets is not checked."""
        port, most, fault = self._port, 2**32 - 1, 0
        port.wait_for_interrupt()
        self._is_idle = True
        if not self._exact:  # Or else these reads would take cycles that the bench does not.
            counts = ((n, _PATIENCE[c.name]) for n, c in enumerate(COUNTERS) if c.name in _PATIENCE)
            most = min(most, sum((read_counter(port, n) + 1) * cycles for n, cycles in counts))
            fault = port.read(Register.FAULT_KIND)
        self.script.add("wait", most)
        if not self._exact:
            self.script.add("read", Register.FAULT_KIND, fault)
            ending = Status.FAULT if fault else Status.DONE
            self.script.add("read", Register.STATUS, Status.READY | ending)
        self._note_changes("store" if fault else "expect")

    def close(self) -> None:
        """Release the GPU."""
        self._port.close()


def record(problem: Problem, port: Port, config: Config, *, exact: bool = False) -> Script:
    """Run a problem, whose answer must be NumPy's. Gives the script that repeats the run."""
    with closing(Recorder(port, config, exact=exact)) as recorder, Device(recorder, config) as gpu:
        outcome = problem.run(gpu)
    if not outcome.passed:
        raise SimulatorError(f"{outcome.name} is wrong before any Verilog is exported")
    recorder.script.title = f"{outcome.name}, {outcome.size}"
    return recorder.script


def bench_script(config: Config, what: str = "matadd", progress: Progress = quiet) -> Script:
    """The script of one of `WORKLOADS`, or of the capture in the file ``what``."""
    if what in WORKLOADS:
        problem = WORKLOADS[what](np.random.default_rng(0))
        return record(problem, open_port("emu", config, progress), config)
    if not Path(what).exists():
        known = ", ".join(WORKLOADS)
        raise InputError(f"--bench: '{what}' is neither a workload ({known}) nor a capture's file")

    recorders: list[Recorder] = []

    def recording(port: Port) -> Port:
        recorders.append(Recorder(port, config))
        return recorders[-1]

    # Other bits may come from other numerics, or from a race that only the RTL decides as it does.
    for backend in ("emu", "rtl"):
        if replay(what, config, backend=backend, progress=progress, through=recording).same_bits:
            break
    recorders[-1].script.title = Path(what).name
    return recorders[-1].script
