"""The address side of an AXI slave: one address comes in, and one for each beat goes out."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.memory.axi import ID_BITS, PAGE_BITS, BurstKind
from warploom.hw.parts.ports import moves

Burst = data.StructLayout({"addr": 32, "id": ID_BITS, "len": 8, "size": 3, "kind": BurstKind})
Beat = data.StructLayout({"addr": 32, "id": ID_BITS, "last": 1})


class BurstSplitter(wiring.Component):
    """Walks fixed, incrementing and wrapping bursts, with beats of any size.

    Latency: none. Throughput: 1 beat per cycle.
    Backpressure: ``bursts.ready`` comes from a register. A burst is taken before its beats are.
    """

    bursts: stream.Interface  # An address channel, AR or AW.
    beats: stream.Interface  # An address within each beat, in order.

    def __init__(self) -> None:
        super().__init__(
            {"bursts": In(stream.Signature(Burst)), "beats": Out(stream.Signature(Beat))}
        )

    def elaborate(self, platform: object) -> Module:
        m, beat = Module(), self.beats.payload
        holding, held, burst = Signal(), Signal(Burst), Signal(Burst)
        taken, number = moves(self.beats), Signal(8)
        m.d.comb += [
            self.bursts.ready.eq(~holding),
            burst.eq(Mux(holding, held, self.bursts.payload)),
            self.beats.valid.eq(holding | self.bursts.valid),
            beat.addr.eq(burst.addr),
            beat.id.eq(burst.id),
            beat.last.eq(number == burst.len),
        ]
        with m.If(self.beats.valid):
            m.d.sync += [holding.eq(~(taken & beat.last)), held.eq(burst)]

        # The kinds differ in which bits of the address may change. No burst leaves its page.
        moving, stepped = Signal(PAGE_BITS), Signal(PAGE_BITS)
        with m.Switch(burst.kind):
            with m.Case(BurstKind.INCREMENTING):
                m.d.comb += moving.eq(-1)
            with m.Case(BurstKind.WRAPPING):
                m.d.comb += moving.eq(burst.len << burst.size)
        m.d.comb += stepped.eq(burst.addr + (1 << burst.size))
        with m.If(taken):
            within_page = burst.addr[:PAGE_BITS] & ~moving | stepped & moving
            m.d.sync += held.addr.eq(Cat(within_page, burst.addr[PAGE_BITS:]))
            m.d.sync += number.eq(Mux(beat.last, 0, number + 1))
        return m
