"""Refresher refreshes after reset and then once in every tREFI, whatever the banks delay."""

import random
from itertools import pairwise

import cocotb

from warploom.arch.config import DramTiming
from warploom.hw.memory.dram_refresh import Phase, Refresher
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

T = DramTiming(rfc=20, refi=150)
BLOCK = Refresher(T)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.7])
async def refreshes_keep_their_period(dut, stall):
    tb = await Bench.start(dut, BLOCK)
    refreshes, closed = [], False
    for now in range(10 * T.refi):
        tb.may_close, tb.closed = (random.random() >= stall for _ in range(2))
        await tb.tick()
        assert tb.ready == (bool(refreshes) and now >= refreshes[0] + T.rfc)
        if tb.precharge_all:
            assert tb.may_close
            closed = True
        if tb.refresh:
            assert closed
            assert tb.closed
            refreshes, closed = [*refreshes, now], False
        if tb.phase in (Phase.WORKING, Phase.ENDING):
            assert not closed
            assert now >= refreshes[-1] + T.rfc
    assert len(refreshes) == 10
    assert stall or {later - earlier for earlier, later in pairwise(refreshes)} == {T.refi}


def test_dram_refresh():
    simulate(BLOCK, __name__)
