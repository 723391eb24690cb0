"""The scoreboard blocks exactly the warps that use a pending register."""

import random

import cocotb

from warploom.arch.isa import REGISTERS, SHORT_REGISTERS
from warploom.arch.operations import (
    Unit,
)
from warploom.hw.core.issue.scoreboard import Scoreboard
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = Scoreboard(4)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def hazards_match_a_model(dut):
    pins = await Pins(dut, BLOCK).reset()
    pending = {}  # (warp, register): whether memory owes it
    for _ in range(600):
        needs = [random.sample(range(REGISTERS), 12) for _ in range(4)]
        for warp, used in enumerate(needs):
            pins[f"needs.{warp}"] = {"registers": sum(1 << n for n in used)}
        warp, first, count = (
            random.randrange(4),
            random.randrange(REGISTERS - 3),
            random.choice([0, 1, 1, 2, 4]),
        )
        unit = random.choice([Unit.INT, Unit.MEMORY])
        long = first >= SHORT_REGISTERS or random.random() < 0.5
        group = [first + n if long else first & 32 | (first + n) % 32 for n in range(count)]
        claims = {(warp, register) for register in group if register}
        issued = {"warp": warp, "register": first, "results": count, "unit": unit, "long": long}
        issues = not claims & pending.keys()
        pins.offer("issued", issued if issues else None)
        released = []
        for port, name in enumerate(["fast", "slow"]):
            owed = [key for key, by_memory in pending.items() if by_memory == port]
            released.append(key := random.choice(owed) if len(owed) > 8 else None)
            pins.offer(f"releases.{name}", key and {"warp": key[0], "register": key[1]})
        await tick(dut)
        for warp, used in enumerate(needs):
            hazards = [pending[warp, n] for n in used if (warp, n) in pending]
            assert pins["blocked"] >> warp & 1 == bool(hazards)
        pending = {key: value for key, value in pending.items() if key not in released}
        pending |= dict.fromkeys(claims if issues else [], unit is Unit.MEMORY)


def test_scoreboard():
    simulate(BLOCK, __name__)
