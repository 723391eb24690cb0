"""Sentence embeddings by a BERT encoder, pooled as its Sentence Transformers files say."""

import os
from collections.abc import Sequence

import numpy as np

from warploom.arch.errors import InputError
from warploom.graph.builder import Graph, Tensor
from warploom.graph.models.blocks import Linear, Linears, Norm, attend
from warploom.graph.models.checkpoint import Checkpoint, require_usual
from warploom.graph.models.folders import open_model
from warploom.graph.models.recipe import read_recipe
from warploom.graph.program import Program
from warploom.runtime import Device

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_ENCODER = {"position_embedding_type": "absolute", "is_decoder": False, "is_causal": False}


class _Layer:
    def __init__(self, device: Device, source: Checkpoint, name: str, epsilon: float) -> None:
        width, inner = source.count("hidden_size"), source.count("intermediate_size")
        self.heads = source.heads("num_attention_heads", width)
        self.activation = source.activation("hidden_act", "gelu")
        parts = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
        self.project = Linears(device, source, width, dict.fromkeys(parts, width))
        self.mix = Linear(device, source, width, {f"{name}.attention.output.dense": width})
        self.up = Linear(device, source, width, {f"{name}.intermediate.dense": inner})
        self.down = Linear(device, source, inner, {f"{name}.output.dense": width})
        self.first_norm, self.second_norm = (
            Norm(device, source, f"{name}.{part}.LayerNorm", width, epsilon)
            for part in ("attention.output", "output")
        )

    def __call__(self, x: Tensor) -> Tensor:
        q, k, v = self.project(x)
        context = attend(q, k, v, self.heads, (x.shape[1] // self.heads) ** -0.5, False)
        x = self.first_norm(self.mix(context) + x)
        return self.second_norm(self.down(self.up(x).activate(self.activation)) + x)


class Embedder:
    """A BERT model on a device: a name on the Hugging Face hub, or a folder.

    Attributes:
        most_tokens: A longer text is cut to this many, as the model's makers do.
    """

    def __init__(self, device: Device, model: str | os.PathLike[str] | Checkpoint = MINILM) -> None:
        source = model if isinstance(model, Checkpoint) else open_model(model, "bert")
        self._device, self._source = device, source
        require_usual(source.name, source.settings, _ENCODER)
        self._recipe = read_recipe(source)
        width, epsilon = source.count("hidden_size"), source.epsilon("layer_norm_eps", 1e-12)
        sizes = {
            "word": source.count("vocab_size"),
            "position": source.count("max_position_embeddings"),
            "token_type": source.count("type_vocab_size", 2),
        }
        self.most_tokens = min(self._recipe.most_tokens or sizes["position"], sizes["position"])
        self._tables = [
            device.asarray(
                source.tensor(f"embeddings.{x}_embeddings.weight", (n, width), np.float32)
            )
            for x, n in sizes.items()
        ]
        self._norm = Norm(device, source, "embeddings.LayerNorm", width, epsilon)
        self._layers = [
            _Layer(device, source, f"encoder.layer.{n}", epsilon)
            for n in range(source.count("num_hidden_layers"))
        ]

    def __call__(self, text: str) -> np.ndarray:
        """The embedding of a text."""
        return Program(self.embedding(self.tokens(text))).run()[0].get()

    def tokens(self, text: str) -> list[int]:
        """All of them, after the model's default prompt, and with its marks at both ends."""
        return self._source.encode(self._recipe.prompt + text, len(self._tables[0]))

    def _marks(self) -> tuple[int, int]:
        """How many tokens the tokenizer puts before a text, and how many after it."""
        marks, marked = (self._source.encode(x, len(self._tables[0])) for x in ("", "a"))
        before = next((n for n, mark in enumerate(marks) if mark != marked[n]), len(marks))
        return before, len(marks) - before

    def _cut(self, tokens: Sequence[int]) -> list[int]:
        """The marks stay."""
        before, after = self._marks()
        excess = max(0, len(tokens) - self.most_tokens)
        start = before if self._recipe.cuts_left else len(tokens) - after - excess
        return [*tokens[:start], *tokens[start + excess :]]

    def _first_pooled(self) -> int:
        if self._recipe.pools_prompt or not self._recipe.prompt:
            return 0
        return min(len(self.tokens("")), self.most_tokens) - self._marks()[1]

    def embedding(self, tokens: Sequence[int]) -> Tensor:
        """The graph that computes it."""
        if not len(tokens):
            raise InputError("there are no tokens to embed")
        graph, recipe, tokens = Graph(self._device), self._recipe, self._cut(tokens)
        words, positions, kinds = map(graph.input, self._tables)
        with graph.layer("embeddings"):
            ids = graph.input(self._device.asarray(tokens, np.int32))
            x = self._norm(words.take(ids) + kinds[0] + positions[: len(tokens)])
        for n, layer in enumerate(self._layers):
            with graph.layer(f"layer {n}"):
                x = layer(x)
        with graph.layer("pooling"):
            x = x[first:] if (first := self._first_pooled()) else x
            pooled = x.mean() if recipe.pooling == "mean" else x[0]._copy(x.dtype)
            pooled = pooled.unit_length() if recipe.unit_length else pooled
            return pooled[: recipe.dimensions]._copy(x.dtype) if recipe.dimensions else pooled
