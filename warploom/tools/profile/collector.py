"""Adds up the profile stream as it comes, so that memory does not grow with the cycles."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

from warploom.arch import trace
from warploom.arch.config import LINE_BYTES, Config
from warploom.arch.counters import ISSUE_SLOTS
from warploom.arch.operations import Engine
from warploom.sim.profile_stream import Records
from warploom.tools.common.host_log import HostLog
from warploom.tools.profile.pipeline import Pipeline
from warploom.tools.profile.series import Series, Sums

SLOTS = [counter.name for counter in ISSUE_SLOTS]
#: What is counted for each instruction, when it issues or is waited for and when it accesses.
BY_ISSUE = [*SLOTS, "thread_instructions"]
BY_ACCESS = [
    "global_requests",
    "global_bytes",
    "stack_requests",
    "shared_accesses",
    "bank_conflicts",
]
#: What is counted for the launch that began last.
OF_CORES = [name for name in trace.SAMPLED_COUNTERS if name not in BY_ISSUE + BY_ACCESS]
OF_CHIP = list(trace.CHIP_SAMPLE.widths)
OVER_TIME = ["dram_reads", "dram_writes", "array_cycles", "issued"]

MOST_SPANS = 100_000  # Of warps and of commands; more are counted, but not kept.
_NO_WARPS = SLOTS.index("stall_no_warps")


@dataclass
class Span:
    """The cycles from ``start`` up to ``end`` in which a warp or a command of a launch ran."""

    launch: int
    core: int
    warp: int
    start: int
    end: int
    details: dict[str, int] = field(default_factory=dict)


@dataclass
class LaunchTimes:
    """When a launch had warps or commands on the GPU, and for how many cycles its warps lived."""

    start: int
    end: int
    warp_cycles: int = 0


class Collector:
    """Takes chunks of the stream in ``add``; after ``finish``, its attributes are the results."""

    def __init__(self, config: Config, log: HostLog) -> None:
        self._config, self._log = config, log
        self.kernels: dict[tuple[int, str], int] = {}
        """A number for each kernel that ran, by its module's address and its symbol."""
        self.kernel_of: dict[int, int] = {}
        self.times: dict[int, LaunchTimes] = {}
        self.by_issue = Sums(BY_ISSUE)  # By kernel << 32 | pc.
        self.by_access = Sums(BY_ACCESS)  # By pc.
        self.by_kernel = Sums(OF_CORES + OF_CHIP)
        self.products = Sums(["commands", "macs", "slots"])  # By kernel << 32 | pc.
        self.first_product: dict[int, dict[str, int]] = {}
        self.series = {name: Series() for name in OVER_TIME}
        self.busy: list[list[int]] = []
        self.warps: list[Span] = []
        self.commands: list[Span] = []
        self.pipelines: dict[int, Pipeline] = {}  # By kernel.
        self._seated: dict[tuple[int, int], Span] = {}
        self._open: dict[tuple[int, int], deque[Span]] = defaultdict(deque)

    def add(self, chunk: dict[str, Records]) -> None:
        """Account for the next records."""
        spans = sorted([*self._seated.values(), *self._start_warps(chunk["start"])], key=_seat_key)
        samples = chunk["sample"]
        if spans:
            keys = np.array([_seat_key(span) for span in spans])

            def warps_of(records: Records) -> np.ndarray:
                wanted = (records["core"] << 8 | records["warp"]) << 40 | records["cycle"]
                return np.searchsorted(keys, wanted, "right") - 1

            resident = samples.where(samples["slot"] != _NO_WARPS)
            warps = warps_of(resident)
            self._count_issue(resident, spans, warps)
            self._watch_pipelines(resident, np.array([s.launch for s in spans])[warps], samples)
            for row, n in zip(chunk["command"].rows(), warps_of(chunk["command"]), strict=True):
                self._open_command(row, spans[n].launch)
        for span in spans:
            self._seated[span.core, span.warp] = span
        self._retire([s for s in spans if self._seated[s.core, s.warp] is not s])
        for engine in Engine:
            for row in chunk[f"{engine.name.lower()}_done"].rows():
                command = self._open[row["core"], engine.value].popleft()
                command.end = row["cycle"] + 1
                self.times[command.launch].end = max(self.times[command.launch].end, command.end)
        self._count_accesses(samples)
        self._count_over_time(samples, chunk["chip"])

    def finish(self) -> None:
        """The stream has ended."""
        self._retire(list(self._seated.values()))

    def _start_warps(self, starts: Records) -> list[Span]:
        spans = []
        for row in starts.rows():
            number = self._log.launch_of(row)
            if number not in self.times:
                kernel = self._log.launches[number].launch.kernel
                key = kernel.module.address, kernel.info.symbol
                self.kernel_of[number] = self.kernels.setdefault(key, len(self.kernels))
                if self.kernel_of[number] not in self.pipelines:
                    self.pipelines[self.kernel_of[number]] = Pipeline(kernel.module)
                self.times[number] = LaunchTimes(row["cycle"], row["cycle"] + 1)
            details = {name: row[name] for name in ["block_x", "block_y", "block_z", "index"]}
            spans.append(
                Span(number, row["core"], row["warp"], row["cycle"], row["cycle"] + 1, details)
            )
        self.warps += spans[: MOST_SPANS - len(self.warps)]
        return spans

    def _retire(self, spans: list[Span]) -> None:
        for span in spans:
            times = self.times[span.launch]
            times.end = max(times.end, span.end)
            times.warp_cycles += span.end - span.start

    def _count_issue(self, samples: Records, spans: list[Span], warps: np.ndarray) -> None:
        kernels = np.array([self.kernel_of[span.launch] for span in spans])[warps]
        slot, cycles, first = samples["slot"], samples["cycles"], samples["cycle"]
        columns = [cycles * (slot == n) for n in range(len(SLOTS))]
        self.by_issue.add(
            kernels << 32 | samples["pc"], [*columns, cycles * samples["thread_instructions"]]
        )

        ends, issued = np.array([span.end for span in spans]), slot == 0
        np.maximum.at(ends, warps[issued], (first + cycles)[issued])
        for span, end in zip(spans, ends.tolist(), strict=True):
            span.end = end

    def _watch_pipelines(self, resident: Records, launches: np.ndarray, samples: Records) -> None:
        numbers, each = np.unique(launches, return_inverse=True)
        kernels = np.array([self.kernel_of[number] for number in numbers.tolist()], int)
        for kernel in set(kernels.tolist()):
            own = kernels[each] == kernel
            self.pipelines[kernel].add(resident.where(own), launches[own], samples)

    def _open_command(self, row: dict[str, int], launch: int) -> None:
        command = Span(launch, row["core"], row["warp"], row["cycle"], row["cycle"] + 1, row)
        self._open[row["core"], row["engine"]].append(command)
        self.commands += [command] * (len(self.commands) < MOST_SPANS)
        if row["engine"] == Engine.TENSOR.value:
            m, n, k, config = row["m"], row["n"], row["k"], self._config
            # Each tile of weights is loaded a row a cycle, while the rows of the last one pass.
            tiles = -(-n // config.array_columns) * -(-k // config.array_depth)
            slots = tiles * max(m, config.array_depth) * config.array_depth * config.array_columns
            key = self.kernel_of[launch] << 32 | row["pc"]
            self.products.add_one(key, [1, m * n * k, slots])
            self.first_product.setdefault(key, row)

    def _count_accesses(self, samples: Records) -> None:
        far, near = (
            samples.where(samples[name] == 1) for name in ["global_requests", "shared_accesses"]
        )
        wanted = np.minimum(far["far_bytes"], LINE_BYTES)
        self.by_access.add(
            far["far_pc"], [far["cycles"] * x for x in (1, wanted, far["far_stack"], 0, 0)]
        )
        self.by_access.add(
            near["near_pc"], [near["cycles"] * x for x in (0, 0, 0, 1, near["bank_conflicts"])]
        )

    def _count_over_time(self, samples: Records, chip: Records) -> None:
        begun = sorted((times.start, self.kernel_of[n]) for n, times in self.times.items())
        starts, kernels = np.array(begun or [(0, 0)]).T
        for records, names in [(samples, OF_CORES), (chip, OF_CHIP)]:
            owners = kernels[np.maximum(np.searchsorted(starts, records["cycle"], "right") - 1, 0)]
            cycles = records["cycles"]
            self.by_kernel.add(
                owners, [cycles * (records[n] if n in names else 0) for n in self.by_kernel.names]
            )
            for name in set(names) & set(OVER_TIME):
                self.series[name].add(records["cycle"], cycles, records[name])
        self.series["issued"].add(samples["cycle"], samples["cycles"], samples["slot"] == 0)

        busy = chip.where(chip["busy_cycles"] == 1)
        first, end = busy["cycle"], busy["cycle"] + busy["cycles"]
        breaks = np.flatnonzero(first[1:] != end[:-1]) + 1
        for start, stop in zip(
            [*first[:1], *first[breaks]], [*end[breaks - 1], *end[-1:]], strict=True
        ):
            if self.busy and self.busy[-1][1] == start:
                self.busy[-1][1] = int(stop)
            else:
                self.busy.append([int(start), int(stop)])


def _seat_key(span: Span) -> int:
    return (span.core << 8 | span.warp) << 40 | span.start
