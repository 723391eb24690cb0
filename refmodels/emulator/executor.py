"""What each instruction does, to the groups of all the warps that stand at it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from warploom.arch import isa
from warploom.arch.address_map import GLOBAL_BASE, SHARED_BASE
from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.fragments import PRODUCTS
from warploom.arch.isa import Csr, Immediate, Instruction
from warploom.arch.operations import (
    COPY_GROUPS,
    ControlOp,
    IndexOp,
    MatrixOp,
    MemoryOp,
    Rounding,
    Unit,
)
from warploom.arch.registers import Fault
from warploom.refmodels.arith import evaluate
from warploom.refmodels.emulator import fragments
from warploom.refmodels.emulator.async_copies import AsyncCopies
from warploom.refmodels.emulator.engines import Engines
from warploom.refmodels.emulator.halt import Halt
from warploom.refmodels.emulator.memory import POISON, AddressSpace
from warploom.refmodels.emulator.warps import AT_BARRIER, EXITED, Lanes, Rows, Warps, Words

CONDITIONS = {
    ControlOp.BEQ: (np.equal, np.uint32),
    ControlOp.BNE: (np.not_equal, np.uint32),
    ControlOp.BLT: (np.less, np.int32),
    ControlOp.BGE: (np.greater_equal, np.int32),
    ControlOp.BLTU: (np.less, np.uint32),
    ControlOp.BGEU: (np.greater_equal, np.uint32),
}
_FAULTS = {ControlOp.TRAP: Fault.TRAP, ControlOp.ASSERT: Fault.ASSERTION}
_COMMANDS = (MemoryOp.MMA, MemoryOp.COPY_IN, MemoryOp.COPY_OUT)


@dataclass(frozen=True, slots=True)
class Step:
    """A decoded instruction at one PC. ``constant`` is its immediate, modulo 2^32."""

    pc: int
    word: int
    instruction: Instruction
    unit: Unit
    polls: bool
    closes_loop: bool
    following: int  # The PC of the next instruction.
    sources: list[int]
    results: list[int]
    constant: int
    rounding: Rounding


@lru_cache(1 << 16)  # A short launch would spend most of its time here.
def _decoded(pc: int, word: int) -> tuple[Step | None, int]:
    """The instruction, if the word is one, and how many registers a thread must have for it."""
    if not (row := isa.decode(word)):
        return None, 0
    sources, results = ([r.number(word) for r in side] for side in (row.sources, row.results))
    constant = (isa.immediate(row.immediate, word) + pc * row.pc_relative) % 2**32
    flow = row.polls, isa.closes_loop(row, word), pc + isa.length(word)
    step = Step(pc, word, row, row.unit, *flow, sources, results, constant, isa.rounding(row, word))
    return step, isa.registers_needed(row, word)


class Cohort:
    """The groups of some warps that stand at the same PC, and so can run as one."""

    def __init__(self, warps: Warps, numbers: NDArray[np.intp], lanes: Lanes | None = None) -> None:
        first, last = int(numbers[0]), int(numbers[-1])
        self.numbers = numbers
        self.rows: Rows = slice(first, last + 1) if last - first < numbers.size else numbers
        self.lanes: Lanes = warps.group[self.rows].copy() if lanes is None else lanes
        self.size = int(np.count_nonzero(self.lanes))
        self.full = self.size == self.lanes.size
        # No live thread stands aside, so a result may go to all lanes.
        self.alone = self.full or self.size == np.count_nonzero(warps.state[self.rows] != EXITED)

    @cached_property
    def positions(self) -> NDArray[np.intp]:
        """Where the running threads are among all lanes of these warps."""
        return np.flatnonzero(self.lanes)

    @cached_property
    def threads(self) -> NDArray[np.intp]:
        """The numbers of the running threads."""
        return self.numbers[self.positions // WARP_SIZE] * WARP_SIZE + self.positions % WARP_SIZE

    def pick(self, values: np.ndarray) -> np.ndarray:
        """Of a value for each lane, those of the running threads."""
        return values.reshape(-1) if self.full else values.take(self.positions)

    def spread(self, values: Words) -> Words:
        """The reverse of ``pick``."""
        if self.full:
            return values.reshape(self.lanes.shape)
        spread = np.zeros(self.lanes.shape, np.uint32)
        spread.put(self.positions, values)
        return spread

    def halt(self, kind: Fault, address: int = 0) -> Halt:
        """A fault of the first running thread."""
        return Halt(kind, *divmod(int(self.threads[0]), WARP_SIZE), address)


class Executor:
    """The registers of all threads, and the instructions that change them and memory."""

    def __init__(
        self,
        warps: Warps,
        memory: AddressSpace,
        engines: Engines,
        read_csr: Callable[[Csr, Rows], Words | int],
        registers: int,
        config: Config,
    ) -> None:
        self.copies = AsyncCopies(memory)
        self._numerics, self._lacking = config.numerics, isa.lacking(config)
        self._warps, self._memory, self._engines, self._read_csr = warps, memory, engines, read_csr
        self.registers = np.full((registers, *warps.pc.shape), POISON, np.uint32)
        self.registers[0] = 0
        self._steps: dict[int, Step] = {}

    def fetch(self, pc: int, cohort: Cohort) -> Step:
        """The instruction at ``pc``."""
        if step := self._steps.get(pc):
            return step
        if pc % 4 or pc not in self._memory.global_range:
            raise cohort.halt(Fault.MISALIGNED if pc % 4 else Fault.OUTSIDE_MEMORY, pc)
        word = isa.word_at(self._memory.dram.data, pc - GLOBAL_BASE)
        step, registers = _decoded(pc, word)
        if not step or step.instruction.name in self._lacking or registers > len(self.registers):
            raise cohort.halt(Fault.ILLEGAL_INSTRUCTION)
        self._steps[pc] = step
        return step

    def execute(self, step: Step, cohort: Cohort) -> int | None:
        """Run ``step``. Return the next PC, or None if it has moved the threads by itself."""
        operands = [self.registers[number, cohort.rows] for number in step.sources]
        row = step.instruction
        if isinstance(row.op, ControlOp):
            return self._control(step, row.op, cohort, operands)
        if isinstance(row.op, MatrixOp):
            self._need_whole_warps(cohort)
            results = fragments.multiply(PRODUCTS[row.op], operands, self._numerics)
            for number, words in zip(step.results, results, strict=True):
                self._write(number, cohort, words)
        elif isinstance(row.op, MemoryOp):
            self.access(step, cohort)
        elif isinstance(row.op, IndexOp):
            self._write(step.results[0], cohort, self._read_csr(Csr(step.constant), cohort.rows))
        elif row.immediate is Immediate.U:
            self._write(step.results[0], cohort, step.constant)
        else:
            inputs = operands if row.immediate is Immediate.NONE else [*operands, step.constant]
            result = evaluate(row.op, *inputs, half=row.half, rounding=step.rounding)
            self._write(step.results[0], cohort, result)
        return step.following

    def access(self, step: Step, cohort: Cohort) -> None:
        """Run an instruction of the load/store unit."""
        row, threads = step.instruction, cohort.threads
        operands = [cohort.pick(self.registers[number, cohort.rows]) for number in step.sources]
        if row.op is MemoryOp.FENCE:
            return
        if row.op in _COMMANDS:
            assert isinstance(row.op, MemoryOp)
            for thread, words in zip(threads.tolist(), np.stack(operands, axis=1), strict=True):
                record = int.from_bytes(words.tobytes(), "little")
                self._engines.submit(row.op, thread // WARP_SIZE, thread % WARP_SIZE, record)
            return
        if row.op is MemoryOp.COMMIT:
            return self.copies.commit(cohort.numbers.tolist())
        if row.op is MemoryOp.COPY_ASYNC:
            return self.copies.start(threads, operands[0], operands[1], operands[2], row.size)
        addresses = operands[0] + np.uint32(step.constant)
        if row.op in isa.MATRIX_LOADS:
            return self._load_matrices(step, cohort, addresses)
        if row.op is MemoryOp.STORE:
            self._memory.store(threads, addresses, row.size, operands[1:])
            return
        if row.atomic is not None:
            words = self._memory.atomic(threads, addresses, row.atomic, operands[1:])
        else:
            words = self._memory.load(threads, addresses, row.size)
        if row.size < 4 and row.op is MemoryOp.LOAD_SIGNED:
            words = words.astype(f"i{row.size}").astype(np.uint32)
        elif row.size < 4 and row.op is MemoryOp.LOAD_BOXED:
            words |= 0xFFFF_0000
        for number, word in zip(step.results, words, strict=True):
            self._write(number, cohort, cohort.spread(word))

    def _need_whole_warps(self, cohort: Cohort) -> None:
        if not cohort.full:
            partial = int(cohort.lanes.all(axis=1).argmin())
            lane = int(cohort.lanes[partial].argmax())
            raise Halt(Fault.ILLEGAL_INSTRUCTION, int(cohort.numbers[partial]), lane)

    def _load_matrices(self, step: Step, cohort: Cohort, addresses: Words) -> None:
        self._need_whole_warps(cohort)
        count = len(step.results)
        namers = cohort.threads % WARP_SIZE < 8 * count
        rows = self._memory.load(cohort.threads[namers], addresses[namers], 16, SHARED_BASE)
        results = fragments.distribute(rows, count, step.instruction.op is MemoryOp.LOAD_TRANSPOSED)
        for number, words in zip(step.results, results, strict=True):
            self._write(number, cohort, words)

    def _control(
        self, step: Step, op: ControlOp, cohort: Cohort, inputs: list[Words]
    ) -> int | None:
        warps, rows, following = self._warps, cohort.rows, step.following
        target = (step.pc + step.constant) % 2**32
        if op in CONDITIONS:
            condition, view = CONDITIONS[op]
            taken = condition(inputs[0].view(view), inputs[1].view(view))
            count = np.count_nonzero(taken if cohort.full else taken & cohort.lanes)
            if count in (0, cohort.size):
                return target if count else following
            warps.move(rows, cohort.lanes, np.where(taken, np.uint32(target), np.uint32(following)))
        elif op is ControlOp.JAL:
            self._write(step.results[0], cohort, following)
            return target
        elif op is ControlOp.JALR:
            warps.move(rows, cohort.lanes, inputs[0] + np.uint32(step.constant) & ~np.uint32(1))
            self._write(step.results[0], cohort, following)
        elif op is ControlOp.WAIT and step.constant // 16 == COPY_GROUPS:
            self.copies.wait(cohort.numbers.tolist(), step.constant % 16)
            return following
        elif op is ControlOp.WAIT:
            for row in cohort.numbers.tolist():
                self._engines.wait(row, *divmod(step.constant, 16))
            return following
        elif op is ControlOp.BARRIER:
            warps.move(rows, cohort.lanes, following, AT_BARRIER)
        elif op is ControlOp.EXIT:
            warps.exit(rows)
        elif op in _FAULTS:
            raise cohort.halt(_FAULTS[op])
        else:
            finished, values = warps.rendezvous(rows, op, *inputs)
            self.write(step.results[0], rows, finished, values)
            warps.move(rows, cohort.lanes, np.where(finished, following, step.pc).astype(np.uint32))
        return None

    def _write(self, number: int, cohort: Cohort, values: Words | int) -> None:
        self.write(number, cohort.rows, None if cohort.alone else cohort.lanes, values)

    def write(self, number: int, rows: Rows, lanes: Lanes | None, values: Words | int) -> None:
        """Write a register of some lanes; None stands for all that are live."""
        if number:
            old = self.registers[number]
            old[rows] = values if lanes is None else np.where(lanes, values, old[rows])
