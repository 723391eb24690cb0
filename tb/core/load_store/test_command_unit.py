"""Commands are translated, dropped or refused."""

import cocotb

from warploom.arch.address_map import ACCUMULATOR_BASE, GLOBAL_BASE, SHARED_BASE
from warploom.arch.commands import COPY, MMA
from warploom.arch.operations import MemoryOp, MmaFormat
from warploom.arch.registers import Fault
from warploom.hw.core.load_store.address_decoder import MemoryMap
from warploom.hw.core.load_store.command_unit import CommandUnit
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = CommandUnit(4, MemoryMap(8, 1, 1024, 512, 256, GLOBAL_BASE + 4096))
WINDOWS = {"shared_bytes": 1024, "accumulator_bytes": 512, "shared_base": 2, "accumulator_base": 3}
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


async def start(dut, stall=0.0):
    tb = await Bench.start(dut, BLOCK, stall)
    tb.memory_end = GLOBAL_BASE + 8192
    return tb


async def run(tb, op, record, lanes):
    """The commands and faults that come of one beat."""
    values = [[record.pack(**fields) >> 32 * n & 2**32 - 1 for fields in lanes] for n in range(6)]
    beat = {"instruction": {"op": op}, "values": values, "mask": (1 << len(lanes)) - 1}
    beat["windows"] = WINDOWS
    sender, engine, out = tb.beats.feed([beat]), tb[op.name.lower()], []
    while not sender.done():
        engine.accept()
        await tb.tick()
        out += [engine.payload] if engine.moved else []
        out += [tb.fault.kind] if tb.fault.kind is not Fault.NONE else []
    return out


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def each_lane_sends_its_own(dut, stall):
    tb = await start(dut, stall)
    lanes = [PRODUCT, PRODUCT | {"k": 0}, PRODUCT | {"m": 3}]
    first, second = await run(tb, MemoryOp.MMA, MMA, lanes)
    assert first.pick("a", "b", "d", "d_pitch", "m") == (256, 384, 192, 16, 8)
    assert second.m == 3
    (copy,) = await run(tb, MemoryOp.COPY_OUT, COPY, [TILE])
    assert copy.pick("remote", "local", "local_pitch", "accumulators") == (7891, 258, 1, 0)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def bad_tiles_fault(dut):
    tb = await start(dut)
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
        assert await run(tb, MemoryOp.MMA, MMA, [PRODUCT | change]) == [kind]
    for change, kind in [
        ({"row_bytes": 2}, outside),
        ({"remote": GLOBAL_BASE}, outside),
        ({"remote_pitch": 2**32 - 4}, outside),
        ({"rows": 65537}, outside),
        ({"local": ACCUMULATOR_BASE}, misaligned),
    ]:
        assert await run(tb, MemoryOp.COPY_IN, COPY, [TILE | change]) == [kind]


def test_command_unit():
    simulate(BLOCK, __name__)
