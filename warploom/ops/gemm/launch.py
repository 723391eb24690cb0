"""The launches of ``kernels/gemm.cu`` that compute a product."""

import math
import struct
from dataclasses import replace
from functools import lru_cache

from warploom.arch.config import Config
from warploom.ops.gemm import cost_model
from warploom.ops.gemm.problem import Problem, Product, is_turned, pitch_of
from warploom.ops.gemm.schedule import (
    JOB_BYTES,
    Schedule,
    Tiling,
    candidates,
    given,
    hints,
    needs,
    parts,
)
from warploom.ops.layout import View, batches
from warploom.ops.library import C_TYPES, load, prepare
from warploom.runtime import Device
from warploom.runtime.launch import Launch


@lru_cache(1024)
def choose(config: Config, problem: Problem, schedule: Schedule) -> Tiling:
    """Of the tilings that agree with ``schedule``, the one that the cost model expects to win."""
    tilings = candidates(config, problem, schedule)
    return tilings[int(cost_model.CostModel().cycles(config, problem, tilings).argmin())]


def fewest_steps(config: Config, product: Product) -> Schedule:
    """For the emulator, which overlaps nothing, and takes long over each command."""
    tilings = candidates(config, Problem.of(product), Schedule(stages=1))
    return Schedule(**max(tilings, key=lambda x: (math.prod(x[:3]), x.tile_n))._asdict())


def _defines(product: Product, problem: Problem, stages: int) -> dict[str, object]:
    def c_type(view: View | None) -> str:
        return C_TYPES[view.dtype if view else product.sums]

    return {
        "IN_TYPE": c_type(product.a),
        "B_TYPE": c_type(product.b),
        "SUM_TYPE": C_TYPES[product.sums],
        "ADDEND_TYPE": c_type(product.c),
        "BIAS_TYPE": c_type(product.bias),
        "OUT_TYPE": c_type(product.d),
        **{f"TRANSPOSE_{x}": turned for x, turned in zip("ABD", problem.turned, strict=True)},
        "STAGES": stages,
        "JOB_BYTES": JOB_BYTES,
        "BATCHED": problem.batch > 1,
        "ADDEND": problem.addend,
        "EPILOGUE": problem.epilogue,
        "ROWS_AT_ONCE": problem.rows_at_once,
        "BIAS": product.bias is not None,
        "ROW_SCALE": product.row_scale is not None,
        "COLUMN_SCALE": product.column_scale is not None,
        "ACTIVATION": product.activation or "none",
    }


def gemm(device: Device, product: Product, schedule: Schedule | None = None) -> list[Launch]:
    """One launch, or more for a batch that two strides do not describe."""
    assert product.c is None or not is_turned(product.c)
    config, problem, schedule = device.config, Problem.of(product), schedule or Schedule()
    tiling = choose(config, problem, schedule)
    need = needs(config, problem, tiling)
    schedule = replace(Schedule(swizzle=32, **hints(config, problem, tiling)), **given(schedule))
    streams = [hint == "stream" for hint in (schedule.cache_a, schedule.cache_b, schedule.cache_d)]
    kernel = load(device, "gemm.cu", **_defines(product, problem, tiling.stages)).kernel("gemm")
    vectors = [v and v.ptr for v in (product.row_scale, product.column_scale, product.bias)]

    launches = []
    for matrices in batches([product.a, product.b, product.c or product.d, product.d], 2):
        outer, inner, m, n = matrices[-1].shape
        plan = [m, n, problem.k, *tiling[:3], need.region_m, need.region_n, need.second_sums]
        plan += [*streams, inner]
        for matrix in matrices:
            plan += [pitch_of(matrix), *matrix.layout.strides[1::-1]]
        packed = struct.pack("<26i2f", *plan, schedule.swizzle, product.alpha, product.beta)
        grid = parts(n, need.region_n), parts(m, need.region_m), outer * inner
        arguments = *(matrix.ptr for matrix in matrices), *vectors, packed
        memory = need.shared_bytes, need.accumulator_bytes
        launches.append(prepare(kernel, grid, need.threads, arguments, *memory))
    return launches
