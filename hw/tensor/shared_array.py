"""The one systolic array of a core serves two engines: that of commands, and that of warps.

Each has many rows in flight, so they do not mix. The array changes hands when its owner has
nothing left in it. Once the other engine waits, the owner is given no new work, so neither starves.
"""

from typing import Protocol

from amaranth.hdl import Assert, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.clock_gate import stalls_unless
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.ports import Port
from warploom.hw.tensor.systolic_array import SystolicArray, array_members


def array_port(depth: int, columns: int) -> wiring.Signature:
    """The array, as an engine sees it."""
    members = {name: member.flip() for name, member in array_members(depth, columns).items()}
    return wiring.Signature(members | {"advance": Out(1)})


class ArrayPort(Port, Protocol):
    """The members of an `array_port`. `SystolicArray` gives their timing."""

    activations: list[Signal]  # A row of the operand that flows.
    mode: data.View  # Its format, and the set of weights that it meets.
    sums: list[Signal]  # What its products are added to.
    weights: list[Signal]  # A row of the operand that stays.
    next_weights: list[Signal]  # The row after that, if two are loaded at once.
    weight_row: data.View  # Which row of which set that is.
    results: list[Signal]  # The new sums.
    advance: Signal  # The array moves on. Otherwise it stands still.


class SharedArray(wiring.Component):
    """The array, and the choice of its owner. It has a clock only while its owner is busy.

    Latency: 1 cycle from the owner's last result to the other engine's turn.
    """

    commands: ArrayPort  # From the engine of tensor commands.
    commands_busy: Signal  # It has taken a command that is not finished.
    command_offered: Signal  # The load/store unit has another one for it.
    takes_commands: Signal  # It may take that one.
    warps: ArrayPort  # From the engine of warp-level products.
    warps_busy: Signal  # A product has issued, and is not finished.
    takes_products: Signal  # Another one may issue.
    warps_own: Signal  # The array is theirs, so those that have issued may start.

    def __init__(self, depth: int, columns: int, numerics: str, bf16: bool = False) -> None:
        self.depth, self.columns, self.numerics, self.bf16 = depth, columns, numerics, bf16
        super().__init__(
            {
                "commands": In(array_port(depth, columns)),
                "commands_busy": In(1),
                "command_offered": In(1),
                "takes_commands": Out(1),
                "warps": In(array_port(depth, columns)),
                "warps_busy": In(1),
                "takes_products": Out(1),
                "warps_own": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._take_turns(m)
        array = SystolicArray(self.depth, self.columns, self.numerics, self.bf16)
        for_warps = self.warps_busy & self.warps.advance
        for_commands = self.commands_busy & self.commands.advance
        m.submodules.array = stalls_unless(array, Mux(self.warps_own, for_warps, for_commands))

        sides = [list(each.signature.flatten(each)) for each in (self.commands, self.warps)]
        for (_, member, inner), (*_, command), (*_, warp) in zip(
            array.signature.flatten(array), *sides, strict=False
        ):
            if member.flow is In:
                m.d.comb += inner.eq(Mux(self.warps_own, warp, command))
            else:
                m.d.comb += [command.eq(inner), warp.eq(inner)]
        return m

    def _take_turns(self, m: Module) -> None:
        command_waits = Signal()
        m.d.sync += command_waits.eq(self.warps_own & self.command_offered)
        m.d.comb += [
            self.takes_commands.eq(~self.warps_own & ~self.warps_busy),
            self.takes_products.eq(~command_waits),
        ]
        with m.If(self.warps_busy & ~self.commands_busy):
            m.d.sync += self.warps_own.eq(1)
        with m.Elif(command_waits & ~self.warps_busy):
            m.d.sync += self.warps_own.eq(0)
        m.d.sync += Assert(
            implies(self.warps_own, ~self.commands_busy), "a command runs without the array"
        )
