"""The emulator, led by a trace of the RTL and held against it instruction by instruction."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import WARP_SIZE, Config
from warploom.arch.disassembly import REGISTER_NAMES, disassemble
from warploom.arch.errors import Error
from warploom.arch.isa import Csr
from warploom.arch.operations import IndexOp, MemoryOp, Unit
from warploom.arch.registers import Fault
from warploom.refmodels.emulator.executor import Cohort, Executor, Step
from warploom.refmodels.emulator.grid import Grid
from warploom.refmodels.emulator.halt import Halt
from warploom.refmodels.emulator.memory import POISON, Bytes
from warploom.refmodels.emulator.warps import NOWHERE, Lanes, Rows, Words, as_bits, as_lanes
from warploom.sim.trace_file import TraceEvent

_ORDERED = (MemoryOp.STORE, MemoryOp.ATOMIC, MemoryOp.LOAD_VOLATILE)
_HISTORY = 8
_ALL_ONES = np.uint32(0xFFFF_FFFF)


class Mismatch(Error):
    """The RTL and the emulator disagree."""


class _TraceEnds(Exception):
    """A fault halted the RTL before it had finished an instruction."""


@dataclass
class _Warp:
    """A warp of the RTL: where the emulator has it, and what the trace says that it wrote."""

    name: str
    grid: Grid
    row: int
    writes: dict[int, deque[tuple[int, int, int]]]  # Cycle, mask, and all 32 words as one number.
    history: deque[TraceEvent] = field(default_factory=lambda: deque(maxlen=_HISTORY))
    cohorts: dict[int, Cohort] = field(default_factory=dict)  # By mask.
    later_lanes: int = 0  # Of an access that runs beat by beat.
    early: dict[int, tuple[int, int, int]] = field(default_factory=dict)  # What those were written.
    next_join: int = 0  # Up to this PC its group stays as it is.

    def cohort(self, mask: int) -> Cohort:
        if mask not in self.cohorts:
            lanes = as_lanes(np.array([mask], np.uint32))
            self.cohorts[mask] = Cohort(self.grid.warps, np.array([self.row]), lanes)
        return self.cohorts[mask]

    def mismatch(self, what: str) -> Mismatch:
        lines = [f"{self.name}: {what}", "  the warp's last instructions on the RTL:"]
        for cycle, _, _, issue in self.history:
            text = disassemble(issue["word"], issue["pc"])
            lines.append(f"  cycle {cycle:<8} {issue['pc']:08x}  mask {issue['mask']:08x}  {text}")
        return Mismatch("\n".join(lines))


@lru_cache(maxsize=4096)
def _mask_of(lanes: bytes) -> int:
    """The mask of lanes that are given as a byte each."""
    return int(as_bits(np.frombuffer(lanes, bool)))


@lru_cache(maxsize=4096)
def _words_of(mask: int) -> int:
    """A mask with 32 bits in place of each."""
    return int.from_bytes((as_lanes(np.array(mask, np.uint32)) * _ALL_ONES).tobytes(), "little")


class _CheckingExecutor(Executor):
    """Compares each result with the RTL's. ``warp`` and ``step`` say what is running."""

    warp: _Warp
    step: Step
    halted = False

    def write(self, number: int, rows: Rows, lanes: Lanes | None, values: Words | int) -> None:
        row = self.warp.row
        written = self._warps.group[row] if lanes is None else lanes[0]
        mask = _mask_of(written.tobytes())
        if number == 0 or not mask:
            return
        bits, cycle = self._written_by_rtl(number, mask)
        ours = np.empty(WARP_SIZE, np.uint32)
        ours[:] = values
        if int.from_bytes(ours.tobytes(), "little") & _words_of(mask) == bits:
            np.copyto(self.registers[number, row], ours, where=written)
            return
        theirs = np.frombuffer(bits.to_bytes(4 * WARP_SIZE, "little"), np.uint32)
        wrong = written & (ours != theirs) & ~self._undefined(ours)
        if wrong.any():
            lines = [f"{REGISTER_NAMES[number]}, written in cycle {cycle}, differs"]
            for lane in np.flatnonzero(wrong)[:4]:
                inputs = (f"{self.registers[n, row, lane]:08x}" for n in self.step.sources)
                values_of_lane = f"RTL {theirs[lane]:08x}, emulator {ours[lane]:08x}"
                lines.append(f"  lane {lane}: {values_of_lane}; operands {' '.join(inputs)}")
            lines.append(f"  in lanes {as_bits(wrong):08x}")
            raise self.warp.mismatch("\n".join(lines))
        super().write(number, rows, written[None], theirs)

    def _undefined(self, ours: Words) -> Lanes:
        """The lanes in which only the RTL can know the result: its value is then taken over.

        They read the clock or their core's number, or a register or memory that nothing had set.
        """
        step = self.step
        if isinstance(step.instruction.op, IndexOp):
            return np.full(WARP_SIZE, step.constant in (Csr.CLOCK, Csr.CORE))
        if step.instruction.op is MemoryOp.LOAD_TRANSPOSED:
            return (ours & 0xFFFF == POISON & 0xFFFF) | (ours >> 16 == POISON >> 16)
        if isinstance(step.instruction.op, MemoryOp):
            half = step.instruction.size == 2
            return ours & 0xFFFF == POISON & 0xFFFF if half else ours == POISON
        poisoned = self.registers[step.sources, self.warp.row] == POISON
        if step.unit is Unit.MATRIX:  # Each result depends on the registers of other threads.
            return np.full(WARP_SIZE, poisoned.any())
        return poisoned.any(axis=0)

    def _written_by_rtl(self, number: int, lanes: int) -> tuple[int, int]:
        """Lanes that take different paths to memory come back in any order."""
        warp, name = self.warp, REGISTER_NAMES[number]
        parts, (cycle, arrived, values) = warp.writes[number], warp.early.pop(number, (0, 0, 0))
        while missing := lanes & ~arrived:
            if not parts and self.halted:
                raise _TraceEnds
            if not parts:
                raise warp.mismatch(f"the RTL never wrote {name}, lanes {missing:08x}")
            cycle, part, part_values = parts.popleft()
            if part & ~(missing | warp.later_lanes) or part & arrived:
                found = f"{part:08x} of {name} in cycle {cycle}"
                raise warp.mismatch(f"the RTL wrote lanes {found}, not {missing:08x}")
            arrived, values = arrived | part, values | part_values
        if arrived != lanes:
            warp.early[number] = cycle, arrived & ~lanes, values & ~_words_of(lanes)
        return values & _words_of(lanes), cycle


class Follower:
    """Repeats, on ``dram``, the launches of ``packets`` as ``events`` show them."""

    def __init__(
        self,
        config: Config,
        dram: Bytes,
        packets: list[dict[str, int]],
        events: list[TraceEvent],
        fault: Fault,
    ) -> None:
        self.checked = 0
        self._config, self._dram, self._events, self._fault = config, dram, events, fault
        self._packets = {packet["arguments"]: packet for packet in packets}
        self._beats = [2**config.lanes - 1 << first for first in range(0, WARP_SIZE, config.lanes)]
        self._grids: dict[int, Grid] = {}
        self._slots: dict[tuple[int, ...], int] = {}
        self._warps: dict[tuple[int, int], _Warp] = {}
        self._writes = defaultdict(lambda: defaultdict(deque))
        for cycle, core, channel, fields in events:
            if channel.endswith("_write") and (part := self._part(cycle, fields)):
                self._writes[core, fields["warp"]][fields["register"]].append(part)

    def follow(self) -> None:
        """Raise Mismatch at the first difference."""
        try:
            self._follow()
        except _TraceEnds:
            return
        except Halt as halt:
            if self._fault is not halt.kind:
                what = f"{halt.kind.name} at address {halt.address:#x}, lane {halt.lane}"
                message = f"the emulator faults with {what}; the RTL with {self._fault.name}"
                raise self._current.mismatch(message) from None
            return
        if self._fault is not Fault.NONE:
            return  # Illegal instructions do not show in the trace, nor does the watchdog.
        for arguments, packet in self._packets.items():
            grid, blocks = self._grids.get(arguments), packet["grid_x"] * packet["grid_y"]
            if (
                not grid
                or grid.occupied.any()
                or grid.counts["blocks"] != blocks * packet["grid_z"]
            ):
                raise Mismatch("the RTL ended a launch of which the emulator has more to run")
        for warp in self._warps.values():
            if left := [REGISTER_NAMES[number] for number, parts in warp.writes.items() if parts]:
                raise warp.mismatch(f"the RTL wrote {', '.join(left)} once too often")

    def _follow(self) -> None:
        """A core stops at each access that needs an order, until the trace has given it one."""
        cores = range(self._config.cores)
        backlog: list[deque[TraceEvent]] = [deque() for _ in cores]
        stopped: list[Iterator[bool] | None] = [None for _ in cores]

        def run_on(core: int) -> None:
            while backlog[core] and stopped[core] is None:
                head = backlog[core].popleft()
                if head[2] == "start":
                    self._start(core, head[3])
                elif next(access := self._issue(head), False):
                    stopped[core] = access

        def order(core: int, access: Iterator[bool]) -> None:
            stopped[core] = access if next(access, False) else None

        for event in self._events:
            cycle, core, channel, _ = event
            if channel == "start" or channel == "issue":
                backlog[core].append(event)
            elif channel == "ordered":
                if (access := stopped[core]) is None:
                    raise Mismatch(f"core {core} ordered an unknown access in cycle {cycle}")
                order(core, access)
            run_on(core)
        if self._fault is not Fault.NONE:  # The access that faulted never got its order.
            for core in cores:
                while (access := stopped[core]) is not None:
                    order(core, access)
                    run_on(core)

    def _part(self, cycle: int, fields: dict[str, int]) -> tuple[int, int, int] | None:
        first = fields["beat"] * self._config.lanes
        mask = fields["mask"] % 2**self._config.lanes << first
        return (cycle, mask, fields["values"] << 32 * first & _words_of(mask)) if mask else None

    def _start(self, core: int, start: dict[str, int]) -> None:
        launch, block = start["arguments"], tuple(start[f"block_{axis}"] for axis in "xyz")
        if launch not in self._grids:
            end, packet = GLOBAL_BASE + self._dram.size, self._packets[launch]
            self._grids[launch] = Grid(self._config, self._dram, end, packet, _CheckingExecutor)
        grid = self._grids[launch]
        if (launch, *block) not in self._slots:
            self._slots[launch, *block] = slot = int(np.argmin(grid.occupied))
            grid.start_blocks(np.array([slot]), np.array(block)[:, None])
        row = self._slots[launch, *block] * grid.per_block + start["index"]
        name = f"core {core}, slot {start['warp']} (block {block}, warp {start['index']})"
        self._warps[core, start["warp"]] = _Warp(name, grid, row, self._writes[core, start["warp"]])

    def _yield_if_spinning(self, warp: _Warp) -> None:
        """The trace does not show a yield, since that is no instruction of the program."""
        grid, pc = warp.grid, int(warp.grid.warps.group_pc[warp.row])
        cohort = warp.cohort(_mask_of(grid.warps.group[warp.row].tobytes()))
        step = grid.executor.fetch(pc, cohort)
        if step.closes_loop and grid.warps.yield_if_spinning(cohort.rows):
            grid.settle(cohort, step, pc)
            warp.next_join = grid.warps.next_join(cohort.rows)

    def _issue(self, event: TraceEvent) -> Iterator[bool]:
        """Run one instruction; yield before each beat of it that must wait for its order."""
        _, core, _, issue = event
        self._current = warp = self._warps[core, issue["warp"]]
        warp.history.append(event)
        grid, executor = warp.grid, warp.grid.executor
        assert isinstance(executor, _CheckingExecutor)
        if grid.warps.has_polled_enough(warp.row):
            self._yield_if_spinning(warp)
        pc, mask = (
            int(grid.warps.group_pc[warp.row]),
            _mask_of(grid.warps.group[warp.row].tobytes()),
        )
        if (pc, mask) != (issue["pc"], issue["mask"]):
            runs = "has no thread ready" if pc == NOWHERE else f"runs {pc:08x} with mask {mask:08x}"
            raise warp.mismatch(f"in place of the last instruction below, the emulator {runs}")
        cohort = warp.cohort(mask)
        step = executor.fetch(pc, cohort)
        if step.word != issue["word"]:
            raise warp.mismatch(f"memory holds another instruction: {disassemble(step.word, pc)}")

        executor.halted = self._fault is not Fault.NONE
        executor.warp, executor.step, following = warp, step, step.following
        if step.unit is Unit.MEMORY and step.instruction.op in _ORDERED:
            far = executor.registers[step.sources[0], warp.row] + np.uint32(step.constant)
            far, warp.later_lanes = _mask_of((far >= GLOBAL_BASE).tobytes()) & mask, mask
            for beat in self._beats if far else [mask]:
                warp.later_lanes &= ~beat
                if far & beat:
                    yield True
                    self._current, executor.warp, executor.step = warp, warp, step
                if mask & beat:
                    executor.access(step, warp.cohort(mask & beat))
        else:
            following = executor.execute(step, cohort)
        if step.polls:
            grid.warps.count_poll(cohort.rows)
        if following is None or following >= warp.next_join:
            grid.settle(cohort, step, following)
            waits = grid.warps.group_pc[warp.row] == NOWHERE  # Another warp will regroup it.
            warp.next_join = 0 if waits else grid.warps.next_join(cohort.rows)
        else:
            grid.warps.group_pc[warp.row] = following
        self.checked += 1
