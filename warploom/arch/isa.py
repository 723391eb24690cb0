"""The instruction table: RV32IMF with Zfh, Zicond, Zba, Zbb, Zaamo, Zacas, and what a GPU adds.

The two forms
-------------
The *short form* is RISC-V's: 32 bits that end in ``11``, whose register fields name registers 0 to
31 (``x``) or 32 to 63 (``f``), as the instruction's row says. The *long form* has 64 bits, at a
multiple of 8 bytes. Its low half is the short form with bit 0 cleared, and its high half extends
that: three more bits for each register field (EXTENSION_SHIFT), so that any operand can be any of
the 256 registers, and in its top 20 bits the upper part of a constant, which is added to an I, S, B
or J immediate as ``lui`` would add it. A *word* here is a whole instruction, of either form.

A launch says how many registers a thread has. To name one beyond those is an illegal instruction.
The registers of a group (``rd+1``) wrap within their 32 in the short form; in the long form a group
may not pass the last register.

Which threads run
-----------------
Every thread has a PC. It is *ready* unless it has exited, or waits at a barrier or a rendezvous.
After each CONTROL instruction, a warp picks the ready threads with the lowest (rank, PC), and they
run as a group. Threads that a rendezvous released rank first, and those that yielded rank last;
when only these are ready they all lose that mark. Before each fetch, a group that has reached the
PC of other ready threads of its own rank regroups in the same way, and so they join.

*Yield.* A warp counts, up to YIELD_AFTER, the atomics and volatile loads that it runs while ready
threads stand outside the group; a regrouping that leaves none outside clears the count. A group
that comes to the end of a loop (``closes_loop``) with a full count is spinning. Before that
instruction is issued, the group is marked as yielded, the count is cleared, and the warp regroups.

*Rendezvous* (shuffles and ``ballot``). Each thread of the group deposits ``rs1`` and its member
mask ``rs3``. Let M be the mask of the group's first thread. The group's threads with mask M arrive;
the others stay ready, to run it again. If every live thread in M has now arrived or already waits
with M, the arrivals get their results and move on, and the waiting ones are *released*: each runs
its own instruction again, and gets its result without depositing or waiting. If not, the arrivals
wait. An ``exit`` makes all threads that wait at a rendezvous ready again. A shuffle from a lane
that is outside M or not live gives 0.

*Barrier.* It opens when every live thread of the block waits at one. A warp with threads at a
rendezvous and none ready can never go on: that is the fault DEADLOCK.

Lanes of one store that hit the same byte leave the highest lane's value. Lanes of one atomic or
command act in rising order.

*Matrix instructions* (``wmul`` and ``ldmatrix``) are illegal unless all 32 threads run them.

*Asynchronous copies.* ``cp.async`` reads its source as a load would. Its destination is undefined
until the warp has run a ``commit`` after it, and has waited for that group.
"""

import re
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import lru_cache

from warploom.arch import fragments
from warploom.arch.config import Config
from warploom.arch.operations import (
    COPY_GROUPS,
    UNIT_OF,
    AtomicOp,
    ControlOp,
    ConvertOp,
    DivideOp,
    FmaOp,
    IndexOp,
    IntOp,
    MatrixOp,
    MemoryOp,
    Operation,
    Rounding,
    SpecialOp,
    Unit,
    array_formats,
)

YIELD_AFTER = 16

#: ``fence rw, rw``, by which the sanitizer knows a fence that orders only within a block.
BLOCK_FENCE = 0x0330_000F

#: Register 0 reads as zero. The short form reaches the first 64: x0 to x31, then f0 to f31.
REGISTERS, SHORT_REGISTERS = 256, 64
FLOAT_BASE = 32

#: A thread is allotted registers in multiples of this.
REGISTER_STEP = 8

#: Lowest bit of each five-bit register field.
FIELD_SHIFT = {"d": 7, "s1": 15, "s2": 20, "s3": 27}

#: In the long form, the lowest of the three bits that extend each field, and of the constant's 20.
EXTENSION_SHIFT = {"d": 32, "s1": 35, "s2": 38, "s3": 41}
UPPER_SHIFT = 44


def is_long(word: int) -> bool:
    """Whether the instruction that starts with these bits has the long form."""
    return word & 3 == 2


def length(word: int) -> int:
    """The bytes of the instruction that starts with these bits."""
    return 8 if is_long(word) else 4


def word_at(code: bytes | bytearray | memoryview, offset: int) -> int:
    """The instruction at ``offset`` of code that starts at a multiple of 8 bytes.

    A long form that is not aligned is given as 0, which is illegal.
    """
    size = length(int.from_bytes(code[offset : offset + 1], "little"))
    return 0 if offset % size else int.from_bytes(code[offset : offset + size], "little")


class Csr(IntEnum):
    """What ``csrr`` reads. Any other number is an illegal instruction."""

    THREAD_X = 0xCC0
    THREAD_Y = 0xCC1
    THREAD_Z = 0xCC2
    LANE = 0xCC3
    BLOCK_X = 0xCC4
    BLOCK_Y = 0xCC5
    BLOCK_Z = 0xCC6
    WARP = 0xCC7  # Within the block.
    BLOCK_DIM_X = 0xCC8
    BLOCK_DIM_Y = 0xCC9
    BLOCK_DIM_Z = 0xCCA
    ACTIVE_MASK = 0xCCB
    GRID_DIM_X = 0xCCC
    GRID_DIM_Y = 0xCCD
    GRID_DIM_Z = 0xCCE
    ARGUMENTS = 0xCCF  # The address of the kernel's arguments.
    SHARED_BYTES = 0xCD0
    ACCUMULATOR_BYTES = 0xCD1
    CORE = 0xCD2
    CLOCK = 0xCD3


class Immediate(Enum):
    """Where an instruction keeps its constant. The value is its name in an operand list."""

    NONE = ""
    I = "i"  # noqa: E741
    S = "s"
    B = "b"
    U = "u"
    J = "j"
    SHIFT = "shamt"
    CSR = "csr"


#: The immediates to which the long form adds an upper part.
EXTENDED = (Immediate.I, Immediate.S, Immediate.B, Immediate.J)


MATRIX_LOADS = (MemoryOp.LOAD_MATRIX, MemoryOp.LOAD_TRANSPOSED)


@dataclass(frozen=True)
class Register:
    """An operand: ``offset`` registers after the one that ``field`` names, in one of the files."""

    field: str
    is_float: bool
    offset: int = 0

    def number(self, word: int) -> int:
        """Its number in the instruction ``word``."""
        low = word >> FIELD_SHIFT[self.field] & 31
        if is_long(word):
            return (word >> EXTENSION_SHIFT[self.field] & 7) * 32 + low + self.offset
        return (low + self.offset) % 32 + FLOAT_BASE * self.is_float


@dataclass(frozen=True, kw_only=True)
class Instruction:
    """One row of the table. A short word is this instruction if ``word & mask == match``.

    ``sources`` are the operands a, b, c and so on; missing ones are 0. An INT instruction with an
    immediate takes it as b, and ``pc_relative`` adds the PC to it. A load, store or atomic accesses
    ``size`` bytes at a + immediate, with its data, then its compare value, in the sources after a.
    """

    name: str
    match: int
    mask: int
    op: Operation
    operands: str
    results: tuple[Register, ...]
    sources: tuple[Register, ...]
    immediate: Immediate
    has_rounding: bool
    half: bool = False
    size: int = 0
    atomic: AtomicOp | None = None
    pc_relative: bool = False
    doc: str = ""

    @property
    def unit(self) -> Unit:
        """The unit that executes it."""
        return UNIT_OF[type(self.op)]

    @property
    def polls(self) -> bool:
        """Whether it counts towards a yield."""
        return self.op in (MemoryOp.ATOMIC, MemoryOp.LOAD_VOLATILE)

    @property
    def whole_warp(self) -> bool:
        """Whether all 32 threads have to run it together."""
        return self.unit is Unit.MATRIX or self.op in MATRIX_LOADS


#: In an operand list, ``xd`` is rd in the integer file, ``fs2*4`` four float registers from rs2.
OPERAND = re.compile(r"\b([xf])(d|s[123])(?:\*(\d))?")
_FIXED = {"f2": (25, 2), "f3": (12, 3), "f5": (27, 5), "f7": (25, 7), "f12": (20, 12)}
_FIXED |= {"rd": (7, 5), "rs1": (15, 5), "rs2": (20, 5)}

LOAD, LOAD_FP, CUSTOM_0, MISC_MEM, OP_IMM, AUIPC = 0x03, 0x07, 0x0B, 0x0F, 0x13, 0x17
STORE, STORE_FP, CUSTOM_1, AMO, OP, LUI = 0x23, 0x27, 0x2B, 0x2F, 0x33, 0x37
OP_FP, CUSTOM_2, BRANCH, JALR, JAL, SYSTEM, CUSTOM_3 = 0x53, 0x5B, 0x63, 0x67, 0x6F, 0x73, 0x7B
OP_IMM_32, OP_32 = 0x1B, 0x3B  # Only RV64 uses these, so here they are free.

INSTRUCTIONS: list[Instruction] = []


def _add(name: str, operands: str, op: Operation, opcode: int, **fields: object) -> None:
    match, mask = opcode, 0x7F
    for key, (shift, width) in _FIXED.items():
        value = fields.pop(key, None)
        if isinstance(value, int):
            match, mask = match | value << shift, mask | ((1 << width) - 1) << shift
    groups = {
        field: tuple(Register(field, file == "f", n) for n in range(int(count or 1)))
        for file, field, count in OPERAND.findall(operands)
    }
    results = groups.pop("d", ())
    sources = tuple(register for field in sorted(groups) for register in groups[field])
    compares = fields.get("atomic") in (AtomicOp.CAS, AtomicOp.CAS64)
    words = re.findall(r"\w+", operands)
    INSTRUCTIONS.append(
        Instruction(
            name=name,
            match=match,
            mask=mask,
            op=op,
            operands=operands,
            results=results,
            sources=sources + results * compares,
            immediate=next((kind for kind in Immediate if kind.value in words), Immediate.NONE),
            has_rounding="rm" in words,
            **fields,  # pyright: ignore[reportArgumentType]
        )
    )


def _integer() -> None:
    _add("lui", "xd, u", IntOp.ADD, LUI)
    _add("auipc", "xd, u", IntOp.ADD, AUIPC, pc_relative=True)
    rows = {  # funct7: the mnemonics by funct3
        0x00: "add sll slt sltu xor srl or and",
        0x20: "sub - - - xnor sra orn andn",
        0x01: "mul mulh mulhsu mulhu div divu rem remu",
        0x10: "- - sh1add - sh2add - sh3add",
        0x05: "- - - - min minu max maxu",
        0x30: "- rol - - - ror",
        0x07: "- - - - - czero.eqz - czero.nez",
    }
    ops = {**IntOp.__members__, **DivideOp.__members__}
    for f7, names in rows.items():
        for f3, name in enumerate(names.split()):
            if name != "-":
                _add(name, "xd, xs1, xs2", ops[name.upper().replace(".", "_")], OP, f3=f3, f7=f7)
    for name, f3 in {"addi": 0, "slti": 2, "sltiu": 3, "xori": 4, "ori": 6, "andi": 7}.items():
        _add(name, "xd, xs1, i", IntOp[name.replace("i", "").upper()], OP_IMM, f3=f3)
    for name, f3, f7 in [("slli", 1, 0), ("srli", 5, 0), ("srai", 5, 0x20), ("rori", 5, 0x30)]:
        _add(name, "xd, xs1, shamt", IntOp[name[:3].upper()], OP_IMM, f3=f3, f7=f7)
    unary = {"clz": 0x600, "ctz": 0x601, "cpop": 0x602, "sext.b": 0x604, "sext.h": 0x605}
    for name, f12 in unary.items():
        _add(name, "xd, xs1", IntOp[name.upper().replace(".", "_")], OP_IMM, f3=1, f12=f12)
    _add("orc.b", "xd, xs1", IntOp.ORC_B, OP_IMM, f3=5, f12=0x287)
    _add("rev8", "xd, xs1", IntOp.REV8, OP_IMM, f3=5, f12=0x698)
    _add("zext.h", "xd, xs1", IntOp.ZEXT_H, OP, f3=4, f12=0x080)
    _add("csrr", "xd, csr", IndexOp.READ_CSR, SYSTEM, f3=2, rs1=0)


def _float(suffix: str, fmt: int) -> None:
    def add(name: str, operands: str, op: Operation, f5: int, **fields: object) -> None:
        _add(name, operands, op, OP_FP, f5=f5, f2=fmt, half=half, **fields)

    half = suffix == "h"
    for n, op in enumerate([FmaOp.MADD, FmaOp.MSUB, FmaOp.NMSUB, FmaOp.NMADD]):
        name = f"f{op.name.lower()}.{suffix}"
        _add(name, "fd, fs1, fs2, fs3, rm", op, 0x43 + 4 * n, f2=fmt, half=half)
    for f5, op in enumerate([FmaOp.ADD, FmaOp.SUB, FmaOp.MUL]):
        add(f"f{op.name.lower()}.{suffix}", "fd, fs1, fs2, rm", op, f5)
    add(f"fdiv.{suffix}", "fd, fs1, fs2, rm", DivideOp.FDIV, 0x03)
    add(f"fsqrt.{suffix}", "fd, fs1, rm", DivideOp.FSQRT, 0x0B, rs2=0)
    for rd, f5, names in [
        ("fd", 4, "sgnj sgnjn sgnjx"),
        ("fd", 5, "min max"),
        ("xd", 20, "le lt eq"),
    ]:
        for f3, name in enumerate(names.split()):
            add(f"f{name}.{suffix}", f"{rd}, fs1, fs2", ConvertOp[name.upper()], f5, f3=f3)
    other, other_fmt, bits = ("s", 0, "h") if half else ("h", 2, "w")
    add(f"fcvt.{suffix}.{other}", "fd, fs1, rm", ConvertOp.RESIZE, 0x08, rs2=other_fmt)
    add(f"fcvt.w.{suffix}", "xd, fs1, rm", ConvertOp.TO_INT, 0x18, rs2=0)
    add(f"fcvt.wu.{suffix}", "xd, fs1, rm", ConvertOp.TO_UINT, 0x18, rs2=1)
    add(f"fcvt.{suffix}.w", "fd, xs1, rm", ConvertOp.FROM_INT, 0x1A, rs2=0)
    add(f"fcvt.{suffix}.wu", "fd, xs1, rm", ConvertOp.FROM_UINT, 0x1A, rs2=1)
    add(f"fmv.x.{bits}", "xd, fs1", ConvertOp.MOVE_TO_INT, 0x1C, rs2=0, f3=0)
    add(f"fclass.{suffix}", "xd, fs1", ConvertOp.CLASS, 0x1C, rs2=0, f3=1)
    add(f"fmv.{bits}.x", "fd, xs1", ConvertOp.MOVE_FROM_INT, 0x1E, rs2=0, f3=0)


def _memory() -> None:
    for f3, letter in enumerate("bhw"):
        size = 1 << f3
        _add(f"l{letter}", "xd, i(xs1)", MemoryOp.LOAD_SIGNED, LOAD, f3=f3, size=size)
        _add(f"s{letter}", "xs2, s(xs1)", MemoryOp.STORE, STORE, f3=f3, size=size)
    _add("lbu", "xd, i(xs1)", MemoryOp.LOAD, LOAD, f3=4, size=1)
    _add("lhu", "xd, i(xs1)", MemoryOp.LOAD, LOAD, f3=5, size=2)
    for f3, letter in [(1, "h"), (2, "w")]:
        _add(f"fl{letter}", "fd, i(xs1)", MemoryOp.LOAD_BOXED, LOAD_FP, f3=f3, size=1 << f3)
        _add(f"fs{letter}", "fs2, s(xs1)", MemoryOp.STORE, STORE_FP, f3=f3, size=1 << f3)
    amos = {"add": 0, "swap": 1, "xor": 4, "cas": 5, "or": 8, "and": 12}
    for name, f5 in (amos | {"min": 16, "max": 20, "minu": 24, "maxu": 28}).items():
        common = {"f3": 2, "f5": f5, "size": 4, "atomic": AtomicOp[name.upper()]}
        _add(f"amo{name}.w", "xd, xs2, (xs1)", MemoryOp.ATOMIC, AMO, **common)
    wide = {"f3": 3, "f5": 5, "size": 8, "atomic": AtomicOp.CAS64}
    _add("amocas.d", "xd*2, xs2*2, (xs1)", MemoryOp.ATOMIC, AMO, **wide)
    _add("fence", "", MemoryOp.FENCE, MISC_MEM, f3=0)


def _control() -> None:
    for name, f3 in {"beq": 0, "bne": 1, "blt": 4, "bge": 5, "bltu": 6, "bgeu": 7}.items():
        _add(name, "xs1, xs2, b", ControlOp[name.upper()], BRANCH, f3=f3)
    _add("jal", "xd, j", ControlOp.JAL, JAL)
    _add("jalr", "xd, i(xs1)", ControlOp.JALR, JALR, f3=0)
    _add("ebreak", "", ControlOp.TRAP, SYSTEM, f3=0, f12=1, rd=0, rs1=0)


def _gpu_data() -> None:
    doc = "Volatile load: goes past the L1."
    for name, f3 in {"lbu.v": 4, "lhu.v": 5, "lw.v": 2}.items():
        size = 1 << f3 % 4
        _add(name, "xd, i(xs1)", MemoryOp.LOAD_VOLATILE, CUSTOM_0, f3=f3, size=size, doc=doc)
    _add("ld.v", "xd*2, i(xs1)", MemoryOp.LOAD_VOLATILE, CUSTOM_0, f3=1, size=8, doc=doc)
    pair = {"f3": 3, "size": 8, "doc": "8 bytes, in two consecutive registers."}
    _add("ld", "xd*2, i(xs1)", MemoryOp.LOAD, CUSTOM_0, **pair)
    _add("sd", "xs2*2, s(xs1)", MemoryOp.STORE, CUSTOM_1, **pair)
    for prefix, file, f3 in [("", "x", 6), ("f", "f", 7)]:
        quad = {"f3": f3, "size": 16, "doc": "16 bytes, in four consecutive registers."}
        _add(f"{prefix}lq", f"{file}d*4, i(xs1)", MemoryOp.LOAD, CUSTOM_0, **quad)
        _add(f"{prefix}sq", f"{file}s2*4, s(xs1)", MemoryOp.STORE, CUSTOM_1, **quad)
    fadd = {"size": 4, "atomic": AtomicOp.FADD, "doc": "Atomic FP32 add."}
    _add("amofadd.s", "fd, fs2, (xs1)", MemoryOp.ATOMIC, CUSTOM_3, f3=0, f7=0, **fadd)
    for f7, op in enumerate(SpecialOp):
        fixed = {"f3": 1, "f7": f7, "rs2": 0, "doc": f"Approximate {op.name.lower()}."}
        _add(f"f{op.name.lower()}.s", "fd, fs1", op, CUSTOM_3, **fixed)
    doc = "Round two FP32 values to FP16, to nearest; rs1 goes to the low half."
    _add("fpack.h", "fd, fs1, fs2", ConvertOp.PACK, CUSTOM_3, f3=2, f7=0, doc=doc)
    for f2, (op, kind) in enumerate([(IntOp.DP4A, "signed"), (IntOp.DP4AU, "unsigned")]):
        doc = f"rs3 plus the dot product of four {kind} bytes."
        _add(op.name.lower(), "xd, xs1, xs2, xs3", op, CUSTOM_2, f3=5, f2=f2, doc=doc)


def _gpu_integer() -> None:
    three_sources = {
        "mad": (IntOp.MAD, "rs1 * rs2 + rs3."),
        "sel": (IntOp.SELECT, "rs1 if rs3 is not zero, else rs2."),
        "prmt": (IntOp.PERMUTE, "Four bytes of rs2:rs1, which the low digits of rs3 pick."),
        "shf": (IntOp.FUNNEL, "The low word of rs2:rs1, shifted right by rs3 % 32."),
    }
    for f2, (name, (op, doc)) in enumerate(three_sources.items()):
        _add(name, "xd, xs1, xs2, xs3", op, CUSTOM_2, f3=6, f2=f2, doc=doc)
    for f7, name in enumerate(["sll", "srl", "sra"]):
        op, doc = IntOp[f"{name.upper()}_CLAMPED"], f"Like {name}, but rs2 above 31 counts as 32."
        _add(f"{name}.c", "xd, xs1, xs2", op, CUSTOM_3, f3=6, f7=f7, doc=doc)


def _gpu_cooperation() -> None:
    # rs2 holds n in bits 0 to 4, and 32 - width in bits 8 to 12: width splits a warp in segments.
    shuffles = {
        "idx": (ControlOp.SHUFFLE_INDEX, "lane n % width of the segment"),
        "up": (ControlOp.SHUFFLE_UP, "n lanes down, or the thread's own before the segment"),
        "down": (ControlOp.SHUFFLE_DOWN, "n lanes up, or the thread's own past the segment"),
        "xor": (ControlOp.SHUFFLE_XOR, "lane ^ n, or the thread's own past the segment"),
    }
    for f3, (name, (op, source)) in enumerate(shuffles.items()):
        for f2, (prefix, file) in enumerate([("", "x"), ("f", "f")]):
            operands, doc = f"{file}d, {file}s1, xs2, xs3", f"rs1 of {source}; members rs3."
            _add(f"{prefix}shfl.{name}", operands, op, CUSTOM_2, f3=f3, f2=f2, doc=doc)
    doc = "A bit for each live member of rs3 whose rs1 is not zero."
    _add("ballot", "xd, xs1, xs2, xs3", ControlOp.BALLOT, CUSTOM_2, f3=4, f2=0, doc=doc)
    plain = {
        "bar": (ControlOp.BARRIER, "Wait for every live thread of the block."),
        "exit": (ControlOp.EXIT, "End the thread."),
        "assert.fail": (ControlOp.ASSERT, "Raise the fault of a failed assertion."),
        "bar.any": (
            ControlOp.BARRIER,
            "The same as bar, where warps mean to meet from different lines.",
        ),
    }
    for f7, (name, (op, doc)) in enumerate(plain.items()):
        _add(name, "", op, CUSTOM_3, f3=3, f7=f7, rd=0, rs1=0, rs2=0, doc=doc)
    commands = {
        "mma": (MemoryOp.MMA, "Queue a matrix product on the tensor engine."),
        "copy.in": (MemoryOp.COPY_IN, "Queue a copy from global memory on the load engine."),
        "copy.out": (MemoryOp.COPY_OUT, "Queue a copy to global memory on the store engine."),
    }
    for f7, (name, (op, doc)) in enumerate(commands.items()):
        _add(name, "xs1*6", op, CUSTOM_3, f3=4, f7=f7, rd=0, rs2=0, doc=doc)
    doc = "Wait until engine i / 16 has at most i % 16 of the warp's commands open."
    doc += f" Engine {COPY_GROUPS} stands for the groups of cp.async."
    _add("wait", "i", ControlOp.WAIT, CUSTOM_3, f3=5, rd=0, rs1=0, doc=doc)


def _gpu_matrices() -> None:
    def group(field: str, count: int) -> str:
        return f"x{field}" + f"*{count}" * (count > 1)

    for op, product in fragments.PRODUCTS.items():
        a, b, c = product.registers
        operands = ", ".join(map(group, ["d", "s1", "s2", "s3"], [c, a, b, c]))
        doc = f"rs1 @ rs2 + rs3 on fragments of 16 x 8 x {product.k}."
        f2, f3 = divmod(op.value, 8)
        _add(fragments.mnemonic(op), operands, op, OP_32, f2=f2, f3=f3, doc=doc)
    for flag, (op, suffix) in enumerate(zip(MATRIX_LOADS, ["", ".t"], strict=True)):
        for n, count in enumerate([1, 2, 4]):
            doc = f"Threads 0 to {8 * count - 1} name the rows of 8 x 8 halves in shared memory."
            doc += " Each matrix is transposed." * flag
            operands, fixed = f"{group('d', count)}, i(xs1)", {"f3": 4 * flag + n, "size": 16}
            _add(f"ldmatrix.x{count}{suffix}", operands, op, OP_IMM_32, doc=doc, **fixed)
    for f2, size in enumerate([4, 8, 16]):
        doc = (
            "Copy rs3 bytes from global memory at rs1 to shared memory at rs2; zeros fill the rest."
        )
        fixed = {"f3": 7, "f2": f2, "rd": 0, "size": size, "doc": doc}
        _add(f"cp.async.{size}", "xs2, xs1, xs3", MemoryOp.COPY_ASYNC, CUSTOM_2, **fixed)
    fixed = {"f3": 7, "f7": 0, "rd": 0, "rs1": 0, "rs2": 0}
    _add("commit", "", MemoryOp.COMMIT, CUSTOM_3, doc="End a group of cp.async.", **fixed)


_integer()
_float("s", 0)
_float("h", 2)
_memory()
_control()
_gpu_data()
_gpu_integer()
_gpu_cooperation()
_gpu_matrices()

BY_NAME = {instruction.name: instruction for instruction in INSTRUCTIONS}
DYNAMIC_ROUNDING = 7


def lacking(config: Config) -> tuple[str, ...]:
    """The instructions that are illegal on a GPU, since it has no hardware for them."""

    def lacks(row: Instruction) -> bool:
        if config.serial:
            return row.whole_warp or row.op in (MemoryOp.COPY_ASYNC, MemoryOp.COMMIT)
        product = fragments.PRODUCTS.get(row.op) if isinstance(row.op, MatrixOp) else None
        return product is not None and product.format not in array_formats(config.bf16)

    return tuple(row.name for row in INSTRUCTIONS if lacks(row))


def _signed(value: int, bits: int) -> int:
    return value - (value >> (bits - 1) << bits)


def immediate(kind: Immediate, word: int) -> int:
    """The constant of an instruction word, with its sign."""
    constant = _short_immediate(kind, word)
    if is_long(word) and kind in EXTENDED:
        return _signed((constant + (word >> UPPER_SHIFT << 12)) % 2**32, 32)
    return constant


def _short_immediate(kind: Immediate, word: int) -> int:
    def bits(low: int, high: int) -> int:
        return word >> low & ((1 << high - low) - 1)

    match kind:
        case Immediate.NONE:
            return 0
        case Immediate.I:
            return _signed(bits(20, 32), 12)
        case Immediate.S:
            return _signed(bits(25, 32) << 5 | bits(7, 12), 12)
        case Immediate.B:
            value = bits(31, 32) << 12 | bits(7, 8) << 11 | bits(25, 31) << 5 | bits(8, 12) << 1
            return _signed(value, 13)
        case Immediate.U:
            return _signed(bits(12, 32) << 12, 32)
        case Immediate.J:
            value = bits(31, 32) << 20 | bits(12, 20) << 12 | bits(20, 21) << 11 | bits(21, 31) << 1
            return _signed(value, 21)
        case Immediate.SHIFT:
            return bits(20, 25)
        case Immediate.CSR:
            return bits(20, 32)


def rounding(instruction: Instruction, word: int) -> Rounding:
    """The rounding that a decoded word asks for."""
    field = word >> 12 & 7
    static = instruction.has_rounding and field != DYNAMIC_ROUNDING
    return Rounding(field) if static else Rounding.NEAREST_EVEN


@lru_cache(maxsize=65536)
def decode(word: int) -> Instruction | None:
    """The row of the table that ``word`` encodes, or None if it is illegal."""
    short = (word | 1 if is_long(word) else word) % 2**32
    found = next((row for row in INSTRUCTIONS if short & row.mask == row.match), None)
    if found is None or (found.has_rounding and word >> 12 & 7 in (5, 6)):
        return None
    if found.immediate is Immediate.CSR and short >> 20 not in set(Csr):
        return None
    return found if registers_needed(found, word) <= REGISTERS else None


def registers_needed(instruction: Instruction, word: int) -> int:
    """One more than the highest register that a decoded word names."""
    return 1 + max((r.number(word) for r in instruction.results + instruction.sources), default=0)


def closes_loop(instruction: Instruction, word: int) -> bool:
    """Whether a decoded word is a branch, or a jump that is no call, to itself or to a lower PC."""
    kind = instruction.immediate
    jumps = kind is Immediate.J and instruction.results[0].number(word) == 0
    return (jumps or kind is Immediate.B) and immediate(kind, word) <= 0
