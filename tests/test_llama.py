"""Small made-up models of the Llama family, as folders and as GGUF files."""

import json
import math

import gguf
import numpy as np
import pytest
from safetensors.numpy import save_file

import warploom as wl
from warploom.bench.model_files import fp32_weights, write_gguf
from warploom.graph import Program, bisect
from warploom.graph.models import Generator
from warploom.graph.models.checkpoint import DECODERS
from warploom.graph.models.decoding import Decoding
from warploom.graph.models.folders import open_model
from warploom.refmodels import networks

WIDTH, INNER, HEADS, GROUPS, HEAD, EPSILON = 64, 96, 4, 2, 16, 1e-2
PIECES = [*"abcdefghijklmnopqrstuvwxyzĠ", "Ã", "©", "<s>", "</s>"]  # "Ã©" are the bytes of "é".
PLAIN = 100.0 ** -(np.arange(HEAD // 2) / (HEAD // 2))  # The rotary frequencies.
CONFIG = {
    "model_type": "llama",
    "vocab_size": len(PIECES),
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": 1,
    "num_attention_heads": HEADS,
    "num_key_value_heads": GROUPS,
    "max_position_embeddings": 64,
    "rms_norm_eps": EPSILON,
    "rope_theta": 100.0,
}
BYTEWISE = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": BYTEWISE,
    "decoder": BYTEWISE,
    "model": {"type": "BPE", "vocab": {x: n for n, x in enumerate(PIECES)}, "merges": []},
}


def weights_of(config):
    queries, keys, kind = HEADS * HEAD, GROUPS * HEAD, config["model_type"]
    layer = {
        f"self_attn.{x}_proj.weight": (n, WIDTH)
        for x, n in zip("qkv", [queries, keys, keys], strict=True)
    }
    layer |= {"self_attn.o_proj.weight": (WIDTH, queries), "mlp.down_proj.weight": (WIDTH, INNER)}
    layer |= {f"mlp.{x}_proj.weight": (INNER, WIDTH) for x in ("gate", "up")}
    biased = "qkv" if kind == "qwen2" else "qkvo" * config.get("attention_bias", 0)
    for name in (f"self_attn.{x}_proj" for x in biased):
        layer[f"{name}.bias"] = layer[f"{name}.weight"][:1]
    layer |= {f"{x}_layernorm.weight": (WIDTH,) for x in ("input", "post_attention")}
    layer |= {f"self_attn.{x}_norm.weight": (HEAD,) for x in "qk" * (kind == "qwen3")}
    shapes = {"embed_tokens.weight": (len(PIECES), WIDTH), "norm.weight": (WIDTH,)}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = shapes["embed_tokens.weight"]
    for n in range(config["num_hidden_layers"]):
        shapes |= {f"layers.{n}.{name}": shape for name, shape in layer.items()}
    rng = np.random.default_rng(3)
    return {k: 0.2 * rng.standard_normal(x, "f4") + ("norm" in k) for k, x in shapes.items()}


def write_model(folder, kind=None, weights=None, **changes):
    """The folder, or with a ``kind`` of weights a GGUF file."""
    config = CONFIG | changes
    weights = weights or weights_of(config)
    named = {k if k.startswith("lm_head") else f"model.{k}": x for k, x in weights.items()}
    save_file(named, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    if kind:
        write_gguf(open_model(folder, *DECODERS), kind, folder / "model.gguf")
    return folder / "model.gguf" if kind else folder


def check_logits(gpu, model, frequencies=PLAIN, gain=1.0, length=6, weights=None):
    """After a prompt, and after one more token, which finds the prompt in the cache."""
    source = open_model(model, *DECODERS)
    generator, weights = Generator(gpu, source), weights or fp32_weights(source)
    tokens, layers = [7 * n % 27 for n in range(length + 1)], source.count("num_hidden_layers")
    for start, end in [(0, length), (length, length + 1)]:
        logits = generator.logits(gpu.asarray(tokens[start:end], np.int32), start)
        answer = networks.llama_logits(weights, tokens[:end], layers, frequencies, EPSILON, gain)
        np.testing.assert_allclose(Program(logits).run()[0].get()[0], answer, atol=0.02)
    return logits


@pytest.mark.parametrize("kind", [None, "Q4_0"])
def test_two_layers_on_the_rtl(rtl, tmp_path, kind):
    check_logits(rtl, write_model(tmp_path, kind, num_hidden_layers=2), length=3)


def test_a_long_prompt_expands_quantised_weights_and_every_node_is_right(emu, tmp_path):
    assert bisect(check_logits(emu, write_model(tmp_path, "Q8_0"), length=17)).verdict != "bug"


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        (None, {"tie_word_embeddings": True, "attention_bias": True}),
        (None, {"model_type": "mistral", "sliding_window": None}),
        (None, {"model_type": "qwen2", "sliding_window": 2, "use_sliding_window": False}),
        (None, {"model_type": "qwen3", "head_dim": HEAD}),
        ("F16", {}),
        ("F16", {"model_type": "qwen2", "tie_word_embeddings": True}),
    ],
)
def test_the_kin_of_llama(emu, tmp_path, kind, changes):
    model = write_model(tmp_path, kind, **changes)
    check_logits(emu, model, weights=weights_of(CONFIG | changes))


def llama3_frequency(frequency):
    """A wave of up to 32 / 4 positions stays, and one of 32 or more becomes 8 times as long."""
    kept = min(max((32 * frequency / math.tau - 1) / (4 - 1), 0), 1)
    return frequency * (kept + (1 - kept) / 8)


TRAINED = {"factor": 8, "original_max_position_embeddings": 32}
LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1, "high_freq_factor": 4} | TRAINED
YARN_SLOWED = np.array([0, 1 / 3, 2 / 3, 1, 1, 1, 1, 1])  # Pair 3 is the first not to turn once.


@pytest.mark.parametrize(
    ("changes", "frequencies", "gain"),
    [
        ({"rope_parameters": {"rope_theta": 10_000}, "rope_theta": None}, PLAIN**2, 1),
        ({"rope_scaling": {"type": "linear", "factor": 4}}, PLAIN / 4, 1),
        ({"rope_scaling": LLAMA3}, np.array([*map(llama3_frequency, PLAIN)]), 1),
        (
            {"rope_scaling": {"rope_type": "yarn"} | TRAINED},
            PLAIN * (1 - YARN_SLOWED * 7 / 8),
            1 + math.log(8) / 10,
        ),
    ],
)
def test_rotary_scalings(emu, tmp_path, changes, frequencies, gain):
    check_logits(emu, write_model(tmp_path, **changes), frequencies, gain)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rope_scaling": {"rope_type": "longrope"}}, "rope_type = 'longrope'"),
        ({"rope_scaling": {"rope_type": "linear"}}, "its factor is None"),
        ({"rope_scaling": 2}, "its rope_scaling is 2"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor = 0.5"),
        ({"hidden_act": "mish"}, "activation 'mish'"),
        ({"num_key_value_heads": 3}, "3 key-value heads do not divide its 4 heads"),
        ({"mlp_bias": True}, r"lacks the tensor layers\.0\.mlp\.gate_proj\.bias"),
        ({"model_type": "mistral", "sliding_window": 4}, "sliding_window of 4"),
        ({"max_position_embeddings": 4}, "exceed the model's 4 positions"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(emu, tmp_path, changes, message):
    with pytest.raises(wl.InputError, match=message):
        Generator(emu, write_model(tmp_path, **changes))("abc", 3)


def test_a_model_that_does_not_fit_is_named(tmp_path):
    with wl.Device("emu", "fpga") as gpu, pytest.raises(wl.OutOfMemory, match="does not fit"):
        Generator(gpu, write_model(tmp_path, num_hidden_layers=3))


def test_tokens_print_as_they_come_and_characters_whole(warploom, tmp_path, monkeypatch, capfd):
    """The layer adds nothing. The head leads from "a" to the two bytes of "é", and then to "b"."""
    weights = {k: x * ("norm" in k) for k, x in weights_of(CONFIG).items()}
    weights["embed_tokens.weight"] = np.eye(len(PIECES), WIDTH, dtype="f4")
    for token, following in ["aÃ", "Ã©", "©b"]:
        weights["lm_head.weight"][PIECES.index(following), PIECES.index(token)] = 1
    printed, steps = [], Generator.steps

    def watched(*args, **options):
        for step in steps(*args, **options):
            yield step
            printed.append(capfd.readouterr().out)

    monkeypatch.setattr(Generator, "steps", watched)
    model = write_model(tmp_path, weights=weights)
    assert warploom(f"generate a -n 3 --backend emu --model {model}")[0] == 0
    assert printed == ["a", "é", "b"]


def sentence_pieces(path, **fields):
    pieces = ["<unk>", "<s>", "</s>", "<0xC3>", "<0xA9>", *"▁abc", "bc", "ab", "▁a", "aa"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list(pieces)
    writer.add_token_scores([-float(n) for n in range(len(pieces))])
    writer.add_token_types([2, 3, 3, 6, 6] + [1] * 8)
    for key, value in fields.items():
        getattr(writer, f"add_{key}")(value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return open_model(path, "llama"), pieces


@pytest.mark.parametrize(
    ("fields", "text", "tokens"),
    [
        ({}, "abc é", "<s>|▁a|bc|▁|<0xC3>|<0xA9>"),
        ({"add_space_prefix": False, "add_bos_token": False}, "aaa ab", "aa|a|▁|ab"),
    ],
)
def test_sentence_pieces_merge_by_score_and_fall_back_on_bytes(tmp_path, fields, text, tokens):
    source, pieces = sentence_pieces(tmp_path / "x.gguf", **fields)
    ids = Decoding(source).tokens(text)
    assert "|".join(pieces[n] for n in ids) == tokens
    assert source.tokenizer.decode(ids, skip_special_tokens=True) == text


def test_gguf_settings_are_obeyed_or_refused(tmp_path):
    source, _ = sentence_pieces(tmp_path / "x.gguf", sliding_window=4, rope_scaling_factor=2.0)
    wanted = {"use_sliding_window": True, "sliding_window": 4, "rope_type": "linear", "factor": 2}
    assert wanted.items() <= source.settings.items()
    with pytest.raises(wl.InputError, match="expert_count = 8"):
        sentence_pieces(tmp_path / "y.gguf", expert_count=8)
