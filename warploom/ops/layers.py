"""The launches for a network's operations on the lanes. Their callers have checked the operands."""

import math
import struct

import numpy as np

from warploom.arch.config import WARP_SIZE
from warploom.ops.layout import View, batches, broadcast, merged
from warploom.ops.library import C_TYPES, load, prepare
from warploom.runtime import Device
from warploom.runtime.launch import MAX_GRID, Launch
from warploom.runtime.module import Kernel

#: The macros that ``layers/rows.cu`` needs, at their usual values.
ROWS_DEFINES = {
    "TEAM_WARPS": 1,
    "SINGLE": True,
    "NARROW": False,
    "WIDTH": 32,
    "CENTRED": True,
    "GAIN": False,
    "BIAS": False,
}

_PER_THREAD = 4  # As in the kernel.
_LONGEST_FOR_A_WARP = 1024  # A longer row gets a team of warps.


def _warps(device: Device, wanted: int) -> int:
    return min(wanted, 4, device.config.warps)


def _rows_kernel(device: Device, name: str, **defines: int) -> Kernel:
    return load(device, "layers/rows.cu", **ROWS_DEFINES | defines).kernel(name)


def _team_warps(device: Device, columns: int) -> int:
    """A power of two, so that few variants are compiled."""
    wanted = 1 << (-(-columns // _LONGEST_FOR_A_WARP) - 1).bit_length()
    return min(wanted, device.config.max_block_threads // WARP_SIZE)


def elementwise(
    device: Device,
    operation: str,
    d: View,
    a: View,
    b: View | None = None,
    *,
    factor: float = 1.0,
    activation: str = "none",
) -> list[Launch]:
    """``d = operation(activation(a), b)``: add, multiply, scale by ``factor``, copy or tf32."""
    views = [d, a, b or a]
    types = {f"{x}_TYPE": C_TYPES[view.dtype] for x, view in zip("DAB", views, strict=True)}
    if d.dtype == np.int32:  # A copy of floats keeps every bit.
        types = dict.fromkeys(types, "float")
    module = load(
        device, "layers/elementwise.cu", OPERATION=operation, ACTIVATION=activation, **types
    )
    layouts = merged([broadcast(view.layout, d.shape) for view in views])
    padded = (1, 1, *layouts[0].shape)
    views = [v._replace(layout=broadcast(x, padded)) for v, x in zip(views, layouts, strict=True)]

    launches = []
    for group in batches(views, 2):
        outer, inner, rows, columns = group[0].shape
        across = _warps(device, -(-columns // (WARP_SIZE * _PER_THREAD)))
        down = min(rows, _warps(device, 4) // across)
        strides = [stride for view in group for stride in view.layout.strides]
        plan = struct.pack("<15if", inner, rows, columns, *strides, factor)
        width = across * WARP_SIZE
        grid = -(-columns // (width * _PER_THREAD)), min(-(-rows // down), MAX_GRID[1])
        arguments = *(view.ptr for view in group), plan
        kernel = module.kernel("elementwise")
        launches.append(prepare(kernel, (*grid, outer * inner), (width, down), arguments))
    return launches


def by_rows(
    device: Device, name: str, results: list[View], x: View, *rest: float | View | None
) -> list[Launch]:
    """Softmax, normalise, rms_norm or unit_length of a row-major ``x``, into FP32, FP16 or both.

    After ``x``, the two norms take epsilon, a gain and a bias; softmax takes the height of a
    matrix, and how many columns its first row sees.
    """
    by_size = {view.dtype.itemsize: view.ptr for view in results}
    team = _team_warps(device, x.shape[-1])
    defines = {"TEAM_WARPS": team, "SINGLE": 4 in by_size, "NARROW": 2 in by_size}
    if name in ("normalise", "rms_norm"):
        defines |= {"WIDTH": x.shape[-1], "CENTRED": name == "normalise"}
        defines |= {"GAIN": rest[1] is not None, "BIAS": rest[2] is not None}
        name = "normalise"
    kernel = _rows_kernel(device, name, **defines)
    rows, extras = math.prod(x.shape[:-1]), [v.ptr if isinstance(v, View) else v for v in rest]
    arguments = x.ptr, by_size.get(4), by_size.get(2), rows, x.shape[-1], *extras
    teams = _warps(device, rows) if team == 1 else 1
    return [prepare(kernel, -(-rows // teams), (team * WARP_SIZE, teams), arguments)]


def mean(device: Device, y: View, x: View) -> list[Launch]:
    """The mean of a row-major ``x`` along its first axis."""
    kernel = _rows_kernel(device, "mean")
    threads, columns = _warps(device, 2) * WARP_SIZE, math.prod(y.shape)
    return [prepare(kernel, -(-columns // threads), threads, (x.ptr, y.ptr, x.shape[0], columns))]


def argmax(device: Device, y: View, x: View) -> list[Launch]:
    """The place of the largest value in each row of a row-major ``x``."""
    kernel = _rows_kernel(device, "argmax")
    *batch, columns = x.shape
    threads = min(device.config.max_block_threads, -(-columns // WARP_SIZE) * WARP_SIZE)
    return [prepare(kernel, math.prod(batch), threads, (x.ptr, y.ptr, columns))]
