"""The FPGA's own RAM, standing in for the DRAM and its controller.

It is one word wide, and takes a line a word at a time: wires are scarcer here than cycles.
"""

from typing import Protocol

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, enum, memory, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import LINE_BYTES
from warploom.hw.memory.axi import Axi4, Axi4Port
from warploom.hw.memory.bus import LINE_SHIFT, LINE_WORDS
from warploom.hw.parts.ports import Port

Span = data.StructLayout({"first": 16, "end": 16})

#: As the host's side sees it. An access is taken at once, and ``read_data`` follows a cycle later.
WordPort = wiring.Signature(
    {
        **{"valid": Out(1), "write": Out(1), "address": Out(24)},
        **{"write_data": Out(32), "read_data": In(32)},
        **{"written": In(Span), "forget": Out(1)},
    }
)


class WordAccessPort(Port, Protocol):
    """The members of a `WordPort`."""

    valid: Signal  # A word is accessed in this cycle.
    write: Signal  # It is written, and not read.
    address: Signal  # Its number.
    write_data: Signal  # What to write.
    read_data: Signal  # The word of the cycle before.
    written: data.View  # The lines that the GPU has written since `forget`.
    forget: Signal  # Empties `written`.


class Transfer(enum.Enum, shape=2):
    """What the memory is doing for the GPU."""

    NONE = 0
    READING = 1
    WRITING = 2


class BlockMemory(wiring.Component):
    """An AXI4 slave of ``size`` bytes for bursts of one beat, with a port for the host.

    The host goes first. Writes below the byte ``watched`` are left out of its ``written``.
    Latency: 18 cycles for a read. Throughput: 1 line in about as many.
    """

    axi: Axi4Port  # From the GPU.
    host: WordAccessPort  # From the serial host.

    def __init__(self, size: int, watched: int) -> None:
        self.size, self.watched = size, watched
        super().__init__({"axi": In(Axi4), "host": In(WordPort)})

    def elaborate(self, platform: object) -> Module:
        m, axi, host = Module(), self.axi, self.host
        m.submodules.words = words = memory.Memory(shape=32, depth=self.size // 4, init=[])
        write, read = words.write_port(granularity=8), words.read_port()
        transfer, word, arrives = Signal(Transfer), Signal(range(LINE_WORDS)), Signal()
        reading, writing = transfer == Transfer.READING, transfer == Transfer.WRITING
        steps = (reading | writing) & ~host.valid
        ends = steps & word.all()

        # The master holds a request still until it is taken, which is with its last word.
        line = Signal(range(self.size // LINE_BYTES))
        m.d.comb += [
            line.eq(Mux(writing, axi.awaddr, axi.araddr)[LINE_SHIFT:]),
            write.addr.eq(Mux(host.valid, host.address, Cat(word, line))),
            write.data.eq(Mux(host.valid, host.write_data, axi.wdata.word_select(word, 32))),
            read.addr.eq(write.addr),
            read.en.eq(~write.en.any()),
            host.read_data.eq(read.data),
            axi.arready.eq(ends & reading),
            axi.awready.eq(ends & writing),
            axi.wready.eq(axi.awready),
            axi.rlast.eq(1),
        ]
        with m.If(host.valid):
            m.d.comb += write.en.eq(host.write.replicate(4))
        with m.Elif(writing):
            m.d.comb += write.en.eq(axi.wstrb.word_select(word, 4))

        m.d.sync += [word.eq(word + steps), arrives.eq(steps & reading)]
        with m.If(ends):
            m.d.sync += transfer.eq(Transfer.NONE)
        with m.Elif((transfer == Transfer.NONE) & axi.awvalid & axi.wvalid & ~axi.bvalid):
            m.d.sync += [transfer.eq(Transfer.WRITING), axi.bid.eq(axi.awid)]
        with m.Elif((transfer == Transfer.NONE) & axi.arvalid & ~arrives & ~axi.rvalid):
            m.d.sync += [transfer.eq(Transfer.READING), axi.rid.eq(axi.arid)]

        with m.If(arrives):
            m.d.sync += axi.rdata.eq(Cat(axi.rdata[32:], read.data))
        m.d.sync += axi.rvalid.eq(arrives & (word == 0) | axi.rvalid & ~axi.rready)
        m.d.sync += axi.bvalid.eq(axi.awready | axi.bvalid & ~axi.bready)
        self._watch(m, line)
        return m

    def _watch(self, m: Module, line: Signal) -> None:
        span = self.host.written
        empty = (span.end == 0) | self.host.forget
        with m.If(self.axi.awready & (line >= self.watched // LINE_BYTES)):
            m.d.sync += span.first.eq(Mux(empty | (line < span.first), line, span.first))
            m.d.sync += span.end.eq(Mux(empty | (line >= span.end), line + 1, span.end))
        with m.Elif(self.host.forget):
            m.d.sync += span.as_value().eq(0)
