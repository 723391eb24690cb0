"""Running a capture again. Only the GPU runs: no host code is in the file, and none is needed."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.arch.port import Port
from warploom.arch.registers import Fault, Register, Status
from warploom.compiler import Binary
from warploom.external.toolchain import Progress
from warploom.tools.captures import file
from warploom.tools.captures.counted import CountedPort
from warploom.tools.captures.memory import Changes

_READY_POLLS = 100_000


@dataclass(frozen=True)
class Replay:
    """What a replay found. If ``exact``, it ran where the capture did, so all should agree."""

    launches: int
    exact: bool
    same_bits: bool
    recorded_counters: dict[str, int]
    counters: dict[str, int]
    faults: list[str]

    @property
    def agrees(self) -> bool:
        """Whether bits, cycles and counters are as recorded."""
        return self.same_bits and all(
            self.counters.get(name, n) == n for name, n in self.recorded_counters.items()
        )


def replay(
    path: str | os.PathLike[str],
    config: Config | str | Path | None = None,
    *,
    backend: str | None = None,
    progress: Progress | None = None,
    through: Callable[[Port], Port] | None = None,
) -> Replay:
    """Repeat a capture, on its own config and back end unless others are given.

    ``through`` may put a port of its own in front of the GPU's.
    """
    capture, recorded, blobs = file.load(Path(path))
    config, backend = (
        recorded if config is None else Config.load(config),
        backend or capture.backend,
    )
    if (
        queues := max((launch.queue + 1 for launch in capture.launches), default=1)
    ) > config.queues:
        raise InputError(f"the capture uses {queues} queues, and this config has {config.queues}")
    exact, same_bits = (config, backend) == (recorded, capture.backend), True
    faults: list[dict[int, int]] = [{}]  # After each wait, the registers that were read.
    counted = CountedPort(backend, config, progress)
    if through:
        counted.port = through(counted.port)

    def heard(address: int) -> None:
        faults[-1][address] = counted.port.read(address)

    with closing(counted.port) as port:
        changes = Changes(port.dram)
        for step in capture.steps:
            if step.kind == "memory":
                changes.apply(blobs[step.name])
            elif step.kind == "read":
                heard(step.address)
            elif step.kind == "idle":
                port.idle(step.value)
            elif step.kind == "wait":
                port.wait_for_interrupt()
                same_bits &= changes.take_digest() == step.name
                faults.append({})
                # Asking takes time, so an exact replay makes do with the host's own reads.
                for address in [] if exact else [Register.FAULT_KIND, Register.FAULT_PC]:
                    heard(address)
            else:
                _write(counted, changes, step, config, await_ready=not exact)
        named = [
            _describe(each, capture, blobs) for each in faults if each.get(Register.FAULT_KIND)
        ]
        return Replay(
            len(capture.launches), exact, same_bits, capture.counters, counted.totals(), named
        )


def _write(
    counted: CountedPort, changes: Changes, step: file.Step, config: Config, *, await_ready: bool
) -> None:
    if step.address == Register.MEMORY_END:
        if step.value > GLOBAL_BASE + config.dram_bytes:
            raise InputError("the capture needs more dram_bytes than this config has")
        changes.reach(step.value)
    counted.write(step.address, step.value)
    for _ in range(_READY_POLLS if await_ready and step.address == Register.CONTROL else 0):
        if counted.port.read(Register.STATUS) & Status.READY:
            break


def _describe(registers: dict[int, int], capture: file.Capture, blobs: dict[str, bytes]) -> str:
    kind, pc = Fault(registers[Register.FAULT_KIND]), registers.get(Register.FAULT_PC, 0)
    if kind is Fault.BAD_LAUNCH:
        raise InputError("a block of the capture has more threads or memory than this config holds")
    name = kind.name.lower().replace("_", " ")
    for address, blob in reversed(capture.modules):
        if pc >= address and (place := Binary(blobs[blob]).source_line(pc - address)):
            return f"{name} at {place[0]}:{place[1]}"
    return name
