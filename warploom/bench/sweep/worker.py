"""What a worker does for one point."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from warploom.arch.errors import Error
from warploom.arch.hashing import sources_hash
from warploom.bench.measure import measure
from warploom.bench.sweep.plan import Point, UserProgram
from warploom.cudart.program import run_program
from warploom.runtime import Device

_PACKAGES = [
    "arch",
    "verilog",
    "sim",
    "compiler",
    "runtime",
    "cudart",
    "ops",
    "graph",
    "triton",
    "bench",
    "kernels",
]


@cache
def code_hash() -> str:
    """Of all that decides a point's cycles. Results of other code are not mixed with ours."""
    return sources_hash(*_PACKAGES, "hw")


def run_point(point: Point, expected_code: str) -> dict[str, Any]:
    """Its cycles and counters, and its share of peak if it has one. A wrong answer is an error."""
    if code_hash() != expected_code:
        raise Error("the worker has another version of warploom")
    with Device("rtl", point.config()) as gpu:
        if not isinstance(point.workload, UserProgram):
            result = measure(gpu, point.workload)
            share = round(result.share, 4) if result.peak else None
            return {"cycles": result.cycles, "share_of_peak": share, "counters": result.counters}
        with tempfile.TemporaryDirectory(prefix="warploom-") as folder, gpu.measure() as run:
            (source := Path(folder, Path(point.workload.key).name)).write_text(
                point.workload.text, "utf-8"
            )
            status = run_program(gpu, source, [], {}, [Path(point.workload.folder)])
        if status:
            raise Error(f"{point.workload.key} exited with status {status}")
        return {"cycles": run.cycles, "share_of_peak": None, "counters": run.counters}
