"""The scoreboard blocks exactly the warps that use a pending register."""

import random

import cocotb

from warploom.arch.isa import REGISTERS
from warploom.hw.core.issue.scoreboard import Scoreboard
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import STAND_IN, simulate
from warploom.tb.lib.stimulus import mask_of

WARPS = 8
BLOCK = Scoreboard(WARPS)
SLACK = 3 if STAND_IN else 0  # Cycles by which a release may be late.


def random_instruction(near):
    """The registers that it writes, and all that it uses. Most lie in ``near``."""
    first, count = min(random.choice(near), REGISTERS - 4), random.choice([0, 1, 1, 2, 4])
    written = set(range(first, first + count)) - {0}
    return written, {0, *written, *random.sample(near, 2)}


@cocotb.test(timeout_time=200, timeout_unit="us")
async def hazards_match_a_model(dut):
    tb = await Bench.start(dut, BLOCK)
    pending, released = [set() for _ in range(WARPS)], {}  # When each (warp, register) was.
    for cycle in range(1000):
        if cycle % 100 == 0:
            near = [0, 1, 31, 63, REGISTERS - 1, *random.sample(range(REGISTERS), 5)]
        next_ones = [random_instruction(near) for _ in range(WARPS)]
        tb.needs = [
            {"registers": mask_of(used), "results": mask_of(new)} for new, used in next_ones
        ]
        await tb.settle()
        free = [warp for warp in range(WARPS) if not tb.blocked >> warp & 1]
        issuing = random.choice(free) if free and random.random() < 0.8 else None
        tb.issued.offer(issuing)

        owed = [(warp, n) for warp in range(WARPS) for n in sorted(pending[warp])]
        random.shuffle(owed)
        if random.random() < 0.3:  # Both ports serve one warp.
            owed = [each for each in owed if each[0] == owed[0][0]]
        written = []
        for port in (tb.releases.fast, tb.releases.slow):
            key = owed.pop() if owed and random.random() < (0.7 if len(owed) > 8 else 0.3) else None
            key = key or random.choice([None, None, (random.randrange(WARPS), 0)])
            port.offer(key and {"warp": key[0], "register": key[1]})
            written += [key] if key and key[1] else []
        await tb.tick()

        for warp, (_, used) in enumerate(next_ones):
            name, blocked = f"blocked[{warp}]", tb.blocked >> warp & 1
            if hazards := sorted(used & pending[warp]):
                tb.expect(name, blocked, 1, f"that warp needs its pending register {hazards[0]}")
            elif all(cycle > released.get((warp, n), -10) + SLACK for n in used):
                why = f"that warp needs the registers {sorted(used)}, and none is pending"
                tb.expect(name, blocked, 0, why)
        for warp, register in written:
            pending[warp].remove(register)
            released[warp, register] = cycle
        if issuing is not None:
            pending[issuing] |= next_ones[issuing][0]


def test_scoreboard(attempt=None):
    simulate(BLOCK, __name__, attempt=attempt)
