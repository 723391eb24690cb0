"""Every kernel that can be benchmarked by name. The names under one prefix form a ladder."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from warploom.arch.errors import how_to_install
from warploom.bench import baselines, models, seeded
from warploom.bench.problem import Family, Problem
from warploom.ops.ladders import attention, bandwidth, gemm, hgemm, life
from warploom.runtime import Array, Device


@dataclass(frozen=True)
class Case:
    """A family of problems, with another way to ``solve`` them than their own, or with that.

    ``counter`` is the one that explains its gain over the rung below.
    """

    family: Family[Device]
    solve: Callable[..., Array] | None = None
    counter: str | None = None

    def pose(self, gpu: Device, size: tuple[int, ...]) -> Problem:
        """The problem of that size. A whole model is loaded onto ``gpu`` now."""
        problem = self.family.pose(gpu, *size)
        return replace(problem, solve=self.solve) if self.solve else problem


def _gemm(dtype: type[np.generic]) -> Family[Device]:
    return Family(partial(seeded.gemm, dtype), "MxNxK", (256, 256, 256), (70, 50, 90))


def _attention(dtype: type[np.generic]) -> Family[Device]:
    return Family(partial(seeded.attention, dtype), "NxD", (256, 64), (70, 24))


def _heads(causal: bool) -> Family[Device]:
    pose = partial(seeded.attention, np.float16, causal=causal)
    return Family(pose, "HEADSxNxD", (2, 512, 64), (2, 150, 40))


def _particles(by_field: bool) -> Family[Device]:
    return Family(partial(seeded.particles, by_field=by_field), "N", (65536,), (3000,))


def _triton(name: str) -> Callable[..., Array]:
    """Triton is an extra, and is imported only by those who need it."""
    return lambda *arrays: getattr(import_module(f"{__package__}.triton_kernels"), name)(*arrays)


def _pytorch(name: str) -> Callable[..., Problem]:
    """So is PyTorch."""

    def pose(gpu: Device, size: int) -> Problem:
        if not find_spec("torch"):
            raise baselines.BaselineAbsent(f"PyTorch is not installed: {how_to_install('torch')}")
        return getattr(import_module(f"{__package__}.pytorch_models"), name)(gpu, size)

    return pose


def _model(pose: Callable[..., Problem], form: str, *size: int) -> Case:
    return Case(Family(pose, form, size))


_ADD = Family(seeded.add, "N", (2**20,), (10001,))
_WHOLE_TILES = replace(_gemm(np.float16), usual=(512, 512, 512), small=(128, 128, 96))
_FIXED = replace(_WHOLE_TILES, usual=(256, 256, 512))
_LIFE = Family(seeded.life, "WxHxGENERATIONS", (256, 256, 16), (128, 45, 3))
_TRANSPOSE = Family(seeded.transpose, "ROWSxCOLUMNS", (512, 512), (70, 100))

CASES = {
    "matmul_fp16": Case(_gemm(np.float16)),
    "matmul_int8": Case(_gemm(np.int8)),
    "attention_full": Case(_heads(False)),
    "attention_causal": Case(_heads(True)),
    "attention_flash": Case(replace(_heads(False), small=None), attention.flash),
    "sum": Case(Family(seeded.total, "N", (2**20,), (30001,))),
    "add": Case(_ADD),
    "triton_add": Case(_ADD, _triton("add")),
    "triton_matmul": Case(replace(_gemm(np.float16), usual=(512, 512, 512)), _triton("matmul")),
    "triton_attention": Case(_heads(False), _triton("attention")),
    "minilm": _model(models.embedding, "TOKENS", 32),
    "gpt2_fp16": _model(partial(models.token, "gpt2", None), "CACHED_TOKENS", 16),
    "gpt2_q8_0": _model(partial(models.token, "gpt2", "Q8_0"), "CACHED_TOKENS", 1),
    "gpt2_q4_0": _model(partial(models.token, "gpt2", "Q4_0"), "CACHED_TOKENS", 1),
    "gpt2_text": _model(partial(models.text, "gpt2"), "PROMPTSxTOKENS", 5, 8),
    "smollm2_fp16": _model(partial(models.token, "smollm2", None), "CACHED_TOKENS", 16),
    "smollm2_q4_0": _model(partial(models.token, "smollm2", "Q4_0"), "CACHED_TOKENS", 1),
    "smollm2_text": _model(partial(models.text, "smollm2"), "PROMPTSxTOKENS", 5, 8),
    "torch_resnet18": _model(_pytorch("resnet18"), "PIXELS", 224),
    "torch_distilbert": _model(_pytorch("distilbert"), "TOKENS", 32),
    "torch_dinov2": _model(_pytorch("dinov2"), "PIXELS", 224),
    "torch_training": _model(_pytorch("training"), "STEPS", 1),
    "baseline_attention": Case(_attention(np.float32), baselines.attention),
    "baseline_life": Case(_LIFE, baselines.life),
    "baseline_sgemm": Case(_gemm(np.float32), partial(baselines.matmul, "sgemm_tiles.cu")),
    "baseline_wmma": Case(_FIXED, partial(baselines.matmul, "hgemm_wmma.cu")),
    "baseline_ptx": Case(_FIXED, partial(baselines.matmul, "hgemm_ptx.cu")),
    "gemm/naive": Case(_gemm(np.float32), gemm.naive),
    "gemm/shared_tiles": Case(_gemm(np.float32), gemm.shared_tiles, "global_requests"),
    "gemm/register_tiles": Case(_gemm(np.float32), gemm.register_tiles, "shared_accesses"),
    "gemm/large_tiles": Case(_gemm(np.float32), gemm.large_tiles, "issued"),
    "gemm/warp_tiles": Case(_gemm(np.float32), gemm.warp_tiles, "bank_conflicts"),
    "gemm/tensor_core": Case(_gemm(np.float16), gemm.tensor_core, "issued"),
    "gemm/double_buffered": Case(_gemm(np.float16), gemm.double_buffered, "stall_engine"),
    "hgemm/naive_wmma": Case(_WHOLE_TILES, hgemm.naive_wmma),
    "hgemm/shared_tiles": Case(_WHOLE_TILES, hgemm.shared_tiles, "global_requests"),
    "hgemm/ldmatrix": Case(_WHOLE_TILES, hgemm.ldmatrix, "bank_conflicts"),
    "hgemm/pipeline": Case(_WHOLE_TILES, hgemm.pipeline, "stall_memory"),
    "attention/naive": Case(_attention(np.float32), attention.naive),
    "attention/fused": Case(_attention(np.float32), attention.fused, "global_requests"),
    "attention/wide_loads": Case(_attention(np.float32), attention.wide_loads, "issued"),
    "attention/double_buffered": Case(
        _attention(np.float32), attention.double_buffered, "stall_memory"
    ),
    "attention/flash": Case(_attention(np.float16), attention.flash, "issued"),
    "attention/tensor_core": Case(_attention(np.float16), attention.tensor_core, "issued"),
    "life/bytes": Case(_LIFE, life.byte_cells),
    "life/shared_tiles": Case(_LIFE, life.shared_tiles, "global_requests"),
    "life/words": Case(_LIFE, life.words, "issued"),
    "life/bands": Case(_LIFE, counter="issued"),
    "layout/structs": Case(_particles(False)),
    "layout/arrays": Case(_particles(True), counter="dram_reads"),
    "transpose/naive": Case(_TRANSPOSE),
    "transpose/tiled": Case(
        _TRANSPOSE, partial(bandwidth.transpose, "tiled<0>"), "global_requests"
    ),
    "transpose/padded": Case(
        _TRANSPOSE, partial(bandwidth.transpose, "tiled<1>"), "bank_conflicts"
    ),
}

LADDERS: dict[str, list[str]] = {}
for _name in CASES:
    if "/" in _name:
        LADDERS.setdefault(_name.partition("/")[0], []).append(_name)
