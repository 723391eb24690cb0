"""The emulator as the host sees it: the registers and command queues of the hardware."""

import mmap
import os
import tempfile
import weakref
from collections import Counter

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import LINE_BYTES, Config
from warploom.arch.counters import COUNTERS
from warploom.arch.progress import LISTENER
from warploom.arch.registers import (
    COUNTER_BASE,
    MAGIC,
    PACKET,
    PLACE,
    QUEUE_BASE,
    QUEUE_STRIDE,
    RING_PACKETS,
    Control,
    Fault,
    QueueRegister,
    Register,
    Status,
    WarpState,
)
from warploom.refmodels.emulator.grid import Grid
from warploom.refmodels.emulator.halt import Halt
from warploom.refmodels.emulator.memory import Bytes
from warploom.refmodels.emulator.quick import QuickExecutor
from warploom.refmodels.emulator.warps import AT_BARRIER, EXITED, as_bits


def read_packet(dram: Bytes, ring: int, number: int) -> dict[str, int]:
    """The fields of packet ``number`` of the queue whose ring is at address ``ring``."""
    start = ring - GLOBAL_BASE + number % RING_PACKETS * LINE_BYTES
    return PACKET.unpack(int.from_bytes(dram[start : start + LINE_BYTES].tobytes(), "little"))


def _sparse_file(size: int) -> int:
    """Pages that nothing has touched take no memory."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("warploom-dram")
    else:
        descriptor, path = tempfile.mkstemp()
        os.unlink(path)
    os.ftruncate(descriptor, size)
    return descriptor


class Emulator:
    """A ``Port`` to an emulated GPU. Launches run while the host waits or idles.

    It has no time: MAX_CYCLES and the counter ``cycles`` count warp instructions, and counters of
    stalls, caches and DRAM stay at zero.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self.dram_descriptor = _sparse_file(config.dram_bytes)
        """The file that holds DRAM, for another process to map."""
        self._release = weakref.finalize(self, os.close, self.dram_descriptor)
        self.dram: Bytes = np.frombuffer(mmap.mmap(self.dram_descriptor, 0), np.uint8)
        self._base = 0
        self._reset()

    def read(self, address: int) -> int:
        """Read a register."""
        if address == Register.IDENTITY:
            return MAGIC
        if address == Register.MEMORY_BASE:
            return self._base
        if address == Register.STATUS:
            if self._registers[Register.FAULT_KIND]:
                return Status.READY | Status.FAULT
            return Status.READY | (Status.DONE if self._busy_queue() is None else 0)
        if Register.WARP_STATE <= address <= Register.WARP_THREAD_PC:
            return self._selected_warp().get(address, 0)
        if 0 <= (number := (address - COUNTER_BASE) // 8) < len(COUNTERS):
            name = COUNTERS[number].name
            count = self._counts["issued" if name in ("cycles", "busy_cycles") else name]
            return count >> 8 * (address % 8) & 0xFFFF_FFFF
        return self._registers[address]

    def write(self, address: int, value: int) -> None:
        """Write a register."""
        if address == Register.MEMORY_BASE:
            self._base = value - value % LINE_BYTES
        elif address != Register.CONTROL:
            self._registers[address] = value
        elif value & Control.RESET:
            self._reset()

    def wait_for_interrupt(self) -> None:
        """Run every launch that has been submitted, up to the first fault."""
        while not self._registers[Register.FAULT_KIND] and self._busy_queue() is not None:
            self.idle(1)

    def idle(self, cycles: int) -> None:
        """Run one launch, if there is any."""
        registers = self._registers
        limit = registers[Register.MAX_CYCLES] | registers[Register.MAX_CYCLES_HIGH] << 32
        if not registers[Register.FAULT_KIND] and (queue := self._busy_queue()) is not None:
            head = registers[queue + QueueRegister.HEAD]
            packet = read_packet(
                self.dram[self._base :], registers[queue + QueueRegister.RING], head
            )
            grid = None
            try:
                grid = self._make_grid(registers[Register.MEMORY_END], packet)
                if grid.runs_freely and (listener := LISTENER.get()):
                    grid.on_progress = lambda ended: listener(self._counts["blocks"] + ended, True)
                grid.run(limit or 1 << 64)
                registers[queue + QueueRegister.HEAD] = (head + 1) % 2**32
                self._counts["launches"] += 1
            except Halt as halt:
                self._record(halt, grid)
            if grid:
                self._counts.update(grid.counts, tensor_commands=grid.engines.tensor_commands)

    def close(self) -> None:
        """Let go of the memory."""
        self.dram, self._halted = np.empty(0, np.uint8), None
        self._release()

    def _make_grid(self, memory_end: int, packet: dict[str, int]) -> Grid:
        """The sanitizer and the debugger have grids of their own."""
        return Grid(self._config, self.dram[self._base :], memory_end, packet, QuickExecutor)

    def _reset(self) -> None:
        self._registers: Counter[int] = Counter()
        self._counts: Counter[str] = Counter()
        self._halted: Grid | None = None
        self._shown: list[int] = []

    def _busy_queue(self) -> int | None:
        registers = self._registers
        for base in range(
            QUEUE_BASE, QUEUE_BASE + QUEUE_STRIDE * self._config.queues, QUEUE_STRIDE
        ):
            if registers[base + QueueRegister.HEAD] != registers[base + QueueRegister.TAIL]:
                return base
        return None

    def _record(self, halt: Halt, grid: Grid | None) -> None:
        """More warps are resident than the registers can name: the faulting one comes first."""
        self._registers[Register.FAULT_KIND] = halt.kind.value
        self._registers[Register.FAULT_PLACE] = PLACE.pack(lane=halt.lane)
        self._registers[Register.FAULT_PC] = halt.pc or 0
        self._registers[Register.FAULT_ADDRESS] = halt.address
        self._halted = grid
        if grid:
            live = np.flatnonzero(grid.warps.state.min(axis=1) != EXITED).tolist()
            self._shown = sorted(live, key=lambda r: halt.kind is Fault.TIMEOUT or r != halt.row)

    def _selected_warp(self) -> dict[int, int]:
        place = PLACE.unpack(self._registers[Register.WARP_SELECT])
        position = place["core"] * self._config.warps + place["warp"]
        if self._halted is None or position >= len(self._shown):
            return {Register.WARP_STATE: WarpState.FREE.value}
        grid, row = self._halted, self._shown[position]
        state = grid.warps.state[row]
        doing = WarpState.AT_BARRIER if state.min() == AT_BARRIER else WarpState.RUNNING
        x, y, z = grid.block_index[:, row, 0].tolist()
        return {
            Register.WARP_STATE: doing.value,
            Register.WARP_PC: int(grid.warps.group_pc[row]) % 2**32,
            Register.WARP_ACTIVE: int(as_bits(grid.warps.group[row])),
            Register.WARP_LIVE: int(as_bits(state != EXITED)),
            Register.WARP_INDEX: row % grid.per_block,
            Register.WARP_BLOCK_X: x,
            Register.WARP_BLOCK_Y: y,
            Register.WARP_BLOCK_Z: z,
            Register.WARP_ARGUMENTS: grid.packet["arguments"],
            Register.WARP_THREAD_PC: int(grid.warps.pc[row, place["lane"]]),
        }
