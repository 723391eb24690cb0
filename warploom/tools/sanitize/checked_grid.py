"""A launch in the emulator, with every check looking on."""

import numpy as np

from warploom.arch import isa
from warploom.arch.address_map import GLOBAL_BASE, SHARED_BASE, STACK_BASE, STACK_TOP
from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.fragments import PRODUCTS
from warploom.arch.operations import (
    COPY_GROUPS,
    AtomicOp,
    ControlOp,
    Engine,
    MatrixOp,
    MemoryOp,
    MmaFormat,
    Unit,
)
from warploom.arch.registers import Fault
from warploom.compiler.unset import UNSET_BYTES, UNSET_SYMBOL
from warploom.refmodels.emulator.executor import Cohort, Step
from warploom.refmodels.emulator.grid import Grid
from warploom.refmodels.emulator.halt import Halt
from warploom.refmodels.emulator.memory import poisoned
from warploom.refmodels.emulator.warps import AT_BARRIER, EXITED, LANES
from warploom.tools.sanitize import nans
from warploom.tools.sanitize.accesses import Accesses
from warploom.tools.sanitize.allocations import Allocations
from warploom.tools.sanitize.async_copies import CheckedCopies
from warploom.tools.sanitize.findings import Finding, Reporter
from warploom.tools.sanitize.races import Races
from warploom.tools.sanitize.shadow import ATOMIC, COMPARING, PLAIN
from warploom.tools.sanitize.shared_arrays import SharedArrays
from warploom.tools.sanitize.undefined import UNSET, Undefined

_RENDEZVOUS = {op for op in ControlOp if op.name.startswith(("SHUFFLE", "BALLOT"))}
_COMMANDS = (MemoryOp.MMA, MemoryOp.COPY_IN, MemoryOp.COPY_OUT)
_FAULT_KINDS = {Fault.OUTSIDE_MEMORY: "out of bounds", Fault.DEADLOCK: "barrier misuse"}
_COMPARING = (AtomicOp.CAS, AtomicOp.CAS64)
_UNLOCKING = (AtomicOp.SWAP, *_COMPARING)


class CheckedGrid(Grid):
    """Adds to ``found``. Time goes on from ``time``, since global memory remembers earlier ones."""

    def __init__(
        self,
        config: Config,
        dram: np.ndarray,
        memory_end: int,
        packet: dict[str, int],
        allocations: Allocations,
        found: dict[object, Finding],
        time: int,
        nan: bool,
    ) -> None:
        super().__init__(config, dram, memory_end, packet)
        launch = allocations.begin(packet["arguments"])
        self._module, info = launch.kernel.module, launch.kernel.info
        self._widen_shared_memory(info.shared_gap_bytes)
        unset = self._module.binary.symbols.get(UNSET_SYMBOL)
        self._unset = (
            range(0)
            if unset is None
            else range(at := self._module.address + unset, at + UNSET_BYTES)
        )
        self._reporter = reporter = Reporter(found, launch, self)
        self.races, self._undefined = Races(self, reporter, time), Undefined(self, reporter)
        shared = SharedArrays(info.shared_arrays, launch.exact_shared_bytes + info.shared_gap_bytes)
        self._accesses = Accesses(self, allocations, self.races, reporter, shared)
        self._copies = CheckedCopies(self._accesses, self.races)
        self._seeks_nan = nan and not any(finding.kind == nans.KIND for finding in found.values())
        self._furthest = np.zeros(self.warps.pc.size, np.int64)  # The last access since a barrier.
        self._execute, self.executor.execute = self.executor.execute, self._checked

    def _widen_shared_memory(self, gap_bytes: int) -> None:
        """The gaps between a kernel's arrays count against no limit of the GPU's."""
        size = self.packet["shared_bytes"] + gap_bytes
        self.packet = self.packet | {"shared_bytes": size}
        self.memory.local[SHARED_BASE] = poisoned(self.occupied.size, size)
        self._constants = self._constant_csrs()

    def run(self, limit: int) -> None:
        """A fault is a finding too, and so is a launch that does not end."""
        try:
            super().run(limit)
        except Halt as halt:
            if halt.kind is Fault.TIMEOUT:
                row = int(self.warps.group_pc.argmin())
                thread = row * WARP_SIZE + int(self.warps.group[row].argmax())
                what = f"is still running after {limit:,} warp instructions"
                self._reporter.report("timeout", self.warps.group_pc[row], thread, what)
            else:
                cause = halt.kind.name.lower().replace("_", " ")
                what = f"faults: {cause}" + f" at {halt.address:#x}" * bool(halt.address)
                thread = halt.row * WARP_SIZE + halt.lane
                self._reporter.report(
                    _FAULT_KINDS.get(halt.kind, cause), halt.pc or 0, thread, what
                )
            raise

    def start_blocks(self, slots: np.ndarray, indices: np.ndarray) -> None:
        """Forget what the slots' last blocks did."""
        super().start_blocks(slots, indices)
        threads = np.arange(self.warps.pc.size).reshape(self.occupied.size, -1)[slots].reshape(-1)
        self.races.block[slots] = np.ravel_multi_index(tuple(indices), self.shape, order="F")
        self.races.polled_at[slots] = self._furthest[threads] = 0
        self._accesses.start(slots)
        self._undefined.start(threads)

    def settle(self, cohort: Cohort, last: Step, following: int | None) -> None:
        """Look at each barrier just before it opens."""
        occupied = self.occupied.copy()
        if last.instruction.op in (ControlOp.BARRIER, ControlOp.EXIT):
            states = self.warps.state.reshape(occupied.size, -1)
            for slot in np.flatnonzero(states.min(axis=1) == AT_BARRIER).tolist():
                self._check_barrier(slot, states[slot])
                self.races.barrier_at[slot] = self.races.time
        super().settle(cohort, last, following)
        if (ended := np.flatnonzero(occupied & ~self.occupied)).size:
            self._accesses.leave(ended)
            self._copies.forget(
                self.warps.numbers.reshape(occupied.size, -1)[ended].ravel().tolist()
            )

    def _check_barrier(self, slot: int, states: np.ndarray) -> None:
        reporter, threads = self._reporter, slot * states.size + np.arange(states.size)
        waiting, gone = threads[states == AT_BARRIER], threads[states == EXITED]
        after, each = np.unique(self.warps.pc.reshape(-1)[waiting], return_inverse=True)
        pcs = np.array([self._module.before(pc) for pc in after.tolist()])[each]
        barrier = reporter.place(pcs[0])
        for pc in np.unique(pcs).tolist():
            if reporter.place(pc) != barrier and self._module.mnemonic(pc) == "bar":
                what = (
                    "waits at this barrier, while others of its block wait at"
                    f" {reporter.where(pcs[0])}"
                )
                reporter.report("barrier misuse", pc, waiting[np.argmax(pcs == pc)], what, pcs[0])
        # Returning before a barrier is fine. Going round it and on with the kernel is not.
        for pc in np.unique(self._furthest[gone]).tolist():
            if (
                pc > pcs[0]
                and (place := reporter.place(pc))[0] == barrier[0]
                and place > barrier
                and self._module.mnemonic(pcs[0]) == "bar"
            ):
                thread = gone[np.argmax(self._furthest[gone] == pc)]
                what = (
                    "skips this barrier, at which others of its block wait, and goes on to"
                    f" {reporter.where(pc)}"
                )
                reporter.report("barrier misuse", pcs[0], thread, what)
        self._furthest[threads] = 0

    def _read(self, register: int, cohort: Cohort) -> np.ndarray:
        return cohort.pick(self.executor.registers[register, cohort.rows]).copy()

    def _checked(self, step: Step, cohort: Cohort) -> int | None:
        self.races.time += 1
        op, threads = step.instruction.op, cohort.threads
        if step.instruction.whole_warp:
            if not cohort.full:
                return self._execute(step, cohort)  # That is a fault.
            self.races.rendezvous_at[cohort.rows] = self.races.time
        if isinstance(op, MatrixOp):
            return self._multiply(step, op, cohort)
        if op is MemoryOp.COPY_ASYNC:
            return self._copy(step, cohort)
        if step.instruction.size:
            return self._access(step, cohort)
        if step.unit is Unit.CONTROL and op not in _RENDEZVOUS:
            self._undefined.use(step, step.sources, threads, "branches on it")
        self._undefined.compute(step, cohort)
        seeks_nan = self._seeks_nan and op in nans.ARITHMETIC
        operands = (
            [self._read(n, cohort) for n in step.sources]
            if seeks_nan or op in (*_COMMANDS, *_RENDEZVOUS)
            else []
        )
        following = self._execute(step, cohort)

        if seeks_nan:
            result = self._read(step.results[0], cohort)
            self._seeks_nan = not nans.check_result(self._reporter, step, threads, operands, result)
        elif op in _RENDEZVOUS:
            self.races.rendezvous_at[cohort.rows] = self.races.time
            if (absent := operands[2] >> LANES[threads % WARP_SIZE] & 1 == 0).any():
                what = f"is not in its own member mask, {operands[2][absent.argmax()]:#010x}"
                self._reporter.report("barrier misuse", step.pc, threads[absent.argmax()], what)
        elif op is MemoryOp.FENCE:
            self.races.release(threads, to_all=step.word | 1 != isa.BLOCK_FENCE)
        elif op is MemoryOp.COMMIT:
            self._copies.commit(cohort.numbers.tolist())
        elif op is ControlOp.WAIT and step.constant // 16 == COPY_GROUPS:
            self._copies.wait(cohort.numbers.tolist(), step.constant % 16)
        elif isinstance(op, MemoryOp):
            for thread, words in zip(threads.tolist(), np.stack(operands, axis=1), strict=True):
                self._accesses.submit(
                    op, step.pc, thread, int.from_bytes(words.tobytes(), "little")
                )
        elif op is ControlOp.WAIT and step.constant // 16 < len(Engine):
            self._wait(cohort, Engine(step.constant // 16), step.constant % 16)
        return following

    def _multiply(self, step: Step, op: MatrixOp, cohort: Cohort) -> int | None:
        product = PRODUCTS[op]
        self._undefined.multiply(step, product, cohort.threads)
        following = self._execute(step, cohort)
        if self._seeks_nan and product.format is not MmaFormat.INT8:
            sums = np.stack([self._read(number, cohort) for number in step.results], axis=1)
            for n, number in enumerate(step.results):  # Rows past an edge may be anything.
                sums[self._undefined.of(number, cohort.threads) != 0, n] = 0
            self._seeks_nan = not nans.check_sums(self._reporter, step, cohort.threads, sums)
        return following

    def _copy(self, step: Step, cohort: Cohort) -> int | None:
        operands = np.array([self._read(number, cohort) for number in step.sources], np.int64)
        copy = step.pc, cohort.threads, operands, step.instruction.size
        self._undefined.use(step, step.sources, cohort.threads, "makes an address of it")
        self._copies.check_bounds(*copy)
        following = self._execute(step, cohort)
        self._copies.start(*copy)
        return following

    def _wait(self, cohort: Cohort, engine: Engine, still_open: int) -> None:
        self.races.rendezvous_at[cohort.rows] = self.races.time  # It holds the whole warp.
        for row in cohort.numbers.tolist():
            for command in self._accesses.wait(row, engine, still_open):
                if self._seeks_nan and command.is_float:
                    self._seeks_nan = not nans.check_product(self._reporter, command)

    def _is_tested(self, pc: int) -> bool:
        """Whether what the load at ``pc`` reads decides the next branch, as a flag does."""
        binary, offset = self._module.binary, pc - self._module.address
        dependent: set[int] = set()
        while row := isa.decode(word := binary.word_at(offset)):
            uses = not dependent or any(each.number(word) in dependent for each in row.sources)
            if row.unit is Unit.CONTROL:
                return uses and row.immediate is isa.Immediate.B
            if uses:
                dependent.update(each.number(word) for each in row.results)
            offset += isa.length(word)
        return False

    def _access(self, step: Step, cohort: Cohort) -> int | None:
        row, races, everyone = step.instruction, self.races, cohort
        if row.whole_warp:  # Of an ldmatrix, only the threads that name a row access memory.
            cohort = Cohort(
                self.warps, cohort.numbers, cohort.lanes & (8 * len(row.results) > LANES)
            )
        threads = cohort.threads
        stores, atomic = row.op is MemoryOp.STORE, row.op is MemoryOp.ATOMIC
        first = (self._read(step.sources[0], cohort) + np.uint32(step.constant)).astype(np.int64)
        bad = self._accesses.check_bounds(
            step.pc, threads, first, row.size, "writes" if stores or atomic else "reads"
        )
        on_stack = (first >= STACK_BASE) & (first < STACK_TOP)
        self._furthest[threads[~on_stack]] = step.pc
        self._undefined.use(step, step.sources[:1], threads, "makes an address of it")
        leaves = first >= GLOBAL_BASE if stores else ~on_stack
        self._undefined.use(step, step.sources[1:], threads[leaves], "stores it")
        if step.polls:
            races.polled_at[races.slots(threads)] = races.time

        width, origins, stored = min(row.size, 4), [], []
        manner = COMPARING if row.atomic in _COMPARING else ATOMIC if atomic else PLAIN
        checked = np.where(bad | (first % row.size != 0), 0, first)
        for n in range(-(-row.size // 4)):
            data = self._read(step.sources[1 + n], cohort) if stores else None
            spilled = self._undefined.of(step.sources[1 + n], threads) if stores else None
            origins.append(self._undefined.stack_word(threads, first + 4 * n, step.pc, spilled))
            for part in self._accesses.parts(threads, checked + 4 * n):
                mine, values = threads[part.some], part.store.view(f"u{width}")
                written, index = part.shadow.written.view(f"u{width}"), part.offsets // width
                self._accesses.check_awaited(step.pc, mine, part, stores or atomic)
                blank = written[index] == 0
                source = part.shadow.origin[part.offsets[blank] // 4]
                origins[n][part.some[blank]] = np.where(source > UNSET, source, step.pc)
                now = races.accesses(
                    mine, step.pc, (1 << width) - 1 << part.offsets % 4, manner=manner
                )
                if data is not None:
                    new = data[part.some].astype(values.dtype)
                    races.check(
                        part.name, part.shadow, part.offsets // 4, now, mine, values[index] != new
                    )
                    stored.append((part, now, values, index, new))
                elif row.op is not MemoryOp.LOAD_VOLATILE:
                    races.check(
                        part.name,
                        part.shadow,
                        part.offsets // 4,
                        now,
                        mine,
                        np.ones(mine.size, bool) if atomic else None,
                    )
                elif part.name == "shared" and not self._is_tested(step.pc):
                    races.check_volatile(part.shadow, part.offsets // 4, now, mine)
                if stores or atomic:
                    written[index] = 0x01010101 >> 8 * (4 - width)
                if spilled is not None and part.name != "global":
                    blank = spilled[part.some] != 0
                    written[index[blank]] = 0
                    part.shadow.origin[part.offsets[blank] // 4] = spilled[part.some[blank]]

        following = self._execute(step, everyone)
        for part, now, values, index, new in stored:  # Two lanes of this very store may clash.
            if (lost := values[index] != new).any():
                winner = part.shadow.writer[part.offsets[lost.argmax()] // 4]
                races.report(
                    part.name,
                    now[lost.argmax()],
                    threads[part.some[lost.argmax()]],
                    "writes",
                    winner,
                    "wrote",
                )
        if row.whole_warp:
            self._undefined.distribute(step, everyone.threads, np.array(origins))
            return following
        for register, origin in zip(step.results, origins, strict=False):
            origin[(first >= self._unset.start) & (first < self._unset.stop)] = UNSET
            self._undefined.define(register, threads, origin)
        if atomic and row.atomic is not AtomicOp.SWAP and (blank := origins[0] != 0).any():
            self._reporter.report(
                "uninitialised",
                step.pc,
                threads[blank.argmax()],
                "updates memory that was never written",
            )
        if row.atomic in _UNLOCKING:
            races.release(threads)
        return following
