"""``__syncthreads()``: holds a block's warps until all of them have arrived."""

from amaranth.hdl import Assert, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.interfaces.pipeline import WARP_BITS
from warploom.hw.parts.bits import one_hot, tree
from warploom.hw.parts.ports import flow


class Barriers(wiring.Component):
    """One barrier for each block slot. Warps that have exited count as arrived.

    Latency: a warp is ``held`` from the cycle after it ``arrived``, and all are let go one cycle
    after the last one is.
    """

    arrived: stream.Interface  # All live threads of this warp have reached the barrier.
    members: list[Signal]  # For each block slot, its warps.
    live: Signal  # The warps that have not exited.
    held: Signal  # The warps that wait.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int, blocks: int) -> None:
        inputs = {"members": In(warps).array(blocks), "live": In(warps)}
        outputs = {"held": Out(warps), "active": Out(1)}
        super().__init__({"arrived": In(flow(WARP_BITS))} | inputs | outputs)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        on_their_way = self.live & ~self.held
        opened = [Mux((block & on_their_way).any(), 0, block) for block in self.members]
        released = self.held & tree(Value.__or__, opened)
        arriving = one_hot(self.arrived.payload, len(self.held), self.arrived.valid)
        m.d.sync += self.held.eq(self.held & ~released | arriving)
        m.d.comb += self.active.eq(self.arrived.valid | released.any())
        m.d.sync += Assert((arriving & self.held) == 0, "a warp arrives that is already held")
        return m
