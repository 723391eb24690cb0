"""A model as its files have it: settings, tensors and a tokenizer. Nothing in them is trusted."""

import importlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from warploom.arch.errors import InputError, how_to_install
from warploom.ops.gguf_blocks import BLOCKS

#: The architectures that continue a text. All but the first are Llama and its near kin.
DECODERS = ("gpt2", "llama", "mistral", "qwen2", "qwen3")
_ACTIVATIONS = {name: name for name in ("gelu", "relu", "silu")} | {"swish": "silu"}
_ACTIVATIONS |= dict.fromkeys(["gelu_new", "gelu_fast", "gelu_pytorch_tanh"], "gelu_tanh")


def library(name: str) -> Any:  # noqa: ANN401
    """A package of the extra ``models``."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(f"models need {name}: {how_to_install('models')}") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """The makers' libraries fail in many ways, and do not say on which file."""
    if not path.is_file():
        raise InputError(f"the model lacks the file {path}")
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        with path.open("rb") as file:
            is_pointer = file.read(32).startswith(b"version https://git-lfs")
        cause = "it is only a Git LFS pointer" if is_pointer else str(error).partition("\n")[0]
        raise InputError(f"{path} is damaged: {cause or type(error).__name__}") from None


def make_tokenizer(description: dict[str, Any]) -> Any:  # noqa: ANN401
    """From what a ``tokenizer.json`` holds, less its padding and truncation."""
    text = json.dumps(description | {"padding": None, "truncation": None})
    tokenizer = library("tokenizers").Tokenizer.from_str(text)
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # From version 1.


def require_architecture(name: str, found: object, wanted: Collection[str]) -> None:
    """Refuse any other."""
    if found not in list(wanted):
        other = {"bert": "; try `warploom embed`"} | dict.fromkeys(
            DECODERS, "; try `warploom generate`"
        )
        runs = ", ".join(map(repr, wanted)) + other.get(str(found), "")
        raise InputError(f"{name} has the architecture {found!r}, and this runs {runs}")


def require_usual(name: str, settings: Mapping[str, Any], usual: Mapping[str, Any]) -> None:
    """Refuse a setting that has any but its ``usual`` value. One that is null or empty is unset."""
    for key, only in usual.items():
        if (found := settings.get(key)) not in (None, [], {}, only):
            raise InputError(f"{name} has {key} = {found!r}, which is not supported")


@dataclass(frozen=True)
class Checkpoint:
    """Settings and tensors have the names that the Transformers library gives them.

    A matrix is ``(outputs, inputs)`` unless ``by_inputs``; a quantised one has rows of blocks.
    """

    name: str
    settings: Mapping[str, Any]
    tensors: Mapping[str, Callable[[], np.ndarray]]
    tokenizer: Any
    folder: Path | None = None
    by_inputs: bool = False
    rotates_neighbours: bool = False  # Rotary positions pair these, and not a head's two halves.
    tokenizer_settings: Mapping[str, Any] = field(default_factory=dict)
    generation_settings: Mapping[str, Any] = field(default_factory=dict)
    files: tuple[Path, ...] = ()  # All that the model is read from.

    def count(self, key: str, default: int | None = None) -> int:
        """A setting that is a positive integer."""
        value = default if self.settings.get(key) is None else self.settings[key]
        if type(value) is not int or not 0 < value < 2**24:
            raise InputError(f"{self.name} is damaged: its {key} is {value!r}")
        return value

    def epsilon(self, key: str, default: float) -> float:
        """A setting that is a small number."""
        value = self.settings.get(key, default)
        if type(value) not in (int, float) or not 0 <= value < 1:
            raise InputError(f"{self.name} is damaged: its {key} is {value!r}")
        return value

    def activation(self, key: str, default: str) -> str:
        """A setting that names an activation, by our name for that."""
        if (value := str(self.settings.get(key, default))) not in _ACTIVATIONS:
            raise InputError(f"{self.name} has the activation {value!r}, which is not supported")
        return _ACTIVATIONS[value]

    def heads(self, key: str, width: int) -> int:
        """A setting that divides ``width``."""
        if width % (heads := self.count(key)):
            raise InputError(f"{self.name} is damaged: {heads} heads do not divide {width}")
        return heads

    def stored(self, name: str) -> np.ndarray:
        """A tensor as its file has it, unchecked."""
        if name not in self.tensors:
            raise InputError(f"{self.name} lacks the tensor {name}")
        return self.tensors[name]()

    def tensor(self, name: str, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        """Floats of that shape as ``dtype``, or quantised blocks as they are."""
        data = self.stored(name)
        form = BLOCKS.get(data.dtype)
        found = (*data.shape[:-1], data.shape[-1] * form.length) if form else data.shape
        if found != shape:
            raise InputError(f"{self.name} is damaged: {name} has the shape {found}, not {shape}")
        if form and len(shape) == 2:
            if not np.isfinite(data.view(np.float16).reshape(data.size, -1)[:, form.halves]).all():
                raise InputError(f"{self.name} is damaged: {name} has scales that are not finite")
            return data
        if "float" not in data.dtype.name:
            raise InputError(f"{self.name}: {name} is of {data.dtype}, which is not supported")
        with np.errstate(all="ignore"):
            values = data.astype(dtype, copy=False)
        if not np.isfinite(values).all():
            kind = np.dtype(dtype).name
            raise InputError(f"{self.name} is damaged: {name} has values that are no finite {kind}")
        return values

    def encode(self, text: str, vocabulary: int) -> list[int]:
        """The tokens of a text."""
        try:
            text.encode()
        except UnicodeError:
            raise InputError("the text is not valid UTF-8") from None
        ids = list(self.tokenizer.encode(text).ids)
        if max(ids, default=0) >= vocabulary:
            raise InputError(f"{self.name} is damaged: it has no weights for the token {max(ids)}")
        return ids
