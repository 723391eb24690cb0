"""Warp-level matrix products: what each ``MatrixOp`` multiplies, and where its elements lie.

A *fragment* is a small matrix that is spread over the registers of a warp's 32 threads. A product
is ``D = A @ B + C``, with 16 rows, 8 columns and a depth ``k``. The layouts are those of PTX's
``mma.sync``. Thread ``4 * g + t`` holds:

    of A    register 0: word t of row g        1: word t of row g + 8
            register 2: word t + 4 of row g    3: word t + 4 of row g + 8
    of B    register 0: word t of column g     1: word t + 4 of column g
    of C    registers 0 and 1: columns 2t and 2t + 1 of row g; 2 and 3: the same of row g + 8

A word is 4 bytes along k: two FP16 or BF16, one TF32, or four INT8. With a depth of only four
words, A has two registers and B one. Sums in FP16 lie two to a register.
"""

from dataclasses import dataclass

from warploom.arch.operations import ELEMENT_BYTES, MatrixOp, MmaFormat

ROWS, COLUMNS = 16, 8


@dataclass(frozen=True)
class Product:
    """The operands of one ``MatrixOp``. Sums in FP16 are made in FP32, and rounded at the end."""

    format: MmaFormat
    k: int
    half_sums: bool = False
    unsigned_a: bool = False
    unsigned_b: bool = False

    @property
    def registers(self) -> tuple[int, int, int]:
        """Of A, of B, and of C or D."""
        of_b = self.k * ELEMENT_BYTES[self.format] // 16
        return 2 * of_b, of_b, 2 if self.half_sums else 4

    @property
    def macs(self) -> int:
        """Its multiply-accumulates."""
        return ROWS * COLUMNS * self.k


PRODUCTS = {
    MatrixOp.F16: Product(MmaFormat.FP16, 16),
    MatrixOp.F16_K8: Product(MmaFormat.FP16, 8),
    MatrixOp.F16_F16: Product(MmaFormat.FP16, 16, half_sums=True),
    MatrixOp.F16_F16_K8: Product(MmaFormat.FP16, 8, half_sums=True),
    MatrixOp.BF16: Product(MmaFormat.BF16, 16),
    MatrixOp.BF16_K8: Product(MmaFormat.BF16, 8),
    MatrixOp.TF32: Product(MmaFormat.TF32, 8),
    MatrixOp.TF32_K4: Product(MmaFormat.TF32, 4),
    MatrixOp.S8_S8: Product(MmaFormat.INT8, 16),
    MatrixOp.S8_U8: Product(MmaFormat.INT8, 16, unsigned_b=True),
    MatrixOp.U8_S8: Product(MmaFormat.INT8, 16, unsigned_a=True),
    MatrixOp.U8_U8: Product(MmaFormat.INT8, 16, unsigned_a=True, unsigned_b=True),
}


def mnemonic(op: MatrixOp) -> str:
    """Its name in assembly, such as ``wmul.f16.k8``."""
    return "wmul." + op.name.lower().replace("_", ".")
