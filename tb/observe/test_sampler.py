"""A sample blames the next instruction or the last one, as its stall demands."""

import cocotb

from warploom.arch.counters import ISSUE_SLOTS
from warploom.arch.operations import Engine
from warploom.hw.observe.sampler import Sampler
from warploom.tb.harness import settle, simulate
from warploom.tb.pins import Pins

BLOCK = Sampler()


@cocotb.test(timeout_time=1, timeout_unit="us")
async def samples_and_commands_name_their_instruction(dut):
    pins = Pins(dut, BLOCK)
    pins.drive(
        next_pc=8, last_pc=4, command_pc=12, global_row={"pc": 16, "bytes": 64}, bank_row={"pc": 20}
    )
    for slot, pc in enumerate([8, 4, 8, 8, 8, 4, 4, 4, 0]):
        pins["events"] = {ISSUE_SLOTS[slot].name: 1, "global_requests": 1}
        await settle()
        sample = pins["sample"]
        assert [sample[name] for name in ["slot", "pc", "far_pc", "near_pc"]] == [slot, pc, 16, 0]
    pins.offer("copy_out", {"rows": 3, "row_bytes": 5, "warp": 7})
    await settle()
    expected = {"pc": 12, "m": 3, "n": 5, "k": 0, "warp": 7, "engine": Engine.STORE.value}
    assert pins.passing("command") == expected


def test_sampler():
    simulate(BLOCK, __name__)
