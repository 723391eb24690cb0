"""Whole warps through branches, calls, rendezvous and faults."""

import random

import cocotb
import numpy as np

from warploom.arch.operations import ControlOp
from warploom.arch.registers import Fault
from warploom.hw.core.simt.control_unit import ControlUnit
from warploom.tb import plan
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    bits_of,
    mask_of,
)

BLOCK = ControlUnit(4, 16)
ALL, LOW, HIGH = 2**32 - 1, 0xFFFF, 0xFFFF_0000
LANES = list(range(32))


class Warp:
    """Plays the rest of the core for one warp, and notes what the unit does with it."""

    def __init__(self, tb, number):
        self.tb, self.number = tb, number
        self.results, self.events, self.group = {}, [], None
        self.part_waits = False  # Some of its threads stand at a barrier.

    async def start(self):
        await self.tb.start.send({"pc": 100, "threads": ALL, "warp": self.number})
        while not self.group:
            await self.tb.tick()
            assert not self.tb.results.valid, "a start writes no register"
            self.group = self.tb.group.transfer
        return self

    async def run(self, op, a=0, b=0, c=0, immediate=0, register=0):
        """Runs one instruction in the current group; returns the next PC and threads."""
        tb, (pc, threads), before = self.tb, self.group.pick("pc", "threads"), len(self.events)
        instruction = {"op": op, "pc": pc, "threads": threads, "warp": self.number}
        instruction |= {"immediate": immediate, "register": register}
        values = np.array([np.broadcast_to(x, 32) for x in (a, b, c)]).reshape(3, 2, 16)
        await tb.beats.send_all(
            {"instruction": instruction, "values": values[:, n], "beat": n, "last": n}
            for n in (0, 1)
        )
        for _ in range(4):
            await tb.tick()
            self.group = tb.group.transfer or self.group
            self.events += [name for name in ["arrived", "exited"] if tb[name].valid]
            self.events += [tb.fault.kind] if tb.fault.kind is not Fault.NONE else []
            if result := tb.results.transfer:
                lanes = bits_of(result.mask)
                self.results |= {result.beat * 16 + n: result.values[n] for n in lanes}
        self._cover(op, threads, self.events[before:])
        return self.group.pick("pc", "threads")

    def _cover(self, op, threads, events):
        arrives, at_barrier = "arrived" in events, op is ControlOp.BARRIER
        stops_alone = at_barrier and not events and not self.group.threads & threads
        plan.DIVERGENCE.sample(
            part_waits=stops_alone,
            rest_arrives=self.part_waits and at_barrier and arrives,
            rest_exits=self.part_waits and op is ControlOp.EXIT and arrives,
            deadlock=at_barrier and Fault.DEADLOCK in events,
        )
        self.part_waits = (self.part_waits or stops_alone) and not arrives


async def new_warp(dut):
    tb = await Bench.start(dut, BLOCK)
    tb.results.accept()
    return await Warp(tb, 2).start()


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(op=list(ControlOp)[:6])
async def branches_compare(dut, op):
    warp = await new_warp(dut)
    a, b = (np.array(random.choices([0, 1, 2**31, 2**32 - 1], k=32), np.uint32) for _ in "ab")
    less = a.view(np.int32) < b.view(np.int32)
    taken = [a == b, a != b, less, ~less, a < b, a >= b][op.value]
    assert await warp.run(op, a, b, immediate=-20) == (80, mask_of(np.flatnonzero(taken)))


@cocotb.test(timeout_time=200, timeout_unit="us")
async def indirect_calls_link(dut):
    warp = await new_warp(dut)
    targets = [401, 201] * 16
    assert await warp.run(ControlOp.JALR, targets, immediate=8, register=1) == (208, 0xAAAA_AAAA)
    assert (warp.results, warp.group.join_pc) == (dict.fromkeys(LANES, 104), 408)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def shuffles_meet_from_two_arms(dut):
    warp = await new_warp(dut)
    assert await warp.run(ControlOp.BGE, LANES, 16, immediate=40) == (104, LOW)
    swap = {"b": 16, "c": ALL, "register": 5}
    assert await warp.run(ControlOp.SHUFFLE_XOR, 111, **swap) == (140, HIGH)
    assert await warp.run(ControlOp.SHUFFLE_XOR, 222, **swap) == (104, LOW)
    assert await warp.run(ControlOp.SHUFFLE_XOR, 111, **swap) == (108, LOW)
    assert [warp.results[n] for n in LANES] == [222] * 16 + [111] * 16


@cocotb.test(timeout_time=200, timeout_unit="us")
async def two_warps_keep_their_shuffles_apart(dut):
    first = await new_warp(dut)
    warps = {first: (111, 222), await Warp(first.tb, 1).start(): (333, 444)}
    swap = {"b": 16, "c": ALL, "register": 5}
    for warp in warps:
        await warp.run(ControlOp.BGE, LANES, 16, immediate=40)
    for arm in (0, 1, 0):  # The arm that came first runs again, to take its result.
        for warp, offers in warps.items():
            await warp.run(ControlOp.SHUFFLE_XOR, offers[arm], **swap)
    for warp, (low, high) in warps.items():
        assert [warp.results[n] for n in LANES] == [high] * 16 + [low] * 16


@cocotb.test(timeout_time=200, timeout_unit="us")
async def exited_threads_count_as_arrived(dut):
    warp = await new_warp(dut)
    await warp.run(ControlOp.BGE, LANES, 16, immediate=40)
    await warp.run(ControlOp.BALLOT, 1, c=ALL, register=5)
    assert await warp.run(ControlOp.EXIT) == (104, LOW)
    assert await warp.run(ControlOp.BALLOT, 1, c=ALL, register=5) == (108, LOW)
    await warp.run(ControlOp.BARRIER)
    await warp.run(ControlOp.EXIT)
    assert (warp.results, warp.events) == (dict.fromkeys(range(16), LOW), ["arrived", "exited"])


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(other_arm=[ControlOp.BARRIER, ControlOp.EXIT])
async def a_diverged_warp_arrives_at_a_barrier_with_its_last_thread(dut, other_arm):
    warp = await new_warp(dut)
    await warp.run(ControlOp.BGE, LANES, 16, immediate=40)
    assert await warp.run(ControlOp.BARRIER) == (140, HIGH)
    assert warp.events == []
    assert await warp.run(other_arm) == (108, LOW)
    assert warp.events == ["arrived"]


@cocotb.test(timeout_time=200, timeout_unit="us")
async def a_barrier_against_a_shuffle_is_a_deadlock(dut):
    warp = await new_warp(dut)
    await warp.run(ControlOp.BGE, LANES, 16, immediate=40)
    await warp.run(ControlOp.BALLOT, c=ALL)
    await warp.run(ControlOp.BARRIER)
    assert warp.events == [Fault.DEADLOCK]


def test_control_unit():
    simulate(BLOCK, __name__, covers=plan.DIVERGENCE)
