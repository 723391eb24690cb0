"""The benchmark matrix against its last record, and the cause of each gap to peak.

The part fails if a point takes over 1% more cycles than in ``benchmarks/default.json``, or misses
its goal. ``--bench-record FILE`` takes a record of ``warploom bench all`` in place of a run, and
measures its three cheapest points again. Each gap to peak is split into the time in which the
array, the lanes or DRAM did other work (padding, addresses, repeated traffic) and their idle time.
"""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

from warploom.arch.config import PRESETS, Config
from warploom.arch.errors import InputError
from warploom.bench import suites, tables
from warploom.bench.measure import measure_all
from warploom.bench.record import Record, Result, compare
from warploom.tb.signoff.part import Findings, Run, checkout

TOLERANCE = 0.01

_SPOT_CHECKS, _QUICK_POINTS = 3, 4
_STALLS = {
    "stall_passes": "registers are being read",
    "stall_unit": "a unit's queue is full",
    "stall_memory": "warps wait for memory",
    "stall_dependency": "warps wait for results",
    "stall_fetch": "warps wait for instructions",
    "stall_engine": "warps wait for engines",
    "stall_drain": "warps wait at barriers or have ended",
    "stall_no_warps": "a core has no block",
}


def gap(result: Result, config: Config) -> tuple[str, float, float, str]:
    """What sets the peak; the shares of time it does other work, or none; and the main stall."""
    counters = result.counters
    if result.unit == "bytes":
        name, busy = "DRAM", (counters["dram_reads"] + counters["dram_writes"]) / result.cycles
    elif result.peak == config.macs_per_cycle:
        name, busy = "array", counters["array_cycles"] / config.cores / result.cycles
    else:
        name, busy = "lanes", counters["issued"] / config.cores / result.cycles
    return (
        name,
        max(busy - result.share, 0),
        1 - busy,
        _STALLS[max(_STALLS, key=counters.__getitem__)],
    )


def _measured(run: Run, points: list[suites.Point]) -> Record:
    """The run's own record, which it goes on with if it was interrupted."""
    config, path = PRESETS["default"], run.folder / "bench.json"
    partial = path.with_suffix(".partial.json")
    record = Record.load(partial) if partial.exists() else Record.begin(config)
    try:
        measure_all(
            config, [p for p in points if p.key not in record.results], record, run.progress
        )
    finally:
        record.save(partial)
    partial.replace(path)
    return record


def _given(run: Run, path: Path, points: list[suites.Point], findings: Findings) -> Record:
    """A record that was given is believed if its cheapest points still take the same cycles."""
    config = PRESETS["default"]
    given, measured = Record.load(path), Record.begin(config)
    known = [point for point in points if point.key in given.results and not point.change]
    cheapest = sorted(known, key=lambda point: given.results[point.key].cycles)[:_SPOT_CHECKS]
    measure_all(config, cheapest, measured, run.progress)
    changed = any(given.results[key].cycles != now.cycles for key, now in measured.results.items())
    if changed or not known or asdict(Config.from_fields(given.config)) != asdict(config):
        findings.failures.append(f"{path} is not a fresh record of `default`")
    findings.figure("points of a given record that were measured again", len(measured.results))
    return given


def check(run: Run) -> Findings:
    """The quick slice has a few small cases. Wall-clock figures are left to ``warploom bench``."""
    findings, config = Findings(), PRESETS["default"]
    recorded = checkout() / "benchmarks" / ("small.json" if run.quick else "default.json")
    if run.bench_record and run.bench_record.resolve() == recorded.resolve():
        raise InputError(f"{recorded} is the last record, and cannot be held against itself")
    last = Record.load(recorded)
    points = suites.select(["small"] if run.quick else suites.EVERYTHING, None)
    if run.quick:
        points = [point for point in points if last.results[point.key].peak][:_QUICK_POINTS]
    given = run.bench_record
    fresh = _given(run, given, points, findings) if given else _measured(run, points)

    wanted = [point.key for point in points if point.key not in fresh.skipped]
    present = sum(key in fresh.results for key in wanted)
    findings.figure("points measured", present, f"{len(wanted)}", met=present == len(wanted))
    for reason, count in Counter(fresh.skipped.values()).items():
        findings.figure("points skipped", f"{count}: {reason}")
    growth = compare(last, fresh)
    unheld = len(fresh.results) - len(growth)
    findings.figure("points that the last record lacks", unheld, "0", met=not unheld)
    moved = {key: change for key, change in growth.items() if abs(change) > TOLERANCE}
    slower = sum(change > 0 for change in moved.values())
    findings.figure(
        f"over {TOLERANCE:.0%} slower than the last record", slower, "0", met=not slower
    )
    findings.figure(f"over {TOLERANCE:.0%} faster", len(moved) - slower)
    rows = [[k, last.results[k].cycles, fresh.results[k].cycles, f"{moved[k]:+.1%}"] for k in moved]
    findings.table("changes", ["benchmark", ">before", ">now", ">change"], rows)
    if goals := tables.goals(fresh)[1]:
        met = sum(row[-1] == "met" for row in goals)
        findings.figure("goals met", met, f"{len(goals)}", met=met == len(goals))
        findings.figure("goals not judged: wall-clock, or skipped", len(tables.GOALS) - len(goals))

    rows = []
    for point in points:
        if (result := fresh.results.get(point.key)) and result.peak and not point.change:
            name, other, idle, stall = gap(result, config)
            rows.append(
                [point.key, name, *(f"{x:.0%}" for x in (result.share, other, idle)), stall]
            )
    header = ["benchmark", "peak of", ">useful", ">other work", ">idle", "the cores' main stall"]
    findings.table("gaps", header, rows)
    return findings
