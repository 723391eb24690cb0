"""Llama: RMS norm, rotary positions, grouped-query attention and a gated feed-forward network.

Mistral adds a sliding window, Qwen2 some biases, and Qwen3 a norm for each head's queries and keys.
"""

import numpy as np

from warploom.arch.errors import InputError
from warploom.graph.builder import Tensor
from warploom.graph.models.blocks import Linear, Linears, Norm, attend
from warploom.graph.models.checkpoint import Checkpoint, require_usual
from warploom.graph.models.decoder import Decoder, words_and_head
from warploom.graph.models.rotary import Rotary
from warploom.runtime import Device

_CACHE_SHARE = 8  # The caches take at most this part of DRAM, whatever length the model allows.


class _Sizes:
    def __init__(self, source: Checkpoint) -> None:
        self.width, self.inner = source.count("hidden_size"), source.count("intermediate_size")
        self.layers = source.count("num_hidden_layers")
        self.heads = source.count("num_attention_heads")
        self.groups = source.count("num_key_value_heads", self.heads)
        self.head = source.count("head_dim", self.width // self.heads)
        self.epsilon = source.epsilon("rms_norm_eps", 1e-6)
        if self.heads % self.groups:
            heads = f"{self.groups} key-value heads do not divide its {self.heads} heads"
            raise InputError(f"{source.name} is damaged: {heads}")


def _has_bias(source: Checkpoint, name: str) -> bool:
    """In a folder the settings say so. A GGUF file just has the tensor."""
    if source.folder is None:
        return f"{name}.bias" in source.tensors
    if source.settings["model_type"] == "qwen2":
        return name.endswith("q_proj")
    return bool(source.settings.get("mlp_bias" if ".mlp." in name else "attention_bias"))


class _Layer:
    def __init__(self, device: Device, source: Checkpoint, name: str, rotary: Rotary) -> None:
        self.sizes = sizes = _Sizes(source)
        width, queries, keys = sizes.width, sizes.heads * sizes.head, sizes.groups * sizes.head

        def product(k: int, part: str, /, **sizes: int) -> tuple[int, dict[str, int], bool]:
            outputs = {f"{name}.{part}.{x}_proj": n for x, n in sizes.items()}
            return k, outputs, any(_has_bias(source, each) for each in outputs)

        def norm(part: str, n: int) -> Norm:
            return Norm(device, source, f"{name}.{part}", n, sizes.epsilon, centred=False)

        self.rotary, self.activation = rotary, source.activation("hidden_act", "silu")
        self.project = Linears(
            device, source, *product(width, "self_attn", q=queries, k=keys, v=keys)
        )
        self.mix = Linear(device, source, *product(queries, "self_attn", o=width))
        self.up = Linears(device, source, *product(width, "mlp", gate=sizes.inner, up=sizes.inner))
        self.down = Linear(device, source, *product(sizes.inner, "mlp", down=width))
        self.first_norm = norm("input_layernorm", width)
        self.second_norm = norm("post_attention_layernorm", width)
        normed = "qk" if source.settings["model_type"] == "qwen3" else ""
        self.head_norms = {x: norm(f"self_attn.{x}_norm", sizes.head) for x in normed}
        self.nbytes = sum(x.nbytes for x in (self.project, self.mix, self.up, self.down))

    def _placed(self, x: Tensor, kind: str, start: int) -> Tensor:
        """Queries or keys, each head turned by its token's position."""
        (tokens, width), size = x.shape, self.sizes.head
        heads = x.reshape(tokens, width // size, size)
        heads = self.head_norms[kind](heads) if self.head_norms else heads
        return self.rotary(heads, start).reshape(tokens, width)

    def __call__(self, x: Tensor, seen: Tensor, start: int) -> Tensor:
        q, k, v = self.project(self.first_norm(x))
        seen[start:, 0], seen[start:, 1] = self._placed(k, "k", start), v
        q, scale = self._placed(q, "q", start), self.rotary.gain**2 * self.sizes.head**-0.5
        x = self.mix(attend(q, seen[:, 0], seen[:, 1], self.sizes.heads, scale, True)) + x
        gate, up = self.up(self.second_norm(x))
        return self.down(gate.activate(self.activation) * up) + x


def _longest(device: Device, source: Checkpoint, sizes: _Sizes) -> tuple[int, str]:
    """The most tokens that a text may have beside the loaded weights, and why."""
    settings, positions = source.settings, source.count("max_position_embeddings")
    position_bytes = sizes.layers * 2 * sizes.groups * sizes.head * np.dtype(np.float16).itemsize
    spare = min(device.config.dram_bytes // _CACHE_SHARE, device._memory.free_bytes // 2)
    room = max(1, spare // position_bytes)
    limits = [
        (positions, f"the model's {positions} positions"),
        (room, f"the {room} positions whose keys and values have room in DRAM"),
    ]
    is_mistral = settings["model_type"] == "mistral"
    if (is_mistral or settings.get("use_sliding_window")) and settings.get("sliding_window", True):
        window = source.count("sliding_window", 4096)
        limits.append((window, f"its sliding_window of {window}, whose sliding is not supported"))
    return min(limits, key=lambda limit: limit[0])


def load_llama(device: Device, source: Checkpoint) -> Decoder:
    """Put its weights on the device."""
    require_usual(source.name, source.settings, {"rope_interleaved": False, "is_causal": True})
    sizes = _Sizes(source)
    rotary = Rotary(device, source, sizes.head)
    words, head = words_and_head(device, source, "embed_tokens", sizes.width, usually_tied=False)
    layers = [_Layer(device, source, f"layers.{n}", rotary) for n in range(sizes.layers)]
    positions, limit = _longest(device, source, sizes)
    cache = positions, 2, sizes.groups * sizes.head
    return Decoder(
        words=words,
        layers=layers,
        caches=[device.empty(cache, np.float16) for _ in layers],
        norm=Norm(device, source, "norm", sizes.width, sizes.epsilon, centred=False),
        head=head,
        limit=limit,
    )
