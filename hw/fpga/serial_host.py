"""Does on the FPGA what a host does on a board: it reaches the GPU's registers and its memory.

``arch.serial_line`` has the requests.
"""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import enum, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.serial_line import Ask
from warploom.hw.dispatch.axi_lite import AxiLite, AxiLitePort
from warploom.hw.fpga.block_memory import WordAccessPort, WordPort
from warploom.hw.parts.ports import flow


class Step(enum.Enum, shape=3):
    """How far a request has come."""

    ADDRESS = 0
    VALUE = 1
    EXECUTE = 2
    AWAIT = 3  # The answer of the registers or of the memory.
    ANSWER = 4


class SerialHost(wiring.Component):
    """Serves one request at a time, and drops half of one after ``silence`` cycles."""

    received: stream.Interface  # The bytes of requests.
    sent: stream.Interface  # The bytes of answers.
    registers: AxiLitePort  # The GPU's host registers.
    memory: WordAccessPort  # The GPU's memory.

    def __init__(self, memory_bytes: int, silence: int) -> None:
        self.memory_bytes, self.silence = memory_bytes, silence
        line = {"received": In(flow(8)), "sent": Out(stream.Signature(8))}
        super().__init__(line | {"registers": Out(AxiLite), "memory": Out(WordPort)})

    def elaborate(self, platform: object) -> Module:
        m, registers, memory = Module(), self.registers, self.memory
        step, ask, value, answer = Signal(Step), Signal(8), Signal(32), Signal(32)
        word, arrived, silent = self._gather_words(m)
        m.d.comb += [
            *(address.eq(memory.address) for address in (registers.araddr, registers.awaddr)),
            *(port.eq(-1) for port in (registers.rready, registers.bready, registers.wstrb)),
            registers.wdata.eq(value),
            registers.wvalid.eq(registers.awvalid),
            memory.write.eq(ask != Ask.READ_MEMORY),
            memory.write_data.eq(Mux(ask == Ask.WRITE_MEMORY, word, 0)),
            self.sent.payload.eq(answer),
        ]
        with m.If(memory.valid):
            m.d.sync += [memory.address.eq(memory.address + 1), value.eq(value - 1)]

        bytes_sent = Signal(2)
        with m.Switch(step):
            with m.Case(Step.ADDRESS), m.If(arrived):
                m.d.sync += [Cat(memory.address, ask).eq(word), step.eq(Step.VALUE)]
            with m.Case(Step.VALUE), m.If(arrived):
                m.d.sync += [value.eq(word), step.eq(Step.EXECUTE)]
            with m.Case(Step.EXECUTE):
                self._execute(m, step, ask, arrived, last=value <= 1, answer=answer)
            with m.Case(Step.AWAIT):
                m.d.sync += answer.eq(Mux(ask == Ask.READ_MEMORY, memory.read_data, 0))
                with m.If(registers.rvalid):
                    m.d.sync += answer.eq(registers.rdata)
                with m.If((ask == Ask.READ_MEMORY) | registers.rvalid | registers.bvalid):
                    m.d.sync += step.eq(Step.ANSWER)
            with m.Case(Step.ANSWER):
                m.d.comb += self.sent.valid.eq(1)
                with m.If(self.sent.ready):
                    m.d.sync += [answer.eq(answer[8:]), bytes_sent.eq(bytes_sent + 1)]
                with m.If(self.sent.ready & bytes_sent.all()):
                    more = (ask == Ask.READ_MEMORY) & (value != 0)
                    m.d.sync += step.eq(Mux(more, Step.EXECUTE, Step.ADDRESS))
        listening = (step == Step.VALUE) | (step == Step.EXECUTE) & (ask == Ask.WRITE_MEMORY)
        with m.If(silent & listening & ~arrived):
            m.d.sync += step.eq(Step.ADDRESS)
        return m

    def _gather_words(self, m: Module) -> tuple[Value, Value, Value]:
        """The last four bytes, whether they have just made a word, and whether the line is dead."""
        word, count, arrived = Signal(32), Signal(2), Signal()
        quiet_for = Signal(range(self.silence + 1))
        silent = quiet_for == self.silence
        m.d.sync += arrived.eq(self.received.valid & count.all())
        with m.If(self.received.valid):
            m.d.sync += [word.eq(Cat(word[8:], self.received.payload)), count.eq(count + 1)]
            m.d.sync += quiet_for.eq(0)
        with m.Elif(silent):
            m.d.sync += count.eq(0)
        with m.Else():
            m.d.sync += quiet_for.eq(quiet_for + 1)
        return word, arrived, silent

    def _execute(
        self,
        m: Module,
        step: "enum.EnumView[Step]",
        ask: Value,
        arrived: Value,
        last: Value,
        answer: Signal,
    ) -> None:
        registers, memory = self.registers, self.memory
        with m.Switch(ask):
            for request, valid, ready in [
                (Ask.READ_REGISTER, registers.arvalid, registers.arready),
                (Ask.WRITE_REGISTER, registers.awvalid, registers.awready),
                (Ask.READ_MEMORY, memory.valid, 1),
            ]:
                with m.Case(request):
                    m.d.comb += valid.eq(1)
                    m.d.sync += step.eq(Mux(ready, Step.AWAIT, Step.EXECUTE))
            with m.Case(Ask.WRITE_MEMORY, Ask.CLEAR_MEMORY):
                m.d.comb += memory.valid.eq(arrived | (ask == Ask.CLEAR_MEMORY))
                with m.If(memory.valid & last):
                    m.d.sync += [answer.eq(0), step.eq(Step.ANSWER)]
            with m.Case(Ask.WRITTEN):
                m.d.comb += memory.forget.eq(1)
                m.d.sync += [answer.eq(memory.written), step.eq(Step.ANSWER)]
            with m.Case(Ask.MEMORY_BYTES):
                m.d.sync += [answer.eq(self.memory_bytes), step.eq(Step.ANSWER)]
            with m.Default():
                m.d.sync += step.eq(Step.ADDRESS)
