"""DramBank allows each command at the first moment that the timings do."""

import random

import cocotb

from warploom.arch.config import DramTiming
from warploom.hw.memory.dram_bank import BankState, DramBank
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

T = DramTiming()
BLOCK = DramBank(T)
COMMANDS = ("activate", "precharge", "read", "write")


@cocotb.test(timeout_time=100, timeout_unit="us")
async def states_follow_the_timings(dut):
    tb = await Bench.start(dut, BLOCK)
    last, is_open = dict.fromkeys(COMMANDS, -1000), False
    for now in range(3000):
        await tb.settle()
        if is_open:
            state = BankState.OPEN if now >= last["activate"] + T.rcd else BankState.OPENING
        else:
            state = BankState.CLOSED if now >= last["precharge"] + T.rp else BankState.CLOSING
        waits = {"activate": T.ras, "read": T.rtp, "write": T.cwl + 1 + T.wr}
        may_close = all(now >= last[command] + cycles for command, cycles in waits.items())
        assert (tb.state, tb.may_close) == (state, may_close)

        allowed = {BankState.CLOSED: ["activate"], BankState.OPEN: ["read", "write"]}.get(state, [])
        chosen = random.choice([None] * 8 + allowed + ["precharge"] * (is_open and may_close))
        for command in COMMANDS:
            tb[command] = command == chosen
        last[chosen], is_open = now, chosen == "activate" or (is_open and chosen != "precharge")
        await tb.tick()


def test_dram_bank():
    simulate(BLOCK, __name__)
