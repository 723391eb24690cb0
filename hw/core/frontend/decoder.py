"""The decoder turns an instruction word into what the rest of the core needs to know.

Nothing here names an instruction: each row of the table in ``arch.isa`` becomes one case.
"""

from itertools import groupby

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch import isa
from warploom.arch.isa import FIELD_SHIFT, REGISTERS, Csr, Immediate
from warploom.arch.operations import AtomicOp, ControlOp, Unit
from warploom.hw.interfaces.pipeline import (
    MAX_SOURCES,
    OP_BITS,
    READ_PORTS,
    Buffered,
    Needs,
    registers_from,
)
from warploom.hw.parts.bits import one_hot, select, tree
from warploom.hw.parts.choices import MissingHardware

FIELDS = [None, *FIELD_SHIFT]

#: Where the word names a register. Field 0 is none at all.
Operand = data.StructLayout({"field": range(len(FIELDS)), "offset": 3, "is_float": 1})

#: What the table says about an instruction.
Row = data.StructLayout(
    {
        "sources": data.ArrayLayout(Operand, MAX_SOURCES),
        "result": Operand,
        "immediate": range(len(Immediate)),
        **{name: 1 for name in ["legal", "pc_relative", "has_rounding", "half", "polls"]},
        **{"unit": Unit, "op": OP_BITS, "results": 3, "size": 3, "atomic": AtomicOp},
    }
)


def _row(entry: isa.Instruction) -> data.Const:
    def operand(register: isa.Register) -> dict[str, int]:
        field = FIELDS.index(register.field)
        return {"field": field, "offset": register.offset, "is_float": register.is_float}

    if entry.op.value >> OP_BITS:
        raise MissingHardware(f"{entry.op} needs more than the {OP_BITS} bits of an operation")
    flags = {
        name: getattr(entry, name) for name in ["pc_relative", "has_rounding", "half", "polls"]
    }
    return Row.const(
        {
            "sources": [operand(register) for register in entry.sources],
            "result": operand(entry.results[0]) if entry.results else {},
            "immediate": list(Immediate).index(entry.immediate),
            "legal": 1,
            "unit": entry.unit,
            "op": entry.op.value,
            "results": len(entry.results),
            "size": max(entry.size.bit_length() - 1, 0),
            "atomic": entry.atomic or AtomicOp.SWAP,
            **flags,
        }
    )


def _pattern(entry: isa.Instruction) -> str:
    bits = zip(f"{entry.match:032b}", f"{entry.mask:032b}", strict=True)
    return "".join(bit if fixed == "1" else "-" for bit, fixed in bits)


def _immediates(word: Value) -> dict[Immediate, Value]:
    zero = Const(0, 1)
    return {
        Immediate.NONE: zero,
        Immediate.I: word[20:].as_signed(),
        Immediate.S: Cat(word[7:12], word[25:]).as_signed(),
        Immediate.B: Cat(zero, word[8:12], word[25:31], word[7], word[31]).as_signed(),
        Immediate.U: Cat(Const(0, 12), word[12:]),
        Immediate.J: Cat(zero, word[21:31], word[20], word[12:20], word[31]).as_signed(),
        Immediate.SHIFT: word[20:25],
        Immediate.CSR: word[20:],
    }


class Decoder(wiring.Component):
    """Decodes ``word``, combinationally. Leaves the warp and its threads for the caller to fill in.

    With ``replace`` high, or for an illegal word, it gives a control instruction without operands.
    """

    word: Signal  # The instruction word.
    pc: Signal  # Its address.
    replace: Signal  # Ignore the word, and give `replacement`.
    replacement: Signal  # A control operation that fetch has made.
    decoded: data.View  # The instruction, with its source registers.
    needs: data.View  # What it must wait for before it issues.
    polls: Signal  # It reads memory in a way that a spin loop would.

    def __init__(self) -> None:
        inputs = {"word": In(32), "pc": In(32), "replace": In(1), "replacement": In(ControlOp)}
        super().__init__(inputs | {"decoded": Out(Buffered), "needs": Out(Needs), "polls": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word, out = self.word, self.decoded.instruction
        row = self._look_up(m)

        def register(operand: data.View) -> Value:
            fields = [0, *(word[shift : shift + 5] for shift in FIELD_SHIFT.values())]
            return Cat((select(operand.field, fields) + operand.offset)[:5], operand.is_float)

        immediate = select(row.immediate, [_immediates(word)[kind] for kind in Immediate])
        static_rounding = row.has_rounding & (word[12:15] != isa.DYNAMIC_ROUNDING)
        copied = ["unit", "op", "results", "half", "size", "atomic"]
        m.d.comb += [out[name].eq(row[name]) for name in copied]
        m.d.comb += [
            out.pc.eq(self.pc),
            out.immediate.eq(immediate + Mux(row.pc_relative, self.pc, 0)),
            out.has_immediate.eq(row.immediate != 0),
            out.register.eq(register(row.result)),
            out.rounding.eq(Mux(static_rounding, word[12:15], 0)),
            self.decoded.word.eq(word),
            self.decoded.two_reads.eq(row.sources[READ_PORTS].field != 0),
            self.decoded.synthetic.eq(~row.legal),
            self.polls.eq(row.polls),
        ]
        sources = [register(row.sources[n]) for n in range(MAX_SOURCES)]
        m.d.comb += [self.decoded.sources[n].eq(source) for n, source in enumerate(sources)]

        # A thread may only leave, and a wait only count commands, once all before it is under way.
        exits = (row.unit == Unit.CONTROL) & (row.op == ControlOp.EXIT)
        waits = (row.unit == Unit.CONTROL) & (row.op == ControlOp.WAIT)
        read = tree(Value.__or__, (one_hot(source, REGISTERS) for source in sources))
        written = registers_from(register(row.result), row.results)
        m.d.comb += [
            self.needs.registers.eq(Mux(exits, 2**REGISTERS - 1, read | written)),
            self.needs.unit.eq(row.unit),
            self.needs.settled.eq(exits | waits),
        ]
        return m

    def _look_up(self, m: Module) -> data.View:
        found, row = Signal(Row), Signal(Row)
        by_opcode = sorted(isa.INSTRUCTIONS, key=lambda entry: entry.match & 0x7F)
        with m.Switch(self.word[:7]):
            for opcode, entries in groupby(by_opcode, lambda entry: entry.match & 0x7F):
                with m.Case(opcode), m.Switch(self.word):
                    for entry in entries:
                        with m.Case(_pattern(entry)):
                            m.d.comb += found.eq(_row(entry))

        bad_rounding = found.has_rounding & self.word[12:15].matches(5, 6)
        bad_csr = (found.unit == Unit.INDEX) & ~self.word[20:].matches(*Csr)
        with m.If(self.replace | ~found.legal | bad_rounding | bad_csr):
            m.d.comb += row.unit.eq(Unit.CONTROL)
            m.d.comb += row.op.eq(Mux(self.replace, self.replacement, ControlOp.ILLEGAL))
        with m.Else():
            m.d.comb += row.eq(found)
        return row
