"""A model's weights on the host: in FP32 for the reference, and written out as a GGUF file."""

from pathlib import Path

import numpy as np

from warploom.graph.models.checkpoint import Checkpoint, library
from warploom.graph.models.folders import read_json
from warploom.graph.models.gguf_files import NAMES, SETTINGS

_ROTATED = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}


def _floats(data: np.ndarray) -> np.ndarray:
    if data.dtype.names:
        gguf = library("gguf")
        kind = gguf.GGMLQuantizationType[data.dtype.names[0]]
        data = gguf.dequantize(np.array(data).view(np.uint8), kind)
    return data.astype(np.float32)


def _regrouped(source: Checkpoint, name: str, data: np.ndarray, *sides: int) -> np.ndarray:
    """Each head of queries or keys is taken as a matrix of those ``sides``, and is transposed."""
    if not (key := _ROTATED.get(name.split(".")[-2])):
        return data
    heads = source.count(key, source.count("num_attention_heads"))
    return data.reshape(heads, *sides, *data.shape[1:]).swapaxes(1, 2).reshape(data.shape)


def fp32_weights(source: Checkpoint) -> dict[str, np.ndarray]:
    """As `refmodels.networks` takes them."""
    weights = {name: _floats(read()) for name, read in source.tensors.items()}
    if source.rotates_neighbours:
        return {name: _regrouped(source, name, x, -1, 2) for name, x in weights.items()}
    turn = "h.0.attn.c_attn.weight" in weights and not source.by_inputs
    return {name: x.T if turn and name.startswith("h.") else x for name, x in weights.items()}


def write_gguf(source: Checkpoint, kind: str, path: Path) -> None:
    """A folder with a byte-level tokenizer as one file, with matrices in a ``kind`` like Q8_0."""
    assert source.folder
    gguf, described = library("gguf"), read_json(source.folder / "tokenizer.json")
    architecture = source.settings["model_type"]
    writer, kinds = gguf.GGUFWriter(path, architecture), gguf.GGMLQuantizationType
    keys = {f"{architecture}.{key}": ours for key, ours in SETTINGS[architecture].items()}
    keys |= {f"tokenizer.ggml.{key}": key for key in ("bos_token_id", "eos_token_id")}
    for key, ours in keys.items():
        if (value := source.settings.get(ours)) is not None:
            is_float = isinstance(value, float) or ours == "rope_theta"
            (writer.add_float32 if is_float else writer.add_uint32)(key, value)
    vocabulary, special = described["model"]["vocab"], {x["id"] for x in described["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm" if "Digits" in str(described["pre_tokenizer"]) else "gpt-2")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([3 if n in special else 1 for n in range(len(vocabulary))])
    merges = described["model"]["merges"]
    writer.add_token_merges([x if isinstance(x, str) else " ".join(x) for x in merges])
    for name, data in fp32_weights(source).items():
        if name.endswith((".attn.bias", ".masked_bias")):  # Masks, not weights.
            continue
        stored = kinds[kind] if data.ndim == 2 and name != "wpe.weight" else kinds.F32
        data = _regrouped(source, name, data, 2, -1) if architecture == "llama" else data
        data = np.ascontiguousarray(data.T if name.startswith("h.") else data)
        for theirs, ours in NAMES[architecture].items():
            name = f".{name}".replace(f".{ours}.", f".{theirs}.")[1:]
        writer.add_tensor(name, gguf.quantize(data, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
