"""Greedy text generation by GPT-2, with a key-value cache."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from warploom.arch.errors import Error, InputError
from warploom.graph.builder import Graph, Tensor
from warploom.graph.models.blocks import LayerNorm, Linear, attend, load_matrix
from warploom.graph.models.checkpoint import Checkpoint
from warploom.graph.models.decoding import Decoding
from warploom.graph.models.folders import open_model
from warploom.graph.program import Program
from warploom.runtime import Array, Device

DISTILGPT2 = "distilbert/distilgpt2"


class _Layer:
    def __init__(self, device: Device, source: Checkpoint, number: int, epsilon: float) -> None:
        name, width = f"h.{number}", source.count("n_embd")
        inner, self.heads = source.count("n_inner", 4 * width), source.heads("n_head", width)
        self.activation = source.activation("activation_function", "gelu_new")
        self.scale = (width // self.heads) ** -0.5
        if not source.settings.get("scale_attn_weights", True):
            self.scale = 1.0
        if source.settings.get("scale_attn_by_inverse_layer_idx"):
            self.scale /= number + 1
        self.project = Linear(device, source, 3 * width, width, f"{name}.attn.c_attn")
        self.mix = Linear(device, source, width, width, f"{name}.attn.c_proj")
        self.up = Linear(device, source, inner, width, f"{name}.mlp.c_fc")
        self.down = Linear(device, source, width, inner, f"{name}.mlp.c_proj")
        self.first_norm, self.second_norm = (
            LayerNorm(device, source, f"{name}.ln_{n}", width, epsilon) for n in (1, 2)
        )
        # A row for each position: its keys, and then its values.
        self.cache = device.empty((source.count("n_positions"), 2 * width), np.float16)

    def __call__(self, x: Tensor, start: int) -> Tensor:
        (tokens, width), normal = x.shape, self.first_norm(x)
        seen = x._graph.input(self.cache)[: start + tokens]
        seen[start:] = self.project(normal, np.s_[width:])
        queries, keys, values = (
            self.project(normal, np.s_[:width]),
            seen[:, :width],
            seen[:, width:],
        )
        x = self.mix(attend(queries, keys, values, self.heads, self.scale, True)) + x
        return self.down(self.up(self.second_norm(x)).activate(self.activation)) + x

    def least_bytes(self, end: int) -> int:
        linears = self.project, self.mix, self.up, self.down
        return sum(x.weight.nbytes for x in linears) + self.cache.nbytes // len(self.cache) * end


@dataclass(frozen=True)
class Step:
    """A new token, each layer's cycles for it, and the weights and cache that it had to read."""

    token: int
    cycles: dict[str, int]
    least_bytes: int


class Generator:
    """A GPT-2 model on a device: a name on the Hugging Face hub, a folder, or a GGUF file."""

    def __init__(
        self, device: Device, model: str | os.PathLike[str] | Checkpoint = DISTILGPT2
    ) -> None:
        source = model if isinstance(model, Checkpoint) else open_model(model, "gpt2")
        self._device, self._source, self._decoding = device, source, Decoding(source)
        width, epsilon = source.count("n_embd"), source.epsilon("layer_norm_epsilon", 1e-5)
        table, places = (source.count("vocab_size"), width), (source.count("n_positions"), width)
        self._words = self._head = load_matrix(device, source, table, "wte.weight")
        if (
            "lm_head.weight" in source.tensors
            or source.settings.get("tie_word_embeddings") is False
        ):
            self._head = load_matrix(device, source, table, "lm_head.weight")
        self._positions = device.asarray(source.tensor("wpe.weight", places, np.float32))
        self._norm = LayerNorm(device, source, "ln_f", width, epsilon)
        self._layers = [_Layer(device, source, n, epsilon) for n in range(source.count("n_layer"))]

    def __call__(self, prompt: str, count: int = 8) -> str:
        """The text of the next ``count`` tokens."""
        return self.text([step.token for step in self.steps(self.tokens(prompt), count)])

    def tokens(self, prompt: str) -> list[int]:
        """An empty prompt is the token that begins a text."""
        return self._decoding.tokens(prompt)

    def text(self, tokens: Sequence[int]) -> str:
        """What some tokens say."""
        return self._source.tokenizer.decode(list(tokens), skip_special_tokens=True)

    def states(self, ids: Array, start: int) -> Tensor:
        """The graph of all layers. It adds ``ids`` to the ``start`` tokens that the cache holds."""
        graph = Graph(self._device)
        with graph.layer("embeddings"):
            positions = graph.input(self._positions)[start : start + len(ids)]
            if positions.dtype.names:
                positions = positions._gather(None, np.dtype(np.float32))
            x = graph.input(self._words).take(graph.input(ids)) + positions
        for n, layer in enumerate(self._layers):
            with graph.layer(f"layer {n}"):
                x = layer(x, start)
        return x

    def logits(self, ids: Array, start: int) -> Tensor:
        """The same, and on to the scores of the next token."""
        x = self.states(ids, start)
        with x._graph.layer("head"):
            return self._norm(x[-1:]).linear(x._graph.input(self._head))

    def least_bytes(self, end: int) -> int:
        """The weights, and the cache up to ``end``: what a step cannot help reading."""
        return self._head.nbytes + sum(layer.least_bytes(end) for layer in self._layers)

    def steps(self, tokens: Sequence[int], count: int, **options: Any) -> Iterator[Step]:  # noqa: ANN401
        """Up to ``count`` tokens, or until the text ends. ``options`` are those of `Program`."""
        if len(tokens) + count - 1 > len(self._positions):
            wanted = f"{len(tokens)} tokens of prompt and {count} new ones"
            raise InputError(f"{wanted} exceed the model's {len(self._positions)} positions")
        ids, start = self._device.asarray(tokens, np.int32), 0
        for _ in range(count):
            logits = self.logits(ids, start)
            with logits._graph.layer("head"):
                program = Program(logits.argmax(), **options)
            with nullcontext() if self._device._measuring else self._device.measure():
                start, (ids,) = start + len(ids), program.run()
            if (token := int(ids.get()[0])) >= len(self._head):
                raise Error(f"{self._source.name} gives NaN for every token: its weights are bad")
            yield Step(token, program.cycles, self.least_bytes(start))
            if token in self._decoding.ends:
                return
