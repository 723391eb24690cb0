"""Greedy text generation, with a key-value cache."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from warploom.arch.errors import Error, InputError, OutOfMemory
from warploom.graph.builder import Graph, Tensor
from warploom.graph.models.checkpoint import DECODERS, Checkpoint
from warploom.graph.models.decoding import Decoding
from warploom.graph.models.folders import open_model
from warploom.graph.models.gpt2 import DISTILGPT2, load_gpt2
from warploom.graph.models.llama import load_llama
from warploom.graph.program import Program
from warploom.ops.block_weights import stored_bytes
from warploom.runtime import Array, Device


@dataclass(frozen=True)
class Step:
    """A new token, each layer's cycles for it, and the weights and cache that it had to read."""

    token: int
    cycles: dict[str, int]
    least_bytes: int


class Generator:
    """GPT-2 or Llama on a device: a name on the Hugging Face hub, a folder, or a GGUF file."""

    def __init__(
        self, device: Device, model: str | os.PathLike[str] | Checkpoint = DISTILGPT2
    ) -> None:
        source = model if isinstance(model, Checkpoint) else open_model(model, *DECODERS)
        self._device, self._source, self._decoding = device, source, Decoding(source)
        load = load_gpt2 if source.settings["model_type"] == "gpt2" else load_llama
        try:
            self._network = load(device, source)
        except OutOfMemory as error:
            cure = "in a quantised GGUF file it takes less"
            raise OutOfMemory(f"{source.name} does not fit ({error}): {cure}") from None

    def __call__(self, prompt: str, count: int = 8) -> str:
        """The text of the next ``count`` tokens."""
        tokens = self.tokens(prompt)
        return self._text_after(tokens, [step.token for step in self.steps(tokens, count)])

    def tokens(self, prompt: str) -> list[int]:
        """An empty prompt is the token that begins a text."""
        return self._decoding.tokens(prompt)

    def text(self, tokens: Sequence[int]) -> str:
        """What some tokens say."""
        return self._source.tokenizer.decode(list(tokens), skip_special_tokens=True)

    def _text_after(self, before: Sequence[int], tokens: Sequence[int]) -> str:
        """What they add to a text. On their own, some tokenizers would drop their first space."""
        whole, start = self.text([*before, *tokens]), self.text(before)
        return whole[len(start) :]

    def states(self, ids: Array, start: int) -> Tensor:
        """The graph of all layers. It adds ``ids`` to the ``start`` tokens that the cache holds."""
        graph, network = Graph(self._device), self._network
        self._require_room(start + len(ids), f"{start + len(ids)} tokens")
        with graph.layer("embeddings"):
            x = graph.input(network.words).take(graph.input(ids))
            if network.positions is not None:
                x = x + graph.input(network.positions)[start : start + len(ids)]
        for n, (layer, cache) in enumerate(zip(network.layers, network.caches, strict=True)):
            with graph.layer(f"layer {n}"):
                x = layer(x, graph.input(cache)[: start + len(ids)], start)
        return x

    def logits(self, ids: Array, start: int) -> Tensor:
        """The same, and on to the scores of the next token."""
        x = self.states(ids, start)
        with x._graph.layer("head"):
            return self._network.norm(x[-1:]).linear(x._graph.input(self._network.head))

    def least_bytes(self, end: int) -> int:
        """The weights, and the cache up to ``end``: what a step cannot help reading."""
        network = self._network
        cached = sum(cache.nbytes // len(cache) * end for cache in network.caches)
        return stored_bytes(network.head) + sum(x.nbytes for x in network.layers) + cached

    def _require_room(self, positions: int, wanted: str) -> None:
        if positions > len(self._network.caches[0]):
            raise InputError(f"{wanted} exceed {self._network.limit}")

    def steps(self, tokens: Sequence[int], count: int, **options: Any) -> Iterator[Step]:  # noqa: ANN401
        """Up to ``count`` tokens, or until the text ends. ``options`` are those of `Program`."""
        wanted = f"{len(tokens)} tokens of prompt and {count} new ones"
        self._require_room(len(tokens) + count - 1, wanted)
        ids, start = self._device.asarray(tokens, np.int32), 0
        for _ in range(count):
            logits = self.logits(ids, start)
            with logits._graph.layer("head"):
                program = Program(logits.argmax(), **options)
            with nullcontext() if self._device._measuring else self._device.measure():
                start, (ids,) = start + len(ids), program.run()
            if (token := int(ids.get()[0])) >= len(self._network.head):
                cause = "its weights are bad, or its values overflow FP16"
                raise Error(f"{self._source.name} gives NaN for every token: {cause}")
            yield Step(token, program.cycles, self.least_bytes(start))
            if token in self._decoding.ends:
                return
