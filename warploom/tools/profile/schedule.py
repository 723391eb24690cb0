"""Puts the host's modelled time and the GPU's measured cycles on one clock, in microseconds.

The simulated host takes no time, so it has submitted all that it can before the GPU starts. Here
each launch is moved later until the modelled host has submitted it, and all that began after it
moves along. Durations stay as measured.
"""

from dataclasses import dataclass, field

import numpy as np

from warploom.tools.common.host_log import HostLog
from warploom.tools.profile.collector import Collector
from warploom.tools.profile.host_model import CYCLES_PER_US, HostModel


@dataclass
class Schedule:
    """``host`` holds (kind, name, start, end). The dictionaries are by launch.

    ``ranges`` holds the program's NVTX ranges as (name, start, end).
    """

    host: list[tuple[str, str, float, float]] = field(default_factory=list)
    ranges: list[tuple[str, float, float]] = field(default_factory=list)
    submitted: dict[int, float] = field(default_factory=dict)
    shift: dict[int, float] = field(default_factory=dict)
    end: float = 0

    def time(self, launch: int, cycle: int) -> float:
        """When a cycle of a launch happens."""
        return cycle / CYCLES_PER_US + self.shift[launch]

    def spent(self, kind: str) -> float:
        """The host's time in actions of a kind."""
        return sum(end - start for each, _, start, end in self.host if each.startswith(kind))


def schedule(log: HostLog, gpu: Collector, model: HostModel) -> Schedule:
    """Lay out what ``log`` heard and ``gpu`` measured."""
    plan, pending = Schedule(), []
    begun: dict[int, tuple[str, float]] = {}
    busy = np.array(gpu.busy or [[0, 0]])

    def spend(kind: str, name: str, duration: float) -> None:
        plan.host.append((kind, name, plan.end, plan.end + duration))
        plan.end += duration

    def run_pending() -> float:
        """Returns when the GPU is done."""
        shift = done = -np.inf
        for launch in sorted(pending, key=lambda launch: gpu.times[launch].start):
            times = gpu.times[launch]
            first, last = busy[np.searchsorted(busy[:, 0], times.start, "right") - 1]
            begins = first if shift == -np.inf else times.start  # With the fetch of its packet.
            shift = plan.shift[launch] = max(shift, plan.submitted[launch] - begins / CYCLES_PER_US)
            done = plan.time(launch, last)
        pending.clear()
        return float(done)

    for action in log.actions:
        if action.kind == "launch":
            spend("launch", f"launch {action.name}", model.launch_us)
            plan.submitted[action.number] = plan.end
            pending += [action.number] * (action.number in gpu.times)
        elif action.kind == "call":
            spend("call", action.name, model.call_us)
        elif action.kind == "begin":
            begun[action.number] = action.name, plan.end
        elif action.kind == "end":
            plan.ranges.append((*begun.pop(action.number), plan.end))
        elif action.kind != "wait":
            direction = "to" if action.kind == "copy_in" else "from"
            spend(
                action.kind,
                f"copy {action.number:,} bytes {direction} the GPU",
                model.copy_time(action.number),
            )
        elif pending:
            spend("wait", "wait for the GPU", max(run_pending() - plan.end, 0))
            spend("wake", "wake up", model.wait_us)
    plan.end = max(plan.end, run_pending())
    plan.ranges += [(*each, plan.end) for each in begun.values()]
    return plan
