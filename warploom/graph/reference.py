"""What a node should give, in float64 on the host, and how far rounding may take it from that."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from warploom.graph import formulas
from warploom.graph.nodes import Buffer, Node, Ref
from warploom.refmodels import layers
from warploom.refmodels.layers import Bounded

_STEPS_OF_X = 127 * 256  # To which `block_matvec` rounds the largest of each 32 values.


def elements(contents: np.ndarray, ref: Ref) -> np.ndarray:
    """A view of a tensor in the contents of its buffer."""
    strides = [stride * contents.itemsize for stride in ref.layout.strides]
    return as_strided(contents[ref.layout.offset :], ref.shape, strides)


def numbers(values: np.ndarray) -> np.ndarray:
    """Quantised blocks as the floats that they stand for; anything else as it is."""
    if values.dtype.names:
        import gguf  # Such weights have come from it.

        (name,) = values.dtype.names
        values = gguf.dequantize(np.array(values).view(np.uint8), gguf.GGMLQuantizationType[name])
    return values


def _apply(node: Node, given: dict[str, Bounded]) -> Bounded:
    (x, *others), settings = given.values(), node.settings
    match node.op:
        case "add" | "multiply" | "matmul" | "unit_length" | "mean" | "softmax" | "normalise":
            return getattr(layers, node.op)(x, *others, **settings)
        case "convolution":
            sums = layers.convolution(x, given["w"], settings["windows"])
            return layers.add(sums, given["offset"]) if "offset" in given else sums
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
        return Bounded.exactly(numbers(elements(contents(ref.buffer), ref)))

    for part in node.originals:
        out, result = part.output, _apply(part, {k: read(ref) for k, ref in part.inputs.items()})
        made[out.buffer] = Bounded(*np.zeros((2, out.buffer.size)))
        for target, values in zip(made[out.buffer], layers.stored(result, out.dtype), strict=True):
            elements(target, out)[...] = np.reshape(values, out.shape)
    return [read(ref) for ref in node.outputs]
