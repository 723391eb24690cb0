"""Says, in every cycle, what a core did and which instruction is to thank or blame for it.

A profiler on silicon samples this now and then. Here it gets every cycle. A chip that leaves the
trace port unconnected has none of this logic.
"""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch import trace
from warploom.arch.operations import Engine
from warploom.hw.interfaces.commands import CopyCommand, MmaCommand
from warploom.hw.interfaces.observation import RowAccess
from warploom.hw.interfaces.pipeline import WARP_BITS, Release, Releases, ReleasesPort
from warploom.hw.observe.stalls import Slot
from warploom.hw.parts.bits import encode
from warploom.hw.parts.ports import flow
from warploom.hw.parts.records import layout_of

#: What to add to the counters of these names in this cycle.
CoreEvents = data.StructLayout(
    {
        **{name: 1 for name, _ in Slot},
        **dict.fromkeys(["divergent_branches", "icache_misses", "global_requests"], 1),
        **dict.fromkeys(["shared_accesses", "bank_conflicts", "l1_hits", "l1_misses"], 1),
        **{"tensor_commands": 1, "array_cycles": 1, "copy_lines": 2, "thread_instructions": 6},
    }
)


class Sampler(wiring.Component):
    """Packs the SAMPLE and COMMAND records of ``arch.trace``, combinationally."""

    events: data.View  # What the core does in this cycle.
    warp: Signal  # The warp that issues, or that the stall is blamed on.
    next_pc: Signal  # The instruction that it has yet to issue.
    last_pc: Signal  # The one that it issued last.
    global_row: data.View  # Whom the request to global memory serves.
    bank_row: data.View  # Whom the access to the banks serves.
    releases: ReleasesPort  # The registers that are complete.
    mma: stream.Interface  # The matrix engine takes a command.
    copy_in: stream.Interface  # The load engine does.
    copy_out: stream.Interface  # The store engine does.
    command_pc: Signal  # The instruction that gave that command.
    sample: data.View  # The SAMPLE record.
    command: stream.Interface  # The COMMAND record.

    def __init__(self) -> None:
        super().__init__(
            {
                "events": In(CoreEvents),
                "warp": In(WARP_BITS),
                **dict.fromkeys(["next_pc", "last_pc", "command_pc"], In(32)),
                **dict.fromkeys(["global_row", "bank_row"], In(RowAccess)),
                "releases": In(Releases),
                "mma": In(flow(MmaCommand)),
                "copy_in": In(flow(CopyCommand)),
                "copy_out": In(flow(CopyCommand)),
                "sample": Out(layout_of(trace.SAMPLE)),
                "command": Out(flow(layout_of(trace.COMMAND))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        events, sample, command = self.events, self.sample, self.command.payload
        # A warp waits either to issue its next instruction, or for its last one to take effect.
        behind = Cat(events[f"stall_{name}"] for name in ["passes", "fetch", "engine", "drain"])
        m.d.comb += sample.slot.eq(encode(Cat(events[name] for name, _ in Slot)))
        m.d.comb += [sample[name].eq(events[name]) for name in trace.SAMPLED_COUNTERS]
        with m.If(~events.stall_no_warps):
            m.d.comb += sample.pc.eq(Mux(behind.any(), self.last_pc, self.next_pc))
            m.d.comb += sample.warp.eq(self.warp)
        for path, seen, counter in [
            ("far", self.global_row, "global_requests"),
            ("near", self.bank_row, "shared_accesses"),
        ]:
            with m.If(events[counter]):
                m.d.comb += [sample[f"{path}_{name}"].eq(seen[name]) for name, _ in RowAccess]
        for name, release in [("fast", self.releases.fast), ("slow", self.releases.slow)]:
            with m.If(release.valid):
                m.d.comb += [
                    sample[f"{name}_{field}"].eq(release.payload[field]) for field, _ in Release
                ]

        shapes = [
            (self.mma, ["m", "n", "k"]),
            (self.copy_in, ["rows", "row_bytes"]),
            (self.copy_out, ["rows", "row_bytes"]),
        ]
        for engine, (port, sides) in zip(Engine, shapes, strict=True):
            with m.If(port.valid):
                m.d.comb += [self.command.valid.eq(1), command.engine.eq(engine)]
                m.d.comb += [command.pc.eq(self.command_pc), command.warp.eq(port.payload.warp)]
                m.d.comb += [
                    command[n].eq(port.payload[side]) for n, side in zip("mnk", sides, strict=False)
                ]
        return m
