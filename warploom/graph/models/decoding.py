"""A model's settings for generation: the marks around a prompt, and what ends a text."""

from warploom.arch.errors import InputError
from warploom.graph.models.checkpoint import Checkpoint, require_usual

#: Settings that change the likeliest token or the end of the text, and their neutral values.
_NEUTRAL = {
    **dict.fromkeys(["repetition_penalty", "encoder_repetition_penalty", "guidance_scale"], 1),
    **dict.fromkeys(["no_repeat_ngram_size", "encoder_no_repeat_ngram_size"], 0),
    **dict.fromkeys(["min_length", "min_new_tokens", "penalty_alpha"], 0),
    **dict.fromkeys(["bad_words_ids", "force_words_ids", "sequence_bias", "constraints"]),
    **dict.fromkeys(["suppress_tokens", "begin_suppress_tokens", "stop_strings"]),
    **dict.fromkeys(["forced_bos_token_id", "forced_eos_token_id", "forced_decoder_ids"]),
    **dict.fromkeys(["exponential_decay_length_penalty", "watermarking_config", "dola_layers"]),
    "token_healing": False,
}
#: Settings that choose another way than greedy decoding, which is the caller's choice here.
_GREEDY = {"do_sample": False, "num_beams": 1}


class Decoding:
    """The settings are checked when this is made.

    Attributes:
        ends: The tokens that end a text.
        overridden: The model's defaults that give way to greedy decoding, as ``name = value``.
    """

    def __init__(self, source: Checkpoint) -> None:
        self._source, settings = source, source.generation_settings
        require_usual(source.name, settings, _NEUTRAL)
        self.overridden = [
            f"{key} = {settings[key]!r}"
            for key, greedy in _GREEDY.items()
            if settings.get(key) not in (None, greedy)
        ]
        self.ends = self._ids("eos_token_id")

    def _ids(self, key: str) -> list[int]:
        found = self._source.generation_settings.get(key, self._source.settings.get(key))
        ids = found if isinstance(found, list) else [] if found is None else [found]
        if not all(type(token) is int for token in ids):
            raise InputError(f"{self._source.name} is damaged: its {key} is {found!r}")
        return ids

    def _mark(self, key: str, reason: str) -> list[int]:
        first = self._ids(key)[:1]
        if not first or first[0] not in range(self._source.count("vocab_size")):
            raise InputError(f"{reason}, and {self._source.name} has no {key}")
        return first

    def tokens(self, prompt: str) -> list[int]:
        """The prompt's tokens, between the marks that the model asks for."""
        source, vocabulary = self._source, self._source.count("vocab_size")
        tokens = source.encode(prompt, vocabulary)
        if not source.encode("", vocabulary):  # Else the tokenizer has added them itself.
            if source.tokenizer_settings.get("add_bos_token"):
                tokens = self._mark("bos_token_id", "add_bos_token is set") + tokens
            if source.tokenizer_settings.get("add_eos_token"):
                tokens += self._mark("eos_token_id", "add_eos_token is set")
        return tokens or self._mark("bos_token_id", "the prompt is empty")
