"""The registers that the host reads and writes. ``arch.registers`` says what each one means."""

from amaranth.hdl import Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch import registers as regs
from warploom.arch.counters import COUNTER_BITS, COUNTERS
from warploom.arch.registers import Control, QueueRegister, Register
from warploom.hw.dispatch.axi_lite import RegisterBus, RegisterPort
from warploom.hw.dispatch.command_queue import PointersPort, QueuePointers
from warploom.hw.dispatch.supervisor import FaultRecord
from warploom.hw.interfaces.observation import WarpReport
from warploom.hw.parts.ports import flow
from warploom.hw.parts.records import layout_of


class HostRegisters(wiring.Component):
    """Holds what the host sets, and shows it the rest. Unknown addresses read as 0."""

    bus: RegisterPort  # The host's reads and writes.
    reset: Signal  # Pulses when the host sets RESET.
    invalidate: Signal  # Pulses when the host sets INVALIDATE.
    set_base: stream.Interface  # What the host writes to MEMORY_BASE, which is kept elsewhere.
    base: Signal  # What MEMORY_BASE shows.
    memory_end: Signal  # The first address beyond global memory.
    max_cycles: Signal  # The watchdog's limit for a launch.
    throttle: Signal  # The rate of work that a core is allowed.
    selected: data.View  # The core, warp and thread that the WARP registers show.
    queues: list[PointersPort]  # The ring of each command queue.
    status: Signal  # What STATUS shows.
    fault: data.View  # What the FAULT registers show.
    report: data.View  # What the WARP registers show.
    counter: Signal  # The counter that is being read.
    count: Signal  # Its value.

    def __init__(self, queues: int) -> None:
        super().__init__(
            {
                "bus": In(RegisterBus),
                "reset": Out(1),
                "invalidate": Out(1),
                "set_base": Out(flow(32)),
                "base": In(32),
                "memory_end": Out(32),
                "max_cycles": Out(64),
                "throttle": Out(regs.THROTTLE_BITS),
                "selected": Out(layout_of(regs.PLACE)),
                "queues": Out(QueuePointers).array(queues),
                "status": In(len(regs.Status)),
                "fault": In(FaultRecord),
                "report": In(WarpReport),
                "counter": Out(range(len(COUNTERS))),
                "count": In(COUNTER_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus = self.bus
        writable: dict[int, Value] = {
            Register.MEMORY_END: self.memory_end,
            Register.MAX_CYCLES: self.max_cycles[:32],
            Register.MAX_CYCLES_HIGH: self.max_cycles[32:],
            Register.THROTTLE: self.throttle,
            Register.WARP_SELECT: self.selected.as_value(),
        }
        readable: dict[int, Value | int] = {
            Register.IDENTITY: regs.MAGIC,
            Register.STATUS: self.status,
            Register.MEMORY_BASE: self.base,
            **{Register[f"FAULT_{name.upper()}"]: self.fault[name] for name, _ in FaultRecord},
            **{Register[f"WARP_{name.upper()}"]: self.report[name] for name, _ in WarpReport},
        }
        for number, queue in enumerate(self.queues):
            base = regs.QUEUE_BASE + regs.QUEUE_STRIDE * number
            writable[base + QueueRegister.RING] = queue.ring
            writable[base + QueueRegister.TAIL] = queue.tail
            readable[base + QueueRegister.HEAD] = queue.head

        with m.If(bus.write), m.Switch(bus.write_address):
            for address, register in writable.items():
                with m.Case(address):
                    m.d.sync += register.eq(bus.write_data)
            with m.Case(Register.MEMORY_BASE):
                m.d.comb += self.set_base.valid.eq(1)
            with m.Case(Register.CONTROL):
                m.d.comb += self.reset.eq((bus.write_data & Control.RESET.value).any())
                m.d.comb += self.invalidate.eq((bus.write_data & Control.INVALIDATE.value).any())
        m.d.comb += self.set_base.payload.eq(bus.write_data)

        number = (bus.read_address - regs.COUNTER_BASE) >> 3
        m.d.comb += self.counter.eq(number)
        with m.If((number >= 0) & (number < len(COUNTERS))):
            m.d.comb += bus.read_data.eq(self.count.word_select(bus.read_address[2], 32))
        with m.Switch(bus.read_address):
            for address, value in {**readable, **writable}.items():
                with m.Case(address):
                    m.d.comb += bus.read_data.eq(value)
        return m
