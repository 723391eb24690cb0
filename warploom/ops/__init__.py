"""Operations on device arrays, each a kernel of ``warploom/kernels`` and its choice of tiles."""

from warploom.ops.arrays.fusing import fuse
from warploom.ops.attention_gradients import attention_backward
from warploom.ops.fused_attention import attention, attention_forward
from warploom.ops.game_of_life import life
from warploom.ops.gemm.descriptor import Descriptor
from warploom.ops.gemm.matmul import matmul
from warploom.ops.gemm.schedule import Schedule
from warploom.ops.layout import Layout
from warploom.ops.quantized import dequantize, quantize, quantized_matmul
from warploom.ops.streaming import add, sum
from warploom.ops.ternary import pack_ternary, ternary_matmul

__all__ = [
    "Descriptor",
    "Layout",
    "Schedule",
    "add",
    "attention",
    "attention_backward",
    "attention_forward",
    "dequantize",
    "fuse",
    "life",
    "matmul",
    "pack_ternary",
    "quantize",
    "quantized_matmul",
    "sum",
    "ternary_matmul",
]
