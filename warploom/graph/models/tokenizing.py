"""A folder's tokenizer: ``tokenizer.json``, as the settings beside it amend it."""

from collections.abc import Mapping
from typing import Any

from warploom.graph.models.checkpoint import make_tokenizer, require_usual

TOKEN_FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)

#: Settings of ``tokenizer_config.json``, and the fields of BERT's normaliser that they set.
_BERT_NORMALISER = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
#: These classes of Transformers take the normaliser of ``tokenizer.json`` as it is.
_PLAIN_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")


def amended_tokenizer(
    name: str, description: Mapping[str, Any], settings: Mapping[str, Any], *, lower_case: bool
) -> Any:  # noqa: ANN401
    """With ``lower_case``, texts are put in lower case before all else."""
    require_usual(name, settings, {"split_special_tokens": False})
    normaliser, splitter = description.get("normalizer"), description.get("pre_tokenizer")
    if settings.get("tokenizer_class") not in _PLAIN_CLASSES:
        if normaliser and normaliser["type"] == "BertNormalizer":
            given = _BERT_NORMALISER.keys() & settings.keys()
            normaliser = normaliser | {_BERT_NORMALISER[key]: settings[key] for key in given}
        elif description["model"].get("type") == "WordPiece":
            lower_case = lower_case or bool(settings.get("do_lower_case"))
    if lower_case:
        steps = [{"type": "Lowercase"}, *filter(None, [normaliser])]
        normaliser = {"type": "Sequence", "normalizers": steps}
    if splitter and splitter["type"] == "ByteLevel" and "add_prefix_space" in settings:
        splitter = splitter | {"add_prefix_space": bool(settings["add_prefix_space"])}

    added = {token["id"]: token for token in description.get("added_tokens", [])}
    for number, token in settings.get("added_tokens_decoder", {}).items():
        fields = {key: token[key] for key in ["content", *TOKEN_FLAGS] if key in token}
        added[int(number)] = {"id": int(number), **TOKEN_FLAGS, **fields}
    changes = {"normalizer": normaliser, "pre_tokenizer": splitter}
    return make_tokenizer({**description, **changes, "added_tokens": [*added.values()]})
