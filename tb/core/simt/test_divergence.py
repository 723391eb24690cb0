"""The group with the lowest PC runs, until the next lowest."""

import random
from collections import deque

import cocotb

from warploom.hw.core.simt.divergence import Divergence
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import STAND_IN, simulate
from warploom.tb.lib.stimulus import bits_of, mask_of

BLOCK = Divergence()
SOONEST, LATEST = (1, 4) if STAND_IN else (2, 2)


def random_choice():
    base = random.getrandbits(31) * 2
    nearby = [0, 2**32 - 2, base, *(base ^ 2 << random.randrange(31) for _ in range(3))]
    some = random.choice([2**32 - 1, 0, random.getrandbits(32), random.getrandbits(32)])
    candidates = some | 1 << random.randrange(32)
    return {
        "pcs": random.choices(random.sample(nearby, random.randint(1, 4)), k=32),
        "candidates": candidates,
        "ready": candidates | random.choice([0, random.getrandbits(32)]),
        "warp": random.randrange(64),
        "yielded": random.random() < 0.3,
        "at_barrier": random.random() < 0.3,
    }


def check(tb, choice):
    pcs = {n: choice["pcs"][n] for n in bits_of(choice["candidates"])}
    lowest, *others = places = sorted(set(pcs.values()))
    threads = mask_of(n for n, pc in pcs.items() if pc == lowest)
    expected = {"warp": choice["warp"], "pc": lowest, "threads": threads, "joinable": bool(others)}
    expected |= {"join_pc": others[0]} if others else {}
    expected["diverged"] = threads != choice["ready"]
    expected["restart_polls"] = choice["yielded"] or threads == choice["ready"]
    why = (
        f"the choice for warp {choice['warp']} had ready {choice['ready']:#x}, yielded "
        f"{choice['yielded']:d}, and candidates {choice['candidates']:#x} at the PCs "
        + ", ".join(map(hex, places))
    )
    for name, value in expected.items():
        tb.expect(f"group.payload.{name}", tb.group.payload[name], value, why)
    why = f"the choice of this group had at_barrier {choice['at_barrier']:d}"
    tb.expect("arrived.valid", tb.arrived.valid, choice["at_barrier"], why)
    if choice["at_barrier"]:
        tb.expect("arrived.payload", tb.arrived.payload, choice["warp"], "that is the group's warp")


@cocotb.test(timeout_time=200, timeout_unit="us")
async def lowest_and_next_lowest(dut):
    tb, waiting = await Bench.start(dut, BLOCK), deque()
    for cycle in range(600):
        choice = random_choice() if random.random() < [0.2, 1, 0.6][cycle // 200] else None
        tb.choice.offer(choice)
        await tb.tick()
        age = cycle - waiting[0][0] if waiting else 0
        if tb.group.valid:
            tb.require(age >= SOONEST, "group.valid is 1, but expected 0: no choice awaits a group")
            check(tb, waiting.popleft()[1])
        else:
            tb.require(age < LATEST, f"expected the group of the choice made {age} cycles ago")
            tb.expect("arrived.valid", tb.arrived.valid, 0, "group.valid is 0")
        if choice:
            waiting.append((cycle, choice))


def test_divergence(attempt=None):
    simulate(BLOCK, __name__, attempt=attempt)
