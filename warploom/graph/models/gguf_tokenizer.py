"""The tokenizer that the fields of a GGUF file describe, as llama.cpp reads them."""

from collections.abc import Mapping
from typing import Any

from warploom.arch.errors import InputError
from warploom.graph.models.checkpoint import make_tokenizer, require_usual
from warploom.graph.models.sentence_pieces import SentencePieces
from warploom.graph.models.tokenizing import TOKEN_FLAGS

PREFIX = "tokenizer.ggml."
_UNKNOWN, _CONTROL, _USER_DEFINED = 2, 3, 4
#: Tokens that end a text even where no field says so.
_ENDS = {
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end|>",
    "</s>",
}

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
    "qwen2": (_LLAMA3_WORDS.replace("{1,3}", ""),),
    "default": (r"[\p{P}$+<=>^~|]+", _GPT2_WORDS, r"\p{N}+", "[0-9][0-9][0-9]"),
}


def marks(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The tokens that begin and end a text, under the names of Transformers."""
    if fields["model"] == "llama":
        fields = {"bos_token_id": 1, "eos_token_id": 2, **fields}
    ends = [fields.get(f"{name}_token_id") for name in ("eos", "eot", "eom")]
    ends += [n for n, token in enumerate(fields["tokens"]) if token in _ENDS]
    ends = [n for n in dict.fromkeys(ends) if n is not None]
    return {"bos_token_id": fields.get("bos_token_id"), "eos_token_id": ends}


def read_tokenizer(name: str, fields: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The tokenizer, and its settings under the names of Transformers. Keys lack `PREFIX`."""
    if (kind := fields.get("model")) not in ("gpt2", "llama"):
        raise InputError(f"{name} has the tokenizer {kind!r}; 'gpt2' and 'llama' are supported")
    if (tokens := fields.get("tokens")) is None:
        raise ValueError(f"it lacks {PREFIX}tokens")
    require_usual(name, fields, {"remove_extra_whitespaces": False})
    silent = {  # The tokens that are found in a text first, and whether each says nothing.
        n: sort != _USER_DEFINED
        for n, sort in enumerate(fields.get("token_type") or [])
        if sort in (_UNKNOWN, _CONTROL, _USER_DEFINED)
    }
    if kind == "llama":
        scores = fields.get("scores") or [0.0] * len(tokens)
        tokenizer = SentencePieces(tokens, scores, silent, fields.get("add_space_prefix", True))
    else:
        tokenizer = _byte_pairs(name, fields, silent)
    return tokenizer, {
        "add_bos_token": fields.get(
            "add_bos_token", kind == "llama" or fields.get("pre") in _LLAMA3
        ),
        "add_eos_token": fields.get("add_eos_token", False),
    }


def _byte_pairs(name: str, fields: Mapping[str, Any], silent: Mapping[int, bool]) -> Any:  # noqa: ANN401
    if (pre := fields.get("pre") or "gpt-2") not in _SPLITS:
        known = ", ".join(_SPLITS)
        raise InputError(f"{name} has {PREFIX}pre = {pre!r}, and the supported ones are {known}")
    require_usual(name, fields, {"add_space_prefix": False})

    tokens = fields["tokens"]
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    splits = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in _SPLITS[pre]
    ]
    whole = [
        {"id": n, "content": tokens[n], **TOKEN_FLAGS, "special": x} for n, x in silent.items()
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
    return make_tokenizer(description)
