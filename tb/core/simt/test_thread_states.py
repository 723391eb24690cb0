"""Which threads are ready after yields, barriers, exits and rendezvous."""

import cocotb

from warploom.arch.operations import ControlOp
from warploom.hw.core.simt.thread_states import ThreadStates
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = ThreadStates(2)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def ranks_follow_the_rules(dut):
    tb = await Bench.start(dut, BLOCK)
    steps = [  # op, group: ready, candidates, at the barrier
        (ControlOp.REGROUP, 0b1111, 0b1111, 0b1111, 0),
        (ControlOp.YIELD, 0b0011, 0b1111, 0b1100, 0),
        (ControlOp.BARRIER, 0b0100, 0b1011, 0b1000, 0),
        (ControlOp.YIELD, 0b1000, 0b1011, 0b1011, 0),
        (ControlOp.BARRIER, 0b1001, 0b0010, 0b0010, 0),
        (ControlOp.EXIT, 0b0010, 0b1101, 0b1101, 1),
    ]
    for n, (op, group, *expected) in enumerate(steps):
        tb.instruction = {"op": op, "threads": group, "warp": 1, "pc": 8 * n}
        tb.drive(starts=n == 0, commit=1)
        await tb.tick()
        choice = tb.choice.transfer
        assert choice.pick("ready", "candidates", "at_barrier") == tuple(expected)
    assert [choice.pcs[n] for n in (0, 2, 3)] == [36, 20, 36]


@cocotb.test(timeout_time=1, timeout_unit="us")
async def threads_that_waited_collect_their_results_first(dut):
    tb = await Bench.start(dut, BLOCK)
    steps = [  # op, group: moving, ready, candidates
        (ControlOp.REGROUP, 0b1111, 0b0000, 0b1111, 0b1111),
        (ControlOp.BALLOT, 0b0001, 0b0000, 0b1110, 0b1110),
        (ControlOp.BALLOT, 0b0010, 0b0010, 0b1111, 0b0001),
        (ControlOp.BALLOT, 0b0001, 0b0001, 0b1111, 0b1111),
    ]
    for n, (op, group, *expected) in enumerate(steps):
        tb.instruction = {"op": op, "threads": group}
        tb.drive(starts=n == 0, commit=1, members=0b0011, agreeing=0b0011)
        await tb.tick()
        assert [tb.moving, *tb.choice.transfer.pick("ready", "candidates")] == expected


def test_thread_states():
    simulate(BLOCK, __name__)
