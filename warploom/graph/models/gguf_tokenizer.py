"""The byte-pair tokenizer that the fields of a GGUF file describe, as llama.cpp reads them."""

from collections.abc import Mapping
from typing import Any

from warploom.arch.errors import InputError
from warploom.graph.models.checkpoint import make_tokenizer, require_usual
from warploom.graph.models.tokenizing import TOKEN_FLAGS

PREFIX = "tokenizer.ggml."
_UNKNOWN, _CONTROL, _USER_DEFINED = 2, 3, 4

_GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_LLAMA3 = ("llama3", "llama-v3", "llama-bpe")
#: Each pre-tokenizer splits a text by these patterns in turn. No merge crosses a split.
_SPLITS = {
    **dict.fromkeys(["gpt-2", "phi-2", "mpt", "olmo", "jais"], (_GPT2_WORDS,)),
    **dict.fromkeys(["starcoder", "refact", "command-r", "smollm"], (r"\p{N}", _GPT2_WORDS)),
    **dict.fromkeys(_LLAMA3, (_LLAMA3_WORDS,)),
    "default": (r"[\p{P}$+<=>^~|]+", _GPT2_WORDS, r"\p{N}+", "[0-9][0-9][0-9]"),
}


def read_tokenizer(name: str, fields: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The tokenizer, and its settings under the names of Transformers. Keys lack `PREFIX`."""
    if (kind := fields.get("model")) != "gpt2":
        raise InputError(f"{name} has the tokenizer {kind!r}, and only 'gpt2' is supported")
    if (tokens := fields.get("tokens")) is None:
        raise ValueError(f"it lacks {PREFIX}tokens")
    if (pre := fields.get("pre") or "gpt-2") not in _SPLITS:
        known = ", ".join(_SPLITS)
        raise InputError(f"{name} has {PREFIX}pre = {pre!r}, and the supported ones are {known}")
    require_usual(name, fields, {"add_space_prefix": False, "remove_extra_whitespaces": False})

    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    splits = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in _SPLITS[pre]
    ]
    whole = [
        {"id": n, "content": tokens[n], **TOKEN_FLAGS, "special": kind != _USER_DEFINED}
        for n, kind in enumerate(fields.get("token_type") or [])
        if kind in (_UNKNOWN, _CONTROL, _USER_DEFINED)
    ]
    description = {
        "version": "1.0",
        "model": {
            "type": "BPE",
            "vocab": {token: n for n, token in enumerate(tokens)},
            "merges": fields.get("merges") or [],
            "ignore_merges": pre in _LLAMA3,  # A word of the vocabulary is taken as it is.
        },
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [*splits, bytewise | {"use_regex": False}],
        },
        "decoder": bytewise,
        "added_tokens": whole,
    }
    return make_tokenizer(description), {
        "add_bos_token": fields.get("add_bos_token", pre in _LLAMA3),
        "add_eos_token": fields.get("add_eos_token", False),
    }
