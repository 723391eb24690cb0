"""BERT, GPT-2 and Llama in plain FP32, with no cache. Weights go by their names in Transformers."""

from collections.abc import Mapping, Sequence

import numpy as np

from warploom.refmodels.layers import ACTIVATIONS

Weights = Mapping[str, np.ndarray]


def _norm(x: np.ndarray, weights: Weights, name: str, epsilon: float) -> np.ndarray:
    normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon)
    return normal * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def _attention(qkv: Sequence[np.ndarray], heads: int, causal: bool) -> np.ndarray:
    outputs = []
    for q, k, v in zip(*(np.split(x, heads, axis=1) for x in qkv), strict=True):
        scores = q @ k.T * q.shape[1] ** -0.5
        if causal:
            scores[np.triu_indices(len(q), 1)] = -np.inf
        shares = np.exp(scores - scores.max(1, keepdims=True))
        outputs.append(shares / shares.sum(1, keepdims=True) @ v)
    return np.hstack(outputs)


def bert_layer(x: np.ndarray, weights: Weights, number: int, heads: int) -> np.ndarray:
    """One layer of the encoder."""
    layer = f"encoder.layer.{number}"

    def linear(x: np.ndarray, name: str) -> np.ndarray:
        return x @ weights[f"{layer}.{name}.weight"].T + weights[f"{layer}.{name}.bias"]

    qkv = [linear(x, f"attention.self.{name}") for name in ("query", "key", "value")]
    x = x + linear(_attention(qkv, heads, False), "attention.output.dense")
    x = _norm(x, weights, f"{layer}.attention.output.LayerNorm", 1e-12)
    x = x + linear(ACTIVATIONS["gelu"](linear(x, "intermediate.dense")), "output.dense")
    return _norm(x, weights, f"{layer}.output.LayerNorm", 1e-12)


def bert_states(weights: Weights, tokens: Sequence[int], layers: int, heads: int) -> np.ndarray:
    """A row for each token, after that many layers."""
    words, positions, kinds = (
        weights[f"embeddings.{x}_embeddings.weight"] for x in ("word", "position", "token_type")
    )
    x = words[list(tokens)] + positions[: len(tokens)] + kinds[0]
    x = _norm(x, weights, "embeddings.LayerNorm", 1e-12)
    for number in range(layers):
        x = bert_layer(x, weights, number, heads)
    return x


def gpt2_logits(weights: Weights, tokens: Sequence[int], layers: int, heads: int) -> np.ndarray:
    """Of the token that follows."""

    def linear(x: np.ndarray, name: str) -> np.ndarray:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][list(tokens)] + weights["wpe.weight"][: len(tokens)]
    for layer in (f"h.{number}" for number in range(layers)):
        qkv = linear(_norm(x, weights, f"{layer}.ln_1", 1e-5), f"{layer}.attn.c_attn")
        x = x + linear(_attention(np.split(qkv, 3, axis=1), heads, True), f"{layer}.attn.c_proj")
        inner = linear(_norm(x, weights, f"{layer}.ln_2", 1e-5), f"{layer}.mlp.c_fc")
        x = x + linear(ACTIVATIONS["gelu_tanh"](inner), f"{layer}.mlp.c_proj")
    head = weights.get("lm_head.weight", weights["wte.weight"])
    return head @ _norm(x[-1], weights, "ln_f", 1e-5)


def llama_logits(
    weights: Weights,
    tokens: Sequence[int],
    layers: int,
    frequencies: np.ndarray,
    epsilon: float,
    gain: float = 1.0,
) -> np.ndarray:
    """Of the token that follows. A head has two values for each of the rotary ``frequencies``."""
    turns = gain * np.exp(1j * np.outer(range(len(tokens)), frequencies))[:, None]
    by_heads = len(tokens), -1, 2 * len(frequencies)

    def linear(x: np.ndarray, name: str) -> np.ndarray:
        return x @ weights[f"{name}_proj.weight"].T + weights.get(f"{name}_proj.bias", 0)

    def norm(x: np.ndarray, name: str) -> np.ndarray:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weights[f"{name}.weight"]

    def placed(heads: np.ndarray, name: str) -> np.ndarray:
        heads = norm(heads, f"{name}_norm") if f"{name}_norm.weight" in weights else heads
        real, imaginary = np.split(heads, 2, axis=2)
        turned = (real + 1j * imaginary) * turns.astype(np.complex64)
        return np.concatenate([turned.real, turned.imag], axis=2)

    x = weights["embed_tokens.weight"][list(tokens)]
    for layer in (f"layers.{number}" for number in range(layers)):
        normal, name = norm(x, f"{layer}.input_layernorm"), f"{layer}.self_attn"
        q, k, v = (linear(normal, f"{name}.{part}").reshape(by_heads) for part in "qkv")
        heads, qkv = q.shape[1], [placed(q, f"{name}.q"), placed(k, f"{name}.k"), v]
        qkv = [each.repeat(heads // each.shape[1], axis=1).reshape(len(x), -1) for each in qkv]
        x = x + linear(_attention(qkv, heads, True), f"{name}.o")
        normal, name = norm(x, f"{layer}.post_attention_layernorm"), f"{layer}.mlp"
        gate = ACTIVATIONS["silu"](linear(normal, f"{name}.gate"))
        x = x + linear(gate * linear(normal, f"{name}.up"), f"{name}.down")
    return weights.get("lm_head.weight", weights["embed_tokens.weight"]) @ norm(x[-1], "norm")
