"""The register file against a dictionary."""

import random
from itertools import product

import cocotb

from warploom.hw.core.execute.register_file import RegisterFile
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = RegisterFile(4, 8, 2)
REGISTERS = [0, 1, 2, 33, 63, 64, 119]
FIRST_REGISTERS = [136, 16]  # Of the two warps that run, with 120 each.


def write(**place):
    chosen = {
        "warp": random.randrange(2),
        "register": random.choice(REGISTERS),
        "beat": random.randrange(4),
    }
    return (
        chosen
        | {"mask": random.getrandbits(8), "values": [random.getrandbits(32) for _ in range(8)]}
        | place
    )


@cocotb.test(timeout_time=200, timeout_unit="us")
async def reads_see_earlier_writes(dut):
    pins = await Pins(dut, BLOCK).reset()
    model, expected, clashes = {}, None, 0
    for warp, first in enumerate(FIRST_REGISTERS):
        await pins.send("started", {"warp": warp, "first_register": first})
    for warp, register, beat in product(range(2), REGISTERS, range(4)):
        await pins.send("fast", item := write(warp=warp, register=register, beat=beat, mask=255))
        model[warp, register, beat] = item["values"] if register else [0] * 8
    for _ in range(400):
        read = {
            "warp": random.randrange(2),
            "beat": random.randrange(4),
            "registers": random.choices(REGISTERS, k=3),
        }
        for stream, payload in {"read": read, "fast": write(), "slow": write()}.items():
            pins.offer(stream, payload)
        await tick(dut)
        assert expected is None or [pins[f"values.{n}"] for n in range(3)] == expected
        expected = [list(model[read["warp"], n, read["beat"]]) for n in read["registers"]]
        clashes += not pins["slow.ready"]
        for item in filter(None, map(pins.passing, ["fast", "slow"])):
            for lane in range(8):
                if item["mask"] >> lane & 1 and item["register"]:
                    model[item["warp"], item["register"], item["beat"]][lane] = item["values"][lane]
    assert 150 < clashes < 250, "half of all pairs share a bank"


def test_register_file():
    simulate(BLOCK, __name__)
