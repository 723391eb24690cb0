"""Tensor and copy commands.

A command runs as late as it may: when a warp waits for it, or its block ends. Until then its
destination holds poison. So a kernel that reads a tile too early, or changes a source too soon,
goes wrong here every time, where the hardware would often forgive it.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import as_strided

from warploom.arch.address_map import ACCUMULATOR_BASE, GLOBAL_BASE, SHARED_BASE, WINDOW_SHIFT
from warploom.arch.commands import COPY, COPY_LIMIT, MMA
from warploom.arch.config import Config
from warploom.arch.operations import Engine, MemoryOp, MmaFormat, array_formats
from warploom.arch.registers import Fault
from warploom.refmodels.arith import mma
from warploom.refmodels.emulator.halt import Halt
from warploom.refmodels.emulator.memory import AddressSpace, Bytes, poisoned

_TYPES = {
    MmaFormat.FP16: (np.dtype(np.float16), np.dtype(np.float32)),
    MmaFormat.BF16: (np.dtype(bfloat16), np.dtype(np.float32)),
    MmaFormat.TF32: (np.dtype(np.float32), np.dtype(np.float32)),
    MmaFormat.INT8: (np.dtype(np.int8), np.dtype(np.int32)),
}


@dataclass
class _Command:
    row: int
    destination: Bytes
    result: Callable[[], Bytes]
    hidden: Bytes = field(init=False)  # What the poison covers.

    def poison(self) -> None:
        self.hidden = self.destination.copy()
        width = self.destination.shape[1]
        self.destination[:] = poisoned(width + -width % 4)[:width]


class Engines:
    """The open commands of each block, in a queue for each engine."""

    def __init__(self, memory: AddressSpace, warps_per_block: int, config: Config) -> None:
        self._memory, self._per_block, self._config = memory, warps_per_block, config
        self._queues: dict[tuple[int, Engine], list[_Command]] = defaultdict(list)
        self.tensor_commands = 0

    def submit(self, op: MemoryOp, row: int, lane: int, record: int) -> None:
        """Check and queue the command of one thread."""
        try:
            command = self._mma(row, record) if op is MemoryOp.MMA else self._copy(op, row, record)
        except Halt as halt:
            halt.row, halt.lane = row, lane
            raise
        if command:
            engine = {MemoryOp.MMA: Engine.TENSOR, MemoryOp.COPY_IN: Engine.LOAD}.get(op)
            self._queues[row // self._per_block, engine or Engine.STORE].append(command)
            self.tensor_commands += op is MemoryOp.MMA
            command.poison()

    def wait(self, row: int, engine: int, still_open: int) -> None:
        """Run commands until at most ``still_open`` of the warp's are left on the engine."""
        if engine < len(Engine):
            queue = self._queues.get((row // self._per_block, Engine(engine)), [])
            own = [n for n, command in enumerate(queue) if command.row == row]
            if len(own) > still_open:
                _run(queue, own[-1 - still_open] + 1)

    def drain(self, block: int) -> None:
        """Run what a block that has ended left open."""
        for engine in Engine if self._queues else []:
            queue = self._queues.pop((block, engine), [])
            _run(queue, len(queue))

    def _mma(self, row: int, record: int) -> _Command | None:
        fields = MMA.unpack(record)
        m, n, k = fields["m"], fields["n"], fields["k"]
        if 0 in (m, n, k):
            return None
        format, unsigned = MmaFormat(fields["format"]), fields["unsigned_a"] | fields["unsigned_b"]
        unsigned_float = unsigned and format is not MmaFormat.INT8
        if format not in array_formats(self._config.bf16) or unsigned_float:
            raise Halt(Fault.ILLEGAL_INSTRUCTION)
        signed, wide = _TYPES[format]

        def operand(name: str, rows: int, columns: int) -> Callable[[], np.ndarray]:
            narrow = np.dtype(np.uint8) if fields[f"unsigned_{name}"] else signed
            flipped = fields[f"transpose_{name}"]
            rows, columns = (columns, rows) if flipped else (rows, columns)
            shape = fields[f"{name}_pitch"], rows, columns * narrow.itemsize
            tile = self._local(row, SHARED_BASE, fields[name], *shape)
            return lambda: tile.copy().view(narrow).T if flipped else tile.copy().view(narrow)

        a, b = operand("a", m, k), operand("b", k, n)
        d = self._local(row, ACCUMULATOR_BASE, fields["d"], fields["d_pitch"], m, 4 * n)

        def result() -> Bytes:
            start = d.copy().view(wide) if fields["accumulate"] else None
            return np.ascontiguousarray(mma(a(), b(), start, self._config.numerics)).view(np.uint8)

        return _Command(row, d, result)

    def _copy(self, op: MemoryOp, row: int, record: int) -> _Command | None:
        fields = COPY.unpack(record)
        address, pitch = fields["local"], fields["local_pitch"]
        rows, width = fields["rows"], fields["row_bytes"]
        if 0 in (rows, width):
            return None
        in_accumulators = address >> WINDOW_SHIFT == ACCUMULATOR_BASE >> WINDOW_SHIFT
        if in_accumulators and width % 4:
            raise Halt(Fault.MISALIGNED, address=address)
        base = ACCUMULATOR_BASE if in_accumulators else SHARED_BASE
        local = self._local(row, base, address, pitch, rows, width)
        if max(pitch, rows, width) >= COPY_LIMIT:
            raise Halt(Fault.OUTSIDE_MEMORY, address=address)
        window = self._memory.global_range
        store = self._memory.dram[window.start - GLOBAL_BASE : window.stop - GLOBAL_BASE]
        remote = _tile(store, window.start, fields["remote"], fields["remote_pitch"], rows, width)
        source, destination = (remote, local) if op is MemoryOp.COPY_IN else (local, remote)
        return _Command(row, destination, lambda: source)

    def _local(self, row: int, base: int, address: int, pitch: int, rows: int, width: int) -> Bytes:
        if (address | pitch) % 4:
            raise Halt(Fault.MISALIGNED, address=address)
        store = self._memory.local[base][row // self._per_block]
        return _tile(store, base, address, pitch, rows, width)


def _tile(store: Bytes, base: int, address: int, pitch: int, rows: int, width: int) -> Bytes:
    """A view of ``rows`` rows of ``width`` bytes in ``store``, which starts at address ``base``."""
    offset = address - base
    if offset < 0 or offset + (rows - 1) * pitch + width > store.size:
        raise Halt(Fault.OUTSIDE_MEMORY, address=address)
    return as_strided(store[offset:], (rows, width), (pitch, 1))


def _run(queue: list[_Command], count: int) -> None:
    """An engine sees its own earlier results, so its poison is lifted while it works."""
    for command in reversed(queue):
        command.destination[:] = command.hidden
    for command in queue[:count]:
        command.destination[:] = command.result()
    del queue[:count]
    for command in queue:
        command.poison()
