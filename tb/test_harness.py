"""The harness fails when it should, and its streams keep their timing."""

import cocotb
import pytest
from amaranth.hdl import Assert, Format, Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.errors import SimulatorError
from warploom.tb.harness import parameter, receive, reset, send, simulate


class Stage(wiring.Component):
    put: In(stream.Signature(8))
    get: Out(stream.Signature(8))

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.put.ready.eq(~self.get.valid | self.get.ready)
        with m.If(self.put.ready):
            m.d.sync += [self.get.valid.eq(self.put.valid), self.get.payload.eq(self.put.payload)]
        with m.If(self.get.valid):
            m.d.comb += Assert(self.get.payload != 255, Format("got {:x}", self.get.payload))
        return m


@cocotb.test(timeout_time=10, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def items_pass(dut, stall):
    items = parameter("items")
    await reset(dut)
    cocotb.start_soon(send(dut, "put", items, stall))
    seen, cycles = await receive(dut, "get", parameter("count"), stall)
    assert [int(item) for item in seen] == items
    assert stall or cycles == len(items) + 1


def test_streams():
    simulate(Stage(), __name__, parameters={"items": list(range(50)), "count": 50})


@pytest.mark.parametrize(
    ("items", "count", "tests", "message"),
    [
        ([1, 255, 2], 3, None, "assertion in the hardware"),
        ([1, 2], 1, None, "2 of 2 cocotb tests failed"),
        ([1], 2, "0.5", "1 of 1 cocotb tests failed"),
        ([1], 1, "nothing", "no cocotb test"),
    ],
)
def test_failures(items, count, tests, message):
    with pytest.raises(SimulatorError, match=message):
        simulate(Stage(), __name__, tests=tests, parameters={"items": items, "count": count})
