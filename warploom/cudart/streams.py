"""Streams and events: the order that a program's work must keep, and its way onto the GPU.

Work is held until the program waits for some of it, so that the result does not depend on how fast
the host is. Then it runs in rounds: first the copies that are ready, then the kernels that are,
those of different streams on different command queues.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from warploom.runtime.launch import Launch
from warploom.runtime.machine import Machine
from warploom.runtime.measurement import HOST_BYTES_PER_CYCLE


@dataclass(eq=False)
class Stream:
    """A ``blocking`` stream and the legacy default stream wait for each other."""

    blocking: bool = True
    last: "Work | None" = None


@dataclass(eq=False)
class Work:
    """A launch, an action of the host's, or neither: a mark, which may note the time."""

    stream: Stream
    launch: Launch | None = None
    action: Callable[[], object] | None = None
    if_dropped: Callable[[], object] | None = None  # For when a fault has come before the action.
    timed: bool = False
    kind: str = "Empty"  # Its cudaGraphNodeType, less that prefix.
    cooperative: bool = False
    known_to_end: bool = False  # A launch of our own libraries.
    holds: object = None  # What has to live as long as a graph has this work.
    after: list["Work"] = field(default_factory=list)
    done: bool = False
    cycle: float = 0


class Streams:
    """The work that a program has queued on ``device``."""

    def __init__(self, device: Machine) -> None:
        self._device = device
        self.legacy = Stream()
        self.pending: list[Work] = []
        self._active: dict[Stream, None] = {}  # Blocking ones with work since the legacy's last.
        self._fence: Work | None = None

    def add(self, work: Work, *, fence: bool = False) -> Work:
        """Queue ``work`` behind all that it must wait for. Nothing of any stream passes a fence."""
        stream = work.stream
        earlier: list[Work | None] = [stream.last, self._fence]
        if fence:
            earlier, self._fence = [*self.pending], work
        if stream is self.legacy:
            earlier += [other.last for other in self._active]
            self._active.clear()
        elif stream.blocking:
            earlier.append(self.legacy.last)
            self._active[stream] = None
        work.after += [each for each in earlier if each and not each.done]
        stream.last = work
        self.pending.append(work)
        return work

    def drain(self) -> None:
        """Run all that is pending. After an error, the rest is dropped."""
        try:
            while self.pending:
                for work in self.pending:
                    if not work.launch and all(each.done for each in work.after):
                        if work.action:
                            work.if_dropped = None
                            work.action()
                        _finish(work, self._now() if work.timed else 0)
                self._run_kernels()
                self.pending = [work for work in self.pending if not work.done]
        finally:
            for work in self.pending:
                _finish(work, work.cycle)
            self.pending = []

    def _run_kernels(self) -> None:
        """Run, of each stream, all up to the first thing that has to wait for another."""
        runs: dict[Stream, list[Work]] = {}
        taken: set[Work] = set()
        for work in (work for work in self.pending if not work.done and not work.action):
            if all(a.done or (a in taken and a.stream is work.stream) for a in work.after):
                runs.setdefault(work.stream, []).append(work)
                taken.add(work)
        if len(runs) == 1:  # Stopping at a mark gives its exact time, and frees those that wait.
            (run,) = runs.values()
            del run[next((n for n, work in enumerate(run) if not work.launch), len(run)) :]
        queues, works = self._device.config.queues, [w for run in runs.values() for w in run]
        launches = [
            replace(work.launch, queue=n % queues)
            for n, run in enumerate(runs.values())
            for work in run
            if work.launch
        ]
        if launches:
            timed = any(work.timed for work in works)
            ours = all(work.known_to_end for work in works if work.launch)
            ends, cycle = iter(self._device._run(launches, known_to_end=ours, timed=timed)), 0
            for work in works:
                cycle = next(ends) if timed and work.launch else cycle
                _finish(work, cycle + self._copy_cycles())

    def _copy_cycles(self) -> float:
        return self._device._memory.copied_bytes / HOST_BYTES_PER_CYCLE

    def _now(self) -> float:
        return self._device._memory.driver.cycles() + self._copy_cycles()


def _finish(work: Work, cycle: float) -> None:
    work.done, work.cycle, work.launch, work.action, work.after = True, cycle, None, None, []
    work.holds = None
