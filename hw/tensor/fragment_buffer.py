"""Holds the operands of warp-level products, from the register file to the array.

The register file delivers a register of A, one of B and one of C at a time, and with few lanes only
a beat of those. The array needs words from all 32 threads at once. So each product gets a *place*
here when it issues, and three pointers follow it round the ring of places:

    booked  >  filled, by four reads  >  A loaded as weights  >  B and C streamed; the place is free
"""

from amaranth.hdl import Assert, Cat, Module, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import WARP_SIZE
from warploom.arch.fragments import PRODUCTS
from warploom.arch.operations import MatrixOp, MmaFormat
from warploom.hw.interfaces.pipeline import (
    FRAGMENT_READS,
    READ_PORTS,
    WARP_BITS,
    RegisterNumber,
    operands,
)
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.choices import require_all
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import flow, moves

#: A product holds its place for about 23 cycles, and one can start every 8.
PLACES = 4

#: What is multiplied. A ``shallow`` product fills 8 of the array's slots along k, and others 16.
Kind = data.StructLayout(
    {"format": MmaFormat, "shallow": 1, "half_sums": 1, "unsigned_a": 1, "unsigned_b": 1}
)

#: Where the results of a product go.
Target = data.StructLayout({"warp": WARP_BITS, "register": RegisterNumber, "long": 1})


def registers(count: int) -> data.ArrayLayout:
    """A fragment: word ``32 * r + t`` is register r of thread t."""
    return data.ArrayLayout(32, count * WARP_SIZE)


#: The part of a product that stays in the array, and the part that flows through it.
Stationary = data.StructLayout({"a": registers(4), "kind": Kind})
Streamed = data.StructLayout({"b": registers(2), "c": registers(4), "kind": Kind, "to": Target})


class FragmentBuffer(wiring.Component):
    """A queue of PLACES products with two ends, one for each part.

    Latency: 1 cycle from the last read to both ends.
    """

    book: stream.Interface  # A product issues, and takes a place.
    has_room: Signal  # A place is free.
    beats: stream.Interface  # A register of each of A, B and C. Each beat comes four times.
    stationary: stream.Interface  # A, of the oldest product that has not given it.
    streamed: stream.Interface  # B and C, of the oldest product. To take them frees its place.
    busy: Signal  # A place is taken.

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(
            {
                "book": In(flow(0)),
                "has_room": Out(1),
                "beats": In(flow(operands(lanes, READ_PORTS))),
                "stationary": Out(stream.Signature(Stationary)),
                "streamed": Out(stream.Signature(Streamed)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, beat = Module(), self.beats.payload
        # Each pointer counts on to twice PLACES, which tells a full ring from an empty one.
        names = ["booked", "filled", "loaded", "freed"]
        booked, filled, loaded, freed = (Signal(range(2 * PLACES), name=name) for name in names)
        read = Signal(range(FRAGMENT_READS))
        m.d.sync += [
            booked.eq(booked + self.book.valid),
            read.eq(read + self.beats.valid),
            filled.eq(filled + (self.beats.valid & beat.last)),
            loaded.eq(loaded + moves(self.stationary)),
            freed.eq(freed + moves(self.streamed)),
        ]
        m.d.comb += [
            self.has_room.eq((booked ^ freed) != PLACES),
            self.busy.eq(booked != freed),
            self.stationary.valid.eq(loaded != filled),
            self.streamed.valid.eq(freed != filled),
        ]

        stationary, streamed = self.stationary.payload, self.streamed.payload
        fragments = [
            ("a", stationary.a, loaded),
            ("b", streamed.b, freed),
            ("c", streamed.c, freed),
        ]
        for port, (name, fragment, reader) in enumerate(fragments):
            stored = [
                self._keep(m, f"{name}{n}", beat.values[port], read == n, filled, reader)
                for n in range(len(Value.cast(fragment)) // 32 // WARP_SIZE)
            ]
            m.d.comb += fragment.eq(Cat(stored))
        self._keep_headers(m, filled, loaded, freed)
        m.d.sync += [
            Assert(implies(self.book.valid, self.has_room), "the fragment buffer is overbooked"),
            Assert(implies(self.beats.valid, filled != booked), "a fragment came unbooked"),
            Assert(implies(moves(self.streamed), freed != loaded), "B has overtaken its A"),
        ]
        return m

    def _keep(
        self, m: Module, name: str, values: Value, arrives: Value, writer: Value, reader: Value
    ) -> Value:
        """A RAM with one register of each place. It is written a beat at a time."""
        beats = WARP_SIZE // self.lanes
        m.submodules[name] = ram = memory.Memory(shape=32 * WARP_SIZE, depth=PLACES, init=[])
        write, read = ram.write_port(granularity=32 * self.lanes), ram.read_port(domain="comb")
        m.d.comb += [
            write.en.eq(one_hot(self.beats.payload.beat, beats, self.beats.valid & arrives)),
            write.addr.eq(writer),
            write.data.eq(Value.cast(values).replicate(beats)),
            read.addr.eq(reader),
        ]
        return read.data

    def _keep_headers(self, m: Module, filled: Value, loaded: Value, freed: Value) -> None:
        """What each product is, and where its results go."""
        header, instruction = (
            data.StructLayout({"kind": Kind, "to": Target}),
            self.beats.payload.instruction,
        )
        m.submodules.headers = headers = memory.Memory(shape=header, depth=PLACES, init=[])
        write = headers.write_port()
        first, second = (headers.read_port(domain="comb") for _ in range(2))
        m.d.comb += [write.en.eq(self.beats.valid), write.addr.eq(filled)]
        m.d.comb += [write.data.to[name].eq(instruction[name]) for name, _ in Target]
        require_all(MatrixOp, PRODUCTS, self)
        with m.Switch(instruction.op):
            for op, product in PRODUCTS.items():
                shallow = product.format is not MmaFormat.INT8 and product.registers[1] == 1
                facts = vars(product) | {"shallow": shallow}
                with m.Case(op.value):
                    m.d.comb += [write.data.kind[name].eq(facts[name]) for name, _ in Kind]
        m.d.comb += [
            first.addr.eq(loaded),
            second.addr.eq(freed),
            self.stationary.payload.kind.eq(first.data.kind),
            self.streamed.payload.kind.eq(second.data.kind),
            self.streamed.payload.to.eq(second.data.to),
        ]
