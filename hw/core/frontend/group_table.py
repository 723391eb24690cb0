"""What fetch remembers of each warp: its group of threads, and how far that group has come."""

from amaranth.hdl import Module, Mux, ShapeLike, Signal, Value, ValueLike
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.isa import YIELD_AFTER
from warploom.hw.interfaces.pipeline import Group
from warploom.hw.interfaces.warps import RegisterCount, Start
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.ports import flow
from warploom.hw.parts.wires import register


class GroupTable(wiring.Component):
    """Answers combinationally for two warps: the one that is ``picked``, and the one being read.

    Latency: a ``resume`` shows on ``pc`` at once. All other changes show in the next cycle.
    """

    started: stream.Interface  # A warp starts, with its share of the registers.
    resume: stream.Interface  # The next group of a warp.
    picked: Signal  # The warp whose turn it is.
    pc: Signal  # Where its next instruction lies.
    warp: Signal  # The warp whose instruction is being read.
    group: data.View  # Its group, as it resumed.
    registers: Signal  # How many it has. Those beyond are another's, and illegal to name.
    spinning: Signal  # It has polled memory too often while other threads of its own wait.
    step: stream.Interface  # That instruction has been read, and the next lies at this PC.
    polls: Signal  # The instruction that was read in the cycle before polls memory.

    def __init__(self, warps: int) -> None:
        self.warps = warps
        super().__init__(
            {
                "started": In(flow(Start)),
                "resume": In(flow(Group)),
                "picked": In(range(warps)),
                "pc": Out(32),
                "warp": In(range(warps)),
                "group": Out(Group),
                "registers": Out(RegisterCount),
                "spinning": Out(1),
                "step": In(flow(32)),
                "polls": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, warps, resume, step = Module(), self.warps, self.resume, self.step
        groups = self._table(m, "latest", Group, resume.valid, resume.payload.warp, resume.payload)
        group, picked_group = (self._row(m, groups, warp) for warp in (self.warp, self.picked))
        m.d.comb += self.group.eq(group)

        # A PC has two writers: the control unit after a branch, and fetch after any other
        # instruction. A RAM has one write port, so each has a table; `fresh` says which is newer.
        pcs, fresh = self._table(m, "pcs", 32, step.valid, self.warp, step.payload), Signal(warps)
        resumed = one_hot(resume.payload.warp, warps, resume.valid)
        m.d.sync += fresh.eq(fresh & ~one_hot(self.warp, warps, step.valid) | resumed)
        is_fresh, stepped = fresh.bit_select(self.picked, 1), self._row(m, pcs, self.picked)
        m.d.comb += self.pc.eq(Mux(is_fresh, Group(picked_group).pc, stepped))
        with m.If(resume.valid & (resume.payload.warp == self.picked)):
            m.d.comb += self.pc.eq(resume.payload.pc)  # A bypass, which saves each branch a cycle.

        start = self.started
        shares = self._table(
            m, "shares", RegisterCount, start.valid, start.payload.warp, start.payload.registers
        )
        m.d.comb += self.registers.eq(self._row(m, shares, self.warp))
        self._count_polls(m, fresh.bit_select(self.warp, 1) & self.group.restart_polls)
        return m

    def _count_polls(self, m: Module, restarts: Value) -> None:
        """A group may spin on a lock that other threads of its own warp hold."""
        count, stepped = Signal(range(YIELD_AFTER + 1)), Signal()
        m.d.sync += stepped.eq(self.step.valid)
        may_rise = register(m, "may_rise", self.group.diverged & ~self.spinning)
        new = register(m, "count_before", count) + (may_rise & self.polls)
        counts = self._table(
            m, "counts", count.shape(), stepped, register(m, "counted", self.warp), new
        )
        m.d.comb += count.eq(Mux(restarts, 0, self._row(m, counts, self.warp)))
        m.d.comb += self.spinning.eq(count == YIELD_AFTER)

    def _table(
        self, m: Module, name: str, shape: ShapeLike, writes: Value, warp: Value, row: ValueLike
    ) -> memory.Memory:
        """A RAM with a row for each warp."""
        m.submodules[name] = table = memory.Memory(shape=shape, depth=self.warps, init=[])
        port = table.write_port()
        m.d.comb += [port.en.eq(writes), port.addr.eq(warp), port.data.eq(row)]
        return table

    def _row(self, m: Module, table: memory.Memory, warp: Value) -> Value:
        port = table.read_port(domain="comb")
        m.d.comb += port.addr.eq(warp)
        return Value.cast(port.data)
