"""A model's settings for rotary positions: how fast each pair of a head's values turns."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from warploom.arch.errors import InputError
from warploom.graph.builder import Tensor
from warploom.graph.models.checkpoint import Checkpoint, require_usual
from warploom.runtime import Device

# "dynamic" changes nothing within max_position_embeddings, and no text may be longer.
_KINDS = ("default", "dynamic", "linear", "llama3", "yarn")
_USUAL = {"partial_rotary_factor": 1, "truncate": True, "mscale": None, "mscale_all_dim": None}
_ORIGINAL = "original_max_position_embeddings"


def _gathered(source: Checkpoint) -> Mapping[str, Any]:
    """Transformers has kept these settings in several places."""
    found = dict(source.settings)
    for key in ("rope_parameters", "rope_scaling"):
        if not isinstance(more := source.settings.get(key) or {}, dict):
            raise InputError(f"{source.name} is damaged: its {key} is {more!r}")
        found |= more
    return found


class Rotary:
    """Turns the heads of queries and keys. A scaling slows some or all pairs, for longer texts.

    Attributes:
        gain: What the scaling also multiplies both by. It is left to the caller.
    """

    def __init__(self, device: Device, source: Checkpoint, size: int) -> None:
        self._source, self._settings = source, _gathered(source)
        require_usual(source.name, self._settings, _USUAL | {"rope.dimension_count": size})
        kind = self._settings.get("rope_type") or self._settings.get("type") or "default"
        if kind not in _KINDS:
            known = ", ".join(_KINDS)
            raise InputError(
                f"{source.name} has rope_type = {kind!r}; the supported ones are {known}"
            )
        if size % 2:
            raise InputError(f"{source.name} is damaged: heads of {size} values have no pairs")

        frequencies = self._number("rope_theta", 10_000) ** -np.linspace(0, 1, size // 2, False)
        if kind not in ("default", "dynamic"):
            kept = 0 if kind == "linear" else self._kept(kind, frequencies)
            frequencies *= kept + (1 - kept) / self._number("factor")
        if "rope_freqs.weight" in source.tensors:  # This is how GGUF has the scaling of Llama 3.
            divisors = source.tensor("rope_freqs.weight", frequencies.shape, np.float32)
            if divisors.min() <= 0:
                raise InputError(f"{source.name} is damaged: rope_freqs.weight is not positive")
            frequencies /= divisors
        self._frequencies, self.gain = device.asarray(frequencies, np.float32), 1.0
        if kind == "yarn":
            usual = 1 + 0.1 * math.log(max(1, self._number("factor")))
            self.gain = self._number("attention_factor", usual)

    def __call__(self, heads: Tensor, start: int) -> Tensor:
        """Of ``(tokens, heads, size)``, whose first token is at position ``start``."""
        frequencies = heads._graph.input(self._frequencies)
        return heads._rotate(frequencies, start, self._source.rotates_neighbours)

    def _number(self, key: str, default: float | None = None) -> float:
        value = default if self._settings.get(key) is None else self._settings[key]
        least = 1 if key == "rope_theta" else 0
        if not isinstance(value, int | float) or not least < value < 1e30:
            raise InputError(f"{self._source.name} is damaged: its {key} is {value!r}")
        return float(value)

    def _kept(self, kind: str, frequencies: np.ndarray) -> np.ndarray:
        """From 1 for a pair that turns often within the trained length, to 0 for a slow one."""
        length = self._number(_ORIGINAL, self._source.count("max_position_embeddings"))
        if kind == "llama3":
            slow, fast = self._number("low_freq_factor"), self._number("high_freq_factor")
            return np.interp(length * frequencies / math.tau, [slow, fast], [0, 1])
        pairs, theta = len(frequencies), self._number("rope_theta", 10_000)
        turns = self._number("beta_fast", 32), self._number("beta_slow", 1)
        fast, slow = (pairs * math.log(length / (math.tau * n), theta) for n in turns)
        first, last = max(math.floor(fast), 0), min(math.ceil(slow), 2 * pairs - 1)
        return 1 - np.clip((np.arange(pairs) - first) / (last - first or 1e-3), 0, 1)
