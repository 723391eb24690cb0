"""A sample blames the next instruction or the last one, as its stall demands."""

import random

import cocotb

from warploom.arch import trace
from warploom.arch.counters import ISSUE_SLOTS
from warploom.arch.operations import Engine
from warploom.hw.observe.sampler import Sampler
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = Sampler()


@cocotb.test(timeout_time=1, timeout_unit="us")
async def a_sample_names_its_instruction(dut):
    tb = Bench(dut, BLOCK)
    tb.drive(next_pc=8, last_pc=4)
    tb.drive(global_row={"pc": 16, "bytes": 64}, bank_row={"pc": 20})
    for slot, pc in enumerate([8, 4, 8, 8, 8, 4, 4, 4, 0]):
        tb.events = {ISSUE_SLOTS[slot].name: 1, "global_requests": 1}
        await tb.settle()
        assert tb.sample.pick("slot", "pc", "far_pc", "near_pc") == (slot, pc, 16, 0)


@cocotb.test(timeout_time=1, timeout_unit="us")
async def a_command_is_recorded_with_its_shape(dut):
    tb = Bench(dut, BLOCK)
    tb.command_pc = 12
    for engine, port, shape, k in [
        (Engine.TENSOR, tb.mma, {"m": 3, "n": 5, "k": 9}, 9),
        (Engine.LOAD, tb.copy_in, {"rows": 3, "row_bytes": 5}, 0),
        (Engine.STORE, tb.copy_out, {"rows": 3, "row_bytes": 5}, 0),
    ]:
        port.offer(shape | {"warp": 7})
        await tb.settle()
        assert tb.command.transfer == {
            "pc": 12,
            "m": 3,
            "n": 5,
            "k": k,
            "warp": 7,
            "engine": engine,
        }
        port.offer(None)
    await tb.settle()
    assert not tb.command.valid


@cocotb.test(timeout_time=10, timeout_unit="us")
async def a_sample_has_all_that_happens_and_nothing_else(dut):
    tb = Bench(dut, BLOCK)
    for _ in range(50):
        counts = {name: random.getrandbits(bits) for name, bits in trace.SAMPLED_COUNTERS.items()}
        tb.drive(events=counts | {"issued": 1}, warp=5, next_pc=8)
        expected = counts | {"warp": 5, "pc": 8}
        for port, path, counter in [
            ("global_row", "far", "global_requests"),
            ("bank_row", "near", "shared_accesses"),
        ]:
            row = {"pc": random.getrandbits(32), "bytes": random.getrandbits(10), "stack": 1}
            tb.drive(**{port: row})
            if counts[counter]:
                expected |= {f"{path}_{name}": value for name, value in row.items()}
        for path in ("fast", "slow"):
            release = {"warp": random.randrange(8), "register": random.randrange(32)}
            happens = random.random() < 0.5
            tb.releases[path].offer(release if happens else None)
            if happens:
                expected |= {f"{path}_{name}": value for name, value in release.items()}
        await tb.settle()
        assert tb.sample == expected


def test_sampler():
    simulate(BLOCK, __name__)
