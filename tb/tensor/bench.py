"""Jobs for the tensor core's engines, and what each should do to memory."""

import random
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import DTypeLike

from warploom.arch.config import LINE_BYTES
from warploom.arch.operations import ELEMENT_BYTES, MmaFormat
from warploom.refmodels.arith import mma
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.line_memory import LineMemory
from warploom.tb.lib.local_memory import serve_vectors
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.stimulus import Bytes, random_bytes
from warploom.tb.lib.streams import Sink, Source

Command = dict[str, Any]

LATENCY = 30  # Of global memory.

DTYPES = {
    MmaFormat.FP16: np.float16,
    MmaFormat.INT8: np.int8,
    MmaFormat.BF16: bfloat16,
    MmaFormat.TF32: np.float32,
}
FORMAT_OF = {np.dtype(dtype): format for format, dtype in DTYPES.items()}
FORMAT_OF[np.dtype(np.uint8)] = MmaFormat.INT8


def tile(memory: Bytes, start: int, pitch: int, shape: tuple[int, int], dtype: DTypeLike) -> Any:  # noqa: ANN401
    """A view of a matrix that starts at byte `start`."""
    return np.ndarray(shape, dtype, memory, start, (pitch, np.dtype(dtype).itemsize))


def random_copy(remote_bytes: int, local_words: range, accumulators: bool) -> Command:
    """A copy with any alignment that the core would let through."""
    rows, row_bytes = random.randint(1, 5), random.randint(1, random.choice([4, 70, 260]))
    row_words = -(-row_bytes // 4)
    row_bytes = 4 * row_words if accumulators else row_bytes
    local_pitch, remote_pitch = row_words + random.randrange(3), row_bytes + random.randrange(70)
    return {
        "remote": random.randrange(remote_bytes - rows * remote_pitch),
        "remote_pitch": remote_pitch,
        "local": random.choice(local_words[: -rows * local_pitch]),
        "local_pitch": local_pitch,
        "rows": rows,
        "row_bytes": row_bytes,
        "accumulators": int(accumulators),
        "streaming": random.randrange(2),
        "warp": random.randrange(64),
    }


def copy_tiles(job: Command, remote: Bytes, local: Bytes) -> tuple[Bytes, Bytes]:
    """The two sides of a copy."""
    shape = job["rows"], job["row_bytes"]
    far = tile(remote, job["remote"], job["remote_pitch"], shape, "u1")
    return far, tile(local, 4 * job["local"], 4 * job["local_pitch"], shape, "u1")


def lines_of(job: Command) -> list[int]:
    """The lines that a copy touches, row by row."""
    starts = [job["remote"] + row * job["remote_pitch"] for row in range(job["rows"])]
    spans = [
        (start // LINE_BYTES, (start + job["row_bytes"] - 1) // LINE_BYTES) for start in starts
    ]
    return [line for first, last in spans for line in range(first, last + 1)]


def random_mma(m: int, n: int, k: int, shared: range, sums: range, **fixed: object) -> Command:
    """A product of this size, with its tiles anywhere in these ranges of words."""
    job: Command = {
        name: random.randrange(2) for name in ("accumulate", "transpose_a", "transpose_b")
    }
    job |= {"m": m, "n": n, "k": k, "warp": random.randrange(64)}
    job |= {"format": random.choice([MmaFormat.FP16, MmaFormat.INT8])} | fixed
    for name in ("unsigned_a", "unsigned_b"):
        job.setdefault(name, random.randrange(2) if job["format"] is MmaFormat.INT8 else 0)
    size = ELEMENT_BYTES[job["format"]]
    for name, shape, element, words in [
        ("a", (k, m) if job["transpose_a"] else (m, k), size, shared),
        ("b", (n, k) if job["transpose_b"] else (k, n), size, shared),
        ("d", (m, n), 4, sums),
    ]:
        pitch = job.setdefault(f"{name}_pitch", -(-shape[1] * element // 4) + random.randrange(3))
        job.setdefault(name, random.choice(words[: -shape[0] * pitch]))
    return job


def mma_tiles(job: Command, shared: Bytes, sums: Bytes) -> list[Any]:
    """Views of A, B and D."""
    operand, total = DTYPES[job["format"]], "i4" if job["format"] is MmaFormat.INT8 else "f4"
    views = []
    for name, (rows, columns) in {"a": "mk", "b": "kn"}.items():
        step = -1 if job[f"transpose_{name}"] else 1
        shape = (job[rows], job[columns])[::step]
        dtype = np.uint8 if job[f"unsigned_{name}"] else operand
        view = tile(shared, 4 * job[name], 4 * job[f"{name}_pitch"], shape, dtype)
        views.append(view.T if step < 0 else view)
    return [*views, tile(sums, 4 * job["d"], 4 * job["d_pitch"], (job["m"], job["n"]), total)]


def apply_mma(job: Command, shared: Bytes, sums: Bytes, numerics: str) -> None:
    """Do to `sums` what the command should."""
    a, b, d = mma_tiles(job, shared, sums)
    d[:] = mma(a, b, d if job["accumulate"] else None, numerics)


async def run_commands(tb: Bench, commands: Source, done: Sink, jobs: list[Command]) -> int:
    """Give an engine these jobs, and see them finish in order. Returns the cycles."""
    began = tb.cycle
    commands.feed(jobs)
    await Scoreboard(done, [job["warp"] for job in jobs]).drained()
    await tb.settle()
    return tb.cycle - began


async def check_copies(tb: Bench, jobs: list[Command], *, inward: bool) -> int:
    """Run a copy engine between three memories of 16 KiB, and compare all. Returns the cycles."""
    dram, shared, sums = LineMemory(random_bytes(16384)), random_bytes(16384), random_bytes(16384)
    remote, *local = expected = [dram.bytes.copy(), shared.copy(), sums.copy()]
    for job in jobs:
        far, near = copy_tiles(job, remote, local[job["accumulators"]])
        np.copyto(*((near, far) if inward else (far, near)))
    dram.serve(tb.bus, LATENCY)
    serve_vectors(tb, tb.shared, shared)
    serve_vectors(tb, tb.accumulators, sums)

    cycles = await run_commands(tb, tb.commands, tb.done, jobs)

    due = []
    for job in jobs:
        lines, streaming = lines_of(job), job.get("streaming", 0)
        due += [(line, streaming, n == len(lines)) for n, line in enumerate(lines, 1)]
    assert [request.pick("line", "streaming", "last") for request in dram.requests] == due
    assert np.array_equal([dram.bytes, shared, sums], expected)
    return cycles
