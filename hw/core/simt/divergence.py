"""After a branch the threads of a warp may stand at different PCs. This picks who runs next.

The rule is: the lowest PC. The compiler lays code out so that the place where two paths meet lies
above both, so the threads that are behind catch up, and the warp is whole again.

    if (odd) {        A: even threads jump to C; odd threads, at B, are lowest and run
        B             B: they reach C, which is the join PC
    }                 C: all threads are lowest, and run together
    C
"""

from collections.abc import Sequence
from itertools import combinations

from amaranth.hdl import Assert, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import WARP_SIZE
from warploom.hw.interfaces.pipeline import WARP_BITS, Group, vector
from warploom.hw.parts.bits import tree
from warploom.hw.parts.invariants import implies, subset
from warploom.hw.parts.ports import flow
from warploom.hw.parts.replacing import replaceable
from warploom.hw.parts.wires import wire

_HEATS = 6

Choice = data.StructLayout(
    {
        "pcs": vector(WARP_SIZE),
        "ready": WARP_SIZE,
        "candidates": WARP_SIZE,  # The ready threads of the best rank; not empty.
        "warp": WARP_BITS,
        "yielded": 1,
        "at_barrier": 1,
    }
)


def _least(m: Module, pcs: Sequence[Value]) -> Value:
    """Compares all pairs side by side, which is as quick as comparing two."""
    beaten: list[Value] = [Const(0)] * len(pcs)
    for first, second in combinations(range(len(pcs)), 2):
        is_lower = wire(m, "is_lower", pcs[first] < pcs[second])
        beaten[first], beaten[second] = beaten[first] | ~is_lower, beaten[second] | is_lower
    winners = (Mux(loses, 0, pc) for loses, pc in zip(beaten, pcs, strict=True))
    return wire(m, "least", tree(Value.__or__, winners))


def _lowest(m: Module, pcs: data.View, among: Value) -> Value:
    """A tournament of two rounds: six heats, and a final."""
    entries = [wire(m, "entry", Mux(among[n], pcs[n], 2**32 - 1)) for n in range(WARP_SIZE)]
    return _least(m, [_least(m, entries[heat::_HEATS]) for heat in range(_HEATS)])


class Divergence(wiring.Component):
    """Finds the group with the lowest PC, and then the lowest PC of the other candidates.

    Latency: 2 cycles. Throughput: 1 warp per cycle.
    """

    choice: stream.Interface  # A warp's PCs, and the threads that may run.
    group: stream.Interface  # Those of them that run next, and their PC.
    arrived: stream.Interface  # The warp is at a barrier; comes with the group that follows it.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self) -> None:
        outputs = {"group": Out(flow(Group)), "arrived": Out(flow(WARP_BITS)), "active": Out(1)}
        super().__init__({"choice": In(flow(Choice))} | outputs)

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m = Module()
        # First stage: comparators find the lowest PC, and the threads that are at it.
        pick_valid, pick = Signal(), Signal(Choice)
        m.d.sync += [pick_valid.eq(self.choice.valid), pick.eq(self.choice.payload)]
        lowest = _lowest(m, pick.pcs, pick.candidates)
        at_lowest = Cat(pick.pcs[n] == lowest for n in range(WARP_SIZE))

        join, join_group_pc, join_group = Signal(Choice), Signal(32), Signal(WARP_SIZE)
        m.d.sync += [self.group.valid.eq(pick_valid), join.eq(pick)]
        m.d.sync += [join_group_pc.eq(lowest), join_group.eq(at_lowest & pick.candidates)]

        # Second stage: the next lowest PC is where the group may reconverge with other threads.
        group, others = self.group.payload, join.candidates & ~join_group
        m.d.comb += [
            group.warp.eq(join.warp),
            group.pc.eq(join_group_pc),
            group.threads.eq(join_group),
            group.join_pc.eq(_lowest(m, join.pcs, others)),
            group.joinable.eq(others.any()),
            group.diverged.eq(join.ready != join_group),
            group.restart_polls.eq(join.yielded | (join.ready == join_group)),
            self.arrived.valid.eq(self.group.valid & join.at_barrier),
            self.arrived.payload.eq(join.warp),
            self.active.eq(self.choice.valid | pick_valid | self.group.valid),
        ]
        m.d.sync += [
            Assert(
                implies(pick_valid, subset(pick.candidates, pick.ready)), "a candidate is not ready"
            ),
            Assert(implies(self.group.valid, group.threads), "the next group has no thread"),
            Assert(
                implies(self.group.valid & group.joinable, group.pc < group.join_pc),
                "the lowest PC does not run first",
            ),
        ]
        return m
