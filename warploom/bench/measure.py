"""Runs benchmark points on the RTL."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from itertools import groupby

from warploom.arch.config import Config
from warploom.arch.errors import NO_TRITON, Error
from warploom.arch.hashing import bytes_hash
from warploom.bench.baselines import BaselineAbsent
from warploom.bench.cases import CASES
from warploom.bench.record import LaunchShape, Record, Result
from warploom.bench.suites import Point
from warploom.external.toolchain import Progress, quiet
from warploom.runtime import Device
from warploom.runtime.launch import Launch
from warploom.runtime.observer import Observer
from warploom.sim.rtl import RtlPort

_UNITS = {"MACs": "MACs", "FMAs": "MACs", "DRAM": "bytes", "cells": "cells"}


class _Launches(Observer):
    """Counts the launches of each shape, and notes the code that they ran."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, tuple[int, ...], tuple[int, ...], int, int]] = Counter()
        self.binaries = {}

    def queued(self, launch: Launch, queue: int, arguments_address: int) -> None:
        sizes = launch.grid, launch.block, launch.shared_bytes, launch.accumulator_bytes
        self.counts[launch.kernel.name, *sizes] += 1
        self.binaries[launch.kernel.module.binary] = None

    def code_hash(self) -> str:
        """Of the code and data alone: line tables hold the paths of this machine."""
        return bytes_hash(b"".join(b.image(0) for b in self.binaries))[:16]


def measure(gpu: Device, point: Point) -> Result:
    """Run one point. A wrong answer is an error, and no result."""
    problem, launches = CASES[point.case].pose(gpu, point.size), _Launches()
    gpu._observers.append(launches)
    try:
        outcome = problem.run(gpu)
    finally:
        gpu._observers.remove(launches)
    if not outcome.passed:
        raise Error(f"{point.key} gave a wrong answer")
    return Result(
        cycles=outcome.cycles,
        work=outcome.work,
        unit=_UNITS[outcome.peak],
        peak=outcome.peak_rate,
        kernel_hash=launches.code_hash(),
        launches=[LaunchShape(*shape, count) for shape, count in launches.counts.items()],
        counters=outcome.counters,
    )


def measure_all(
    config: Config, points: Iterable[Point], record: Record, progress: Progress = quiet
) -> None:
    """Add results to ``record``. Each point gets a new device, so that none affects another."""
    current = ""

    def tell(step: str) -> None:
        progress(f"{current}: {step}" if current else step)

    for change, group in groupby(
        sorted(points, key=lambda p: str(p.change or "")), lambda p: p.change
    ):
        varied, current = replace(config, **dict([change] if change else [])), ""
        with closing(RtlPort(varied, progress=tell)) as port:
            for point in group:
                current = point.key
                if point.case.startswith("triton") and not find_spec("triton"):
                    record.skipped[point.key] = NO_TRITON
                    continue
                tell("starting")
                try:
                    with Device(port, varied) as gpu:
                        record.results[point.key] = measure(gpu, point)
                except BaselineAbsent as reason:
                    record.skipped[point.key] = str(reason)
