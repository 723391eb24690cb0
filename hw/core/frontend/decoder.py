"""The decoder turns an instruction word into what the rest of the core needs to know.

Nothing here names an instruction: each row of the table in ``arch.isa`` becomes one case. The
long form needs no cases of its own: its low half is looked up as a short word, and its high half
widens the register numbers and the constant.
"""

from collections.abc import Collection
from itertools import groupby

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch import isa
from warploom.arch.isa import EXTENSION_SHIFT, FIELD_SHIFT, REGISTERS, UPPER_SHIFT, Csr, Immediate
from warploom.arch.operations import AtomicOp, ControlOp, Unit
from warploom.hw.interfaces.pipeline import (
    MAX_RESULTS,
    MAX_SOURCES,
    OP_BITS,
    READ_PORTS,
    Buffered,
    Needs,
)
from warploom.hw.parts.bits import one_hot, select, tree
from warploom.hw.parts.choices import MissingHardware
from warploom.hw.parts.wires import register, wire

FIELDS = [None, *FIELD_SHIFT]

#: The most source registers of any instruction: the three fragments of a matrix product.
MAX_NAMED = max(len(entry.sources) for entry in isa.INSTRUCTIONS)
_FLAGS = ["pc_relative", "has_rounding", "half", "polls", "whole_warp"]

#: Where the word names a register. Field 0 is none at all.
Operand = data.StructLayout({"field": range(len(FIELDS)), "offset": 3, "is_float": 1})

#: What the table says about an instruction.
Row = data.StructLayout(
    {
        "sources": data.ArrayLayout(Operand, MAX_NAMED),
        "result": Operand,
        "immediate": range(len(Immediate)),
        **dict.fromkeys(["legal", "two_reads", *_FLAGS], 1),
        **{"unit": Unit, "op": OP_BITS, "results": 3, "size": 3, "atomic": AtomicOp},
    }
)


def _row(entry: isa.Instruction) -> data.Const:
    def operand(register: isa.Register) -> dict[str, int]:
        field = FIELDS.index(register.field)
        return {"field": field, "offset": register.offset, "is_float": register.is_float}

    if entry.op.value >> OP_BITS:
        raise MissingHardware(f"{entry.op} needs more than the {OP_BITS} bits of an operation")
    flags, sources = {name: getattr(entry, name) for name in _FLAGS}, entry.sources
    if entry.unit is Unit.MATRIX:  # The operand collector counts on from each fragment's first.
        sources = sorted(sources, key=lambda register: register.offset)
    return Row.const(
        {
            "sources": [operand(register) for register in sources],
            "two_reads": len(sources) > READ_PORTS and entry.unit is not Unit.MATRIX,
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


def _is_one_of(row: data.View, *kinds: Immediate) -> Value:
    return row.immediate.matches(*(list(Immediate).index(kind) for kind in kinds))


def _register(m: Module, word: Value, operand: data.View, long: Value, beyond: int = 0) -> Value:
    """The number of an operand, with a ninth bit if its group runs past the last register."""
    lows = [word[shift : shift + 5] for shift in FIELD_SHIFT.values()]
    highs = [word[shift : shift + 3] for shift in EXTENSION_SHIFT.values()]
    first = select(operand.field, [0, *map(Cat, lows, highs)])
    number = wire(m, "number", (first + operand.offset + beyond)[:9])
    return wire(m, "register", Mux(long, number, Cat(number[:5], operand.is_float)))


def _constant(m: Module, word: Value, row: data.View, long: Value, pc: Value) -> Value:
    """The immediate of the short form, plus the PC or the long form's upper part."""
    immediate = select(row.immediate, [_immediates(word[:32])[kind] for kind in Immediate])
    upper = Mux(long & _is_one_of(row, *isa.EXTENDED), word[UPPER_SHIFT:].shift_left(12), 0)
    return wire(m, "constant", (immediate + Mux(row.pc_relative, pc, upper))[:32])


def _mask_of(registers: list[Value], count: int) -> Value:
    """A bit for each of these registers, but for x0: it is always zero, so nothing waits for it."""
    mask = tree(Value.__or__, (one_hot(number, count) for number in registers))
    return Cat(0, mask[1:])


class Decoder(wiring.Component):
    """Decodes ``word``. Leaves the warp and its threads for the caller to fill in.

    With ``replace`` high, for an illegal word, and for the end of a loop that is ``spinning``, it
    gives a control instruction without operands.
    The instructions that the GPU is ``lacking`` are illegal. No warp has over ``most_registers``.
    Latency: 1 cycle, which falls after the look-up in the table.
    """

    word: Signal  # The 8 bytes from the PC on. The short form is the first 4.
    pc: Signal  # Their address.
    registers: Signal  # How many the warp has been allotted.
    whole_warp: Signal  # All 32 threads are in the group that runs it.
    replace: Signal  # Ignore the word, and give `replacement`.
    replacement: Signal  # A control operation that fetch has made.
    spinning: Signal  # The group has polled so often that it must yield at the end of a loop.
    long: Signal  # The word has the long form. This alone has no latency.
    is_control: Signal  # It is a control instruction, if legal. This is known early in the cycle.
    decoded: data.View  # The instruction, with its source registers.
    needs: data.View  # What it must wait for before it issues.
    polls: Signal  # It reads memory in a way that a spin loop would.

    def __init__(self, lacking: Collection[str] = (), most_registers: int = REGISTERS) -> None:
        self.most_registers = most_registers
        self.table = [entry for entry in isa.INSTRUCTIONS if entry.name not in lacking]
        inputs = {"word": In(64), "pc": In(32), "registers": In(range(REGISTERS + 1))}
        inputs |= {"whole_warp": In(1), "replace": In(1), "replacement": In(ControlOp)}
        outputs = {"decoded": Out(Buffered), "needs": Out(Needs)}
        outputs |= dict.fromkeys(["long", "is_control", "polls"], Out(1))
        super().__init__(inputs | {"spinning": In(1)} | outputs)

    def elaborate(self, platform: object) -> Module:
        m, out = Module(), self.decoded.instruction
        m.d.comb += self.long.eq(self.word[:2] == 0b10)
        short = wire(m, "short", Cat(self.word[0] | self.long, self.word[1:32]))
        found = Row(register(m, "s2_found", self._look_up(m, short)))
        word, pc = register(m, "s2_word", self.word), register(m, "s2_pc", self.pc)
        long, replace = register(m, "s2_long", self.long), register(m, "s2_replace", self.replace)
        m.d.comb += self.is_control.eq(replace | (found.unit == Unit.CONTROL))

        # The row says which fields of the word name registers, and which kind of constant it has.
        most = max(len(entry.sources) for entry in self.table)
        sources = [_register(m, word, found.sources[n], long) for n in range(most)]
        results = [_register(m, word, found.result, long, n) for n in range(MAX_RESULTS)]
        written = [Mux(found.results > n, each, 0) for n, each in enumerate(results)]
        constant = _constant(m, word, found, long, pc)

        allotted = register(m, "s2_registers", self.registers)
        flaws = [
            ~found.legal,
            long & pc[2],
            found.whole_warp & ~register(m, "s2_whole_warp", self.whole_warp),
            found.has_rounding & word[12:15].matches(5, 6),
            (found.unit == Unit.INDEX) & ~word[20:32].matches(*Csr),
            *(number >= allotted for number in [*sources, *written]),
        ]
        jumps = _is_one_of(found, Immediate.B) | _is_one_of(found, Immediate.J) & (results[0] == 0)
        closes_loop = wire(m, "closes_loop", jumps & (constant.as_signed() <= 0))
        yields = closes_loop & register(m, "s2_spinning", self.spinning)
        is_legal, row = wire(m, "is_legal", ~Cat(flaws).any()), Signal(Row)
        reads, replacement = Signal(REGISTERS), register(m, "s2_replacement", self.replacement)
        with m.If(is_legal & ~replace & ~yields):
            m.d.comb += [row.eq(found), out.register.eq(results[0])]
            m.d.comb += [self.decoded.sources[n].eq(sources[n]) for n in range(MAX_SOURCES)]
            m.d.comb += reads.eq(_mask_of(sources, self.most_registers))
            m.d.comb += self.needs.results.eq(_mask_of(written, self.most_registers))
        with m.Else():
            own = Mux(is_legal, ControlOp.YIELD, ControlOp.ILLEGAL)
            m.d.comb += [row.unit.eq(Unit.CONTROL), row.op.eq(Mux(replace, replacement, own))]

        static_rounding = row.has_rounding & (word[12:15] != isa.DYNAMIC_ROUNDING)
        copied = ["unit", "op", "results", "half", "size", "atomic"]
        m.d.comb += [out[name].eq(row[name]) for name in copied]
        m.d.comb += [
            out.pc.eq(pc),
            out.long.eq(long),
            out.immediate.eq(constant),
            out.has_immediate.eq(row.immediate != 0),
            out.rounding.eq(Mux(static_rounding, word[12:15], 0)),
            self.decoded.word.eq(Mux(long, word, word[:32])),
            self.decoded.two_reads.eq(row.two_reads),
            self.decoded.synthetic.eq(~row.legal),
            self.polls.eq(row.polls),
        ]
        self._find_needs(m, reads | self.needs.results)
        return m

    def _look_up(self, m: Module, word: Value) -> data.View:
        found = Signal(Row)
        by_opcode = sorted(self.table, key=lambda entry: entry.match & 0x7F)
        with m.Switch(word[:7]):
            for opcode, entries in groupby(by_opcode, lambda entry: entry.match & 0x7F):
                with m.Case(opcode), m.Switch(word):
                    for entry in entries:
                        with m.Case(_pattern(entry)):
                            m.d.comb += found.eq(_row(entry))
        return found

    def _find_needs(self, m: Module, used: Value) -> None:
        """A thread may only leave, and a wait only count commands, once all before it has begun."""
        instruction = self.decoded.instruction
        exits = (instruction.unit == Unit.CONTROL) & (instruction.op == ControlOp.EXIT)
        waits = (instruction.unit == Unit.CONTROL) & (instruction.op == ControlOp.WAIT)
        m.d.comb += [
            self.needs.registers.eq(Mux(exits, 2**self.most_registers - 1, used)),
            self.needs.unit.eq(instruction.unit),
            self.needs.settled.eq(exits | waits),
        ]
