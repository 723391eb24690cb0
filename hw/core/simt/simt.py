"""SIMT control: which warps there are, which of their threads run next, and who has to wait.

block --> warp slots --start--> control unit --> the next group, to fetch
^------ exit -------'  |  '--> barriers
'-----> command waits
"""

from amaranth.hdl import Assert, Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.hw.core.simt.barriers import Barriers
from warploom.hw.core.simt.command_waits import AWAITED, Waits
from warploom.hw.core.simt.control_unit import ControlUnit
from warploom.hw.core.simt.warp_slots import WarpSlots
from warploom.hw.interfaces.blocks import MAX_QUEUES, Block
from warploom.hw.interfaces.observation import Probe, ProbePort
from warploom.hw.interfaces.pipeline import (
    READ_PORTS,
    WARP_BITS,
    FaultReport,
    Group,
    operands,
    result,
)
from warploom.hw.interfaces.warps import Lookup, LookupPort, Start, warp_states
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.invariants import subset
from warploom.hw.parts.ports import flow, listen


class Simt(wiring.Component):
    """Starts the warps of a block, and executes their control instructions.

    The timing is that of the ``control`` unit.
    """

    block: data.View  # The block that the dispatcher offers.
    fits: Signal  # There is room for it.
    place: Signal  # It moves in.
    queues: Signal  # The command queues that have a block here.
    started: stream.Interface  # A warp starts.
    starting: data.View  # The block of that warp.
    beats: stream.Interface  # Control instructions, with their operands.
    results: stream.Interface  # What shuffles, votes and calls write to a register.
    group: stream.Interface  # The threads of a warp that run next, and their PC.
    opened: list[stream.Interface]  # For each of AWAITED: it has taken a command of this warp.
    closed: list[stream.Interface]  # For each of AWAITED: it has finished one.
    copying: Signal  # The warps with an asynchronous copy on its way.
    states: data.View  # Which warps are resident, live and held.
    fault: data.View  # A trap, an illegal instruction or a deadlock, in this cycle.
    index_lookup: LookupPort  # For the index unit.
    address_lookup: LookupPort  # For memory instructions.
    debug_lookup: LookupPort  # For a debugger.
    probe: ProbePort  # For a debugger.
    split: Signal  # A branch has sent its threads two ways.

    def __init__(
        self, warps: int, blocks: int, lanes: int, registers: int, control: type[ControlUnit]
    ) -> None:
        self.registers = registers
        self.warps, self.blocks, self.lanes, self.control = warps, blocks, lanes, control
        super().__init__(
            {
                "block": In(Block),
                "fits": Out(1),
                "place": In(1),
                "queues": Out(MAX_QUEUES),
                "started": Out(flow(Start)),
                "starting": Out(Block),
                "beats": In(stream.Signature(operands(lanes, READ_PORTS))),
                "results": Out(stream.Signature(result(lanes))),
                "group": Out(flow(Group)),
                "opened": In(flow(WARP_BITS)).array(len(AWAITED)),
                "closed": In(flow(WARP_BITS)).array(len(AWAITED)),
                "copying": In(warps),
                "states": Out(warp_states(warps)),
                "fault": Out(FaultReport),
                "index_lookup": In(Lookup),
                "address_lookup": In(Lookup),
                "debug_lookup": In(Lookup),
                "probe": In(Probe),
                "split": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, warps, states = Module(), self.warps, self.states
        lookups = [self.index_lookup, self.address_lookup, self.debug_lookup]
        slots = WarpSlots(warps, self.blocks, len(lookups), self.registers)
        m.submodules.warp_slots = sleeps_when_idle(slots)
        m.submodules.control = control = sleeps_when_idle(self.control(warps, self.lanes))
        m.submodules.barriers = barriers = sleeps_when_idle(Barriers(warps, self.blocks))
        m.submodules.waits = waits = sleeps_when_idle(Waits(warps))

        connect(m, slots.start, control.start)
        listen(m, slots.start, self.started)
        connect(m, flipped(self.beats), control.beats)
        connect(m, control.results, flipped(self.results))
        connect(m, control.group, flipped(self.group))
        connect(m, control.exited, slots.exited)
        connect(m, control.arrived, barriers.arrived)
        connect(m, control.wait, waits.wait)
        connect(m, flipped(self.probe), control.probe)
        for n in range(len(AWAITED)):
            connect(m, flipped(self.opened[n]), waits.opened[n])
            connect(m, flipped(self.closed[n]), waits.closed[n])
        for lookup, port in zip(lookups, slots.lookups, strict=True):
            connect(m, flipped(lookup), port)

        m.d.comb += [
            slots.block.eq(self.block),
            slots.place.eq(self.place),
            slots.has_commands.eq(waits.has_commands | self.copying),
            Cat(barriers.members).eq(Cat(slots.members)),
            barriers.live.eq(slots.live),
            states.resident.eq(slots.resident),
            states.live.eq(slots.live),
            states.at_barrier.eq(barriers.held),
            states.at_wait.eq(waits.held),
            self.fits.eq(slots.fits),
            self.queues.eq(slots.queues),
            self.starting.eq(slots.loading),
            self.fault.eq(control.fault),
            self.split.eq(control.split),
        ]
        m.d.sync += Assert(subset(states.at_barrier, states.live), "a barrier holds a dead warp")
        m.d.sync += Assert(subset(waits.has_commands, states.resident), "a command has no block")
        return m
