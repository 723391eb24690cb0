"""The monitor reports where a warp stands, and traces only what the program does."""

import cocotb

from warploom.arch.registers import WarpState
from warploom.hw.observe.monitor import Monitor
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = Monitor(4, 4)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def a_warp_is_reported_and_traced(dut):
    pins = await Pins(dut, BLOCK).reset()
    pins.drive(selected={"warp": 2}, states={"resident": 4, "live": 4, "at_barrier": 4})
    pins.drive(**{"lookup.context": {"block": {"launch": {"entry": 64}, "y": 7}}, "probe.live": 15})
    for synthetic in (1, 0):
        await pins.send(
            "issued",
            {
                "word": 19,
                "synthetic": synthetic,
                "instruction": {"warp": 2, "pc": 80, "threads": 3},
            },
        )
        assert pins.passing("trace.issue") == (
            None if synthetic else {"pc": 80, "word": 19, "mask": 3, "warp": 2}
        )
    for register in (0, 9):
        await pins.send("slow_write", {"register": register, "mask": 1})
        assert pins["trace.slow_write.valid"] == bool(register)
    report = pins["report"]
    assert [report[name] for name in ["pc", "active", "block_y", "state"]] == [
        80,
        3,
        7,
        WarpState.AT_BARRIER.value,
    ]
    await pins.send("started", {"warp": 2})
    await tick(dut)
    assert (pins["report"]["pc"], pins["report"]["active"]) == (64, 15)


def test_monitor():
    simulate(BLOCK, __name__)
