"""The common instructions, each prepared once as a function without arguments.

With few warps, the time goes to Python and to the start of each NumPy call, not to the lanes. So
these functions hold views of whole registers, and make as few calls as they can. They take only the
plain cases: at a fault, a divergent branch or a NaN they give up before they have changed anything,
and `Executor` runs the instruction. The tools and the lock-step checker use that alone.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from warploom.arch.config import WARP_SIZE
from warploom.arch.isa import Immediate
from warploom.arch.operations import ControlOp, FmaOp, IntOp, MemoryOp, Rounding
from warploom.refmodels.arith.floats import fused_single
from warploom.refmodels.arith.integers import function_of
from warploom.refmodels.emulator.executor import CONDITIONS, Cohort, Executor, Step
from warploom.refmodels.emulator.warps import READY, Words, source_lane

#: The functions compute the lanes of all warps. That pays unless this many stand elsewhere.
_MOST_IDLE_WARPS = 64

Run = Callable[[], int | None]
"""Returns the next PC, or None if it has given up."""

_FLOATS: dict[FmaOp, Callable[..., Any]] = {
    FmaOp.ADD: np.add,
    FmaOp.SUB: np.subtract,
    FmaOp.MUL: np.multiply,
    FmaOp.MADD: fused_single,
}
_ACCESSES = (MemoryOp.LOAD, MemoryOp.LOAD_SIGNED, MemoryOp.LOAD_BOXED)
_ACCESSES += (MemoryOp.LOAD_VOLATILE, MemoryOp.STORE)
_SHUFFLES = [op for op in ControlOp if op.name.startswith("SHUFFLE")]
_TWO = np.array(2, np.uint32)  # NumPy takes an array faster than a number.


def _give_up() -> None:
    pass


class QuickExecutor(Executor):
    """An `Executor` with the same results."""

    def __init__(self, *arguments: Any) -> None:  # noqa: ANN401
        super().__init__(*arguments)
        self._flat = self.registers.reshape(len(self.registers), -1)
        self._runs: dict[int, Run] = {}
        self._seen: set[int] = set()
        self._cohort: Cohort | None = None
        self._running: Any = None  # An index that picks the running threads.
        self._written: Any = True  # A mask of the lanes that a result goes to.
        self._fewest_warps = self._warps.numbers.size - _MOST_IDLE_WARPS

    def execute(self, step: Step, cohort: Cohort) -> int | None:
        """An instruction is prepared when it is met for the second time."""
        if cohort.numbers.size < self._fewest_warps:
            return super().execute(step, cohort)
        if run := self._runs.get(step.pc):
            if cohort is not self._cohort:
                self._turn_to(cohort)
            return run() or super().execute(step, cohort)
        if step.pc in self._seen:
            self._runs[step.pc] = self._prepare(step, cohort)
        else:
            self._seen.add(step.pc)
        return super().execute(step, cohort)

    def _turn_to(self, cohort: Cohort) -> None:
        self._cohort, lanes = cohort, self._flat.shape[1]
        if cohort.full and isinstance(rows := cohort.rows, slice):
            self._running = slice(rows.start * WARP_SIZE, rows.stop * WARP_SIZE)
        else:
            self._running = cohort.threads
        if cohort.alone and cohort.lanes.size == lanes:
            self._written = True
        else:
            self._written = np.zeros(lanes, bool)
            self._written[self._running] = True

    def _prepare(self, step: Step, cohort: Cohort) -> Run:
        row, sources = step.instruction, [self._flat[number] for number in step.sources]
        if row.op is ControlOp.JAL and step.results == [0]:
            return lambda: (step.pc + step.constant) % 2**32
        if 0 in step.results or row.immediate is Immediate.U:
            return _give_up
        if isinstance(row.op, IntOp):
            return self._integer(step, row.op, sources)
        if isinstance(row.op, FmaOp) and row.op in _FLOATS:
            is_plain = not row.half and step.rounding is Rounding.NEAREST_EVEN
            return self._float(step, _FLOATS[row.op], sources) if is_plain else _give_up
        if isinstance(row.op, ControlOp) and row.op in CONDITIONS:
            return self._branch(step, row.op, sources)
        if isinstance(row.op, ControlOp) and row.op in _SHUFFLES:
            return self._shuffle(step, row.op)
        if row.op in _ACCESSES and row.size >= 4:
            return self._words(step, sources, int(sources[0][cohort.threads[0]]))
        return _give_up

    def _integer(self, step: Step, op: IntOp, sources: list[Words]) -> Run:
        (function, count), result = function_of(op), self._flat[step.results[0]]
        if step.instruction.immediate is not Immediate.NONE:
            sources.append(np.array(step.constant, np.uint32))
        operands, following = [*sources, self._flat[0], self._flat[0]][:count], step.following

        def run() -> int:
            values = function(*operands)
            if self._written is True:
                result[...] = values
            else:
                np.copyto(result, values, "unsafe", self._written)
            return following

        return run

    def _float(self, step: Step, function: Callable[..., Any], sources: list[Words]) -> Run:
        result, following = self._flat[step.results[0]].view(np.float32), step.following
        operands = [source.view(np.float32) for source in sources]

        def run() -> int | None:
            values, running = function(*operands), self._running
            if np.count_nonzero(np.isnan(picked := values[running])):
                return None
            result[running] = picked
            return following

        return run

    def _branch(self, step: Step, op: ControlOp, sources: list[Words]) -> Run:
        (condition, dtype), target = CONDITIONS[op], (step.pc + step.constant) % 2**32
        a, b = (source.view(dtype) for source in sources)

        def run() -> int | None:
            taken = condition(a, b)[self._running]
            count = np.count_nonzero(taken)
            return target if count == taken.size else None if count else step.following

        return run

    def _shuffle(self, step: Step, op: ControlOp) -> Run:
        """Whole warps that name all their threads have nobody to wait for."""
        values, selectors, members = (self.registers[number] for number in step.sources)
        result, state = self.registers[step.results[0]], self._warps.state

        def run() -> int | None:
            assert self._cohort is not None
            rows = self._cohort.rows
            if not self._cohort.full or np.count_nonzero(~members[rows]):
                return None
            if np.count_nonzero(state[rows] != READY):
                return None
            result[rows] = np.take_along_axis(
                values[rows], source_lane(op, selectors[rows]), axis=1
            )
            return step.following

        return run

    def _words(self, step: Step, sources: list[Words], base: int) -> Run:
        """A load or store of whole words, in the window that ``base`` leads to now."""
        address = (base + step.constant) % 2**32
        if not (window := self._memory.window_of_words(address, step.instruction.size)):
            return _give_up
        start, store, blocks = window
        (bases, *data), results = sources, [self._flat[number] for number in step.results]
        shift = np.array((step.constant - start) % 2**32, np.uint32)
        low_bits = np.array(step.instruction.size - 1, np.uint32)
        words = [store[..., n:] for n in range(step.instruction.size // 4)]
        pairs, is_load = list(zip(words, results or data, strict=True)), bool(results)

        def run() -> int | None:
            running = self._running
            offsets = bases[running] + shift
            if np.count_nonzero(offsets & low_bits):
                return None
            index = (offsets >> _TWO).astype(np.intp)
            index = index if blocks is None else (blocks[running], index)
            try:  # The window holds only whole accesses, so the first word decides.
                for memory, register in pairs:
                    if is_load:
                        register[running] = memory[index]
                    else:
                        memory[index] = register[running]
            except IndexError:
                return None
            return step.following

        return run
