"""The GPU's way out to DRAM.

AXI keeps reads in order and writes in order, but lets a read overtake a write. So this block
remembers the line of every write until the DRAM has acknowledged it, and holds back a read of
such a line. (A write cannot overtake a read: the L2 sends it after the earlier reads are back.)
"""

from amaranth.hdl import Assert, Module, Signal
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import LINE_BYTES
from warploom.hw.memory.axi import NORMAL_UNBUFFERED, UNPRIVILEGED_DATA, Axi4, Axi4Port, BurstKind
from warploom.hw.memory.bus import LINE_ADDRESS_BITS, LINE_SHIFT, Line
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.search import rows_equal_to

Write = data.StructLayout({"data": Line, "strobes": LINE_BYTES})


class AxiMaster(wiring.Component):
    """Turns reads and writes of lines into AXI bursts of one beat.

    A write is first announced on ``reserve``, and its data follows on ``write``, in the same order.
    A ``read`` sees every write announced in an earlier cycle. Up to ``writes`` are open at once;
    ``idle`` is high when none is.
    Latency: 1 cycle on the way out, none on the way back.
    Throughput: 1 read and 1 write per cycle.
    """

    read: stream.Interface  # The number of a line to read.
    fill: stream.Interface  # Those lines, in order.
    reserve: stream.Interface  # The number of a line that will be written.
    write: stream.Interface  # The data for those lines, in order.
    axi: Axi4Port  # To the DRAM controller.
    idle: Signal  # Every write has been acknowledged.

    def __init__(self, writes: int) -> None:
        self.writes = writes
        lines = stream.Signature(LINE_ADDRESS_BITS)
        reading = {"read": In(lines), "fill": Out(stream.Signature(Line))}
        writing = {"reserve": In(lines), "write": In(stream.Signature(Write))}
        super().__init__({**reading, **writing, "axi": Out(Axi4), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, axi = Module(), self.axi
        m.submodules.lines = lines = memory.Memory(
            shape=LINE_ADDRESS_BITS, depth=self.writes, init=[]
        )
        newest, sending = lines.write_port(), lines.read_port(domain="comb")
        oldest, unacknowledged = Signal(range(self.writes)), Signal(self.writes)
        m.d.comb += [
            self.reserve.ready.eq(~unacknowledged.all()),
            newest.en.eq(self.reserve.valid & self.reserve.ready),
            newest.data.eq(self.reserve.payload),
            axi.bready.eq(1),
            self.idle.eq(~unacknowledged.any()),
        ]
        with m.If(newest.en | axi.bvalid):
            opened = one_hot(newest.addr, self.writes, newest.en)
            closed = one_hot(oldest, self.writes, axi.bvalid)
            m.d.sync += unacknowledged.eq(unacknowledged & ~closed | opened)
            m.d.sync += [newest.addr.eq(newest.addr + newest.en), oldest.eq(oldest + axi.bvalid)]

        # AXI takes address and data apart, so each is offered until its own handshake.
        m.d.comb += self.write.ready.eq((~axi.awvalid | axi.awready) & (~axi.wvalid | axi.wready))
        with m.If(self.write.valid & self.write.ready):
            m.d.sync += [axi.awvalid.eq(1), axi.awaddr.eq(sending.data << LINE_SHIFT)]
            m.d.sync += [axi.wvalid.eq(1), axi.wstrb.eq(self.write.payload.strobes)]
            m.d.sync += [axi.wdata.eq(self.write.payload.data), sending.addr.eq(sending.addr + 1)]
        with m.Else():
            m.d.sync += axi.awvalid.eq(axi.awvalid & ~axi.awready)
            m.d.sync += axi.wvalid.eq(axi.wvalid & ~axi.wready)

        # A RAW hazard through memory: the read waits while a write of its line is open.
        stale, same_line = Signal(), rows_equal_to(m, lines, self.read.payload)
        with m.If(self.read.valid & ~self.idle):
            m.d.comb += stale.eq((same_line & unacknowledged).any())
        with m.If(~axi.arvalid | axi.arready):
            m.d.comb += self.read.ready.eq(~stale)
            m.d.sync += axi.arvalid.eq(self.read.valid & ~stale)
            m.d.sync += axi.araddr.eq(self.read.payload << LINE_SHIFT)

        m.d.comb += [self.fill.valid.eq(axi.rvalid), self.fill.payload.eq(axi.rdata)]
        m.d.comb += [axi.rready.eq(self.fill.ready), axi.wlast.eq(1)]
        m.d.comb += [axi.arsize.eq(LINE_SHIFT), axi.arburst.eq(BurstKind.INCREMENTING)]
        m.d.comb += [axi.awsize.eq(LINE_SHIFT), axi.awburst.eq(BurstKind.INCREMENTING)]
        m.d.comb += [axi.arcache.eq(NORMAL_UNBUFFERED), axi.arprot.eq(UNPRIVILEGED_DATA)]
        m.d.comb += [axi.awcache.eq(NORMAL_UNBUFFERED), axi.awprot.eq(UNPRIVILEGED_DATA)]
        m.d.sync += [
            Assert(implies(axi.bvalid, unacknowledged), "a write is acknowledged twice"),
            Assert(implies(self.write.valid, unacknowledged), "a write was not announced"),
        ]
        return m
