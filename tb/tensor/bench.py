"""Stand-ins for the memories around the tensor core's engines, and jobs for them to do."""

import itertools
import random
from collections import deque
from collections.abc import Mapping
from typing import Any

import cocotb
import numpy as np
from amaranth.lib import data
from ml_dtypes import bfloat16
from numpy.typing import DTypeLike, NDArray

from warploom.arch.config import LINE_BYTES
from warploom.arch.operations import ELEMENT_BYTES, MmaFormat
from warploom.hw.interfaces.commands import CopyCommand, MmaCommand
from warploom.hw.memory.bus import BusOp, Request
from warploom.refmodels.arith import mma
from warploom.tb.harness import Dut, port, receive, reset, send, settle, tick

Bytes = NDArray[np.uint8]
Command = dict[str, Any]
Asked = tuple[int, int]  # A line, and its streaming hint.

DTYPES = {
    MmaFormat.FP16: np.float16,
    MmaFormat.INT8: np.int8,
    MmaFormat.BF16: bfloat16,
    MmaFormat.TF32: np.float32,
}
FORMAT_OF = {np.dtype(dtype): format for format, dtype in DTYPES.items()}
FORMAT_OF[np.dtype(np.uint8)] = MmaFormat.INT8

_AWKWARD = [0, 0x8000, 1, 0x83FF, 0x400, 0x7BFF, 0xFBFF]
_NOT_FINITE = [0x7C00, 0xFC00, 0x7E00, 0xFC01]


def generator() -> np.random.Generator:
    """NumPy's random numbers, following cocotb's seed."""
    return np.random.default_rng(random.getrandbits(32))


def random_bytes(count: int) -> Bytes:
    """A memory full of noise."""
    return generator().integers(0, 256, count, dtype=np.uint8)


def halves(shape: int | tuple[int, ...], not_finite: float = 0.002) -> NDArray[np.float16]:
    """FP16 values of many sizes, with zeros, subnormals and a few infinities and NaNs."""
    rng = generator()
    sizes = 2.0 ** rng.choice([0, 0, 0, -4, 4, -14], shape)
    bits, dice = (rng.standard_normal(shape) * sizes).astype("f2").view("u2"), rng.random(shape)
    bits = np.where(dice < 0.05, rng.choice(_AWKWARD, shape), bits)
    return np.where(dice < not_finite, rng.choice(_NOT_FINITE, shape), bits).astype("u2").view("f2")


def pack(layout: data.Layout, fields: Mapping[Any, Any]) -> int:
    """The bits of a payload."""
    return layout.const(fields).as_bits()


def field(layout: data.Layout, bits: int, name: str) -> int:
    """One field of a payload."""
    return bits >> layout[name].offset & (1 << layout[name].width) - 1


def array_port(dut: Dut, name: str) -> list[Dut]:
    """All the elements of an array of ports."""
    elements = (dut._get(f"{name}__{n}".replace(".", "__")) for n in itertools.count())
    return list(itertools.takewhile(lambda element: element is not None, elements))


def tile(memory: Bytes, start: int, pitch: int, shape: tuple[int, int], dtype: DTypeLike) -> Any:  # noqa: ANN401
    """A view of a matrix that starts at byte `start`."""
    return np.ndarray(shape, dtype, memory, start, (pitch, np.dtype(dtype).itemsize))


async def serve_window(dut: Dut, name: str, memory: Bytes, stall: float) -> None:
    """Be the memory behind a read or write window. Outside its one cycle, read data is noise."""
    valid, ready, address = (port(dut, name, member) for member in ("valid", "ready", "address"))
    words, strobes = array_port(dut, f"{name}.data"), array_port(dut, f"{name}.strobes")
    stale = False
    while True:
        ready.value = taking = random.random() >= stall
        await tick(dut)
        if taking and valid.value:
            places = (4 * int(address.value) + np.arange(4 * len(words))) % len(memory)
            if strobes:
                given = np.array([int(word.value) for word in words], "u4").view("u1")
                mask = np.array([int(s.value) >> n & 1 for s in strobes for n in range(4)], bool)
                memory[places[mask]] = given[mask]
            else:
                stale = True
                for word, value in zip(words, memory[places].view("u4").tolist(), strict=True):
                    word.value = value
        elif stale:
            stale = False
            for word in words:
                word.value = random.getrandbits(32)


async def serve_bus(dut: Dut, name: str, memory: Bytes, stall: float, log: list[Asked]) -> None:
    """Be global memory, 30 cycles away. What is asked for goes to `log`."""
    request, response = (
        {member: port(dut, name, side, member) for member in ("valid", "ready", "payload")}
        for side in ("request", "response")
    )
    answers: deque[tuple[int, int]] = deque()
    offering = False
    for cycle in itertools.count():
        request["ready"].value = taking = random.random() >= stall
        if not offering and answers and answers[0][0] <= cycle and random.random() >= stall:
            offering, response["payload"].value = True, answers.popleft()[1]
        response["valid"].value = offering
        await tick(dut)
        offering = offering and not response["ready"].value
        if taking and request["valid"].value:
            bits = int(request["payload"].value)
            number = field(Request, bits, "line")
            log.append((number, field(Request, bits, "streaming")))
            line = memory[number * LINE_BYTES :][:LINE_BYTES]
            if field(Request, bits, "op") == BusOp.READ.value:
                answers.append((cycle + 30, int.from_bytes(line.tobytes(), "little")))
                continue
            strobes = np.frombuffer(field(Request, bits, "strobes").to_bytes(8, "little"), "u1")
            given = np.frombuffer(field(Request, bits, "data").to_bytes(LINE_BYTES, "little"), "u1")
            np.copyto(line, given, where=np.unpackbits(strobes, bitorder="little").view(bool))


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


def commands(jobs: list[Command]) -> list[int]:
    """The payloads of tensor or copy commands."""
    return [pack(MmaCommand if "m" in job else CopyCommand, job) for job in jobs]


async def check_copies(dut: Dut, jobs: list[Command], stall: float, *, inward: bool) -> int:
    """Run a copy engine between three memories of 16 KiB, and compare all. Returns the cycles."""
    memories = [random_bytes(16384) for _ in range(3)]
    remote, *local = expected = [memory.copy() for memory in memories]
    for job in jobs:
        far, near = copy_tiles(job, remote, local[job["accumulators"]])
        np.copyto(*((near, far) if inward else (far, near)))
    asked: list[Asked] = []
    await reset(dut)
    cocotb.start_soon(serve_bus(dut, "bus", memories[0], stall, asked))
    cocotb.start_soon(serve_window(dut, "shared", memories[1], stall))
    cocotb.start_soon(serve_window(dut, "accumulators", memories[2], stall))
    cocotb.start_soon(send(dut, "commands", commands(jobs), stall))
    warps, cycles = await receive(dut, "done", len(jobs))
    await settle()
    assert [int(warp) for warp in warps] == [job["warp"] for job in jobs]
    assert asked == [(line, job.get("streaming", 0)) for job in jobs for line in lines_of(job)]
    assert np.array_equal(memories, expected)
    return cycles
