"""What the execution units can be asked to do. ``a``, ``b`` and ``c`` are 32-bit operands."""

from enum import Enum


class Unit(Enum):
    """Where an instruction executes."""

    INT = 0
    FMA = 1
    CONVERT = 2
    INDEX = 3
    SPECIAL = 4
    DIVIDE = 5
    MEMORY = 6
    CONTROL = 7
    MATRIX = 8


class Rounding(Enum):
    """IEEE 754 rounding, numbered as in RISC-V. There is no ``fcsr``: dynamic means nearest."""

    NEAREST_EVEN = 0
    TOWARD_ZERO = 1
    DOWN = 2
    UP = 3
    NEAREST_AWAY = 4


class IntOp(Enum):
    """Integer operations of RV32I, M, Zba, Zbb and Zicond, and those that PTX uses most."""

    ADD = 0
    SUB = 1
    SLL = 2
    SRL = 3
    SRA = 4
    SLT = 5
    SLTU = 6
    AND = 7
    OR = 8
    XOR = 9
    MUL = 10
    MULH = 11
    MULHSU = 12
    MULHU = 13
    SH1ADD = 14
    SH2ADD = 15
    SH3ADD = 16
    ANDN = 17
    ORN = 18
    XNOR = 19
    CLZ = 20
    CTZ = 21
    CPOP = 22
    MIN = 23
    MINU = 24
    MAX = 25
    MAXU = 26
    SEXT_B = 27
    SEXT_H = 28
    ZEXT_H = 29
    ROL = 30
    ROR = 31
    ORC_B = 32
    REV8 = 33
    CZERO_EQZ = 34
    CZERO_NEZ = 35
    DP4A = 36  # c + the products of the four signed bytes of a and b, wrapping.
    DP4AU = 37  # The same with unsigned bytes.
    MAD = 38  # a * b + c
    SELECT = 39  # a if c is not zero, else b.
    # Hexadecimal digit n of c makes byte n: its low three bits pick a byte of b:a, and its
    # top bit puts eight copies of that byte's sign in its place.
    PERMUTE = 40
    FUNNEL = 41  # The low word of b:a, shifted right by c % 32.
    SLL_CLAMPED = 42  # These take all of b, so that 32 or more shifts every bit out.
    SRL_CLAMPED = 43
    SRA_CLAMPED = 44


class FmaOp(Enum):
    """Floating-point arithmetic with one rounding, in FP32 or (``half``) FP16."""

    ADD = 0  # a + b
    SUB = 1  # a - b
    MUL = 2  # a * b
    MADD = 3  # a * b + c
    MSUB = 4  # a * b - c
    NMSUB = 5  # -(a * b) + c
    NMADD = 6  # -(a * b) - c


class ConvertOp(Enum):
    """Signs, comparisons, moves and conversions, as in RISC-V's F and (``half``) Zfh."""

    SGNJ = 0
    SGNJN = 1
    SGNJX = 2
    MIN = 3
    MAX = 4
    EQ = 5
    LT = 6
    LE = 7
    CLASS = 8
    MOVE_TO_INT = 9
    MOVE_FROM_INT = 10
    TO_INT = 11
    TO_UINT = 12
    FROM_INT = 13
    FROM_UINT = 14
    RESIZE = 15  # To FP16 from FP32 when ``half``; else to FP32 from FP16.
    PACK = 16  # FP32 a and b, rounded to FP16, in the low and high half of the result.


class SpecialOp(Enum):
    """Approximate FP32 functions of ``a``."""

    EXP2 = 0
    LOG2 = 1
    RCP = 2
    RSQRT = 3


class DivideOp(Enum):
    """Exact operations that take many cycles. The last two honour ``half`` and ``rounding``."""

    DIV = 0
    DIVU = 1
    REM = 2
    REMU = 3
    FDIV = 4
    FSQRT = 5


class IndexOp(Enum):
    """The one thing that the index unit does."""

    READ_CSR = 0


class MemoryOp(Enum):
    """What passes through the load/store unit, in program order."""

    LOAD = 0  # Zero-extends.
    LOAD_SIGNED = 1
    LOAD_BOXED = 2  # Fills the upper bits with ones, as an FP16 value needs.
    LOAD_VOLATILE = 3  # Zero-extends, and goes past the L1.
    STORE = 4
    ATOMIC = 5
    FENCE = 6
    MMA = 7
    COPY_IN = 8
    COPY_OUT = 9
    LOAD_MATRIX = 10  # From shared memory, into the fragments of a warp-level product.
    LOAD_TRANSPOSED = 11
    COPY_ASYNC = 12  # From global to shared memory, with no register in between.
    COMMIT = 13  # Ends a group of those copies, so that the warp can wait for it.


class MatrixOp(Enum):
    """Products of fragments in the registers of a warp. ``arch.fragments`` describes each."""

    F16 = 0
    F16_K8 = 1
    F16_F16 = 2
    F16_F16_K8 = 3
    BF16 = 4
    BF16_K8 = 5
    TF32 = 6
    TF32_K4 = 7
    S8_S8 = 8
    S8_U8 = 9
    U8_S8 = 10
    U8_U8 = 11


class AtomicOp(Enum):
    """Read-modify-write operations. Each returns the old value."""

    SWAP = 0
    ADD = 1
    AND = 2
    OR = 3
    XOR = 4
    MIN = 5
    MAX = 6
    MINU = 7
    MAXU = 8
    FADD = 9  # FP32, to nearest even, with subnormals.
    CAS = 10
    CAS64 = 11


class ControlOp(Enum):
    """What can change which threads of a warp run next."""

    BEQ = 0
    BNE = 1
    BLT = 2
    BGE = 3
    BLTU = 4
    BGEU = 5
    JAL = 6
    JALR = 7
    BARRIER = 8
    EXIT = 9
    SHUFFLE_INDEX = 10
    SHUFFLE_UP = 11
    SHUFFLE_DOWN = 12
    SHUFFLE_XOR = 13
    BALLOT = 14
    WAIT = 15
    TRAP = 16
    ASSERT = 17
    # No encoding has these: the fetch stage makes them.
    ILLEGAL = 18
    BAD_FETCH = 19
    REGROUP = 20
    YIELD = 21


class Engine(Enum):
    """The engines that run commands in the background, each in order."""

    TENSOR = 0
    LOAD = 1
    STORE = 2


#: A ``wait`` names an engine by its value, and the groups of asynchronous copies by this.
COPY_GROUPS = len(Engine)


class MmaFormat(Enum):
    """What the array multiplies."""

    FP16 = 0  # Into FP32.
    INT8 = 1  # Into INT32. Each operand is signed or unsigned by itself.
    BF16 = 2  # Into FP32, with Config.bf16.
    TF32 = 3  # The same. It is stored as FP32, whose lowest 13 bits do not count.


#: The bytes that one element of each format takes in memory.
ELEMENT_BYTES = {MmaFormat.FP16: 2, MmaFormat.INT8: 1, MmaFormat.BF16: 2, MmaFormat.TF32: 4}


def array_formats(bf16: bool) -> list[MmaFormat]:
    """The formats of an array with or without ``Config.bf16``, which brings FP32's range."""
    return list(MmaFormat) if bf16 else [MmaFormat.FP16, MmaFormat.INT8]


Operation = (
    IntOp | FmaOp | ConvertOp | SpecialOp | DivideOp | IndexOp | MemoryOp | ControlOp | MatrixOp
)

UNIT_OF: dict[type[Enum], Unit] = {
    IntOp: Unit.INT,
    FmaOp: Unit.FMA,
    ConvertOp: Unit.CONVERT,
    IndexOp: Unit.INDEX,
    SpecialOp: Unit.SPECIAL,
    DivideOp: Unit.DIVIDE,
    MemoryOp: Unit.MEMORY,
    ControlOp: Unit.CONTROL,
    MatrixOp: Unit.MATRIX,
}
