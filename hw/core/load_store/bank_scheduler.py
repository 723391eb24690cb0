"""The lanes' path to shared and accumulator memory, and the home of the bank conflict.

Consecutive words lie in different banks, and a bank delivers one word a cycle. Each cycle, every
bank serves the first lane that needs it, and with it all lanes that want the very same word. Lanes
that need another word of the same bank go round again: a column of a 32-float-wide tile takes 32
cycles, and with one float of padding in each row it takes one.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped
from amaranth.utils import exact_log2

from warploom.arch.config import banks_for
from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.access import access, lanes_by_word
from warploom.hw.core.load_store.bank_port import BankPort
from warploom.hw.interfaces.commands import WORD_ADDRESS_BITS, LanePort, lane_port
from warploom.hw.interfaces.observation import RowAccess
from warploom.hw.interfaces.pipeline import result
from warploom.hw.parts.bits import encode, lowest_bit
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.skid_buffer import SkidBuffer
from warploom.hw.parts.wires import wire


def _next_lanes(access: data.View, pending: Value) -> Value:
    """The lanes that compete for the banks next, and whether they want accumulator memory.

    One pass goes to one memory, and shared memory goes first. An atomic takes the first lane alone.
    This is worked out a cycle ahead, since the choice of rows that follows fills a cycle.
    """
    leader, in_shared = lowest_bit(pending), pending & ~access.accumulators
    alone = Cat(leader, (leader & access.accumulators).any())
    together = Cat(Mux(in_shared.any(), in_shared, pending), ~in_shared.any())
    return Mux(access.to.op == MemoryOp.ATOMIC, alone, together)


class BankScheduler(wiring.Component):
    """Has as many banks as lanes, but at least the four that a 16-byte access needs.

    Latency: 5 cycles from an access without conflicts to its result.
    Throughput: 1 word per bank and cycle; for atomics, 1 lane in 3 cycles, or 5 for floats.
    """

    accesses: stream.Interface  # Beats of loads, stores and atomics.
    banks: LanePort  # Shared and accumulator memory.
    results: stream.Interface  # What loads and atomics write to a register.
    sending: Signal  # The banks are still to be accessed.
    conflict: Signal  # For observers: this access leaves lanes over.
    seen: data.View  # For observers: whom this access serves.
    idle: Signal  # No access or result is under way.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, lanes: int, loads_matrices: bool = True) -> None:
        self.lanes, self.bank_count, self.loads_matrices = lanes, banks_for(lanes), loads_matrices
        super().__init__(
            {
                "accesses": In(stream.Signature(access(lanes))),
                "banks": Out(lane_port(self.bank_count)),
                "results": Out(stream.Signature(result(lanes))),
                "seen": Out(RowAccess),
                **dict.fromkeys(["sending", "conflict", "idle", "active"], Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.port = port = BankPort(self.lanes, self.loads_matrices)
        m.submodules.skid = skid = SkidBuffer(access(self.lanes))
        connect(m, flipped(self.accesses), skid.put)
        connect(m, port.banks, flipped(self.banks))
        connect(m, port.results, flipped(self.results))

        held, pending = Signal(access(self.lanes), reset_less=True), Signal(self.lanes)
        candidates, in_accumulators, plan = Signal(self.lanes), Signal(), port.passes.payload
        served = self._schedule(m, held, candidates, plan)

        # A bank conflict leaves candidates over, and the access is replayed for them.
        left_over, others = wire(m, "left_over", candidates & ~served), pending & ~candidates
        m.d.comb += [
            port.passes.valid.eq(pending.any()),
            plan.access.eq(held),
            plan.access.mask.eq(served),
            plan.accumulators.eq(in_accumulators),
            plan.conflict.eq(left_over.any()),
            plan.closes.eq(~plan.conflict & ~others.any()),
            skid.get.ready.eq(~port.passes.valid | port.passes.ready & plan.closes),
        ]
        new = skid.get.payload
        with m.If(skid.get.ready):
            m.d.sync += [held.eq(new), pending.eq(Mux(skid.get.valid & ~new.void, new.mask, 0))]
            m.d.sync += Cat(candidates, in_accumulators).eq(_next_lanes(new, new.mask))
        with m.Elif(port.passes.ready & plan.conflict):
            m.d.sync += [pending.eq(others | left_over), candidates.eq(left_over)]
        with m.Elif(port.passes.ready):
            m.d.sync += pending.eq(others)
            m.d.sync += Cat(candidates, in_accumulators).eq(_next_lanes(held, others))

        m.d.comb += [
            self.sending.eq(port.passes.valid | port.sending),
            self.conflict.eq(port.conflict),
            self.seen.eq(port.seen),
            self.idle.eq(~port.passes.valid & port.idle),
            self.active.eq(self.accesses.valid | ~self.idle),
        ]
        m.d.sync += Assert(implies(pending, served), "a bank access serves no lane")
        return m

    def _schedule(self, m: Module, held: data.View, candidates: Value, plan: data.View) -> Value:
        """Gives each bank a row, and returns the lanes that those rows serve."""
        bank_bits = exact_log2(self.bank_count)

        def row_of(address: Value) -> Value:
            return address[2 + bank_bits : 2 + WORD_ADDRESS_BITS]

        addresses = [held.addresses[n] for n in range(self.lanes)]
        wanting = lanes_by_word(m, addresses, held.to.size, candidates, self.bank_count)
        m.d.comb += plan.enable.eq(Cat(lanes.any() for lanes in wanting))
        for bank, lanes in enumerate(wanting):
            first = encode(wire(m, "first", lowest_bit(lanes)))
            m.d.comb += plan.rows[bank].eq(row_of(held.addresses[first]))
        # A lane is served if its bank has picked its row: for itself, or as a broadcast.
        lucky = Cat(plan.rows[at[2 : 2 + bank_bits]] == row_of(at) for at in addresses)
        served = Signal(self.lanes)
        m.d.comb += served.eq(lucky & candidates)
        return served
