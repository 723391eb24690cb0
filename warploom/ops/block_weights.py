"""Quantised weights on the GPU: their layout, and the launches that read them.

While they are loaded, the blocks of every format are rearranged into the tiles of
``layers/weight_tiles.cuh``. No weight changes. An array of tiles has a row for each row of weights
and an element for each 32 of them, so that it can be cut between any two bands of 32 rows.
"""

import math

import numpy as np

from warploom.arch.config import WARP_SIZE, Config
from warploom.ops.gguf_blocks import BLOCKS, FORMATS, Format, unpacked
from warploom.ops.layout import View
from warploom.ops.library import C_TYPES, load, prepare
from warploom.runtime import Array, Device
from warploom.runtime.launch import Launch

TILE = 32  # Its rows, and its columns.
_MOST_WARPS = 16  # Of `matvec` on a core. More would leave each too few registers.
_ENCODING_WARPS = 8  # It has at least these, for its work on x.


def scale_dtype(form: Format) -> np.dtype:
    """Of a tile's scales. FP16 saves bytes, and FP32 an instruction, which matters at 4 bits."""
    return np.dtype(np.float16 if (form.bits, form.length) == (8, TILE) else np.float32)


def _tiled_dtype(form: Format) -> np.dtype:
    factors = (1 + form.minima) * TILE // form.span * scale_dtype(form).itemsize
    return np.dtype([(f"tiled {form.name}", np.uint8, TILE * form.bits // 8 + factors)])


#: The formats, by the dtype of one row's share of a tile.
TILES = {_tiled_dtype(form): form for form in FORMATS}


def team_of(form: Format, across: int) -> int:
    """How many of the tiles in a row are interleaved. A lane holds a row of each in registers."""
    return math.gcd(across, 8 if (form.bits, form.span) == (4, TILE) else 4)


def _defines(w: View) -> dict[str, object]:
    form = TILES[w.dtype]
    shape = {"BITS": form.bits, "SPAN": form.span, "TEAM": team_of(form, w.shape[1])}
    return {**shape, "MINIMA": int(form.minima), "SCALE_TYPE": C_TYPES[scale_dtype(form)]}


def tiled(device: Device, blocks: np.ndarray) -> Array:
    """A matrix of blocks as tiles on the device."""
    form, rows = BLOCKS[blocks.dtype], len(blocks)
    bands, across = -(-rows // TILE), blocks.shape[1] * form.length // TILE
    integers, factors = unpacked(np.concatenate([blocks, blocks[[-1] * (-rows % TILE)]]))
    if form.bits == 4:
        halves = (integers + (0 if form.minima else 8)).reshape(-1, 2, 4).view(np.uint8)
        integers = (halves[:, 0] | halves[:, 1] << 4) ^ 0x80

    team, lanes = team_of(form, across), np.arange(WARP_SIZE)
    row, tile = lanes ^ np.arange(team)[:, None], lanes % team

    def by_lanes(values: np.ndarray, *shape: int) -> np.ndarray:
        """The axes become band, group of tiles, a lane's row, lane, and those of ``shape``."""
        return values.reshape(bands, TILE, -1, team, *shape).swapaxes(1, 2)[:, :, row, tile]

    quads = by_lanes(integers, form.bits // 4, 16).swapaxes(3, 4)
    spans = [by_lanes(x.astype(scale_dtype(form)), TILE // form.span) for x in factors]
    parts = [quads, *(x.swapaxes(2, 4) for x in spans)]
    raw = [np.ascontiguousarray(x).reshape(bands * across // team, -1).view("u1") for x in parts]
    tiles = np.hstack(raw).reshape(-1).view(_tiled_dtype(form)).reshape(-1, across)
    return device.asarray(tiles)[:rows]


def stored_bytes(weights: Array) -> int:
    """The size of a matrix in its file, which tiles may exceed."""
    form = TILES.get(weights.dtype)
    return weights.size * TILE // form.length * form.nbytes if form else weights.nbytes


def expand(device: Device, y: View, w: View, ids: View | None) -> list[Launch]:
    """Rows of tiles as floats: those that ``ids`` name, or all."""
    defines = {"OUT_TYPE": C_TYPES[y.dtype], "ALIGNMENT": _alignment(y), **_defines(w)}
    kernel = load(device, "layers/expand_tiles.cu", **defines).kernel("expand_tiles")
    *batch, columns = y.shape
    threads = min(-(-columns // (8 * WARP_SIZE)), 4, device.config.warps) * WARP_SIZE
    arguments = y.ptr, w.ptr, ids and ids.ptr, w.shape[0], columns
    return [prepare(kernel, math.prod(batch), threads, arguments)]


def _alignment(view: View) -> int:
    return view.dtype.itemsize if view.ptr % 16 else 16


def _encoded_bytes(dtype: np.dtype, columns: int) -> int:
    return columns // TILE * (64 + 16 * TILE // TILES[dtype].span)


def fits_matvec(config: Config, dtype: np.dtype, columns: int) -> bool:
    """Whether shared memory holds a row of ``x`` for tiles of that dtype."""
    return _encoded_bytes(dtype, columns) <= config.shared_bytes


def matvec(
    device: Device,
    y: View,
    *,
    x: View,
    w: View,
    bias: View | None = None,
    c: View | None = None,
    factor: float = 1.0,
    function: str = "none",
) -> list[Launch]:
    """``y = function(factor * x @ w.T + bias + c)`` for tiles ``w``. All are row-major."""
    config, (rows, across) = device.config, w.shape
    views = {"OUT": y, "BIAS": bias or x, "ADDEND": c or x}
    defines = {f"{name}_TYPE": C_TYPES[view.dtype] for name, view in views.items()}
    module = load(
        device,
        "layers/block_matvec.cu",
        ALIGNMENT=_alignment(x),
        BIAS=bool(bias),
        ADDEND=bool(c),
        ACTIVATION=function,
        **defines | _defines(w),
    )
    blocks = min(config.cores, -(-rows // TILE))
    bands = -(-rows // (TILE * blocks))
    rounds = -(-bands // min(_MOST_WARPS, config.warps))  # All warps get equally many bands.
    warps = max(-(-bands // rounds), min(_ENCODING_WARPS, config.warps))
    arguments = x.ptr, w.ptr, y.ptr, bias and bias.ptr, c and c.ptr, rows, across, factor
    grid, shared = (blocks, math.prod(x.shape[:-1])), _encoded_bytes(w.dtype, across * TILE)
    return [prepare(module.kernel("block_matvec"), grid, (WARP_SIZE, warps), arguments, shared)]
