"""How a text becomes an embedding, around the encoder: the settings of Sentence Transformers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from warploom.arch.errors import InputError
from warploom.graph.models.checkpoint import Checkpoint, reading, require_usual
from warploom.graph.models.folders import read_json, read_optional

_TEXT_ONLY = {"text": {"method": "forward", "method_output_name": "last_hidden_state"}}
_ENCODER = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "modality_config": _TEXT_ONLY,
    "tokenizer_name_or_path": None,
}
_TOKENIZER_CALL = {"add_special_tokens": True, "truncation": True}
#: Padding is masked, so it changes no result.
_PADDING = ("padding", "pad_to_multiple_of", "return_tensors")
_NORMALISED = dict.fromkeys(["module_input_name", "module_output_name"], "sentence_embedding")


@dataclass
class Recipe:
    """The defaults are what Sentence Transformers does with a bare BERT model."""

    prompt: str = ""  # It goes in front of every text.
    most_tokens: int | None = None
    cuts_left: bool = False  # A long text loses its start, and not its end.
    pooling: str = "mean"
    pools_prompt: bool = True
    unit_length: bool = False
    dimensions: int | None = None  # Only the first so many numbers of the embedding are kept.


def read_recipe(source: Checkpoint) -> Recipe:
    """A setting that would change the embedding is in the result, or is refused."""
    assert source.folder
    recipe = Recipe()
    if encoder := read_optional(file := source.folder / "sentence_bert_config.json"):
        require_usual(source.name, encoder, _ENCODER)
    with reading(file if encoder else source.folder / "config.json"):
        _read_cut(source, encoder, recipe)
    if model := read_optional(file := source.folder / "config_sentence_transformers.json"):
        with reading(file):
            _read_model(source.name, model, recipe)
    if (file := source.folder / "modules.json").exists():
        with reading(file):
            _read_modules(source, read_json(file, list), recipe)
    return recipe


def _count(name: str, key: str, value: object, least: int) -> int | None:
    """Transformers writes 1e30 for no limit, which other programs copy as a float."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is not None and (type(value) is not int or value < least):
        raise InputError(f"{name} is damaged: its {key} is {value!r}")
    return value


def _read_cut(source: Checkpoint, encoder: Mapping[str, Any], recipe: Recipe) -> None:
    groups = encoder.get("processing_kwargs") or {}
    call = {**groups.get("common", {}), **groups.get("text", {})}
    if call.get("truncation") == "longest_first":  # What true stands for.
        del call["truncation"]
    unknown = call.keys() - {"max_length", *_PADDING}
    require_usual(source.name, call, dict.fromkeys(unknown) | _TOKENIZER_CALL)

    settings = source.tokenizer_settings
    limits = {"max_length": call, "model_max_length": settings}
    found = [_count(source.name, key, where.get(key), 2) for key, where in limits.items()]
    recipe.most_tokens = next(filter(None, found), None)
    if (side := settings.get("truncation_side") or "right") not in ("left", "right"):
        raise InputError(f"{source.name} is damaged: its truncation_side is {side!r}")
    recipe.cuts_left = side == "left"


def _read_model(name: str, model: Mapping[str, Any], recipe: Recipe) -> None:
    require_usual(name, model, {"model_type": "SentenceTransformer"})
    recipe.dimensions = _count(name, "truncate_dim", model.get("truncate_dim"), 1)
    if (chosen := model.get("default_prompt_name")) is not None:
        prompts = {"query": "", "document": ""} | (model.get("prompts") or {})
        if not isinstance(prompt := prompts.get(chosen), str):
            raise InputError(f"{name} is damaged: its default_prompt_name {chosen!r} has no prompt")
        recipe.prompt = prompt


def _read_modules(source: Checkpoint, modules: list[dict[str, str]], recipe: Recipe) -> None:
    assert source.folder
    for module in modules:
        kind, place = module["type"].rpartition(".")[2], source.folder / module["path"]
        if kind == "Pooling":
            settings = read_json(place / "config.json")
            recipe.pooling = _pooling(source.name, settings)
            recipe.pools_prompt = bool(settings.get("include_prompt", True))
            recipe.unit_length = False  # Before the pooling, Normalize has nothing to work on.
        elif kind == "Normalize":
            require_usual(source.name, read_optional(place / "config.json"), _NORMALISED)
            recipe.unit_length = True
        elif kind != "Transformer":
            raise InputError(f"{source.name} has the module {kind!r}, which is not supported")
        elif place != source.folder:
            raise InputError(f"{source.name} has its Transformer in {place}: name that folder")


def _pooling(name: str, settings: Mapping[str, Any]) -> str:
    switches = [key for key, on in settings.items() if on and key.startswith("pooling_mode_")]
    modes = settings.get("pooling_mode") or [key.removeprefix("pooling_mode_") for key in switches]
    pooling = modes if isinstance(modes, str) else " and ".join(modes)
    pooling = {"mean_tokens": "mean", "cls_token": "cls"}.get(pooling, pooling)
    if pooling not in ("mean", "cls"):
        raise InputError(f"{name} pools by {pooling!r}, which is not supported")
    return pooling
