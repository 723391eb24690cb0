"""The monitor, the scoreboard and the coverage each fail a test when they should."""

import cocotb
import pytest
from amaranth.hdl import Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.errors import SimulatorError
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.coverage import Covergroup
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import parameter, simulate

Items = stream.Signature(data.StructLayout({"number": 8, "odd": 1}))
CASES = Covergroup("A stage", {"passes": "An item leaves.", "waits": "An item is held up."})


class FaultyStage(wiring.Component):
    """A register between two streams. Each of its other inputs switches a fault on."""

    put: In(Items)
    get: Out(Items)
    withdraws: In(1)
    changes: In(1)
    corrupts: In(1)
    repeats: In(1)

    def elaborate(self, platform):
        m, put, get = Module(), self.put, self.get
        m.d.comb += put.ready.eq(~get.valid | get.ready)
        with m.If(put.ready):
            m.d.sync += get.valid.eq(put.valid | get.valid & self.repeats)
            m.d.sync += get.payload.eq(put.payload.as_value() ^ self.corrupts)
        with m.Elif(self.withdraws):
            m.d.sync += get.valid.eq(0)
        with m.Elif(self.changes):
            m.d.sync += get.payload.odd.eq(~get.payload.odd)
        return m


@cocotb.test(timeout_time=10, timeout_unit="us")
async def items_pass(dut):
    tb = await Bench.start(dut, FaultyStage(), parameter("stall"))
    tb.drive(**parameter("faults"))
    CASES.watch(tb, passes=lambda: tb.get.moved, waits=lambda: tb.get.valid and not tb.get.ready)
    items = [{"number": n, "odd": n % 2} for n in range(50)]
    tb.put.feed(items)
    await Scoreboard(tb.get, items).drained()
    await tb.tick(3)


def run(stall, **faults):
    simulate(FaultyStage(), __name__, parameters={"stall": stall, "faults": faults}, covers=CASES)


def test_a_sound_block_passes():
    run(0.5)


@pytest.mark.parametrize(
    ("fault", "stall", "message"),
    [
        ("withdraws", 0.5, "handshake of get: .* was withdrawn"),
        ("changes", 0.5, "handshake of get: the stalled .* became"),
        ("corrupts", 0.0, "payload 0 is {'number': 1, 'odd': 0}, not {'number': 0"),
        ("repeats", 0.0, "payload 50 was not expected"),
    ],
)
def test_a_fault_is_caught(fault, stall, message):
    with pytest.raises(SimulatorError, match=message):
        run(stall, **{fault: 1})


def test_a_case_that_never_happens_fails_a_test_that_passes():
    with pytest.raises(AssertionError, match=r"'A stage':\n  waits: An item is held up.$"):
        run(0.0)


def test_a_case_must_be_planned():
    with pytest.raises(KeyError, match="no case 'wait'"):
        CASES.sample(wait=False)
