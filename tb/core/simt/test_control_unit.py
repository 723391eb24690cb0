"""Whole warps through branches, calls, rendezvous and faults."""

import random

import cocotb
import numpy as np

from warploom.arch.operations import (
    ControlOp,
)
from warploom.arch.registers import Fault
from warploom.hw.core.simt.control_unit import ControlUnit
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = ControlUnit(4, 16)
ALL, LOW, HIGH = 2**32 - 1, 0xFFFF, 0xFFFF_0000
LANES = list(range(32))


class Warp:
    def __init__(self, dut, pins):
        self.dut, self.pins, self.results, self.events = dut, pins, {}, []

    async def start(self):
        self.pins["results.ready"] = 1
        await self.pins.send("start", {"pc": 100, "threads": ALL, "warp": 2})
        self.group = None
        while not self.group:
            await tick(self.dut)
            assert not self.pins["results.valid"], "a start writes no register"
            self.group = self.pins.passing("group")
        return self

    async def run(self, op, a=0, b=0, c=0, immediate=0, register=0):
        """Runs one instruction in the current group; returns the next PC and threads."""
        pc, threads = self.group["pc"], self.group["threads"]
        instruction = {
            "op": op,
            "pc": pc,
            "threads": threads,
            "warp": 2,
            "immediate": immediate,
            "register": register,
        }
        values = [np.broadcast_to(x, 32).reshape(2, 16).tolist() for x in (a, b, c)]
        await self.pins.send(
            "beats",
            *(
                {"instruction": instruction, "values": [x[n] for x in values], "beat": n, "last": n}
                for n in (0, 1)
            ),
        )
        for _ in range(4):
            await tick(self.dut)
            self.group = self.pins.passing("group") or self.group
            self.events += [name for name in ["arrived", "exited"] if self.pins[f"{name}.valid"]]
            self.events += [Fault(kind)] if (kind := self.pins["fault"]["kind"]) else []
            if result := self.pins.passing("results"):
                lanes = [n for n in range(16) if result["mask"] >> n & 1]
                self.results |= {result["beat"] * 16 + n: result["values"][n] for n in lanes}
        return self.group["pc"], self.group["threads"]


async def new_warp(dut):
    return await Warp(dut, await Pins(dut, BLOCK).reset()).start()


@cocotb.test(timeout_time=200, timeout_unit="us")
async def branches_compare(dut):
    a, b = (np.array(random.choices([0, 1, 2**31, 2**32 - 1], k=32), np.uint32) for _ in "ab")
    less = a.view(np.int32) < b.view(np.int32)
    for op, taken in zip(ControlOp, [a == b, a != b, less, ~less, a < b, a >= b], strict=False):
        warp = await new_warp(dut)
        assert await warp.run(op, a, b, immediate=-20) == (
            80,
            sum(1 << int(n) for n in np.flatnonzero(taken)),
        )


@cocotb.test(timeout_time=200, timeout_unit="us")
async def indirect_calls_link(dut):
    warp = await new_warp(dut)
    assert await warp.run(ControlOp.JALR, [401, 201] * 16, immediate=8, register=1) == (
        208,
        0xAAAA_AAAA,
    )
    assert (warp.results, warp.group["join_pc"]) == (dict.fromkeys(LANES, 104), 408)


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
async def a_barrier_against_a_shuffle_is_a_deadlock(dut):
    warp = await new_warp(dut)
    await warp.run(ControlOp.BGE, LANES, 16, immediate=40)
    await warp.run(ControlOp.BALLOT, c=ALL)
    await warp.run(ControlOp.BARRIER)
    assert warp.events == [Fault.DEADLOCK]


def test_control_unit():
    simulate(BLOCK, __name__)
