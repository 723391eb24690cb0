"""The supervisor knows when the GPU is done, and stops it at the first fault."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.registers import PLACE, Fault, Status
from warploom.hw.interfaces.pipeline import FaultReport
from warploom.hw.parts.records import layout_of

#: The FAULT registers, each field named after its register.
FaultRecord = data.StructLayout({"pc": 32, "address": 32, "place": layout_of(PLACE), "kind": Fault})

#: An instruction that issued just before a halt shows in its core's ``idle`` within these cycles.
SETTLE_CYCLES = 15


class Supervisor(wiring.Component):
    """Latency: ``halt`` rises 1 cycle after a fault, and the interrupt once all has drained."""

    core_faults: list[data.View]  # Each core's first fault.
    queue_faults: list[Signal]  # Each command queue's fault of this cycle.
    bus_error: Signal  # The memory answers with an error in this cycle.
    queues_empty: Signal  # No launch is waiting or running.
    cores_idle: Signal  # No core has anything on its way to or from memory.
    memory_idle: Signal  # Every write has reached DRAM.
    dram_ready: Signal  # The DRAM controller takes requests.
    resetting: Signal  # A reset waits for the bus to drain.
    halt: Signal  # There has been a fault.
    fault: data.View  # The first one.
    busy: Signal  # A launch is waiting, running or draining.
    status: Signal  # A bit for each Status.
    irq: Signal  # The GPU is done, or has come to rest after a fault.

    def __init__(self, cores: int, queues: int) -> None:
        faults = {
            "core_faults": In(FaultReport).array(cores),
            "queue_faults": In(Fault).array(queues),
            "bus_error": In(1),
        }
        inputs = dict.fromkeys(
            ["queues_empty", "cores_idle", "memory_idle", "dram_ready", "resetting"], In(1)
        )
        outputs = {"fault": Out(FaultRecord), "status": Out(len(Status))}
        super().__init__(faults | inputs | outputs | dict.fromkeys(["halt", "busy", "irq"], Out(1)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        fault = self.fault
        m.d.comb += self.halt.eq(fault.kind != Fault.NONE)
        with m.If(~self.halt):  # Of several at once, the last assignment wins.
            for kind in self.queue_faults:
                with m.If(kind != Fault.NONE):
                    m.d.sync += fault.kind.eq(kind)
            with m.If(self.bus_error):
                m.d.sync += fault.kind.eq(Fault.BUS_ERROR)
            for core, report in reversed(list(enumerate(self.core_faults))):
                with m.If(report.kind != Fault.NONE):
                    m.d.sync += [fault[name].eq(report[name]) for name in ["kind", "pc", "address"]]
                    m.d.sync += [fault.place[name].eq(report[name]) for name in ["warp", "lane"]]
                    m.d.sync += fault.place.core.eq(core)

        quiet, quiet_for = self.cores_idle & self.memory_idle, Signal(range(SETTLE_CYCLES + 1))
        with m.If(~self.halt | ~quiet):
            m.d.sync += quiet_for.eq(0)
        with m.Elif(quiet_for != SETTLE_CYCLES):
            m.d.sync += quiet_for.eq(quiet_for + 1)

        # An invalidation keeps the memory from being idle too, but it is no part of a launch.
        working = Signal()
        m.d.comb += self.busy.eq(~self.queues_empty | working & ~quiet)
        m.d.sync += working.eq(self.busy)
        flags = {
            Status.READY: self.dram_ready & ~self.resetting & (self.busy | self.memory_idle),
            Status.DONE: ~self.busy & ~self.halt,
            Status.FAULT: quiet_for == SETTLE_CYCLES,
        }
        m.d.comb += self.status.eq(Cat(flags[flag] for flag in Status))
        m.d.comb += self.irq.eq(flags[Status.DONE] | flags[Status.FAULT])
        return m
