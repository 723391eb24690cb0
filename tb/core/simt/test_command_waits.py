"""A waiting warp is held until few enough of its commands are open."""

import cocotb

from warploom.arch.operations import Engine
from warploom.hw.core.simt.command_waits import Waits
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = Waits(4)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def only_the_named_engine_and_warp_count(dut):
    tb = await Bench.start(dut, BLOCK)
    for engine in range(3):
        await tb.opened[engine].send(2, 2, 2, 1)
    await tb.wait.send({"warp": 2, "condition": {"engine": Engine.LOAD.value, "most": 1}})
    for engine, warp, held in [(0, 2, 4), (0, 2, 4), (1, 1, 4), (1, 2, 4), (1, 2, 0)]:
        await tb.closed[engine].send(warp)
        await tb.tick()
        assert (tb.held, tb.has_commands) == (held, 0b110)
    await tb.opened[1].send(2, 2)
    await tb.closed[0].send(1)
    await tb.closed[2].send(1)
    await tb.tick()
    assert (tb.held, tb.has_commands) == (0, 0b100), "a wait that is over holds no one"


def test_command_waits():
    simulate(BLOCK, __name__)
