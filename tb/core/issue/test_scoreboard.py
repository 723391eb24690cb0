"""The scoreboard blocks exactly the warps that use a pending register."""

import random

import cocotb

from warploom.arch.isa import REGISTERS, SHORT_REGISTERS
from warploom.arch.operations import Unit
from warploom.hw.core.issue.scoreboard import Scoreboard
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    mask_of,
)

BLOCK = Scoreboard(4)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def hazards_match_a_model(dut):
    tb = await Bench.start(dut, BLOCK)
    pending = {}  # (warp, register): whether memory owes it
    for _ in range(600):
        needs = [random.sample(range(REGISTERS), 12) for _ in range(4)]
        tb.needs = [{"registers": mask_of(used)} for used in needs]
        warp, first = random.randrange(4), random.randrange(REGISTERS - 3)
        count = random.choice([0, 1, 1, 2, 4])
        unit = random.choice([Unit.INT, Unit.MEMORY])
        long = first >= SHORT_REGISTERS or random.random() < 0.5
        group = [first + n if long else first & 32 | (first + n) % 32 for n in range(count)]
        claims = {(warp, register) for register in group if register}
        issued = {"warp": warp, "register": first, "results": count, "unit": unit, "long": long}
        issues = not claims & pending.keys()
        tb.issued.offer(issued if issues else None)
        released = []
        for port, releases in enumerate([tb.releases.fast, tb.releases.slow]):
            owed = [key for key, by_memory in pending.items() if by_memory == port]
            released.append(key := random.choice(owed) if len(owed) > 8 else None)
            releases.offer(key and {"warp": key[0], "register": key[1]})
        await tb.tick()
        for warp, used in enumerate(needs):
            hazards = [pending[warp, n] for n in used if (warp, n) in pending]
            assert tb.blocked >> warp & 1 == bool(hazards)
        pending = {key: value for key, value in pending.items() if key not in released}
        pending |= dict.fromkeys(claims if issues else [], unit is Unit.MEMORY)


def test_scoreboard():
    simulate(BLOCK, __name__)
