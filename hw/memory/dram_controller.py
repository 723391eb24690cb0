"""The DRAM controller: AXI on one side, the DRAM's pins on the other.

    ar --> read queue ---+                     +-- read buffer  --> r
                         +--> scheduler --> DRAM
    aw --> write queue --+        ^            +-- write buffer <-- w
                              refresher

Data waits in the buffers, in the slot of its request, so that the DRAM can serve requests in the
order that suits its rows while AXI sees them answered in the order that they came.
"""

from amaranth.hdl import Assert, Cat, Module, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import Config
from warploom.hw.memory.axi import ID_BITS, INCREMENTING_BURST, Axi4, Axi4Port
from warploom.hw.memory.axi_master import Write
from warploom.hw.memory.bus import LINE_ADDRESS_BITS, LINE_SHIFT, Line
from warploom.hw.memory.dram_bank import elapsed
from warploom.hw.memory.dram_pins import (
    COMMAND_PINS,
    ColumnCommand,
    DramPins,
    DramPort,
    RowCommand,
    place_of,
)
from warploom.hw.memory.dram_queue import RequestQueue
from warploom.hw.memory.dram_refresh import Phase, Refresher
from warploom.hw.memory.dram_scheduler import DramScheduler
from warploom.hw.memory.memory_system import outstanding_lines
from warploom.hw.parts.clock_gate import sleeps_when_idle

DramEvents = data.StructLayout(
    {"dram_reads": 1, "dram_writes": 1, "dram_activates": 1, "dram_refreshes": 1}
)
_Beat = data.StructLayout({"id": ID_BITS, "last": 1})


def _delay(m: Module, queue: RequestQueue, cycles: int, name: str) -> tuple[Value, Value]:
    """Whether a queue was served some cycles ago, and which slot."""
    now = Cat(queue.column.valid, queue.column.payload.slot)
    line = Signal(len(now) * cycles, name=name)
    m.d.sync += line.eq(Cat(now, line))
    then = Cat(now, line)[-len(now) :]
    return then[0], then[1:]


class DramController(wiring.Component):
    """An AXI4 slave for incrementing bursts of whole beats, which it answers in order.

    A write is acknowledged when it is in the DRAM. Until then, a read may overtake it.
    Latency: CL + 4 cycles for a read of an open row, and tRCD more from a closed bank.
    Throughput: 1 line per cycle, less refresh and turnarounds.
    Requests wait until ``ready``, which rises a fixed time after reset.
    """

    axi: Axi4Port  # From the GPU.
    dram: DramPort  # The pins of the DRAM.
    ready: Signal  # The DRAM has been refreshed since reset.
    events: data.View  # What to add to the counters in this cycle.

    def __init__(self, config: Config) -> None:
        self.config, self.depth = config, outstanding_lines(config)
        status = {"ready": Out(1), "events": Out(DramEvents)}
        super().__init__({"axi": In(Axi4), "dram": Out(DramPins), **status})

    def elaborate(self, platform: object) -> Module:
        m, t, axi, dram = Module(), self.config.dram, self.axi, self.dram
        m.submodules.refresher = refresher = Refresher(t)
        reads, writes = (RequestQueue(self.depth, self.config.dram_reorder) for _ in range(2))
        scheduler = DramScheduler(self.config, reads, writes)

        # The clock runs on after the last command, until the scheduler's waits have run out.
        closing = (refresher.phase == Phase.CLOSING) | (refresher.phase == Phase.CLOSED)
        busy = axi.arvalid | axi.awvalid | ~reads.empty | ~writes.empty | closing
        awake = busy | ~elapsed(m, "lingering", (busy, max(t.ras, t.faw, t.cwl + 1 + t.wr) + 2))
        m.submodules.reads = sleeps_when_idle(reads, awake)
        m.submodules.writes = sleeps_when_idle(writes, awake)
        m.submodules.scheduler = sleeps_when_idle(scheduler, awake)

        self._read(m, reads, self._accept(m, "ar", reads, axi.arvalid))
        self._write(m, writes, self._accept(m, "aw", writes, axi.awvalid & axi.wvalid))
        # The scheduler has the command pins, and the refresher borrows them through it.
        m.d.comb += [getattr(dram, pin).eq(getattr(scheduler.pins, pin)) for pin in COMMAND_PINS]
        m.d.comb += [
            scheduler.phase.eq(refresher.phase),
            scheduler.precharge_all.eq(refresher.precharge_all),
            scheduler.refresh.eq(refresher.refresh),
            refresher.may_close.eq(scheduler.may_close),
            refresher.closed.eq(scheduler.closed),
            self.ready.eq(refresher.ready),
            self.events.dram_reads.eq(dram.column_command == ColumnCommand.READ),
            self.events.dram_writes.eq(dram.column_command == ColumnCommand.WRITE),
            self.events.dram_activates.eq(dram.row_command == RowCommand.ACTIVATE),
            self.events.dram_refreshes.eq(dram.row_command == RowCommand.REFRESH),
        ]
        return m

    def _accept(self, m: Module, channel: str, queue: RequestQueue, valid: Value) -> data.View:
        """Cut a channel's bursts into lines. Gives the Beat of the request next to retire."""
        fields = ("addr", "len", "size", "burst", "id", "ready")
        address, length, size, burst, id_, ready = (getattr(self.axi, channel + f) for f in fields)
        m.submodules[f"{channel}_beats"] = beats = memory.Memory(
            shape=_Beat, depth=self.depth, init=[]
        )
        entering, leaving = beats.write_port(), beats.read_port(domain="comb")
        beat = Signal.like(length, name=f"{channel}_beat")
        m.d.comb += [
            queue.put.valid.eq(valid),
            queue.put.payload.eq(place_of((address[LINE_SHIFT:] + beat)[:LINE_ADDRESS_BITS])),
            entering.en.eq(valid & queue.put.ready),
            entering.addr.eq(queue.tail),
            entering.data.id.eq(id_),
            entering.data.last.eq(beat == length),
            ready.eq(entering.en & entering.data.last),
            leaving.addr.eq(queue.retire.payload),
        ]
        with m.If(entering.en):
            m.d.sync += beat.eq(beat + 1)
            supported = (length == 0) | (size == LINE_SHIFT) & (burst == INCREMENTING_BURST)
            m.d.sync += Assert(supported, "a burst is narrow, fixed or wrapping")
        with m.If(ready):
            m.d.sync += beat.eq(0)
        return leaving.data

    def _read(self, m: Module, queue: RequestQueue, beat: data.View) -> None:
        """Catches each line as it comes off the pins, and answers in the order of the requests."""
        axi = self.axi
        m.submodules.read_buffer = buffer = memory.Memory(
            shape=Line.size, depth=self.depth, init=[]
        )
        fill, drain = buffer.write_port(), buffer.read_port()
        # The DRAM sends no tag: a line is known by coming CL cycles after its command.
        arrives, slot = _delay(m, queue, 1 + self.config.dram.cl, "reads_under_way")
        m.d.comb += [
            fill.en.eq(arrives),
            fill.addr.eq(slot),
            fill.data.eq(self.dram.read_data),
            queue.finished.valid.eq(arrives),
            queue.finished.payload.eq(slot),
            queue.retire.ready.eq(~axi.rvalid | axi.rready),
            drain.en.eq(queue.retire.valid & queue.retire.ready),
            drain.addr.eq(queue.retire.payload),
            axi.rdata.eq(drain.data),
        ]
        with m.If(queue.retire.ready):
            m.d.sync += [axi.rvalid.eq(queue.retire.valid), axi.rid.eq(beat.id)]
            m.d.sync += axi.rlast.eq(beat.last)

    def _write(self, m: Module, queue: RequestQueue, beat: data.View) -> None:
        """Keeps each line until it is due on the pins, and acknowledges it after that."""
        axi = self.axi
        m.submodules.write_buffer = buffer = memory.Memory(shape=Write, depth=self.depth, init=[])
        fill, drain = buffer.write_port(), buffer.read_port()
        leaves, slot = _delay(m, queue, self.config.dram.cwl, "writes_under_way")
        m.d.sync += [queue.finished.valid.eq(leaves), queue.finished.payload.eq(slot)]
        m.d.comb += [
            fill.en.eq(queue.put.valid & queue.put.ready),
            fill.addr.eq(queue.tail),
            fill.data.data.eq(axi.wdata),
            fill.data.strobes.eq(axi.wstrb),
            axi.wready.eq(fill.en),
            drain.en.eq(leaves),
            drain.addr.eq(slot),
            self.dram.write_data.eq(drain.data.data),
            self.dram.write_strobes.eq(drain.data.strobes),
            axi.bvalid.eq(queue.retire.valid & beat.last),
            axi.bid.eq(beat.id),
            queue.retire.ready.eq(~beat.last | axi.bready),
        ]
