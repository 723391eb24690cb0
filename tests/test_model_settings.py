"""Each setting of a model that changes the result is obeyed, or refused by name."""

import json
from pathlib import Path

import gguf
import numpy as np
import pytest
from safetensors.numpy import save_file

import warploom as wl
from warploom.graph.models import Embedder, Generator
from warploom.graph.models.decoding import Decoding
from warploom.graph.models.folders import open_model
from warploom.refmodels import networks

WIDTH, POSITIONS = 32, 12
WORDS = ["[UNK]", "[CLS]", "[SEP]", "find", "one", "two", "One", "Two", "cafe", "café", "<x>"]
TEXT = "One Two café"
SBERT, TOP = "sentence_bert_config.json", "config_sentence_transformers.json"
TOKENIZER, POOLING, GENERATION = (
    "tokenizer_config.json",
    "pool/config.json",
    "generation_config.json",
)
PROMPT = {"prompts": {"query": "find "}, "default_prompt_name": "query"}


def weights(tables, layers):
    rng = np.random.default_rng(1)
    made = {f"{k}.weight": rng.standard_normal(x, "f4") / 4 for k, x in (tables | layers).items()}
    return made | {f"{k}.bias": rng.standard_normal(x[-1], "f4") / 4 for k, x in layers.items()}


def write_folder(folder, tensors, files, changes):
    (folder / "pool").mkdir(parents=True)
    save_file(tensors, folder / "model.safetensors")
    for name in files.keys() | changes.keys():
        content = files.get(name, {}) | changes[name] if name in changes else files[name]
        (folder / name).write_text(json.dumps(content))
    return folder


_LINEARS = [f"attention.{x}" for x in ("self.query", "self.key", "self.value", "output.dense")]
BERT = weights(
    {
        f"embeddings.{name}_embeddings": (rows, WIDTH)
        for name, rows in [("word", len(WORDS)), ("position", POSITIONS), ("token_type", 2)]
    },
    {"embeddings.LayerNorm": (WIDTH,)}
    | {f"encoder.layer.0.{x}.LayerNorm": (WIDTH,) for x in ("attention.output", "output")}
    | {
        f"encoder.layer.0.{x}": (WIDTH, WIDTH)
        for x in [*_LINEARS, "intermediate.dense", "output.dense"]
    },
)
BERT_FILES = {
    "config.json": {
        "model_type": "bert",
        "vocab_size": len(WORDS),
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "max_position_embeddings": POSITIONS,
    },
    "tokenizer.json": {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": False,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 20,
            "vocab": {word: n for n, word in enumerate(WORDS)},
        },
    },
    "modules.json": [
        {"type": "st.Transformer", "path": ""},
        {"type": "st.Pooling", "path": "pool"},
    ],
    POOLING: {"pooling_mode": "mean"},
}


def states(words):
    tokens = [WORDS.index(word) for word in ["[CLS]", *words.split(), "[SEP]"]]
    return networks.bert_states(BERT, tokens, 1, 1)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({TOKENIZER: {"model_max_length": 1e30}}, TEXT),
        ({TOKENIZER: {"model_max_length": 4}}, "One Two"),
        ({TOKENIZER: {"model_max_length": 4}, SBERT: {"max_seq_length": 9}}, TEXT),
        ({SBERT: {"max_seq_length": 9, "tokenizer_args": {"model_max_length": 3}}}, "One"),
        ({SBERT: {"processing_kwargs": {"text": {"max_length": 3, "padding": True}}}}, "One"),
        ({TOKENIZER: {"model_max_length": 4, "truncation_side": "left"}}, "Two café"),
        (
            {"tokenizer.json": {"truncation": {"direction": "Left"}}, SBERT: {"max_seq_length": 3}},
            "café",
        ),
        ({SBERT: {"do_lower_case": True}}, "one two café"),
        ({TOKENIZER: {"do_lower_case": True}}, "one two cafe"),
        ({TOKENIZER: {"strip_accents": True}}, "One Two cafe"),
        ({TOP: PROMPT}, f"find {TEXT}"),
        ({TOP: PROMPT | {"default_prompt_name": None}}, TEXT),
    ],
)
def test_settings_choose_the_tokens_of_an_embedding(emu, tmp_path, changes, words):
    got = Embedder(emu, write_folder(tmp_path, BERT, BERT_FILES, changes))(TEXT)
    np.testing.assert_allclose(got, states(words).mean(0), atol=2e-3)


@pytest.mark.parametrize(
    ("changes", "answer"),
    [
        ({TOP: {"truncate_dim": 5}}, states(TEXT).mean(0)[:5]),
        ({TOP: {"truncate_dim": 99}}, states(TEXT).mean(0)),
        ({POOLING: {"pooling_mode": ["cls"]}}, states(TEXT)[0]),
        ({TOP: PROMPT, POOLING: {"include_prompt": False}}, states(f"find {TEXT}")[2:].mean(0)),
    ],
)
def test_settings_choose_the_pooling(emu, tmp_path, changes, answer):
    got = Embedder(emu, write_folder(tmp_path, BERT, BERT_FILES, changes))(TEXT)
    np.testing.assert_allclose(got, answer, atol=2e-3)


def test_a_token_that_only_the_settings_add_is_kept_whole(emu, tmp_path):
    changes = {TOKENIZER: {"added_tokens_decoder": {"10": {"content": "<x>", "special": True}}}}
    embedder = Embedder(emu, write_folder(tmp_path, BERT, BERT_FILES, changes))
    assert embedder.tokens("one<x>") == [1, 4, 10, 2]


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        (TOKENIZER, "truncation_side", "middle"),
        (TOKENIZER, "model_max_length", "long"),
        (TOKENIZER, "split_special_tokens", True),
        (SBERT, "transformer_task", "fill-mask"),
        (SBERT, "processor_kwargs", 3),
        (TOP, "default_prompt_name", "absent"),
        (TOP, "truncate_dim", 0),
        (TOP, "model_type", "SparseEncoder"),
        ("config.json", "auto_map", {"AutoModel": "own.Model"}),
    ],
)
def test_an_embedder_refuses_by_name(emu, tmp_path, file, key, value):
    with pytest.raises(wl.InputError, match=f"(its|has) {key}"):
        Embedder(emu, write_folder(tmp_path, BERT, BERT_FILES, {file: {key: value}}))


def test_embed_does_not_write_over_its_model(warploom):
    write_folder(Path("model"), BERT, BERT_FILES, {})
    for file in ["model.safetensors", "tokenizer.json"]:
        status, _, err = warploom(f"embed one --backend emu --model model --out model/{file}")
        assert (status, "would overwrite a file of the model" in err) == (1, True)


PIECES, MERGES = [*"ab12Ġ", "12", "1212", "<end>", "<a b>"], ["1 2", "12 12"]
END = PIECES.index("<end>")
GPT2 = weights(
    {"wte": (len(PIECES), WIDTH), "wpe": (POSITIONS, WIDTH)},
    dict.fromkeys(["ln_f", "h.0.ln_1", "h.0.ln_2"], (WIDTH,))
    | {f"h.0.{x}": (WIDTH, WIDTH) for x in ("attn.c_proj", "mlp.c_fc", "mlp.c_proj")}
    | {"h.0.attn.c_attn": (WIDTH, 3 * WIDTH)},
)
GPT2_FILES = {
    "config.json": {"model_type": "gpt2", "vocab_size": len(PIECES), "n_positions": POSITIONS}
    | {"n_embd": WIDTH, "n_inner": WIDTH, "n_head": 1, "n_layer": 1, "bos_token_id": END},
    "tokenizer.json": {
        "version": "1.0",
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        "model": {"type": "BPE", "vocab": {x: n for n, x in enumerate(PIECES)}, "merges": MERGES},
    },
}


@pytest.mark.parametrize(
    ("key", "pieces"), [("add_prefix_space", ["Ġ", "a"]), ("add_bos_token", ["<end>", "a"])]
)
def test_a_folder_says_what_goes_before_a_prompt(emu, tmp_path, key, pieces):
    generator = Generator(emu, write_folder(tmp_path, GPT2, GPT2_FILES, {TOKENIZER: {key: True}}))
    assert [PIECES[token] for token in generator.tokens("a")] == pieces


def test_any_of_several_tokens_ends_a_text_and_sampling_is_noted(warploom):
    first = int(networks.gpt2_logits(GPT2, [0], 1, 1).argmax())
    changes = {GENERATION: {"eos_token_id": [END, first], "do_sample": True}}
    write_folder(Path("model"), GPT2, GPT2_FILES, changes)
    status, _, err = warploom("generate a -n 3 --model model --backend emu")
    assert status == 0
    assert ("token 1 of 3" in err, "token 2 of 3" in err) == (True, False)
    assert "the model has do_sample = True" in err


@pytest.mark.parametrize("file", [GENERATION, "config.json"])
@pytest.mark.parametrize(("key", "value"), [("repetition_penalty", 1.3), ("suppress_tokens", [1])])
def test_a_generator_refuses_by_name(emu, tmp_path, file, key, value):
    with pytest.raises(wl.InputError, match=f"has {key}"):
        Generator(emu, write_folder(tmp_path, GPT2, GPT2_FILES, {file: {key: value}}))


def gguf_source(path, **fields):
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(PIECES)
    writer.add_token_merges(MERGES)
    writer.add_token_types([1] * END + [gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED])
    for key, value in ({"bos_token_id": END, "eos_token_id": END} | fields).items():
        getattr(writer, f"add_{key}")(value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return open_model(path, "gpt2")


@pytest.mark.parametrize(
    ("fields", "text", "pieces"),
    [
        ({}, "a<a b>1212 b", "a|<a b>|1212|Ġ|b"),
        ({"add_bos_token": True, "add_eos_token": True}, "a", "<end>|a|<end>"),
        ({"tokenizer_pre": "starcoder"}, "1212", "1|2|1|2"),
        ({"tokenizer_pre": "default"}, "1212", "12|1|2"),
        ({"tokenizer_pre": "llama-bpe"}, "1212", "<end>|12|1|2"),
    ],
)
def test_a_gguf_file_says_how_to_tokenize(tmp_path, fields, text, pieces):
    source = gguf_source(tmp_path / "x.gguf", **fields)
    tokens = Decoding(source).tokens(text)
    assert "|".join(PIECES[token] for token in tokens) == pieces
    assert source.tokenizer.decode(tokens, skip_special_tokens=True) == text


def test_a_gguf_file_names_its_ends_and_an_unknown_pre_tokenizer_is_refused(tmp_path):
    assert Decoding(gguf_source(tmp_path / "x.gguf", eot_token_id=1)).ends == [END, 1]
    with pytest.raises(wl.InputError, match=r"tokenizer\.ggml\.pre = 'tekken'"):
        gguf_source(tmp_path / "y.gguf", tokenizer_pre="tekken")
