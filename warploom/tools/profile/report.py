"""The profile as plain data: what the JSON file holds, and what every view is made from."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from warploom.arch import isa
from warploom.arch.config import LINE_BYTES, WARP_SIZE, Config
from warploom.arch.disassembly import disassemble
from warploom.arch.fragments import PRODUCTS
from warploom.arch.occupancy import occupancy
from warploom.arch.operations import FmaOp, IntOp, MatrixOp
from warploom.runtime.code import Code, Origin
from warploom.tools.common.host_log import HostLog, Queued
from warploom.tools.common.sources import source_lines
from warploom.tools.profile import waits
from warploom.tools.profile.collector import BY_ACCESS, BY_ISSUE, SLOTS, Collector
from warploom.tools.profile.host_model import CYCLES_PER_US, HostModel
from warploom.tools.profile.schedule import Schedule

FORMAT, VERSION = "warploom profile", 1
Data = dict[str, Any]

_MACS = {**dict.fromkeys(FmaOp, 1), IntOp.DP4A: 4, IntOp.DP4AU: 4}  # An add or a multiply too.


def ratio(part: float, whole: float) -> float | None:
    """None where there is no whole."""
    return part / whole if whole else None


def elapsed(kernel: Data, core_cycles: float) -> float:
    """Cycles that were counted on all cores, as their part of the kernel's own ``cycles``.

    A core without a block is left out, so the lines of a kernel add up to its cycles.
    """
    return core_cycles * kernel["cycles"] / max(sum(kernel["counts"][n] for n in SLOTS[:-1]), 1)


def build_report(
    config: Config, log: HostLog, gpu: Collector, plan: Schedule, model: HostModel
) -> Data:
    """All but the findings."""
    issuers: dict[int, int] = {}  # An access goes to the kernel that issued its instruction most.
    for key in sorted(gpu.by_issue, key=lambda key: gpu.by_issue[key]["issued"]):
        issuers[key & 0xFFFF_FFFF] = key >> 32
    kernels = [_Kernel(config, log, gpu, number, issuers).data() for number in gpu.kernels.values()]
    spans = sorted((times.start, times.end) for times in gpu.times.values())
    covered = reach = 0
    for start, end in spans:
        covered, reach = covered + max(end - max(start, reach), 0), max(reach, end)
    return {
        "format": FORMAT,
        "version": VERSION,
        "config": asdict(config),
        "busy_cycles": sum(end - start for start, end in gpu.busy),
        "kernel_cycles": covered,
        "launches": len(gpu.times),
        "host": {
            "model": asdict(model),
            "end_to_end_us": plan.end,
            "kernels_us": covered / CYCLES_PER_US,
            **{f"{kind}_us": plan.spent(kind) for kind in ["launch", "wake", "copy", "call"]},
        },
        "kernels": sorted(kernels, key=lambda kernel: -kernel["cycles"]),
    }


class _Kernel:
    """All launches of one kernel."""

    def __init__(
        self, config: Config, log: HostLog, gpu: Collector, number: int, issuers: dict[int, int]
    ) -> None:
        self.config, self.gpu, self.number, self.issuers = config, gpu, number, issuers
        launches = [launch for launch, kernel in gpu.kernel_of.items() if kernel == number]
        self.times = [gpu.times[launch] for launch in launches]
        longest = max(launches, key=lambda n: gpu.times[n].end - gpu.times[n].start)
        self.queued: Queued = log.launches[longest]
        self.module: Code = self.queued.launch.kernel.module
        self.entry = self.module.address + self.queued.launch.version.entry
        self.image = self.module.binary.image(self.module.address)

    def data(self) -> Data:
        launch, config = self.queued.launch, self.config
        code = self._instructions()
        waits.add_waits(code)
        counts = Counter(self.gpu.by_kernel[self.number])
        for row in code:
            counts.update(row["counts"])
        cycles = sum(times.end - times.start for times in self.times)
        counts["stall_no_warps"] = max(cycles * config.cores - sum(counts[n] for n in SLOTS), 0)
        threads = launch.block[0] * launch.block[1] * launch.block[2]
        memory = launch.shared_bytes, launch.accumulator_bytes
        fit = occupancy(config, threads, *memory, launch.version.registers)
        lines = _lines(code)
        return {
            "name": launch.kernel.name,
            "place": self.module.source_line(self.entry),
            "launched_at": self.queued.place,
            "launches": len(self.times),
            "cycles": cycles,
            **{
                name: getattr(launch, name)
                for name in ["grid", "block", "shared_bytes", "accumulator_bytes"]
            },
            "shared_arrays": {name: n for name, _, n in launch.kernel.info.shared_arrays if n},
            "spills": launch.version.spills,
            "registers": launch.version.registers,
            "occupancy": asdict(fit)
            | {"achieved": sum(t.warp_cycles for t in self.times) / cycles / config.cores},
            "counts": dict(counts),
            "metrics": self._metrics(counts, cycles),
            "waits": waits.totals(code),
            "lines": lines,
            "sources": {
                file: source_lines(self.module, file)
                for file in dict.fromkeys(line["file"] for line in lines)
            },
            "instructions": code,
            "ir": self._ir(lines),
            **({"triton": _triton(self.module.origin, code)} if self.module.origin else {}),
            "pipeline": self._pipeline(code),
        }

    def _word(self, pc: int) -> int:
        offset = pc - self.module.address
        return isa.word_at(self.image, offset) if offset >= 0 else 0

    def _instructions(self) -> list[Data]:
        gpu, counted = self.gpu, {}
        for key in (key for key in gpu.by_issue if key >> 32 == self.number):
            pc = (
                key & 0xFFFF_FFFF or self.entry
            )  # A warp that has yet to issue waits for its first.
            counted.setdefault(pc, Counter(dict.fromkeys(BY_ISSUE + BY_ACCESS, 0))).update(
                gpu.by_issue[key]
            )
        rows, place = [], self.module.source_line(self.entry)
        for pc, counts in sorted(counted.items()):
            key, word = self.number << 32 | pc, self._word(pc)
            counts.update(gpu.by_access[pc] if self.issuers.get(pc) == self.number else {})
            decoded, product = isa.decode(word), gpu.products[key]
            counts["lane_macs"] = counts["thread_instructions"] * _MACS.get(
                decoded and decoded.op, 0
            )
            counts.update(array_macs=product["macs"], array_slots=product["slots"])
            if decoded and isinstance(decoded.op, MatrixOp):  # Its shape is not the user's to fit.
                macs = counts["issued"] * PRODUCTS[decoded.op].macs
                counts.update(array_macs=macs, array_slots=macs)
            # Code that the compiler made up has no line, and is counted with what stands before it.
            own = self.module.source_line(pc)
            place = own if own and own[1] else place
            shape = gpu.first_product.get(key)
            rows.append(
                {
                    "offset": pc - self.module.address,
                    "word": word,
                    "text": disassemble(word, pc - self.module.address),
                    "file": place[0] if place else "?",
                    "line": place[1] if place else 0,
                    "counts": dict(counts),
                    "product": shape and [shape[side] for side in "mnk"],
                }
            )
        return rows

    def _metrics(self, counts: Counter[str], cycles: int) -> Data:
        config, bursts = self.config, counts["dram_reads"] + counts["dram_writes"]
        macs = counts["lane_macs"] + counts["array_macs"]
        return {
            "issue": (counts["issued"] + counts["stall_passes"]) / cycles / config.cores,
            "idle_cores": counts["stall_no_warps"] / cycles / config.cores,
            "active_threads": ratio(counts["thread_instructions"], WARP_SIZE * counts["issued"]),
            "coalescing": ratio(counts["global_bytes"], LINE_BYTES * counts["global_requests"]),
            "bank_conflicts": ratio(counts["bank_conflicts"], counts["shared_accesses"]),
            "l1_hits": ratio(counts["l1_hits"], counts["l1_hits"] + counts["l1_misses"]),
            "l2_hits": ratio(counts["l2_hits"], counts["l2_hits"] + counts["l2_misses"]),
            "dram_row_hits": ratio(max(bursts - counts["dram_activates"], 0), bursts),
            "dram": ratio(bursts, config.dram_channels * max(counts["busy_cycles"], cycles)),
            "array": counts["array_macs"] / cycles / config.macs_per_cycle,
            "macs_per_cycle": macs / cycles,
            "macs_per_byte": ratio(macs, LINE_BYTES * bursts),
        }

    def _ir(self, lines: list[Data]) -> list[Data]:
        ran = {(line["file"], line["line"]) for line in lines}
        rows = [(text.strip(), place) for text, place in self.module.binary.ir if place in ran]
        return [{"text": text, "file": place[0], "line": place[1]} for text, place in rows]

    def _pipeline(self, code: list[Data]) -> Data:
        kept = self.gpu.pipelines[self.number]
        start = self.gpu.times[kept.launch].start if kept.launch in self.gpu.times else 0
        body = [row for row in code if row["offset"] in (kept.loop or ())]
        loop = [{name: line[name] for name in ["file", "line", "cycles"]} for line in _lines(body)]
        return {"first_cycle": max(kept.first_cycle - start, 0), "loop": loop, **kept.view()}


def _triton(origin: Origin, code: list[Data]) -> Data:
    """The IR, and the layout conversions: all that threads do to hand each other elements.

    A Triton kernel names no shared memory, barrier or shuffle, so each is the lowering's.
    """
    moving = [
        row
        for row in code
        if row["counts"]["shared_accesses"] or row["text"].startswith(("bar", "shfl", "fshfl"))
    ]
    conversions = [
        {name: line[name] for name in ["file", "line", "cycles"]}
        | {
            "tensors": [
                text for text, place in origin.buffers if place == (line["file"], line["line"])
            ]
        }
        for line in _lines(moving)
    ]
    return {
        "ir": [{"text": text, "file": file, "line": line} for text, (file, line) in origin.ir],
        "conversions": conversions,
    }


def _lines(code: list[Data]) -> list[Data]:
    by_line: dict[tuple[str, int], list[Data]] = {}
    for row in code:
        by_line.setdefault((row["file"], row["line"]), []).append(row)
    return [
        {
            "file": file,
            "line": line,
            "cycles": sum(row["counts"][n] for row in rows for n in SLOTS),
            "counts": {n: sum(row["counts"][n] for row in rows) for n in rows[0]["counts"]},
            "waits": waits.totals(rows),
        }
        for (file, line), rows in sorted(by_line.items())
    ]
