"""The pieces that all transformers are made of, written plainly: the passes do the fusing."""

from collections.abc import Mapping
from itertools import accumulate, groupby, pairwise

import numpy as np

from warploom.graph.builder import Tensor
from warploom.graph.models.checkpoint import Checkpoint
from warploom.ops.block_weights import stored_bytes, tiled
from warploom.ops.gguf_blocks import BLOCKS
from warploom.runtime import Array, Device


def load_matrix(device: Device, *parts: np.ndarray) -> Array:
    """Its parts one after the other. Quantised blocks are rearranged into tiles."""
    matrix = np.concatenate(parts)
    return tiled(device, matrix) if matrix.dtype in BLOCKS else device.asarray(matrix)


class Linear:
    """``x @ weight.T + bias``, with the weight in FP16 or as the file has quantised it.

    ``outputs`` gives the names of one or more matrices of ``k`` inputs, and the size of each. They
    are loaded as one.

    Attributes:
        nbytes: The size of the weight.
    """

    def __init__(
        self,
        device: Device,
        source: Checkpoint,
        k: int,
        outputs: Mapping[str, int],
        biased: bool = True,
    ) -> None:
        self._by_inputs, self._bias = source.by_inputs, None
        shapes = {name: (k, n) if source.by_inputs else (n, k) for name, n in outputs.items()}
        parts = [source.tensor(f"{name}.weight", x, np.float16) for name, x in shapes.items()]
        self._weight = load_matrix(device, *parts)
        self.nbytes = stored_bytes(self._weight)
        if biased:
            biases = [source.tensor(f"{x}.bias", (n,), np.float32) for x, n in outputs.items()]
            self._bias = device.asarray(np.concatenate(biases))

    def __call__(self, x: Tensor, outputs: slice = np.s_[:]) -> Tensor:
        """All of its ``outputs``, or some."""
        weight = x._graph.input(self._weight)
        y = x.linear((weight.transpose() if self._by_inputs else weight)[outputs])
        return y if self._bias is None else y + x._graph.input(self._bias)[outputs]


class Linears:
    """Several `Linear` of one input. Neighbours of the same format make one product."""

    def __init__(
        self,
        device: Device,
        source: Checkpoint,
        k: int,
        outputs: Mapping[str, int],
        biased: bool = True,
    ) -> None:
        groups = groupby(outputs, lambda name: BLOCKS.get(source.stored(f"{name}.weight").dtype))
        self._sizes = [{name: outputs[name] for name in names} for _, names in groups]
        self._products = [Linear(device, source, k, sizes, biased) for sizes in self._sizes]
        self.nbytes = sum(product.nbytes for product in self._products)

    def __call__(self, x: Tensor) -> list[Tensor]:
        """The result of each."""
        results = []
        for sizes, product in zip(self._sizes, self._products, strict=True):
            y, edges = product(x), accumulate(sizes.values(), initial=0)
            results += [y[:, first:end] for first, end in pairwise(edges)]
        return results


class Norm:
    """Layer norm with a gain and a bias, or unless ``centred`` RMS norm with a gain."""

    def __init__(
        self,
        device: Device,
        source: Checkpoint,
        name: str,
        n: int,
        epsilon: float,
        centred: bool = True,
    ) -> None:
        def row(part: str) -> Array:
            return device.asarray(source.tensor(f"{name}.{part}", (n,), np.float32))

        self._gain, self._bias = row("weight"), row("bias") if centred else None
        self._epsilon = epsilon

    def __call__(self, x: Tensor) -> Tensor:
        """Of rows of ``n``."""
        y = x.normalise(self._epsilon, centred=self._bias is not None) * x._graph.input(self._gain)
        return y if self._bias is None else y + x._graph.input(self._bias)


def attend(q: Tensor, k: Tensor, v: Tensor, heads: int, scale: float, causal: bool) -> Tensor:
    """Each has a row for each token, with the heads side by side.

    If ``k`` and ``v`` have fewer ``heads`` than ``q``, each of theirs serves a group of neighbours.
    """
    (tokens, width), size = q.shape, q.shape[1] // heads
    groups = k.shape[1] // size
    q, k, v = (
        x.reshape(x.shape[0], groups, x.shape[1] // (groups * size), size).transpose(1, 2, 0, 3)
        for x in (q, k, v)
    )
    order = 2, 0, 1, 3
    if tokens == 1:  # A group's queries become the rows of one matrix, which reads the keys once.
        q, causal, order = q.transpose(0, 2, 1, 3), False, (1, 0, 2, 3)
    weights = (q @ k.transpose() * scale).softmax(causal)
    return (weights @ v).transpose(*order).reshape(tokens, width)
