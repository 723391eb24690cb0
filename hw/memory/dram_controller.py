"""The DRAM controller: AXI on one side, the DRAM's pins on the other.

    ar --> read queue ---+                     +-- read buffer  --> r
                         +--> scheduler --> DRAM
    aw --> write queue --+        ^            +-- write buffer <-- w
                              refresher

Data waits in the buffers, in the slot of its request, so that the DRAM can serve requests in the
order that suits its rows while AXI sees them answered in the order that they came.
"""

from amaranth.hdl import Cat, Module, Signal, Value, ValueLike
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import Config
from warploom.hw.memory.axi import ID_BITS, Axi4, Axi4Port
from warploom.hw.memory.axi_master import Write
from warploom.hw.memory.burst_splitter import BurstSplitter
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
from warploom.hw.memory.dram_scheduler import DramScheduler, show_queue
from warploom.hw.memory.memory_system import outstanding_lines
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.ports import moves

DramEvents = data.StructLayout(
    {"dram_reads": 1, "dram_writes": 1, "dram_activates": 1, "dram_refreshes": 1}
)
_Tag = data.StructLayout({"id": ID_BITS, "last": 1})


def _delay(m: Module, queue: RequestQueue, cycles: int, name: str) -> tuple[Value, Value]:
    """Whether a queue was served some cycles ago, and which slot."""
    now = Cat(queue.column.valid, queue.column.payload.slot)
    line = Signal(len(now) * cycles, name=name)
    m.d.sync += line.eq(Cat(now, line))
    then = Cat(now, line)[-len(now) :]
    return then[0], then[1:]


class DramController(wiring.Component):
    """An AXI4 slave for bursts of any kind, which it answers in order.

    It takes a write's address and its data in either order. No output depends combinationally on
    an input, as AXI demands.
    A write is acknowledged when it is in the DRAM. Until then, a read may overtake it.
    Latency: CL + 4 cycles for a read of an open row, and tRCD + 1 more from a closed bank.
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
        m, t, dram = Module(), self.config.dram, self.dram
        m.submodules.refresher = refresher = Refresher(t)
        reads, writes = (RequestQueue(self.depth, self.config.dram_reorder) for _ in range(2))
        scheduler = DramScheduler(self.config, self.depth)

        # The clock runs on after the last command, until the scheduler's waits have run out.
        closing = (refresher.phase == Phase.CLOSING) | (refresher.phase == Phase.CLOSED)
        busy = reads.put.valid | writes.put.valid | ~reads.empty | ~writes.empty | closing
        awake = busy | ~elapsed(m, "lingering", (busy, max(t.ras, t.faw, t.cwl + 1 + t.wr) + 2))
        m.submodules.reads = sleeps_when_idle(reads, awake)
        m.submodules.writes = sleeps_when_idle(writes, awake)
        m.submodules.scheduler = sleeps_when_idle(scheduler, awake)

        show_queue(m, reads, scheduler.reads)
        show_queue(m, writes, scheduler.writes)
        self._read(m, reads)
        self._write(m, writes)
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

    def _enqueue(
        self,
        m: Module,
        name: str,
        beats: stream.Interface,
        queue: RequestQueue,
        may_enter: ValueLike,
    ) -> data.View:
        """Makes a request of each beat. Gives the ID and the LAST of the one next to retire."""
        m.submodules[name] = tags = memory.Memory(shape=_Tag, depth=self.depth, init=[])
        entering, leaving = tags.write_port(), tags.read_port(domain="comb")
        line = beats.payload.addr[LINE_SHIFT:][:LINE_ADDRESS_BITS]
        m.d.comb += [
            queue.put.valid.eq(beats.valid & may_enter),
            beats.ready.eq(queue.put.ready & may_enter),
            queue.put.payload.eq(place_of(line, self.config.dram_channels)),
            entering.en.eq(moves(queue.put)),
            entering.addr.eq(queue.tail),
            entering.data.id.eq(beats.payload.id),
            entering.data.last.eq(beats.payload.last),
            leaving.addr.eq(queue.retire.payload),
        ]
        return leaving.data

    def _read(self, m: Module, queue: RequestQueue) -> None:
        """Catches each line as it comes off the pins, and answers in the order of the requests."""
        axi = self.axi
        m.submodules.read_bursts = splitter = BurstSplitter()
        burst = splitter.bursts.payload
        m.d.comb += [
            splitter.bursts.valid.eq(axi.arvalid & queue.put.ready),
            axi.arready.eq(splitter.bursts.ready & queue.put.ready),
            burst.addr.eq(axi.araddr),
            burst.id.eq(axi.arid),
            burst.len.eq(axi.arlen),
            burst.size.eq(axi.arsize),
            burst.kind.eq(axi.arburst),
        ]
        beat = self._enqueue(m, "read_tags", splitter.beats, queue, may_enter=1)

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

    def _write(self, m: Module, queue: RequestQueue) -> None:
        """Keeps each line until it is due on the pins, and acknowledges it after that."""
        axi = self.axi
        m.submodules.write_bursts = splitter = BurstSplitter()
        burst = splitter.bursts.payload
        m.d.comb += [
            splitter.bursts.valid.eq(axi.awvalid),
            axi.awready.eq(splitter.bursts.ready),
            burst.addr.eq(axi.awaddr),
            burst.id.eq(axi.awid),
            burst.len.eq(axi.awlen),
            burst.size.eq(axi.awsize),
            burst.kind.eq(axi.awburst),
        ]

        # Data goes straight to the slot that its request will get, and may run ahead of it.
        stored, ahead = Signal(range(self.depth + 1)), Signal(range(self.depth + 1))
        arrives = axi.wvalid & axi.wready
        m.d.comb += axi.wready.eq(stored != self.depth)
        m.d.sync += stored.eq(stored + arrives - moves(queue.retire))
        m.d.sync += ahead.eq(ahead + arrives - moves(queue.put))
        beat = self._enqueue(m, "write_tags", splitter.beats, queue, ahead.any() | arrives)

        m.submodules.write_buffer = buffer = memory.Memory(shape=Write, depth=self.depth, init=[])
        fill, drain = buffer.write_port(), buffer.read_port()
        leaves, slot = _delay(m, queue, self.config.dram.cwl, "writes_under_way")
        m.d.sync += fill.addr.eq(fill.addr + arrives)
        m.d.sync += [queue.finished.valid.eq(leaves), queue.finished.payload.eq(slot)]
        m.d.comb += [
            fill.en.eq(arrives),
            fill.data.data.eq(axi.wdata),
            fill.data.strobes.eq(axi.wstrb),
            drain.en.eq(leaves),
            drain.addr.eq(slot),
            self.dram.write_data.eq(drain.data.data),
            self.dram.write_strobes.eq(drain.data.strobes),
            axi.bvalid.eq(queue.retire.valid & beat.last),
            axi.bid.eq(beat.id),
            queue.retire.ready.eq(~beat.last | axi.bready),
        ]
