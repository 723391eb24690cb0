"""Shuffles and votes: the threads of a warp exchange values without going through memory.

The threads that take part need not be running together, so they meet in a *rendezvous*. Each
deposits its value and its member mask here, and waits until the other members have done so too.
``arch.isa`` has the exact rule.
"""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import WARP_SIZE
from warploom.arch.operations import ControlOp
from warploom.hw.interfaces.pipeline import Instruction, next_pc, result, vector
from warploom.hw.parts.bits import select
from warploom.hw.parts.passes import Passes
from warploom.hw.parts.wires import wire

Words = vector(WARP_SIZE)

#: All that the results of a control instruction depend on.
Exchange = data.StructLayout(
    {
        "values": Words,
        "selectors": Words,
        "present": WARP_SIZE,  # The threads whose values count.
        "receivers": WARP_SIZE,
        "instruction": Instruction,
    }
)


class Deposits(wiring.Component):
    """Each thread's value and member mask. The outputs count this cycle's deposit in already."""

    warp: Signal  # The warp at a shuffle or vote.
    threads: Signal  # Its threads that are arriving.
    values: data.View  # What each of them offers.
    masks: data.View  # Whom each of them expects.
    members: Signal  # The mask of the first of them.
    deposit: Signal  # Stores the values and the masks.
    all_values: data.View  # What all threads of the warp have offered.
    agreeing: Signal  # All threads with that mask.

    def __init__(self, warps: int) -> None:
        self.warps = warps
        inputs = {"warp": range(warps), "threads": WARP_SIZE, "values": Words, "masks": Words}
        outputs = {"all_values": Out(Words), "agreeing": Out(WARP_SIZE)}
        inputs |= {"members": WARP_SIZE, "deposit": 1}
        super().__init__({name: In(shape) for name, shape in inputs.items()} | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        all_masks = Signal(Words)
        tables = [("values", self.values, self.all_values), ("masks", self.masks, all_masks)]
        for name, new, merged in tables:
            m.submodules[name] = table = memory.Memory(shape=Words, depth=self.warps, init=[])
            old, write = table.read_port(domain="comb"), table.write_port()
            words = (Mux(self.threads[n], new[n], old.data[n]) for n in range(WARP_SIZE))
            m.d.comb += [old.addr.eq(self.warp), merged.eq(Cat(words))]
            m.d.comb += [write.en.eq(self.deposit), write.addr.eq(self.warp), write.data.eq(merged)]
        m.d.comb += self.agreeing.eq(Cat(all_masks[n] == self.members for n in range(WARP_SIZE)))
        return m


class Shuffle(wiring.Component):
    """Gives each receiver its result: another lane's value, a ballot, or a return address.

    Latency: 1 cycle. Throughput: 1 beat per cycle. With no receivers, one empty beat.
    """

    exchange: stream.Interface  # A whole warp's values, and which of them each thread wants.
    results: stream.Interface  # The beats of the register to write.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        outputs = {"results": Out(stream.Signature(result(lanes))), "active": Out(1)}
        super().__init__({"exchange": In(stream.Signature(Exchange))} | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.passes = passes = Passes(WARP_SIZE, self.lanes)
        held, out = Signal(Exchange), self.results.payload
        m.d.comb += [
            passes.mask.eq(held.receivers),
            passes.step.eq(self.results.valid & self.results.ready),
            self.exchange.ready.eq(~self.results.valid | self.results.ready & passes.last),
            self.active.eq(self.exchange.valid | self.results.valid),
        ]
        with m.If(self.exchange.ready):
            m.d.sync += [self.results.valid.eq(self.exchange.valid), held.eq(self.exchange.payload)]

        op = held.instruction.op
        ballot = Cat(held.values[n].any() for n in range(WARP_SIZE)) & held.present
        same, jumps = Signal(32), op.matches(ControlOp.JAL, ControlOp.JALR)
        m.d.comb += same.eq(Mux(jumps, next_pc(held.instruction), ballot))
        values = []
        for lane in range(self.lanes):
            thread = Cat(Const(lane, exact_log2(self.lanes)), passes.index)
            selector = select(
                passes.index, [held.selectors[n] for n in range(lane, WARP_SIZE, self.lanes)]
            )
            source = wire(m, f"source{lane}", source_lane(op, thread, selector)[:5])
            shuffled = Mux(held.present.bit_select(source, 1), held.values[source], 0)
            values.append(Mux(jumps | (op == ControlOp.BALLOT), same, shuffled))

        m.d.comb += [out.values.eq(Cat(values)), out.mask.eq(passes.part)]
        m.d.comb += [out.beat.eq(passes.index), out.last.eq(passes.last)]
        m.d.comb += [out[name].eq(held.instruction[name]) for name in ["warp", "register"]]
        return m


def source_lane(op: Value, thread: Value, selector: Value) -> Value:
    """The lane that ``thread`` reads. The bits of ``segment`` are those that name its segment."""
    n, segment = selector[:5], selector[8:13]
    first, last = thread & segment, thread | ~segment
    up, ahead = thread - n, Mux(op == ControlOp.SHUFFLE_DOWN, thread + n, thread ^ n)
    relative = Mux(
        op == ControlOp.SHUFFLE_UP, Mux(up >= first, up, thread), Mux(ahead <= last, ahead, thread)
    )
    return Mux(op == ControlOp.SHUFFLE_INDEX, first | n & ~segment, relative)
