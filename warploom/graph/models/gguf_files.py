"""GPT-2 in a GGUF file, which holds settings, weights and tokenizer under names of its own."""

import struct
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
)
from warploom.graph.models.gguf_tokenizer import PREFIX, read_tokenizer
from warploom.ops.layers import BLOCK_TYPES

SETTINGS = {
    "gpt2.context_length": "n_positions",
    "gpt2.embedding_length": "n_embd",
    "gpt2.feed_forward_length": "n_inner",
    "gpt2.block_count": "n_layer",
    "gpt2.attention.head_count": "n_head",
    "gpt2.attention.layer_norm_epsilon": "layer_norm_epsilon",
    "tokenizer.ggml.bos_token_id": "bos_token_id",
    "tokenizer.ggml.eos_token_id": "eos_token_id",
}
NAMES = {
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
_TYPES = {"F32": np.float32, "F16": np.float16, "BF16": bfloat16, **BLOCK_TYPES}
_HEADER = struct.Struct("<4sIQQ")
_ENDS = ("eos_token_id", "eot_token_id", "eom_token_id")


def read_gguf(path: Path, architecture: str) -> Checkpoint:
    """The weights stay in the file until they are asked for."""
    with reading(path):
        with path.open("rb") as file:
            magic, _, *counts = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        if magic != b"GGUF" or max(counts) > path.stat().st_size:
            raise ValueError("it does not start as a GGUF file does")
        reader = library("gguf").GGUFReader(path)

        def field(key: str) -> Any:  # noqa: ANN401
            return reader.fields[key].contents() if key in reader.fields else None

        require_architecture(str(path), field("general.architecture"), architecture)
        if architecture != "gpt2":
            raise InputError(
                f"{path}: only gpt2 is read from GGUF; {architecture} needs safetensors"
            )
        words = {key.removeprefix(PREFIX): field(key) for key in reader.fields if PREFIX in key}
        tokenizer, tokenizer_settings = read_tokenizer(str(path), words)
        settings = {ours: field(key) for key, ours in SETTINGS.items() if key in reader.fields}
        tensors = {
            ".".join(NAMES.get(part) or part for part in x.name.split(".")): partial(_get, path, x)
            for x in reader.tensors
        }
        settings["vocab_size"] = len(words["tokens"])
        return Checkpoint(
            str(path),
            settings,
            tensors,
            tokenizer,
            tokenizer_settings=tokenizer_settings,
            generation_settings={"eos_token_id": [words[key] for key in _ENDS if key in words]},
            files=(path,),
        )


def _get(path: Path, tensor: Any) -> np.ndarray:  # noqa: ANN401
    if (kind := tensor.tensor_type.name) not in _TYPES:
        known = ", ".join(_TYPES)
        raise InputError(f"{path}: {tensor.name} is in {kind}, and the supported types are {known}")
    with reading(path):
        return np.asarray(tensor.data).view(_TYPES[kind])
