"""A row of lanes under test, so that each simulated cycle checks many cases."""

import random
from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np
from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import Rounding
from warploom.hw.arith.lane import LATENCY
from warploom.hw.parts.sharing import shared
from warploom.refmodels.arith import evaluate
from warploom.tb.arith.judges import judge
from warploom.tb.arith.operands import Words
from warploom.tb.lib.bench import Bench

LANES = 32

Job = tuple[Any, bool, Rounding, Words]
"""An operation, ``half``, the rounding, and operands as rows a, b and c."""


class LaneRow(wiring.Component):
    """`LANES` copies of a lane. Its 32-bit ports are side by side, and the others common."""

    def __init__(self, lane: Callable[[], Any]) -> None:
        self.copies = [shared(lane) for _ in range(LANES)]
        members = self.copies[0].signature.members
        wide = {"a": In, "b": In, "c": In, "result": Out}
        super().__init__({n: wide[n](32 * LANES) if n in wide else members[n] for n in members})

    def elaborate(self, platform: object) -> Module:
        """Connect the copies."""
        m = Module()
        for n, copy in enumerate(self.copies):
            m.submodules[f"lane_{n}"] = copy
        m.d.sync += Signal().eq(1)  # So that combinational lanes have a clock too.
        for name, member in self.signature.members.items():
            ours, theirs = getattr(self, name), [getattr(copy, name) for copy in self.copies]
            if member.flow == Out:
                m.d.comb += ours.eq(Cat(theirs) if name == "result" else Cat(theirs).all())
            elif len(ours) == 32 * LANES:
                m.d.comb += Cat(theirs).eq(ours)
            else:
                m.d.comb += [port.eq(ours) for port in theirs]
        return m


def _drive(tb: Bench, op: Enum, half: bool, rounding: Rounding, operands: Words) -> None:
    a, b, c = (row.tobytes() for row in operands)
    tb.drive(op=op, half=half, rounding=rounding, a=a, b=b, c=c)


def result(tb: Bench) -> Words:
    """The lanes' results."""
    return np.frombuffer(tb.result.to_bytes(4 * LANES, "little"), np.uint32)


async def _iterate(tb: Bench, op: Enum, half: bool, operands: Words) -> None:
    """Start an iterative lane and wait for it. It must keep its own copy of the inputs."""
    tb["start"] = 1
    await tb.tick()
    tb["start"] = 0
    _drive(tb, op, not half, Rounding.UP, ~operands)
    await tb.settle()
    assert not tb.done
    await tb.dut.done.rising_edge
    await tb.tick(1 + random.randrange(2))


def _beats(jobs: list[Job]) -> list[tuple[int, slice]]:
    """The jobs' cases a row at a time, shuffled so that operations follow each other freely."""
    beats = [
        (n, slice(start, start + LANES))
        for n, (*_, operands) in enumerate(jobs)
        for start in range(0, operands.shape[1], LANES)
    ]
    random.shuffle(beats)
    return beats


async def run(
    tb: Bench, jobs: list[Job], *, latency: int = LATENCY, iterative: bool = False
) -> list[Words]:
    """The RTL's results for each job."""
    results, beats = [np.zeros_like(operands[0]) for *_, operands in jobs], _beats(jobs)
    behind = 0 if iterative else latency
    for cycle, (n, cases) in enumerate(beats + beats[:behind]):
        op, half, rounding, operands = jobs[n]
        _drive(tb, op, half, rounding, operands[:, cases])
        await (_iterate(tb, op, half, operands[:, cases]) if iterative else tb.tick())
        if cycle >= behind:
            n, cases = beats[cycle - behind]
            results[n][cases] = result(tb)[: len(results[n][cases])]
    return results


def compare(what: str, job: Job, got: Words, expected: Words) -> None:
    """Fail with the first case that differs."""
    op, half, rounding, operands = job
    for n in np.flatnonzero(got != expected)[:1]:
        shown = " ".join(f"{word:08x}" for word in operands[:, n])
        mode = f"{op.name} half={half} {rounding.name}"
        raise AssertionError(f"{what}: {mode} of {shown} is {got[n]:08x}, not {expected[n]:08x}")


async def check(tb: Bench, jobs: list[Job], *, iterative: bool = False) -> None:
    """The RTL and the reference model must both give what the outside judges give."""
    for job, got in zip(jobs, await run(tb, jobs, iterative=iterative), strict=True):
        op, half, rounding, operands = job
        cases = operands.T.tolist()
        expected = np.array([judge(op, a, b, c, half, rounding) for a, b, c in cases], np.uint32)
        compare("model", job, evaluate(op, *operands, half=half, rounding=rounding), expected)
        compare("RTL", job, got, expected)
