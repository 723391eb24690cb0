"""Room for the data of every read, before the read is sent.

The L2 finishes its accesses in order, so it may leave a line on the bus until an older write has
gone out. The GPU's own DRAM controller does not mind. A slave that does one thing at a time would
not take that write before the line was taken, and both would wait for ever.
"""

from amaranth.hdl import Assert, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.hw.memory.axi import Axi4, Axi4Port
from warploom.hw.memory.axi_rules import assert_axi_rules
from warploom.hw.memory.bus import Line
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import moves
from warploom.hw.parts.queue import Queue

_Answer = data.StructLayout({"data": Line, "resp": 2})


class ReadBuffer(wiring.Component):
    """Keeps RREADY high, by letting only ``depth`` reads of one beat and one ID be open.

    Latency: 1 cycle for read data, and none for all else.
    """

    inner: Axi4Port  # From the GPU.
    outer: Axi4Port  # To an interconnect.

    def __init__(self, depth: int) -> None:
        self.depth = depth
        super().__init__({"inner": In(Axi4), "outer": Out(Axi4)})

    def elaborate(self, platform: object) -> Module:
        m, inner, outer = Module(), self.inner, self.outer
        m.submodules.answers = answers = Queue(_Answer, self.depth)
        connect(m, flipped(inner), flipped(outer))  # The assignments below override some of it.

        credits = Signal(range(self.depth + 1), init=self.depth)
        m.d.sync += credits.eq(credits - (outer.arvalid & outer.arready) + moves(answers.get))
        m.d.comb += [
            outer.arvalid.eq(inner.arvalid & credits.any()),
            inner.arready.eq(outer.arready & credits.any()),
            outer.rready.eq(1),
            answers.put.valid.eq(outer.rvalid),
            answers.put.payload.data.eq(outer.rdata),
            answers.put.payload.resp.eq(outer.rresp),
            inner.rvalid.eq(answers.get.valid),
            inner.rdata.eq(answers.get.payload.data),
            inner.rresp.eq(answers.get.payload.resp),
            inner.rid.eq(0),
            inner.rlast.eq(1),
            answers.get.ready.eq(inner.rready),
        ]
        m.d.sync += Assert(implies(outer.rvalid, answers.put.ready), "a line finds no room")
        assert_axi_rules(m, outer)
        return m
