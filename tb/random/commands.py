"""Random tensor and copy commands, on tiles of any shape, pitch and alignment.

A block has three windows of equal layout: shared memory, accumulators, and its own part of global
memory. Each has a part for threads to race in, and then areas for tiles.
"""

from random import Random

import numpy as np
from numpy.typing import NDArray

from warploom.arch.address_map import ACCUMULATOR_BASE, SHARED_BASE
from warploom.arch.commands import COPY, MMA
from warploom.arch.config import Config
from warploom.arch.operations import ELEMENT_BYTES, Engine, MmaFormat, array_formats
from warploom.tb.random.code import constant, word
from warploom.tb.random.threads import PRIVATE, SCRATCH, TABLE, TABLE_BYTES, THREAD

RACY_BYTES, AREAS, AREA_BYTES = 512, 2, 1024
WINDOW_BYTES = RACY_BYTES + AREAS * AREA_BYTES
MOST_LANES = 16

_RECORD = 26  # The first of a command's six registers.
_STREAMING = COPY.pack(streaming=1) >> 96  # In the register of ``local_pitch``.
_HALF = AREA_BYTES // 2


def matrices(seed: int) -> NDArray[np.uint32]:
    """What follows the operands of TABLE: FP16 numbers whose products are mostly finite."""
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(WINDOW_BYTES // 2) * 2.0 ** rng.integers(-16, 6, WINDOW_BYTES // 2)
    return values.astype(np.float16).view(np.uint32)


def _wait(engine: Engine, still_open: int = 0) -> int:
    return word("wait", i=16 * engine.value + still_open)


def _record(*values: int) -> list[int]:
    return [each for n, value in enumerate(values) for each in constant(_RECORD + n, value)]


def _copy(name: str, base: int, *fields: int) -> list[int]:
    """The fields are those of ``COPY``, with ``remote`` counted from the register ``base``."""
    return [*_record(*fields), word("add", _RECORD, _RECORD, base), word(name, s1=_RECORD)]


def fill_windows() -> list[int]:
    """Copies that leave nothing in shared memory or the accumulators unwritten."""
    shared = _copy("copy.in", TABLE, TABLE_BYTES, SHARED_BASE, 0, 0, 1, WINDOW_BYTES)
    sums = _copy("copy.in", TABLE, 0, ACCUMULATOR_BASE, 0, 0, 1, WINDOW_BYTES)
    return [*shared, *sums, _wait(Engine.LOAD)]


def _place(random: Random, rows: int, width: int, room: int, step: int) -> tuple[int, int]:
    """The start and pitch, multiples of ``step``, of a tile that fits the room."""
    tight = -(-width // step)
    pitch = step * random.choice([tight, random.randint(tight, room // rows // step)])
    return step * random.randint(0, (room - (rows - 1) * pitch - width) // step), pitch


def _random_copy(random: Random, engine: Engine, base: int, start: int, room: int) -> list[int]:
    """Between ``room`` bytes at ``start`` of the window ``base``, and global memory."""
    rows = random.choice([1, random.randint(1, 8), random.randint(1, room // 16)])
    width = random.randint(1, room // rows // 4) * 4
    width -= 0 if base == ACCUMULATOR_BASE else random.randrange(4)
    local, local_pitch = _place(random, rows, width, room, 4)
    remote, remote_pitch = _place(random, rows, width, room, random.choice([1, 2, 4]))
    local_pitch += random.choice([0, _STREAMING])
    fields = base + start + local, remote_pitch, local_pitch, rows * (random.random() > 0.02), width
    if engine is Engine.STORE:
        return _copy("copy.out", PRIVATE, start + remote, *fields)
    source = (PRIVATE, start) if random.random() < 0.2 else (TABLE, TABLE_BYTES + start)
    return _copy("copy.in", source[0], source[1] + remote, *fields)


def _random_mma(random: Random, config: Config, start: int, b_start: int) -> list[int]:
    kind = random.choice(array_formats(config.bf16))
    size = ELEMENT_BYTES[kind]
    while True:
        m, n, k = (random.randint(1, random.choice([4, 12, 40])) for _ in range(3))
        flips = {"transpose_a": random.randrange(2), "transpose_b": random.randrange(2)}
        a, b = (m, k)[:: 1 - 2 * flips["transpose_a"]], (k, n)[:: 1 - 2 * flips["transpose_b"]]
        tiles = {
            "a": (SHARED_BASE + start, a[0], a[1] * size, _HALF),
            "b": (SHARED_BASE + b_start, b[0], b[1] * size, _HALF),
            "d": (ACCUMULATOR_BASE + start, m, 4 * n, AREA_BYTES),
        }
        if all(rows * (width + -width % 4) <= room for _, rows, width, room in tiles.values()):
            break
    fields = flips | {"m": m, "n": n, "k": k * (random.random() > 0.02), "format": kind.value}
    if kind is MmaFormat.INT8:
        fields |= {"unsigned_a": random.randrange(2), "unsigned_b": random.randrange(2)}
    for name, (address, rows, width, room) in tiles.items():
        offset, fields[f"{name}_pitch"] = _place(random, rows, width, room, 4)
        fields[name] = address + offset
    packed = MMA.pack(accumulate=random.randrange(2), **fields)
    return [*_record(*(packed >> 32 * n & 0xFFFF_FFFF for n in range(6))), word("mma", s1=_RECORD)]


def product(random: Random, config: Config, area: int) -> list[list[int]]:
    """The steps of one thread that loads, multiplies and stores. Others may come between them."""
    start = RACY_BYTES + area * AREA_BYTES
    second = start + _HALF
    loads = _random_copy(random, Engine.LOAD, ACCUMULATOR_BASE, start, AREA_BYTES)
    loads += _random_copy(random, Engine.LOAD, SHARED_BASE, start, _HALF)
    loads += _copy(
        "copy.in", TABLE, TABLE_BYTES + random.randrange(999), SHARED_BASE + second, 0, 0, 1, _HALF
    )
    products = [
        _wait(Engine.LOAD, 1),
        *_random_mma(random, config, start, start),
        _wait(Engine.LOAD),
    ]
    for _ in range(random.randrange(3)):
        products += _random_mma(random, config, start, second)
    stores = [_wait(Engine.TENSOR)]
    for base in random.choices([ACCUMULATOR_BASE, SHARED_BASE], [3, 1], k=random.randint(1, 2)):
        stores += _random_copy(random, Engine.STORE, base, start, AREA_BYTES)
    return [loads, products, stores, [_wait(Engine.STORE)]]


def copy_by_lanes(random: Random, engine: Engine) -> list[int]:
    """Thread n copies part n of the first area, and waits."""
    part = AREA_BYTES // MOST_LANES
    base = random.choice([SHARED_BASE, ACCUMULATOR_BASE])
    *record, command = _random_copy(random, engine, base, RACY_BYTES, part)
    moved = [word("slli", SCRATCH, THREAD, i=part.bit_length() - 1)]
    moved += [word("add", register, register, SCRATCH) for register in (_RECORD, _RECORD + 1)]
    return [*record, *moved, command, _wait(engine)]
