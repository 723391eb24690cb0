"""A waiting warp is held until few enough of its commands are open."""

import cocotb

from warploom.arch.operations import Engine
from warploom.hw.core.simt.command_waits import Waits
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = Waits(4)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def only_the_named_engine_and_warp_count(dut):
    pins = await Pins(dut, BLOCK).reset()
    for engine in range(3):
        await pins.send(f"opened.{engine}", 2, 2, 2, 1)
    await pins.send("wait", {"warp": 2, "condition": {"engine": Engine.LOAD, "most": 1}})
    for engine, warp, held in [(0, 2, 4), (0, 2, 4), (1, 1, 4), (1, 2, 4), (1, 2, 0)]:
        await pins.send(f"closed.{engine}", warp)
        await tick(dut)
        assert (pins["held"], pins["has_commands"]) == (held, 0b110)
    await pins.send("opened.1", 2, 2)
    await pins.send("closed.0", 1)
    await pins.send("closed.2", 1)
    await tick(dut)
    assert (pins["held"], pins["has_commands"]) == (0, 0b100), "a wait that is over holds no one"


def test_command_waits():
    simulate(BLOCK, __name__)
