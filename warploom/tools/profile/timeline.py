"""One timeline for host and GPU, in the Trace Event format that Perfetto opens."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from warploom.arch.config import CLOCK_HZ, LINE_BYTES, Config
from warploom.arch.operations import Engine
from warploom.tools.common.host_log import HostLog
from warploom.tools.profile.collector import Collector, Span
from warploom.tools.profile.host_model import CYCLES_PER_US
from warploom.tools.profile.schedule import Schedule
from warploom.tools.profile.series import BUCKET_CYCLES

Event = dict[str, Any]
_HOST, _GPU, _FIRST_CORE = 1, 2, 3
_MOST_POINTS = 5000


class Timeline:
    """Tracks for the host, each queue, each warp slot and engine, and counters over time."""

    def __init__(self, config: Config, log: HostLog, gpu: Collector, plan: Schedule) -> None:
        self._config, self._log, self._gpu, self._plan = config, log, gpu, plan
        self._tracks: dict[tuple[int, int], str] = {}

    def document(self) -> dict[str, Any]:
        """What goes into the JSON file."""
        events = [
            *self._host(),
            *self._ranges(),
            *self._queues(),
            *self._warps(),
            *self._commands(),
            *self._counters(),
        ]
        groups = {_HOST: "host (a model)", _GPU: "GPU"}
        groups |= {_FIRST_CORE + n: f"core {n}" for n in range(self._config.cores)}
        names = [
            {"name": "process_name", "pid": pid, "args": {"name": n}} for pid, n in groups.items()
        ]
        for (pid, tid), name in self._tracks.items():
            names.append({"name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}})
        return {
            "displayTimeUnit": "ns",
            "traceEvents": [*({"ph": "M", **n} for n in names), *events],
        }

    def _slice(
        self, track: tuple[int, int, str], name: str, start: float, end: float, **args: object
    ) -> Event:
        pid, tid = track[0], 1000 * track[0] + track[1]
        self._tracks[pid, tid] = track[2]
        start, end = (
            round(start * 1e3),
            round(end * 1e3),
        )  # Whole nanoseconds, so that none overlap.
        times = {"ts": start / 1e3, "dur": (end - start) / 1e3}
        return {"ph": "X", "pid": pid, "tid": tid, "name": name, **times, "args": args}

    def _span(
        self, span: Span, track: tuple[int, str], name: str, start: int, **args: object
    ) -> Event:
        times = (self._plan.time(span.launch, cycle) for cycle in (start, span.end))
        return self._slice(
            (_FIRST_CORE + span.core, *track), name, *times, cycles=span.end - start, **args
        )

    def _host(self) -> Iterator[Event]:
        return (self._slice((_HOST, 0, "calls"), *action[1:]) for action in self._plan.host)

    def _ranges(self) -> Iterator[Event]:
        """Each NVTX range is on the first track that is free, so an inner one lies lower."""
        free: list[float] = []
        for name, start, end in sorted(self._plan.ranges, key=lambda each: (each[1], -each[2])):
            row = next((n for n, since in enumerate(free) if since <= start), len(free))
            free[row : row + 1] = [end]
            yield self._slice((_HOST, 1 + row, f"NVTX {row}"), name, start, end)

    def _queues(self) -> Iterator[Event]:
        free: dict[int, float] = {}
        for number, times in sorted(self._gpu.times.items()):
            queued, plan = self._log.launches[number], self._plan
            launch, queue = queued.launch, queued.queue
            start, end = plan.time(number, times.start), plan.time(number, times.end)
            # Waits overlap; each is drawn from where the one before it ends.
            since = max(plan.submitted[number], free.get(queue, 0))
            waits = (_GPU, 2 * queue + 1, f"queue {queue}: waiting")
            yield self._slice(
                waits,
                f"{launch.kernel.name} waits",
                since,
                start,
                waited_us=start - plan.submitted[number],
            )
            details = {
                "grid": launch.grid,
                "block": launch.block,
                "cycles": times.end - times.start,
            }
            yield self._slice(
                (_GPU, 2 * queue, f"queue {queue}"), launch.kernel.name, start, end, **details
            )
            free[queue] = start

    def _warps(self) -> Iterator[Event]:
        for span in self._gpu.warps:
            name, block = (
                self._log.launches[span.launch].launch.kernel.name,
                [span.details[f"block_{a}"] for a in "xyz"],
            )
            track = (len(Engine) + span.warp, f"warp slot {span.warp:02}")
            yield self._span(span, track, name, span.start, block=block, warp=span.details["index"])

    def _commands(self) -> Iterator[Event]:
        free: dict[tuple[int, Engine], int] = {}
        for span in self._gpu.commands:
            engine, (m, n, k) = (
                Engine(span.details["engine"]),
                (span.details[side] for side in "mnk"),
            )
            name = f"mma {m}x{n}x{k}" if engine is Engine.TENSOR else f"copy {m} x {n} bytes"
            start = min(max(span.start, free.get((span.core, engine), 0)), span.end)
            free[span.core, engine] = span.end
            track = (engine.value, f"{engine.name.lower()} engine")
            yield self._span(span, track, name, start, cycles_queued=start - span.start)

    def _counters(self) -> Iterator[Event]:
        gpu, cores = self._gpu, self._config.cores
        if not gpu.times:
            return
        buckets = gpu.busy[-1][1] // BUCKET_CYCLES + 1
        stride = -(-buckets // _MOST_POINTS)
        scales = {
            "DRAM read, GB/s": ("dram_reads", LINE_BYTES * CLOCK_HZ / 1e9),
            "DRAM write, GB/s": ("dram_writes", LINE_BYTES * CLOCK_HZ / 1e9),
            "array busy, %": ("array_cycles", 100 / cores),
            "issue, %": ("issued", 100 / cores),
        }
        begun = sorted(gpu.times, key=lambda number: gpu.times[number].start)
        starts = [gpu.times[number].start for number in begun]
        for title, (name, scale) in scales.items():
            counts = gpu.series[name].counts(buckets)
            for launch, following in zip(begun, [*starts[1:], gpu.busy[-1][1]], strict=True):
                start, end = gpu.times[launch].start, following
                cycles = np.arange(start, end, stride * BUCKET_CYCLES)
                rates = [
                    counts[c // BUCKET_CYCLES :][:stride].mean() / BUCKET_CYCLES for c in cycles
                ]
                for cycle, rate in [*zip(cycles.tolist(), rates, strict=True), (end - 1, 0)]:
                    time = round(cycle / CYCLES_PER_US + self._plan.shift[launch], 3)
                    yield {
                        "ph": "C",
                        "pid": _GPU,
                        "name": title,
                        "ts": time,
                        "args": {"": round(rate * scale, 1)},
                    }
