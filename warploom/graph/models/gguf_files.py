"""A model in a GGUF file, which holds settings, weights and tokenizer under names of its own."""

import struct
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from warploom.arch.errors import InputError
from warploom.graph.models.checkpoint import (
    Checkpoint,
    library,
    reading,
    require_architecture,
    require_usual,
)
from warploom.graph.models.gguf_tokenizer import PREFIX, marks, read_tokenizer
from warploom.ops.gguf_blocks import BLOCKS

#: Our names for the settings of an architecture, and for the parts of its tensors' names.
_GPT2_SETTINGS = {
    "context_length": "n_positions",
    "embedding_length": "n_embd",
    "feed_forward_length": "n_inner",
    "block_count": "n_layer",
    "attention.head_count": "n_head",
    "attention.layer_norm_epsilon": "layer_norm_epsilon",
}
_GPT2_NAMES = {
    "token_embd": "wte",
    "position_embd": "wpe",
    "output_norm": "ln_f",
    "output": "lm_head",
    "blk": "h",
    "attn_norm": "ln_1",
    "attn_qkv": "attn.c_attn",
    "attn_output": "attn.c_proj",
    "ffn_norm": "ln_2",
    "ffn_up": "mlp.c_fc",
    "ffn_down": "mlp.c_proj",
}
_LLAMA_SETTINGS = {
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "block_count": "num_hidden_layers",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
    "rope.dimension_count": "rope.dimension_count",
    "rope.freq_base": "rope_theta",
    "rope.scale_linear": "factor",
    "rope.scaling.type": "rope_type",
    "rope.scaling.factor": "factor",
    "rope.scaling.original_context_length": "original_max_position_embeddings",
}
_LLAMA_NAMES = {
    "token_embd": "embed_tokens",
    "output_norm": "norm",
    "output": "lm_head",
    "blk": "layers",
    "attn_norm": "input_layernorm",
    **{f"attn_{x}": f"self_attn.{x}_proj" for x in "qkv"},
    **{f"attn_{x}_norm": f"self_attn.{x}_norm" for x in "qk"},
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    **{f"ffn_{x}": f"mlp.{x}_proj" for x in ("gate", "up", "down")},
}
_KIN = ("llama", "qwen2", "qwen3")  # Mistral's files say "llama".
SETTINGS = {"gpt2": _GPT2_SETTINGS} | dict.fromkeys(_KIN, _LLAMA_SETTINGS)
NAMES = {"gpt2": _GPT2_NAMES} | dict.fromkeys(_KIN, _LLAMA_NAMES)

#: Further settings that would change the result, and the values at which they do not.
_NEUTRAL = {
    "expert_count": 0,
    "attention.causal": True,
    "attention.scale": 0,
    "rope.scaling.attn_factor": 1,
    "rope.scaling.yarn_beta_fast": 32,
    "rope.scaling.yarn_beta_slow": 1,
    **{f"rope.scaling.yarn_{x}": None for x in ("log_multiplier", "ext_factor", "attn_factor")},
}
_TYPES = {"F32": np.float32, "F16": np.float16, "BF16": bfloat16}
_TYPES |= {form.name: dtype for dtype, form in BLOCKS.items()}
_HEADER = struct.Struct("<4sIQQ")


def read_gguf(path: Path, architectures: Collection[str]) -> Checkpoint:
    """The weights stay in the file until they are asked for."""
    with reading(path):
        with path.open("rb") as file:
            magic, _, *counts = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        if magic != b"GGUF" or max(counts) > path.stat().st_size:
            raise ValueError("it does not start as a GGUF file does")
        reader = library("gguf").GGUFReader(path)

        def fields(prefix: str) -> dict[str, Any]:
            keys = (key for key in reader.fields if key.startswith(prefix))
            return {key.removeprefix(prefix): reader.fields[key].contents() for key in keys}

        require_architecture(
            str(path), kind := fields("general.").get("architecture"), architectures
        )
        if kind not in SETTINGS:
            raise InputError(f"{path}: {kind} is not read from GGUF, and needs safetensors")
        if fields("split.").get("count", 0) > 1:
            raise InputError(
                f"{path} is one part of a model: join them with llama-gguf-split --merge"
            )
        words = fields(PREFIX)
        tokenizer, tokenizer_settings = read_tokenizer(str(path), words)
        settings = _settings(str(path), kind, fields(f"{kind}."))
        tensors = {
            ".".join(NAMES[kind].get(part) or part for part in x.name.split(".")): partial(
                _get, path, x
            )
            for x in reader.tensors
        }
        return Checkpoint(
            str(path),
            settings | {"vocab_size": len(words["tokens"])},
            tensors,
            tokenizer,
            rotates_neighbours=kind == "llama",  # Its converter reorders the rows of Q and K.
            tokenizer_settings=tokenizer_settings,
            generation_settings=marks(words),
            files=(path,),
        )


def _settings(name: str, kind: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    require_usual(name, fields, _NEUTRAL)
    settings = {ours: fields[key] for key, ours in SETTINGS[kind].items() if key in fields}
    if window := fields.get("attention.sliding_window"):
        settings |= {"use_sliding_window": True, "sliding_window": window}
    scaling = settings.get("rope_type", "linear")
    if scaling == "none" or (scaling == "linear" and not settings.get("factor")):
        scaling = "default"
    return settings | {"model_type": kind, "tie_word_embeddings": True, "rope_type": scaling}


def _get(path: Path, tensor: Any) -> np.ndarray:  # noqa: ANN401
    if (kind := tensor.tensor_type.name) not in _TYPES:
        known = ", ".join(_TYPES)
        raise InputError(f"{path}: {tensor.name} is in {kind}, and the supported types are {known}")
    with reading(path):
        return np.asarray(tensor.data).view(_TYPES[kind])
