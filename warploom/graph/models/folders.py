"""Finds a model, on disk or on the Hugging Face hub, and reads a folder of safetensors."""

import json
import os
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  # It teaches NumPy the name bfloat16.
import numpy as np

from warploom.arch.errors import InputError
from warploom.files.text import read_text
from warploom.graph.models.checkpoint import (
    Checkpoint,
    library,
    reading,
    require_architecture,
    require_usual,
)
from warploom.graph.models.gguf_files import read_gguf
from warploom.graph.models.tokenizing import amended_tokenizer

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/(.+\.gguf)|(\w[\w.-]*/)?\w[\w.-]*")
_FILES = ["config.json", "tokenizer.json", "modules.json", "sentence_bert_config.json"]
_FILES += ["tokenizer_config.json", "generation_config.json", "config_sentence_transformers.json"]
_FILES += ["adapter_config.json", "*Pooling/config.json", "*Normalize/config.json"]
_FILES += ["model.safetensors*", "model-*.safetensors"]
_PREFIX = re.compile(r"^(transformer|bert|model)\.")  # Of tensors, in a model that has a head.
_OLD_NAMES = {"gamma": "weight", "beta": "bias"}
_PLAIN_MODEL = {"auto_map": None, "quantization_config": None, "pruned_heads": None}
#: Arguments of Transformers' loader that choose a precision or an implementation, not a model.
_HOW_TO_LOAD = {"dtype", "torch_dtype", "attn_implementation", "trust_remote_code"}


def read_json(path: Path, kind: type = dict) -> Any:  # noqa: ANN401
    """The object, or with ``kind`` the list, that a file holds."""
    with reading(path):
        if not isinstance(found := json.loads(read_text(path)), kind):
            raise ValueError(f"it holds no {'object' if kind is dict else 'list'}")
        return found


def read_optional(path: Path) -> dict[str, Any]:
    """The object in a file of settings that a model need not have."""
    return read_json(path) if path.exists() else {}


def open_model(model: str | os.PathLike[str], *architectures: str) -> Checkpoint:
    """A folder, a file of weights, or on the hub ``owner/name`` or ``owner/name/file.gguf``."""
    name, path = os.fspath(model), Path(model).expanduser()
    if not os.path.exists(path):
        path = _download(name, architectures, may_be_remote=isinstance(model, str))
    if path.is_dir() and not (path / "config.json").exists():
        if len(found := sorted(path.glob("*.gguf"))) > 1:
            raise InputError(f"{name} holds several models: name {found[0]} or another")
        path = found[0] if found else path
    if path.is_file() and path.suffix not in (".safetensors", ".json"):
        return read_gguf(path, architectures)
    return _read_folder(name, path, architectures)


def _download(name: str, architectures: Collection[str], *, may_be_remote: bool) -> Path:
    parts = _HUB_NAME.fullmatch(name)
    if not (may_be_remote and parts) or (name.endswith((".gguf", ".safetensors")) and not parts[1]):
        raise InputError(f"there is no model at {name}")
    hub = library("huggingface_hub")
    try:
        if parts[1]:
            return Path(hub.hf_hub_download(parts[1], parts[2]))
        settings = read_json(Path(hub.hf_hub_download(name, "config.json")))
        require_architecture(name, settings.get("model_type"), architectures)  # Before its weights.
        return Path(hub.snapshot_download(name, allow_patterns=_FILES))
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name} is no folder or file, and the hub does not give it: {cause}"
        ) from None


def _read_folder(name: str, path: Path, architectures: Collection[str]) -> Checkpoint:
    folder = path if path.is_dir() else path.parent
    settings = read_json(folder / "config.json")
    require_architecture(name, settings.get("model_type"), architectures)
    encoder = read_optional(folder / "sentence_bert_config.json")
    settings |= _overrides(name, encoder, "config_args", "config_kwargs")
    require_usual(name, settings, _PLAIN_MODEL)
    loading = _overrides(name, encoder, "model_args", "model_kwargs")
    require_usual(name, loading, dict.fromkeys(loading.keys() - _HOW_TO_LOAD))
    if (folder / "adapter_config.json").exists():
        raise InputError(f"{name} has an adapter_config.json: merge the adapter into the weights")
    files = [path if path.suffix == ".safetensors" else folder / "model.safetensors"]
    if not files[0].exists() and (index := folder / "model.safetensors.index.json").exists():
        with reading(index):
            files = sorted({folder / Path(x).name for x in read_json(index)["weight_map"].values()})

    tensors = {}
    for file in files:
        with reading(file):
            opened = library("safetensors").safe_open(file, "np")
        for key in opened.keys():  # noqa: SIM118
            *stem, last = _PREFIX.sub("", key).split(".")
            tensors[".".join([*stem, _OLD_NAMES.get(last) or last])] = partial(
                _get, file, opened, key
            )
    tokenizer, tokenizer_settings = _read_tokenizer(name, folder, encoder)
    return Checkpoint(
        name,
        settings,
        tensors,
        tokenizer,
        folder,
        by_inputs=settings["model_type"] == "gpt2",
        tokenizer_settings=tokenizer_settings,
        # Older models keep these among their other settings.
        generation_settings=read_optional(folder / "generation_config.json") or settings,
        files=(*files, *(file for pattern in _FILES for file in folder.glob(pattern))),
    )


def _overrides(name: str, encoder: dict[str, Any], old_key: str, key: str) -> dict[str, Any]:
    """What Sentence Transformers puts in the place of the settings of Transformers' own files."""
    if not isinstance(found := encoder.get(old_key) or encoder.get(key) or {}, dict):
        raise InputError(f"{name} is damaged: its {key} is {found!r}")
    return found


def _read_tokenizer(name: str, folder: Path, encoder: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    settings = read_optional(folder / "tokenizer_config.json")
    if (limit := encoder.get("max_seq_length")) is not None:
        if type(limit) is not int or limit < 2:
            raise InputError(f"{name} is damaged: its max_seq_length is {limit!r}")
        settings["model_max_length"] = limit
    settings |= _overrides(name, encoder, "tokenizer_args", "processor_kwargs")
    with reading(file := folder / "tokenizer.json"):
        description, lower_case = read_json(file), bool(encoder.get("do_lower_case"))
        side = (description.get("truncation") or {}).get("direction", "right")
        settings.setdefault("truncation_side", side.lower())
        return amended_tokenizer(name, description, settings, lower_case=lower_case), settings


def _get(file: Path, opened: Any, key: str) -> np.ndarray:  # noqa: ANN401
    with reading(file):
        return opened.get_tensor(key)
