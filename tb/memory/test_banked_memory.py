"""The arbiter of a banked memory's ports. The RAMs are tested as shared and accumulator memory."""

import cocotb

from warploom.hw.memory.banked_memory import PortArbiter
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    bits_of,
    mask_of,
    random_mask,
)

CLIENTS, SECTIONS = 3, 4
BLOCK = PortArbiter(CLIENTS, SECTIONS)


@cocotb.test(timeout_time=100, timeout_unit="us")
async def grants_never_overlap_and_no_one_starves(dut):
    tb = await Bench.start(dut, BLOCK)
    claims, waits = [0] * CLIENTS, [0] * CLIENTS
    for _ in range(2000):
        claims = [claims[n] if waits[n] else random_mask(SECTIONS, 0.75) for n in range(CLIENTS)]
        tb.claims = claims
        await tb.tick()
        granted = list(tb.granted)
        for section, owner in enumerate(tb.owners):
            users = [n for n in range(CLIENTS) if granted[n] and section in bits_of(claims[n])]
            assert len(users) <= 1
            assert owner == mask_of(users)
        for n in range(CLIENTS):
            assert granted[n] or any(claims[n] & claims[o] for o in range(CLIENTS) if o != n)
            waits[n] = 0 if granted[n] else waits[n] + 1
        assert max(waits) < CLIENTS


def test_port_arbiter():
    simulate(BLOCK, __name__)
