"""Which threads of each warp run next: the rules at the top of ``warploom.arch.isa``.

Every array has a row for each warp and, if it is two-dimensional, a column for each lane.
"""

import numpy as np
from numpy.typing import NDArray

from warploom.arch.config import WARP_SIZE
from warploom.arch.isa import YIELD_AFTER
from warploom.arch.operations import ControlOp
from warploom.arch.registers import Fault
from warploom.refmodels.emulator.halt import Halt

Rows = slice | NDArray[np.intp]
Lanes = NDArray[np.bool_]
Words = NDArray[np.uint32]

# What a thread is doing. The first three are ready, in order of rank.
RELEASED, READY, YIELDED, AT_RENDEZVOUS, AT_BARRIER, EXITED = range(6)
NOWHERE = 1 << 32
"""The PC of a warp that has no group to run."""

LANES = np.arange(WARP_SIZE, dtype=np.uint32)


def as_bits(lanes: Lanes) -> Words:
    """One word for each row, with bit n from lane n."""
    return np.packbits(lanes, axis=-1, bitorder="little").view("<u4")[..., 0]


def as_lanes(bits: Words) -> Lanes:
    """The reverse of ``as_bits``."""
    return (bits[..., None] >> LANES & 1).astype(bool)


class Warps:
    """The threads of ``blocks`` blocks, whose warps lie in consecutive rows."""

    def __init__(self, blocks: int, per_block: int) -> None:
        shape = blocks * per_block, WARP_SIZE
        self.per_block = per_block
        self.numbers = np.arange(shape[0])
        self.state = np.full(shape, EXITED, np.uint8)
        self.pc = np.zeros(shape, np.uint32)
        self.group = np.zeros(shape, bool)
        self.group_pc = np.full(shape[0], NOWHERE, np.int64)
        self.divided = np.zeros(shape[0], bool)  # Ready threads stand outside the group.
        self._polls = np.zeros(shape[0], np.int32)
        self._deposit = np.zeros(shape, np.uint32)
        self._members = np.zeros(shape, np.uint32)

    def start(self, rows: Rows, live: Lanes, entry: int) -> None:
        """New threads start at ``entry``."""
        self.state[rows], self.pc[rows] = np.where(live, READY, EXITED), entry
        self.regroup(rows)

    def regroup(self, rows: Rows) -> None:
        """Each warp picks its ready threads with the lowest rank and PC."""
        state = self.state[rows]
        rank = state.min(axis=1)
        if (rank > READY).any():
            unmarked = (rank == YIELDED)[:, None] & (state == YIELDED)
            self.state[rows] = state = np.where(unmarked, READY, state)
            rank = state.min(axis=1)
            if (rank == AT_RENDEZVOUS).any():
                row = self.numbers[rows][np.argmax(rank == AT_RENDEZVOUS)]
                halt = Halt(Fault.DEADLOCK, row, int(np.argmax(self.state[row] == AT_RENDEZVOUS)))
                halt.pc = int(self.pc[row, halt.lane])
                raise halt
        first = state == np.minimum(rank, READY)[:, None]
        pc = np.where(first, self.pc[rows], np.int64(NOWHERE))
        self.group_pc[rows] = lowest = pc.min(axis=1)
        self.group[rows] = group = first & (pc == lowest[:, None])
        self.divided[rows] = divided = as_bits((state <= YIELDED) & ~group) != 0
        self._polls[rows] *= divided

    def next_join(self, rows: Rows) -> int:
        """The lowest PC at which one of these groups would meet other threads."""
        if not self.divided[rows].any():
            return NOWHERE
        others = self.pc[rows][(self.state[rows] == READY) & ~self.group[rows]]
        return int(others.min()) if others.size else NOWHERE

    def move(self, rows: Rows, lanes: Lanes, pc: int | Words, state: int | None = None) -> None:
        """Give some threads a new PC, and perhaps a new state. A regrouping has to follow."""
        self.pc[rows] = np.where(lanes, pc, self.pc[rows])
        if state is not None:
            self.state[rows] = np.where(lanes, state, self.state[rows])

    def count_poll(self, rows: Rows) -> None:
        """Count an atomic or a volatile load."""
        self._polls[rows] += self.divided[rows]

    def has_polled_enough(self, row: int) -> bool:
        """Whether a warp's group will yield at the end of a loop."""
        return self._polls[row] >= YIELD_AFTER

    def yield_if_spinning(self, rows: Rows) -> bool:
        """The groups stand at the end of a loop. Return whether one of them has yielded."""
        due = self.numbers[rows][self._polls[rows] >= YIELD_AFTER]
        if due.size:
            self.state[due] = np.where(self.group[due], YIELDED, self.state[due])
            self._polls[due] = 0
        return bool(due.size)

    def exit(self, rows: Rows) -> None:
        """The groups end. Threads at a rendezvous try again, since it may have waited for them."""
        state = np.where(self.group[rows], EXITED, self.state[rows])
        self.state[rows] = np.where(state == AT_RENDEZVOUS, READY, state)

    def open_barriers(self) -> None:
        """Release each block whose live threads all wait at a barrier."""
        blocks = self.state.reshape(-1, self.per_block * WARP_SIZE).min(axis=1) == AT_BARRIER
        if blocks.any():
            rows = np.flatnonzero(np.repeat(blocks, self.per_block))
            self.state[rows] = np.where(self.state[rows] == AT_BARRIER, READY, EXITED)
            self.regroup(rows)

    def rendezvous(
        self, rows: Rows, op: ControlOp, value: Words, selector: Words, members: Words
    ) -> tuple[Lanes, Words]:
        """The groups try a shuffle or a ballot. Return the threads that finish, and the results."""
        group, state = self.group[rows], self.state[rows].copy()
        arriving = group & (state != RELEASED)
        self._deposit[rows] = deposit = np.where(arriving, value, self._deposit[rows])
        self._members[rows] = members = np.where(arriving, members, self._members[rows])
        wanted = members[np.arange(len(group)), group.argmax(axis=1)]
        same = members == wanted[:, None]
        arrived, waiting = arriving & same, (state == AT_RENDEZVOUS) & same
        named = as_lanes(wanted) & (state != EXITED)
        complete = (as_bits(named & ~arrived & ~waiting) == 0) & (as_bits(arrived) != 0)
        finished = (arrived & complete[:, None]) | (group & ~arriving)
        state[arrived] = AT_RENDEZVOUS
        state[finished] = READY
        state[waiting & complete[:, None]] = RELEASED
        self.state[rows] = state

        if op is ControlOp.BALLOT:
            return finished, np.broadcast_to(as_bits(named & (deposit != 0))[:, None], group.shape)
        source = np.broadcast_to(source_lane(op, selector), group.shape)
        return finished, np.take_along_axis(deposit * named, source, axis=1)


def source_lane(op: ControlOp, selector: Words) -> NDArray[np.int32]:
    """The lane from which each thread of a shuffle takes its value."""
    lane, bits = LANES.view(np.int32), selector.view(np.int32)
    n, segment = bits & 31, bits >> 8 & 31
    first = lane & segment
    last = first | ~segment & 31
    if op is ControlOp.SHUFFLE_INDEX:
        return first | n & ~segment
    if op is ControlOp.SHUFFLE_UP:
        return np.where(lane - n >= first, lane - n, lane)
    source = lane + n if op is ControlOp.SHUFFLE_DOWN else lane ^ n
    return np.where(source <= last, source, lane)
