"""What a node should give, in float64 on the host, and how far rounding may take it from that."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from warploom.graph import formulas
from warploom.graph.nodes import Buffer, Node, Ref
from warploom.ops.block_weights import TILE, TILES, scale_dtype, team_of
from warploom.refmodels import layers
from warploom.refmodels.layers import Bounded

_STEPS_OF_X = 30_000  # The fewest to which `block_matvec` rounds the largest of each 32 values.


def elements(contents: np.ndarray, ref: Ref) -> np.ndarray:
    """A view of a tensor in the contents of its buffer."""
    strides = [stride * contents.itemsize for stride in ref.layout.strides]
    return as_strided(contents[ref.layout.offset :], ref.shape, strides)


def _numbers(contents: np.ndarray, ref: Ref) -> np.ndarray:
    """The elements of a tensor. Quantised weights become the floats that they stand for."""
    if not (form := TILES.get(ref.dtype)):
        return elements(contents, ref)
    (rows, across), team = ref.shape, team_of(form, ref.shape[1])
    quads = "quads", np.int8, (team, form.bits // 4, TILE, 4, 4)
    factors = "factors", scale_dtype(form), (1 + form.minima, TILE // form.span, TILE, team)
    groups = contents[ref.layout.offset :].view([quads, factors]).reshape(-1, across // team)
    row, tile = np.indices((TILE, team))
    lane, place = row - row % team + tile, row % team ^ tile
    # Both become row by row, and then column by column.
    integers = groups["quads"].swapaxes(3, 4)[:, :, place, lane].swapaxes(1, 2)
    factors = groups["factors"][..., lane, place].transpose(2, 0, 4, 1, 5, 3)
    if form.bits == 4:
        halves = [integers & 15, (integers >> 4) + 8]
        integers = np.concatenate(halves, axis=-1) - 8 * (not form.minima)
    scales, *minima = factors.reshape(1 + form.minima, -1, 1).astype(np.float32)
    weights = scales * integers.reshape(-1, form.span) + sum(minima)
    return weights.reshape(-1, across * TILE)[:rows]


def _apply(node: Node, given: dict[str, Bounded]) -> Bounded:
    (x, *others), settings = given.values(), node.settings
    match node.op:
        case "add" | "multiply" | "matmul" | "unit_length" | "mean" | "softmax" | "normalise":
            return getattr(layers, node.op)(x, *others, **settings)
        case "convolution":
            sums = layers.convolution(x, given["w"], settings["windows"])
            return layers.add(sums, given["offset"]) if "offset" in given else sums
        case "rotate":
            return layers.rotate(x, given["frequencies"], **settings)
        case "scale":
            factor = layers.stored(Bounded.exactly(np.array(settings["factor"])), np.dtype("f4"))
            return layers.multiply(x, factor)
        case "activate":
            return layers.activate(x, settings["function"])
        case "argmax":
            return Bounded.exactly(np.asarray(x.value.argmax(-1)))
        case "gather" if others:
            return Bounded(*(each[others[0].value.astype(int)] for each in x))
        case "matvec":
            largest = abs(x.value).reshape(-1, 32).max(1).repeat(32).reshape(x.value.shape)
            rounded = Bounded(x.value, x.error + largest / _STEPS_OF_X)
            return layers.matmul(rounded, Bounded(*(each.T for each in others[0])))
        case _:
            return x


def expected(node: Node, contents: Callable[[Buffer], np.ndarray]) -> list[Bounded]:
    """For each output, from the nodes that it was made of and the ``contents`` of what it reads."""
    if node.op == "general":
        after = formulas.stored(node.settings["store"], contents)
        return [Bounded(*(elements(each, node.output) for each in after))]
    made: dict[Buffer, Bounded] = {}

    def read(ref: Ref) -> Bounded:
        if ref.buffer in made:
            return Bounded(*(elements(each, ref) for each in made[ref.buffer]))
        return Bounded.exactly(_numbers(contents(ref.buffer), ref))

    for part in node.originals:
        out, result = part.output, _apply(part, {k: read(ref) for k, ref in part.inputs.items()})
        made[out.buffer] = Bounded(*np.zeros((2, out.buffer.size)))
        for target, values in zip(made[out.buffer], layers.stored(result, out.dtype), strict=True):
            elements(target, out)[...] = np.reshape(values, out.shape)
    return [read(ref) for ref in node.outputs]
