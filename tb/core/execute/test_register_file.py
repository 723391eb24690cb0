"""The register file against a dictionary."""

import random
from itertools import product

import cocotb

from warploom.hw.core.execute.register_file import RegisterFile
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    bits_of,
    random_words,
)

BLOCK = RegisterFile(4, 64, 8, 2)
REGISTERS = [0, 1, 2, 33, 63, 64, 119]
FIRST_REGISTERS = [136, 16]  # Of the two warps that run, with 120 each.


def random_write(**fixed):
    place = {"warp": random.randrange(2), "register": random.choice(REGISTERS)}
    beat = {"beat": random.randrange(4), "mask": random.getrandbits(8), "values": random_words(8)}
    return place | beat | fixed


@cocotb.test(timeout_time=200, timeout_unit="us")
async def reads_see_the_writes_up_to_their_own_cycle(dut):
    tb = await Bench.start(dut, BLOCK, may_withdraw=["slow"])  # It shows any unit's result.
    plan.REGISTER_BANKS.watch(
        tb,
        both_written=lambda: tb.fast.moved and tb.slow.moved,
        write_conflict=lambda: tb.slow.valid and not tb.slow.ready,
    )
    model, expected, clashes = {}, None, 0
    for warp, first in enumerate(FIRST_REGISTERS):
        await tb.started.send({"warp": warp, "first_register": first})
    for warp, register, beat in product(range(2), REGISTERS, range(4)):
        await tb.fast.send(item := random_write(warp=warp, register=register, beat=beat, mask=255))
        model[warp, register, beat] = item["values"] if register else [0] * 8

    for _ in range(400):
        warp, beat, wanted = (
            random.randrange(2),
            random.randrange(4),
            random.choices(REGISTERS, k=3),
        )
        tb.read.offer({"warp": warp, "beat": beat, "registers": wanted})
        tb.fast.offer(random_write())
        tb.slow.offer(random_write())
        await tb.tick()

        assert expected is None or list(tb.values) == expected
        clashes += not tb.slow.ready
        for item in filter(None, [tb.fast.transfer, tb.slow.transfer]):
            for lane in bits_of(item.mask) if item.register else []:
                model[item.pick("warp", "register", "beat")][lane] = item.values[lane]
        expected = [list(model[warp, register, beat]) for register in wanted]
    assert 150 < clashes < 250, "half of all pairs share a bank"


def test_register_file():
    simulate(BLOCK, __name__, covers=plan.REGISTER_BANKS)
