"""The launches for a network's operations on the lanes. Their callers have checked the operands."""

import math

import numpy as np

from warploom.arch.config import WARP_SIZE
from warploom.ops.general import terms
from warploom.ops.general.functions import call
from warploom.ops.general.terms import SINGLE
from warploom.ops.general.views import assigning, values
from warploom.ops.layout import View
from warploom.ops.library import load, prepare
from warploom.runtime import Device
from warploom.runtime.launch import Launch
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
    x = values(a) if d.dtype == np.int32 else terms.cast(values(a), SINGLE)
    if activation != "none":
        x = terms.apply(f"activation::{activation}({{0}})", SINGLE, x)
    if operation == "scale":
        x = call("multiply", x, terms.scalar(factor, SINGLE))
    elif operation == "tf32":
        x = call("to_tf32", x)
    elif b:
        x = call(operation, x, terms.cast(values(b), SINGLE))
    return assigning(device, d, x)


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
    sums = terms.reduced("sum", values(x), [0])
    return assigning(device, y, call("divide", sums, terms.scalar(x.shape[0], SINGLE)))


def argmax(device: Device, y: View, x: View) -> list[Launch]:
    """The place of the largest value in each row of a row-major ``x``."""
    kernel = _rows_kernel(device, "argmax")
    *batch, columns = x.shape
    threads = min(device.config.max_block_threads, -(-columns // WARP_SIZE) * WARP_SIZE)
    return [prepare(kernel, math.prod(batch), threads, (x.ptr, y.ptr, columns))]
