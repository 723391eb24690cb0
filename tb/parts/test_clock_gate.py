"""Gated, shared and separately reset blocks behave alike in every style of Verilog."""

import random

import cocotb
import pytest
from amaranth.hdl import Module, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.clock_gate import gated, resettable
from warploom.hw.parts.sharing import shared
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style


class Counter(wiring.Component):
    """Counts in steps; ``before`` is the count one tick ago, by way of a memory."""

    count: Out(8)
    before: Out(8)

    def __init__(self, step):
        self.step = step
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.ram = ram = memory.Memory(shape=8, depth=2, init=[])
        write, read = ram.write_port(), ram.read_port(domain="comb")
        m.d.sync += self.count.eq(self.count + self.step)
        m.d.comb += [write.en.eq(1), write.data.eq(self.count), self.before.eq(read.data)]
        return m


class Pair(wiring.Component):
    enable: In(1)
    counts: Out(8).array(3)

    def elaborate(self, platform):
        m = Module()
        m.submodules.free = free = shared(Counter, 1)
        m.submodules.held = held = gated(shared(Counter, 1), self.enable)
        m.d.comb += [
            out.eq(value)
            for out, value in zip(self.counts, (free.count, held.count, held.before), strict=True)
        ]
        return m


class Nest(wiring.Component):
    outer: In(1)
    inner: In(1)
    clear: In(1)
    counts: Out(8).array(4)

    def elaborate(self, platform):
        m = Module()
        outer = Signal()
        m.d.sync += outer.eq(self.outer)
        m.submodules.pair = pair = resettable(gated(shared(Pair), outer), self.clear)
        m.submodules.plain = plain = gated(Counter(3), self.inner)
        m.d.comb += pair.enable.eq(self.inner)
        m.d.comb += [a.eq(b) for a, b in zip(self.counts, [*pair.counts, plain.count], strict=True)]
        return m


@cocotb.test(timeout_time=10, timeout_unit="us")
async def blocks_tick_only_when_enabled(dut):
    tb = await Bench.start(dut, Nest())
    free = held = before = plain = outer = 0
    for _ in range(500):
        next_outer, inner, clear = (random.random() < chance for chance in (0.6, 0.6, 0.02))
        tb.drive(outer=next_outer, inner=inner, clear=clear)
        await tb.tick()
        assert list(tb.counts) == [free % 256, held % 256, before % 256, plain % 256]
        if clear:
            free, held, before = 0, 0, held
        elif outer:
            free, held, before = free + 1, held + inner, held if inner else before
        plain, outer = plain + 3 * inner, next_outer


@pytest.mark.parametrize("style", Style)
def test_clock_gate(style):
    simulate(Nest(), __name__, style=style)


@pytest.mark.parametrize("style", Style)
def test_a_shared_block_is_emitted_once(style):
    assert list(convert(Nest(), style=style).blocks) == ["counter", "pair", "top"]
