"""One launch: its blocks, and the order in which their warps run.

Hundreds of warps are resident at once. Those at the lowest PC run together, which keeps them in
step, so that one NumPy call serves them all. Warps that keep polling memory, or just keep running,
are set aside until the others have had a turn, so a lock between them is always released.
"""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.isa import REGISTER_STEP, SHORT_REGISTERS, Csr
from warploom.arch.occupancy import most_registers
from warploom.arch.operations import ControlOp
from warploom.arch.registers import RECIPROCAL_SHIFT, Fault
from warploom.refmodels.emulator.engines import Engines
from warploom.refmodels.emulator.executor import Cohort, Executor, Step
from warploom.refmodels.emulator.halt import Halt
from warploom.refmodels.emulator.memory import AddressSpace, Bytes
from warploom.refmodels.emulator.warps import EXITED, NOWHERE, Rows, Warps, Words, as_bits

_RESIDENT_WARPS = 512
_LOCAL_BYTES = 32 << 20
_TURN = 4096  # Instructions; an atomic or a volatile load counts as _POLL of them.
_POLL = 256
_LONGEST_TICK = 1 << 14  # The clock runs faster the more often it is read, up to this much a read.


class Grid:
    """The state of a launch. A *slot* holds one block at a time."""

    runs_freely = True  # Whether the time that it takes says how long the rest will.

    def __init__(
        self,
        config: Config,
        dram: Bytes,
        memory_end: int,
        packet: dict[str, int],
        executor: type[Executor] = Executor,
    ) -> None:
        self.packet, self._cores = packet, config.cores
        self.shape = packet["grid_x"], packet["grid_y"], packet["grid_z"]
        self.per_block = -(-packet["threads"] // WARP_SIZE)
        shared, accumulators = packet["shared_bytes"], packet["accumulator_bytes"]
        fits = shared <= config.shared_bytes and accumulators <= config.accumulator_bytes
        registers = packet["registers"] or SHORT_REGISTERS
        fits &= registers <= most_registers(config) and registers % REGISTER_STEP == 0
        fits &= registers * self.per_block <= config.warp_registers
        if 0 in self.shape or not 0 < packet["threads"] <= config.max_block_threads or not fits:
            raise Halt(Fault.BAD_LAUNCH)

        # Never fewer than the hardware holds: blocks may count on running side by side.
        slots = min(_RESIDENT_WARPS // self.per_block, _LOCAL_BYTES // (shared + accumulators + 1))
        slots = max(slots, config.cores * min(config.blocks, config.warps // self.per_block))
        slots = min(slots, math.prod(self.shape))
        self.warps = Warps(slots, self.per_block)
        self.memory = AddressSpace(config, dram, memory_end, packet, slots)
        self.engines = Engines(self.memory, self.per_block, config)
        self.executor = executor(
            self.warps, self.memory, self.engines, self._read_csr, registers, config
        )
        self.occupied = np.zeros(slots, bool)
        self.block_index = np.zeros((3, slots * self.per_block, 1), np.uint32)
        self.counts: Counter[str] = Counter()
        self.on_progress: Callable[[int], None] | None = None  # Hears how many blocks have ended.
        self._thread = np.tile(np.arange(self.per_block * WARP_SIZE), slots).reshape(-1, WARP_SIZE)
        self._constants = self._constant_csrs()

    @np.errstate(all="ignore")
    def run(self, limit: int) -> None:
        """Run to the end, or until ``limit`` warp instructions have been issued."""
        warps, total = self.warps, math.prod(self.shape)
        spent = np.zeros(warps.numbers.size, np.int64)  # Of each warp's turn.
        while True:
            pcs = np.where(spent < _TURN, warps.group_pc, NOWHERE)
            if (pc := int(pcs.min())) == NOWHERE:
                spent[:] = 0
                free = np.flatnonzero(~self.occupied)[: total - self.counts["blocks"]]
                numbers = self.counts["blocks"] + np.arange(free.size)
                self.start_blocks(free, np.array(np.unravel_index(numbers, self.shape, order="F")))
                if not self.occupied.any():
                    return
                continue
            if self.counts["issued"] >= limit:
                raise Halt(Fault.TIMEOUT)
            if self.on_progress:
                self.on_progress(self.counts["blocks"] - int(np.count_nonzero(self.occupied)))
            cohort = Cohort(warps, np.flatnonzero(pcs == pc))
            pcs[cohort.rows] = NOWHERE
            allowed = min(_TURN, -(-(limit - self.counts["issued"]) // cohort.numbers.size))
            spent[cohort.rows] += self.advance(cohort, pc, allowed, int(pcs.min()))

    def start_blocks(self, slots: NDArray[np.intp], indices: NDArray[np.intp]) -> None:
        """Start blocks in free ``slots``. ``indices`` has a row for each of x, y and z."""
        if slots.size:
            rows = (slots[:, None] * self.per_block + np.arange(self.per_block)).reshape(-1)
            self.block_index[:, rows, 0] = np.repeat(indices, self.per_block, axis=1)
            self.occupied[slots] = True
            self.counts["blocks"] += slots.size
            self.memory.clear(slots)
            self.warps.start(
                rows, self._thread[rows] < self.packet["threads"], self.packet["entry"]
            )

    def advance(self, cohort: Cohort, pc: int, allowed: int, others_at: int = NOWHERE) -> int:
        """Run ``cohort`` while it stays together and below ``others_at``; return what it spent."""
        warps, executor = self.warps, self.executor
        stop, spent, issued = min(others_at, warps.next_join(cohort.rows)), 0, 0
        is_divided = warps.divided[cohort.rows].any()  # Only then is there anyone to yield to.
        try:
            while True:
                step = executor.fetch(pc, cohort)
                if is_divided and step.closes_loop and warps.yield_if_spinning(cohort.rows):
                    self.settle(cohort, step, pc)
                    return spent
                issued += 1
                following = executor.execute(step, cohort)
                spent += _POLL if step.polls else 1
                if is_divided and step.polls:
                    warps.count_poll(cohort.rows)
                if following is None or following >= stop or spent >= allowed:
                    self.settle(cohort, step, following)
                    return spent
                pc = following
        except Halt as halt:
            halt.pc = pc if halt.pc is None else halt.pc
            raise
        finally:
            self.counts["issued"] += issued * cohort.numbers.size
            self.counts["thread_instructions"] += issued * cohort.size

    def settle(self, cohort: Cohort, last: Step, following: int | None) -> None:
        """After a cohort's ``last`` instruction: regroup, open barriers, and retire blocks."""
        warps = self.warps
        if following is not None:
            warps.move(cohort.rows, cohort.lanes, following)
        warps.regroup(cohort.rows)
        if last.instruction.op in (ControlOp.BARRIER, ControlOp.EXIT):
            warps.open_barriers()
        if last.instruction.op is ControlOp.EXIT:
            ended = warps.state.reshape(self.occupied.size, -1).min(axis=1) == EXITED
            for slot in np.flatnonzero(ended & self.occupied).tolist():
                self.engines.drain(slot)
                self.executor.copies.forget(
                    range(slot * self.per_block, (slot + 1) * self.per_block)
                )
            self.occupied &= ~ended

    def _constant_csrs(self) -> dict[Csr, Words | int]:
        packet, thread = self.packet, self._thread
        line = thread * packet["over_x"] >> RECIPROCAL_SHIFT
        plane = thread * packet["over_xy"] >> RECIPROCAL_SHIFT
        slot = self.warps.numbers[:, None] // self.per_block
        varying = {
            Csr.THREAD_X: thread - line * packet["block_x"],
            Csr.THREAD_Y: line - plane * packet["block_y"],
            Csr.THREAD_Z: plane,
            Csr.LANE: thread % WARP_SIZE,
            Csr.WARP: thread // WARP_SIZE,
            Csr.CORE: slot % self._cores,
        }
        values: dict[Csr, Words | int] = {csr: v.astype(np.uint32) for csr, v in varying.items()}
        for n, axis in enumerate("XYZ"):
            values[Csr[f"BLOCK_{axis}"]] = self.block_index[n]  # A view, which follows the slots.
            values[Csr[f"BLOCK_DIM_{axis}"]] = packet[f"block_{axis.lower()}"]
            values[Csr[f"GRID_DIM_{axis}"]] = self.shape[n]
        for csr in (Csr.ARGUMENTS, Csr.SHARED_BYTES, Csr.ACCUMULATOR_BYTES):
            values[csr] = packet[csr.name.lower()]
        return values

    def _read_csr(self, csr: Csr, rows: Rows) -> Words | int:
        if csr is Csr.ACTIVE_MASK:
            return as_bits(self.warps.group[rows])[:, None]
        if csr is Csr.CLOCK:  # There is no time, but a loop that waits for some has to end soon.
            self.counts["clock"] += min(16 + self.counts["clock"] // 32, _LONGEST_TICK)
            return (self.counts["issued"] + self.counts["clock"]) % 2**32
        value = self._constants[csr]
        return value if isinstance(value, int) else value[rows]
