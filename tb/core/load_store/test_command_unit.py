"""Commands are translated, dropped or refused."""

import random

import cocotb

from warploom.arch.address_map import ACCUMULATOR_BASE, GLOBAL_BASE, SHARED_BASE
from warploom.arch.commands import COPY, MMA
from warploom.arch.operations import MemoryOp, MmaFormat
from warploom.arch.registers import Fault
from warploom.hw.core.load_store.address_decoder import MemoryMap
from warploom.hw.core.load_store.command_unit import CommandUnit
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = CommandUnit(4, MemoryMap(8, 1, 1024, 512, 256, GLOBAL_BASE + 4096))
PRODUCT = {
    "a": SHARED_BASE,
    "b": SHARED_BASE + 512,
    "d": ACCUMULATOR_BASE,
    "m": 8,
    "n": 16,
    "k": 16,
    "a_pitch": 32,
    "b_pitch": 32,
    "d_pitch": 64,
}
TILE = {
    "remote": GLOBAL_BASE + 8192 - 301,
    "local": SHARED_BASE + 8,
    "remote_pitch": 100,
    "local_pitch": 4,
    "rows": 4,
    "row_bytes": 1,
}


async def run(dut, op, record, lanes, stall=0.0):
    """The commands and faults that come of one beat."""
    pins = await Pins(dut, BLOCK).reset()
    launch = {"shared_bytes": 1024, "accumulator_bytes": 512}
    pins.drive(
        context={"block": {"launch": launch}, "shared_base": 2, "accumulator_base": 3},
        memory_end=GLOBAL_BASE + 8192,
    )
    values = [[record.pack(**fields) >> 32 * n for fields in lanes] for n in range(6)]
    sender = cocotb.start_soon(
        pins.send(
            "beats", {"instruction": {"op": op}, "values": values, "mask": (1 << len(lanes)) - 1}
        )
    )
    out = []
    while not sender.done():
        pins[f"{op.name.lower()}.ready"] = random.random() >= stall
        await tick(dut)
        out += filter(
            None,
            [pins.passing(op.name.lower()), pins["fault"]["kind"] and Fault(pins["fault"]["kind"])],
        )
    return out


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def each_lane_sends_its_own(dut, stall):
    first, second = await run(
        dut, MemoryOp.MMA, MMA, [PRODUCT, PRODUCT | {"k": 0}, PRODUCT | {"m": 3}], stall
    )
    assert [first[name] for name in ["a", "b", "d", "d_pitch", "m"]] == [256, 384, 192, 16, 8]
    assert second["m"] == 3
    (copy,) = await run(dut, MemoryOp.COPY_OUT, COPY, [TILE], stall)
    assert [copy[name] for name in ["remote", "local", "local_pitch", "accumulators"]] == [
        7891,
        258,
        1,
        0,
    ]


@cocotb.test(timeout_time=200, timeout_unit="us")
async def bad_tiles_fault(dut):
    outside, misaligned = Fault.OUTSIDE_MEMORY, Fault.MISALIGNED
    for change, kind in [
        ({"m": 9}, outside),
        ({"k": 17}, outside),
        ({"a": ACCUMULATOR_BASE}, outside),
        ({"b_pitch": 30}, misaligned),
        ({"format": MmaFormat.BF16.value}, Fault.ILLEGAL_INSTRUCTION),
        ({"format": MmaFormat.TF32.value}, Fault.ILLEGAL_INSTRUCTION),
        ({"format": MmaFormat.FP16.value, "unsigned_b": 1}, Fault.ILLEGAL_INSTRUCTION),
    ]:
        assert await run(dut, MemoryOp.MMA, MMA, [PRODUCT | change]) == [kind]
    for change, kind in [
        ({"row_bytes": 2}, outside),
        ({"remote": GLOBAL_BASE}, outside),
        ({"remote_pitch": 2**32 - 4}, outside),
        ({"rows": 65537}, outside),
        ({"local": ACCUMULATOR_BASE}, misaligned),
    ]:
        assert await run(dut, MemoryOp.COPY_IN, COPY, [TILE | change]) == [kind]


def test_command_unit():
    simulate(BLOCK, __name__)
