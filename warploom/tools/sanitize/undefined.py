"""Follows values that were loaded from memory that nothing had written.

Loading one is harmless, and compilers do it on purpose. It is a bug once the value is stored in
global memory, decides a branch or makes an address; then the line that loaded it is reported.
A variable that was never set may live in a register, and is read by its first operation.
"""

import numpy as np

from warploom.arch.address_map import STACK_BASE, STACK_TOP
from warploom.arch.config import WARP_SIZE
from warploom.arch.fragments import Product
from warploom.arch.operations import ControlOp, ConvertOp, IntOp, MemoryOp
from warploom.refmodels.emulator.executor import Cohort, Step
from warploom.refmodels.emulator.grid import Grid
from warploom.refmodels.emulator.warps import source_lane
from warploom.tools.sanitize.findings import Reporter

UNSET = 1
"""The origin of a value that was never written, until it is read. No instruction has this PC."""

_SHUFFLES = {op for op in ControlOp if op.name.startswith("SHUFFLE")}
#: With these bits in one operand, the other does not matter.
_ABSORBING = {ConvertOp.MIN: 0xFF80_0000, ConvertOp.MAX: 0x7F80_0000, IntOp.AND: 0}


class Undefined:
    """For each register and stack word of each thread: the PC of such a load, or 0."""

    def __init__(self, grid: Grid, reporter: Reporter) -> None:
        self._reporter, self._grid = reporter, grid
        self._origins = np.zeros((len(grid.executor.registers), grid.warps.pc.size), np.uint32)
        self._stack = np.zeros((0, grid.warps.pc.size), np.uint32)
        self._any = False

    def start(self, threads: np.ndarray) -> None:
        """These threads are new."""
        self._origins[:, threads], self._stack[:, threads] = 0, UNSET

    def of(self, register: int, threads: np.ndarray) -> np.ndarray:
        """The origins of a register."""
        return self._origins[register, threads]

    def define(self, register: int, threads: np.ndarray, origins: np.ndarray | int) -> None:
        """A register has been written."""
        self._any |= bool(np.any(origins))
        if register and self._any:
            self._origins[register, threads] = origins

    def stack_word(
        self, threads: np.ndarray, addresses: np.ndarray, pc: int, stored: np.ndarray | None
    ) -> np.ndarray:
        """Load or store the origins of the words at those ``addresses`` that are on a stack."""
        origins = np.zeros(threads.size, np.uint32)
        some = (addresses >= STACK_BASE) & (addresses < STACK_TOP)
        depth = (STACK_TOP - 1 - addresses[some]) // 4
        if (more := depth.max(initial=-1) + 1 - len(self._stack)) > 0:
            self._stack = np.pad(self._stack, ((0, more), (0, 0)), constant_values=UNSET)
        if stored is not None:
            self._stack[depth, threads[some]] = stored[some]
        origins[some] = self._stack[depth, threads[some]]
        return np.where(origins == UNSET, pc, origins)

    def compute(self, step: Step, cohort: Cohort) -> None:
        """Before an arithmetic instruction: its result is as undefined as its operands."""
        if self._any and step.results:
            threads = cohort.threads
            origins = self._origins[step.sources][:, threads].max(axis=0, initial=0)
            if (op := step.instruction.op) in (IntOp.CZERO_EQZ, IntOp.CZERO_NEZ):  # Half a select.
                condition = cohort.pick(self._grid.executor.registers[step.sources[1], cohort.rows])
                dropped = (condition == 0) == (op is IntOp.CZERO_EQZ)
                origins = np.where(dropped, self.of(step.sources[1], threads), origins)
            elif op is IntOp.SELECT:  # Only the condition and the operand that it picks matter.
                condition = cohort.pick(self._grid.executor.registers[step.sources[2], cohort.rows])
                yes, no, chooser = (self.of(source, threads) for source in step.sources)
                origins = np.maximum(np.where(condition != 0, yes, no), chooser)
            elif op in _ABSORBING:
                for source in step.sources:
                    values = cohort.pick(self._grid.executor.registers[source, cohort.rows])
                    origins[(values == _ABSORBING[op]) & (self.of(source, threads) == 0)] = 0
            elif isinstance(op, ControlOp) and op in _SHUFFLES:
                selectors = self._grid.executor.registers[step.sources[1], cohort.rows]
                lanes = cohort.pick(np.broadcast_to(source_lane(op, selectors), selectors.shape))
                origins = self.of(step.sources[0], threads - threads % WARP_SIZE + lanes)
            if not _is_move(step):
                origins = np.where(origins == UNSET, step.pc, origins)
            self.define(step.results[0], threads, origins)

    def distribute(self, step: Step, threads: np.ndarray, origins: np.ndarray) -> None:
        """After an ``ldmatrix``. ``origins`` has a column for each row of a matrix that it read."""
        words = origins.T.reshape(-1, len(step.results), 8, 4)  # By warp, matrix, row and word.
        if step.instruction.op is MemoryOp.LOAD_TRANSPOSED:
            pairs = np.maximum(words[:, :, 0::2], words[:, :, 1::2])
            words = pairs.swapaxes(2, 3).repeat(2, axis=2)
        for n, register in enumerate(step.results):
            self.define(register, threads, words[:, n].reshape(-1))

    def multiply(self, step: Step, product: Product, threads: np.ndarray) -> None:
        """Before a warp-level product: a sum depends on a row of A, a column of B, and itself."""
        if not self._any:
            return
        of_a, of_b, of_c = product.registers
        origins = self._origins[step.sources][:, threads].reshape(len(step.sources), -1, 8, 4)
        lines = origins.max(axis=3)  # By register, warp and line.
        columns = lines[of_a : of_a + of_b].max(axis=0).reshape(-1, 1, 4, 2)
        for n, register in enumerate(step.results):
            rows = lines[n * 2 // of_c : of_a : 2].max(axis=0)[:, :, None]
            own_columns = columns.max(axis=3) if product.half_sums else columns[..., n % 2]
            found = np.maximum(np.maximum(rows, own_columns), origins[of_a + of_b + n]).reshape(-1)
            self.define(register, threads, np.where(found == UNSET, step.pc, found))

    def use(self, step: Step, registers: list[int], threads: np.ndarray, how: str) -> None:
        """The values in these registers matter now."""
        for register in registers if self._any else []:
            origins = self.of(register, threads)
            for pc in np.unique(origins[origins != 0]).tolist():
                thread, pc = threads[np.argmax(origins == pc)], step.pc if pc == UNSET else pc
                what = (
                    f"reads memory that was never written, and {how} at"
                    f" {self._reporter.where(step.pc)}"
                )
                self._reporter.report("uninitialised", pc, thread, what)


def _is_move(step: Step) -> bool:
    name, sources = step.instruction.name, step.sources
    copies_float = name.startswith("fsgnj.") and sources[0] == sources[1]
    return copies_float or name.startswith("fmv.") or (name == "addi" and not step.constant)
