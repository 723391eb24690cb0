"""The monitor reports where a warp stands, and traces only what the program does."""

import cocotb

from warploom.arch.registers import WarpState
from warploom.hw.observe.monitor import Monitor
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = Monitor(4, 4)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def a_warp_is_reported_and_traced(dut):
    tb = await Bench.start(dut, BLOCK)
    tb.selected = {"warp": 2}
    tb.states = {"resident": 0b100, "live": 0b100, "at_barrier": 0b100}
    tb.lookup.context = {"block": {"launch": {"entry": 64}, "y": 7}}
    tb.probe.live = 0b1111

    # An instruction that the hardware made up is not traced, nor is a write to x0.
    issued = {"word": 19, "instruction": {"warp": 2, "pc": 80, "threads": 3}}
    await tb.issued.send(issued | {"synthetic": 1})
    assert not tb.trace.issue.valid
    await tb.issued.send(issued)
    assert tb.trace.issue.transfer == {"pc": 80, "word": 19, "mask": 3, "warp": 2}
    for register in (0, 9):
        await tb.slow_write.send({"register": register, "mask": 1})
        assert tb.trace.slow_write.valid == (register != 0)

    assert tb.report.pick("pc", "active", "block_y") == (80, 3, 7)
    assert tb.report.state is WarpState.AT_BARRIER

    # A warp that has only just started stands at its kernel's entry.
    await tb.started.send({"warp": 2})
    await tb.tick()
    assert tb.report.pick("pc", "active") == (64, 0b1111)


def test_monitor():
    simulate(BLOCK, __name__)
