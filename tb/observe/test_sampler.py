"""A sample blames the next instruction or the last one, as its stall demands."""

import cocotb

from warploom.arch.counters import ISSUE_SLOTS
from warploom.arch.operations import Engine
from warploom.hw.observe.sampler import Sampler
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = Sampler()


@cocotb.test(timeout_time=1, timeout_unit="us")
async def samples_and_commands_name_their_instruction(dut):
    tb = Bench(dut, BLOCK)
    tb.drive(next_pc=8, last_pc=4, command_pc=12)
    tb.drive(global_row={"pc": 16, "bytes": 64}, bank_row={"pc": 20})
    for slot, pc in enumerate([8, 4, 8, 8, 8, 4, 4, 4, 0]):
        tb.events = {ISSUE_SLOTS[slot].name: 1, "global_requests": 1}
        await tb.settle()
        assert tb.sample.pick("slot", "pc", "far_pc", "near_pc") == (slot, pc, 16, 0)

    tb.copy_out.offer({"rows": 3, "row_bytes": 5, "warp": 7})
    await tb.settle()
    assert tb.command.transfer == {"pc": 12, "m": 3, "n": 5, "warp": 7, "engine": Engine.STORE}


def test_sampler():
    simulate(BLOCK, __name__)
