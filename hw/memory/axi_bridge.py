"""The GPU's edge on an AXI interconnect, which it may share with other masters.

The interconnect knows nothing of the GPU's soft reset. An offer that the GPU withdrew, or an answer
that it no longer took, would stop the bus for everyone. So this block, which that reset does not
reach, first lets every transaction that has begun come to its end.
"""

from amaranth.hdl import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.hw.memory.axi import Axi4, Axi4Port, is_error
from warploom.hw.memory.axi_rules import assert_axi_rules
from warploom.hw.memory.bus import LINE_SHIFT
from warploom.hw.parts.ports import flow


class AxiBridge(wiring.Component):
    """Moves addresses up by ``base``, reports error responses, and drains the bus on demand.

    Up to ``outstanding`` reads and as many writes may be open, each of one beat.
    Latency: none.
    """

    inner: Axi4Port  # From the memory system.
    outer: Axi4Port  # To the DRAM controller, or to an interconnect.
    set_base: stream.Interface  # A new base, which is rounded down to a line.
    base: Signal  # The address on `outer` of the first byte of the GPU's memory.
    error: Signal  # A read or write is answered with SLVERR or DECERR in this cycle.
    isolate: Signal  # No transaction may begin, and answers are dropped. A reset must follow.
    drained: Signal  # No transaction is offered or open.

    def __init__(self, outstanding: int) -> None:
        self.outstanding = outstanding
        buses = {"inner": In(Axi4), "outer": Out(Axi4)}
        base = {"set_base": In(flow(32)), "base": Out(32)}
        super().__init__(buses | base | {"error": Out(1), "isolate": In(1), "drained": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, inner, outer = Module(), self.inner, self.outer
        connect(m, flipped(inner), flipped(outer))  # The assignments below override some of it.

        # An offer that is not taken in this cycle must be the same in the next.
        read_stalls = outer.arvalid & ~outer.arready
        write_stalls = outer.awvalid & ~outer.awready | outer.wvalid & ~outer.wready
        read_stalled, write_stalled = Signal(), Signal()
        m.d.sync += [read_stalled.eq(read_stalls), write_stalled.eq(write_stalls)]

        with m.If(self.isolate):
            m.d.comb += [inner.rvalid.eq(0), outer.rready.eq(1)]
            with m.If(~read_stalled):
                m.d.comb += [outer.arvalid.eq(0), inner.arready.eq(0)]
            with m.If(~write_stalled):
                m.d.comb += [outer.awvalid.eq(0), inner.awready.eq(0)]
                m.d.comb += [outer.wvalid.eq(0), inner.wready.eq(0)]

        reads, writes = Signal(range(self.outstanding + 1)), Signal(range(self.outstanding + 1))
        read_ends, write_ends = outer.rvalid & outer.rready, outer.bvalid & outer.bready
        m.d.sync += reads.eq(reads + (outer.arvalid & outer.arready) - read_ends)
        m.d.sync += writes.eq(writes + (outer.awvalid & outer.awready) - write_ends)
        offering = outer.arvalid | outer.awvalid | outer.wvalid
        m.d.comb += self.drained.eq(~offering & (reads == 0) & (writes == 0))
        m.d.comb += self.error.eq(
            read_ends & is_error(outer.rresp) | write_ends & is_error(outer.bresp)
        )

        offset = Signal.like(self.base)  # It follows the base once no address is stalled.
        with m.If(self.set_base.valid):
            m.d.sync += self.base.eq(self.set_base.payload[LINE_SHIFT:] << LINE_SHIFT)
        with m.If(~read_stalls & ~write_stalls):
            m.d.sync += offset.eq(self.base)
        m.d.comb += [outer.araddr.eq(inner.araddr + offset), outer.awaddr.eq(inner.awaddr + offset)]

        assert_axi_rules(m, outer)
        return m
