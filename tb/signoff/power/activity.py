"""How much each block switches while a kernel runs, from a window of its waveform."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warploom.arch.config import Config
from warploom.arch.counters import COUNTERS
from warploom.arch.errors import SimulatorError
from warploom.arch.port import Port
from warploom.arch.registers import Control, Register, Status
from warploom.external.toolchain import Progress
from warploom.runtime import Device
from warploom.runtime.driver import read_counter
from warploom.sim.launch import CYCLE_PS
from warploom.sim.rtl import RtlPort
from warploom.sim.waves import Waves

#: A signal belongs to the first block whose pattern is found in its path.
BLOCKS = {
    "multiply-add lanes": r"\.execute\..*fma",
    "other lanes": r"\.execute\.",
    "register file": r"\.core\d+\.(registers|collector)\.",
    "array": r"\.array\.",
    "local memories and engines": r"\.core\d+\.tensor\.",
    "load/store and L1": r"\.core\d+\.(load_store|l1)\.",
    "fetch and issue": r"\.core\d+\.",
    "L2 and the rest": r"",
}
_SETTLING_CYCLES, _WINDOW_CYCLES, COUNTED_CYCLES = 4000, 200, 2000


@dataclass(frozen=True)
class Activity:
    """In an average cycle: the bits that change in each block, and the step of each counter."""

    toggles: dict[str, float]
    events: dict[str, float]


class Throttled:
    """A port that sets the throttle again after each reset."""

    def __init__(self, port: Port, rate: int) -> None:
        self._port, self._rate = port, rate

    def __getattr__(self, name: str) -> Any:  # noqa: ANN401
        return getattr(self._port, name)

    def write(self, address: int, value: int) -> None:
        """Write a register."""
        self._port.write(address, value)
        if address == Register.CONTROL and value & Control.RESET:
            self._port.write(Register.THROTTLE, self._rate)


class _Seen(Exception):
    """The rest of the kernel is of no interest."""


class _Watched(Throttled):
    events: dict[str, float]

    def wait_for_interrupt(self) -> None:
        readings = []
        for cycles in (_SETTLING_CYCLES, COUNTED_CYCLES):
            self.idle(cycles)
            readings.append([read_counter(self._port, n) for n in range(len(COUNTERS))])
        if self.read(Register.STATUS) & (Status.DONE | Status.FAULT):
            raise SimulatorError("a kernel ended before its power was measured")
        steps = {c.name: new - old for c, old, new in zip(COUNTERS, *readings, strict=True)}
        self.events = {name: step / steps["cycles"] for name, step in steps.items()}
        raise _Seen


def toggles_per_cycle(vcd: Path) -> dict[str, float]:
    """By block. A wire that has several names counts once, where it is deepest in the hierarchy."""
    homes: dict[bytes, list[str]] = {}
    values: dict[bytes, int] = {}
    flips: Counter[bytes] = Counter()
    scopes, times = [], []
    with vcd.open("rb") as file:
        for line in file:
            match line.split():
                case [b"$scope", _, name, _]:
                    scopes.append(name.decode())
                case [b"$upscope", _]:
                    scopes.pop()
                case [b"$var", _, _, code, *_] if "views" not in scopes:  # They are no hardware.
                    homes[code] = max(homes.get(code, []), scopes.copy(), key=len)
                case [b"$enddefinitions", _]:
                    break
        for line in file:
            if line[0] == ord("b"):
                digits, code = line[1:].split()
            elif line[0] in b"01":
                digits, code = line[:1], line[1:-1]
            else:
                times += [int(line[1:])] if line[0] == ord("#") else []
                continue
            value = int(digits, 2)
            flips[code] += (value ^ values.get(code, value)).bit_count()
            values[code] = value
    totals = dict.fromkeys(BLOCKS, 0.0)
    for code, home in homes.items():
        path = f".{'.'.join(home)}."
        block = next(block for block, pattern in BLOCKS.items() if re.search(pattern, path))
        totals[block] += flips[code] * CYCLE_PS / (times[-1] - times[0])
    return totals


def measure(
    config: Config, launch: Callable[[Device], object], rate: int, folder: Path, progress: Progress
) -> Activity:
    """Start a long kernel with the throttle at ``rate``, and watch it once it runs steadily."""
    waves = Waves(folder / "window.vcd", (_SETTLING_CYCLES, _SETTLING_CYCLES + _WINDOW_CYCLES))
    with closing(RtlPort(config, progress=progress, waves=waves)) as rtl:
        port: Any = _Watched(rtl, rate)
        with suppress(_Seen), Device(port, config) as gpu:
            launch(gpu)
    try:
        return Activity(toggles_per_cycle(waves.path), port.events)
    finally:
        waves.path.unlink()
