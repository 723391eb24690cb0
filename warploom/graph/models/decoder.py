"""What the networks that continue a text have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from warploom.graph.builder import Tensor
from warploom.graph.models.blocks import Norm, load_matrix
from warploom.graph.models.checkpoint import Checkpoint
from warploom.runtime import Array, Device


class Layer(Protocol):
    """Attention over a cache, and then a feed-forward network."""

    nbytes: int  # Of its matrices.

    def __call__(self, x: Tensor, seen: Tensor, start: int) -> Tensor:
        """``seen`` is its cache, whose rows from ``start`` on it fills for the tokens of ``x``."""
        ...


@dataclass(frozen=True, kw_only=True)
class Decoder:
    """A network's parts, in the order in which a token passes them."""

    words: Array
    positions: Array | None = None  # A row that is added to the token at each position.
    layers: Sequence[Layer]
    caches: Sequence[Array]  # Of each layer. A row has a position's keys, and then its values.
    norm: Norm
    head: Array
    limit: str  # What bounds the length of the caches, in words.


def words_and_head(
    device: Device, source: Checkpoint, name: str, width: int, *, usually_tied: bool
) -> tuple[Array, Array]:
    """The table of the tokens, and the matrix that scores them, which may be the same array."""

    def load(name: str) -> Array:
        shape = source.count("vocab_size"), width
        return load_matrix(device, source.tensor(f"{name}.weight", shape, np.float16))

    words, tied = load(name), source.settings.get("tie_word_embeddings", usually_tied)
    return words, words if tied and "lm_head.weight" not in source.tensors else load("lm_head")
