# amaranth: UnusedElaboratable=no
"""DramBank allows each command at the first moment that the timings do."""

import random

import cocotb

from warploom.arch.config import DramTiming
from warploom.hw.memory.dram_bank import BankState, DramBank
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.side_by_side import SideBySide
from warploom.tb.lib.simulation import simulate

TIMINGS = {"hbm2": DramTiming(), "other": DramTiming(rcd=2, rp=9, ras=33, rtp=5, cwl=4, wr=11)}
BLOCK = SideBySide(**{name: DramBank(timing) for name, timing in TIMINGS.items()})
COMMANDS = ("activate", "precharge", "read", "write")


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(size=list(TIMINGS))
async def states_follow_the_timings(dut, size):
    tb, t = await Bench.start(dut, BLOCK), TIMINGS[size]
    bank, last, is_open = tb[size], dict.fromkeys(COMMANDS, -1000), False
    waits = {"activate": t.ras, "read": t.rtp, "write": t.cwl + 1 + t.wr}
    for now in range(1500):
        ago = {command: now - cycle for command, cycle in last.items()}
        if is_open:
            state = BankState.OPEN if ago["activate"] >= t.rcd else BankState.OPENING
            why = f"activate was {ago['activate']} cycles ago, and rcd is {t.rcd}"
        else:
            state = BankState.CLOSED if ago["precharge"] >= t.rp else BankState.CLOSING
            why = f"precharge was {ago['precharge']} cycles ago, and rp is {t.rp}"
        recent = [
            f"{command} was {ago[command]} cycles ago, and needs {cycles}"
            for command, cycles in waits.items()
            if ago[command] < cycles
        ]

        # Before a refresh, every bank is precharged, even one that has no open row.
        allowed = {BankState.CLOSED: ["activate"] * 3, BankState.OPEN: ["read", "write"]}
        closing = [] if recent else ["precharge"] * (3 if is_open else 1)
        chosen = random.choice([None] * 14 + allowed.get(state, []) + closing)
        bank.drive(**{command: command == chosen for command in COMMANDS})
        await tb.tick()
        tb.expect("state", bank.state, state, why if min(ago.values()) < 1000 else "after a reset")
        tb.expect("may_close", bank.may_close, not recent, (recent or ["every wait is over"])[0])
        if chosen:
            last[chosen], is_open = now, chosen != "precharge"


def test_dram_bank(attempt=None):
    simulate(BLOCK, __name__, attempt=attempt)
