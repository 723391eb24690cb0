"""Real models from the hub, and small made-up ones in every file format."""

import json
import shutil
from functools import cache

import gguf
import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from ml_dtypes import bfloat16
from safetensors.numpy import load_file, save_file

import warploom as wl
from warploom.bench import models
from warploom.bench.measure import measure
from warploom.bench.model_files import fp32_weights, write_gguf
from warploom.bench.suites import Point
from warploom.graph import Graph, Program, bisect
from warploom.graph.models import Embedder, Generator
from warploom.graph.models.bert import MINILM
from warploom.graph.models.folders import open_model
from warploom.graph.models.gpt2 import DISTILGPT2
from warploom.ops.gguf_blocks import BLOCKS
from warploom.refmodels import networks

WIDTH, HEADS, LAYERS, VOCABULARY = 96, 3, 2, 257
LONG_PROMPT = "more than sixteen bytes"  # For which quantised weights are expanded.


@cache
def minilm():
    return open_model(MINILM, "bert")


def test_minilm_on_the_emulator_agrees_with_onnxruntime(warploom):
    text = "Ünïcode, [brackets] and 3 numbers stay text."
    status, out, _ = warploom(f"embed '{text}' --backend emu --out x.npy")
    ids = np.array([minilm().tokenizer.encode(text).ids], np.int64)
    session = onnxruntime.InferenceSession(
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    )
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    answer = session.run(None, feed)[0][0].mean(0)
    assert status == 0
    assert np.load("x.npy") @ answer / np.linalg.norm(answer) >= 0.9999
    assert np.linalg.norm(np.load("x.npy")) == pytest.approx(1, abs=1e-5)
    assert f"{ids.size} tokens give 384 numbers" in out
    assert all(f"layer {n}" in out for n in range(6))


def test_a_real_layer_on_the_rtl(rtl):
    embedder, weights = Embedder(rtl, minilm()), fp32_weights(minilm())
    x = networks.bert_states(weights, embedder.tokens(models.TEXT)[:32], 2, 12)
    program = Program(embedder._layers[2](Graph(rtl).input(rtl.asarray(x))))
    with rtl.measure() as run:
        (got,) = program.run()
    np.testing.assert_allclose(got.get(), networks.bert_layer(x, weights, 2, 12), atol=0.01)
    assert run.cycles < 1_100_000 / 6


def test_distilgpt2_picks_the_token_of_fp32(emu):
    assert measure(emu, Point("gpt2_text", (1, 1))).cycles


@pytest.fixture(scope="module")
def small_gpt2(tmp_path_factory):
    """A folder as Transformers writes it. The tokens are GPT-2's 256 bytes, and an end mark."""
    folder, rng = tmp_path_factory.mktemp("gpt2"), np.random.default_rng(5)
    shapes = {"wte": (VOCABULARY, WIDTH), "wpe": (40, WIDTH), "ln_f": (WIDTH,)}
    for n in range(LAYERS):
        linears = {
            "attn.c_attn": (1, 3),
            "attn.c_proj": (1, 1),
            "mlp.c_fc": (1, 4),
            "mlp.c_proj": (4, 1),
        }
        shapes |= {f"h.{n}.{name}": (k * WIDTH, m * WIDTH) for name, (k, m) in linears.items()}
        shapes |= {f"h.{n}.ln_{m}": (WIDTH,) for m in (1, 2)}
    tensors = {}
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = 0.15 * rng.standard_normal(shape, "f4") + (len(shape) == 1)
        if name not in ("wte", "wpe"):
            tensors[f"{name}.bias"] = 0.1 * rng.standard_normal(shape[-1], "f4")
    save_file(
        {f"transformer.{name}": x for name, x in tensors.items()}, folder / "model.safetensors"
    )

    sizes = {"n_embd": WIDTH, "n_head": HEADS, "n_layer": LAYERS, "n_positions": 40}
    settings = {"vocab_size": VOCABULARY, "layer_norm_epsilon": 1e-5, "eos_token_id": 256}
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2"} | sizes | settings))
    with open(hf_hub_download(DISTILGPT2, "tokenizer.json"), encoding="utf-8") as file:
        tokenizer = json.load(file)
    tokenizer["added_tokens"][0]["id"], model = 256, tokenizer["model"]
    model["vocab"] = {k: n for k, n in model["vocab"].items() if n < 256} | {"<|endoftext|>": 256}
    model["merges"] = []
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def as_gguf(folder, kind, path):
    write_gguf(open_model(folder, "gpt2"), kind, path)
    return path


def greedy(model, tokens, count):
    weights, tokens = fp32_weights(open_model(model, "gpt2")), list(tokens)
    for _ in range(count):
        tokens.append(int(networks.gpt2_logits(weights, tokens, LAYERS, HEADS).argmax()))
    return tokens[-count:]


@pytest.mark.parametrize(
    ("kind", "prompt"),
    [(None, LONG_PROMPT), ("F16", "héllo"), ("Q8_0", "héllo"), ("Q4_0", LONG_PROMPT)],
)
def test_generation_with_a_cache_equals_fp32_without(emu, small_gpt2, tmp_path, kind, prompt):
    model = as_gguf(small_gpt2, kind, tmp_path / "a model.gguf") if kind else small_gpt2
    generator = Generator(emu, model)
    tokens = generator.tokens(prompt)
    assert generator.text(tokens) == prompt
    assert [step.token for step in generator.steps(tokens, 3)] == greedy(model, tokens, 3)


def test_generate_on_the_rtl_reports_layers_and_bisects(warploom, small_gpt2):
    model = as_gguf(small_gpt2, "Q4_0", "small.gguf")
    status, out, _ = warploom(
        f"generate abc -n 2 --model {model} --bisect --roofline r.png --profile"
    )
    rows = [line.split() for line in out.splitlines()]
    ids = [
        int(row[-3]) for row in rows if len(row) >= 4 and row[0][0] in "'\"" and row[-1][-1] == "%"
    ]
    assert status == 0
    assert ids == greedy(model, [64, 65, 66], 2)
    assert {"embeddings", "layer", "head", "total"} <= {row[0] for row in rows if row}
    assert "matvec" in out
    assert "fused against unfused: rounding" in out
    with open("r.png", "rb") as picture:
        assert picture.read(4) == b"\x89PNG"


def random_blocks(rng, form, rows, columns):
    """As a file has them, and the floats that they stand for."""
    blocks = rng.integers(0, 256, (rows, columns // form.length, form.nbytes), "u1")
    scales = rng.standard_normal((*blocks.shape[:2], len(form.halves))) / 500
    blocks.view("f2")[..., form.halves] = scales
    weights = gguf.dequantize(blocks.reshape(rows, -1), gguf.GGMLQuantizationType[form.name])
    return blocks.view(form.block)[..., 0], weights


FORMATS = {form.name: form for form in BLOCKS.values()}


@pytest.mark.parametrize(
    ("backend", "kind", "columns"),
    [
        *(("emu", name, 768) for name in FORMATS),
        ("rtl-default", "Q4_0", 16 * 32),
        ("emu", "Q5_1", 19 * 32),
        ("rtl-default", "Q6_K", 256),
        ("rtl-tiny", "Q8_0", 18 * 32),
        ("rtl-tiny", "Q4_K", 256),
    ],
)
def test_quantised_weights_mean_what_gguf_says(device_named, rng, backend, kind, columns):
    blocks, weights = random_blocks(rng, FORMATS[kind], 70, columns)
    x = rng.standard_normal((2, columns), "f4")
    x[1, :32] = 0
    with device_named(backend) as gpu:
        graph = Graph(gpu)
        table, ids = graph.input(gpu.asarray(blocks)), graph.input(gpu.asarray([69, 3], np.int32))
        results = table.take(ids), graph.input(gpu.asarray(x)).linear(table)
        rows, product = (array.get() for array in Program(*results).run())
        assert backend != "emu" or bisect(*results).verdict == "identical"
    np.testing.assert_array_equal(rows, weights[[69, 3]])
    share = 2e-5  # The values of x are rounded to 16 bits.
    assert (abs(product - x.astype("f8") @ weights.T) <= share * abs(x) @ abs(weights.T)).all()


def test_a_quantised_product_takes_an_epilogue_and_parts_of_its_operands(emu, rng):
    blocks, weights = random_blocks(rng, FORMATS["Q4_1"], 1100, 64)
    host = [rng.standard_normal(shape, "f4") for shape in [(129,), (1068,), (2, 1068)]]
    graph = Graph(emu)
    table, x, bias, c = (graph.input(emu.asarray(each)) for each in (blocks, *host))
    y = (x[1:].reshape(2, 64).linear(table[32:]) * 3 + bias + c).activate("relu").astype("float16")
    program = Program(y)
    answer = np.maximum(3 * host[0][1:].reshape(2, 64) @ weights[32:].T + host[1] + host[2], 0)
    assert len(program._nodes) == 1
    np.testing.assert_allclose(program.run()[0].get(), answer, atol=4e-3)
    with pytest.raises(wl.InputError, match="starts at a multiple of 32 rows"):
        x[:64].linear(table[5:])


@pytest.mark.parametrize("kind", ["Q4_0", "Q8_0"])
def test_a_value_that_is_not_finite_reaches_a_quantised_product(emu, rng, kind):
    x, graph = np.ones((2, 64), "f4"), Graph(emu)
    x[:, 40] = np.nan, np.inf
    table = graph.input(emu.asarray(random_blocks(rng, FORMATS[kind], 4, 64)[0]))
    assert not np.isfinite(Program(graph.input(emu.asarray(x)).linear(table)).run()[0].get()).any()


def test_shards_bfloat16_and_a_byte_order_mark(emu, small_gpt2, tmp_path):
    folder = shutil.copytree(small_gpt2, tmp_path / "sharded")
    tensors, places = load_file(folder / "model.safetensors"), {}
    for n in range(2):
        part = {name: x.astype(bfloat16) for name, x in list(tensors.items())[n::2]}
        save_file(part, folder / f"model-{n}.safetensors")
        places |= dict.fromkeys(part, f"model-{n}.safetensors")
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    (folder / "config.json").write_text((folder / "config.json").read_text(), "utf-8-sig")
    generator = Generator(emu, folder)
    assert generator("ab", 1) == generator.text(greedy(folder, [64, 65], 1))
    assert bisect(generator.logits(emu.asarray([1, 2, 3], np.int32), 0)).verdict == "rounding"


def edit(name, change):
    return lambda folder: (folder / name).write_bytes(change((folder / name).read_bytes()))


def setting(**changes):
    return edit("config.json", lambda raw: json.dumps(json.loads(raw) | changes).encode())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (setting(model_type="phi3"), "architecture 'phi3', and this runs 'gpt2', 'llama'"),
        (setting(model_type="bert"), "try `warploom embed`"),
        (setting(n_layer=3), r"lacks the tensor h\.2\."),
        (setting(n_embd=48), r"wte.weight has the shape \(257, 96\), not \(257, 48\)"),
        (setting(n_head=5), "5 heads do not divide 96"),
        (setting(n_layer="two"), "its n_layer is 'two'"),
        (setting(activation_function="mish"), "activation 'mish'"),
        (edit("config.json", lambda raw: raw[:20]), "config.json is damaged"),
        (edit("tokenizer.json", lambda raw: b"{}"), "tokenizer.json is damaged"),
        (edit("model.safetensors", lambda raw: raw[:-9]), "model.safetensors is damaged"),
        (edit("model.safetensors", lambda raw: raw[:-4] + b"\xff" * 4), "no finite float"),
        (edit("model.safetensors", lambda _: b"version https://git-lfs.github.com/spec"), "LFS"),
        (lambda folder: (folder / "model.safetensors").unlink(), "lacks the file .*safetensors"),
    ],
)
def test_a_bad_folder_is_refused_by_name(emu, small_gpt2, tmp_path, damage, message):
    damage(folder := shutil.copytree(small_gpt2, tmp_path / "bad"))
    with pytest.raises(wl.InputError, match=message):
        Generator(emu, folder)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda raw: raw[: len(raw) // 2], "x.gguf is damaged"),
        (lambda raw: raw[:300], "x.gguf is damaged"),
        (lambda raw: b"", "does not start as a GGUF file"),
        (lambda raw: raw[:8] + b"\xff" * 8 + raw[16:], "does not start as a GGUF file"),
        (lambda raw: raw.replace(b"gpt2", b"phi3", 1), "architecture 'phi3'"),
    ],
)
def test_a_bad_gguf_file_is_refused_by_name(emu, small_gpt2, tmp_path, damage, message):
    as_gguf(small_gpt2, "Q8_0", tmp_path / "x.gguf")
    edit("x.gguf", damage)(tmp_path)
    with pytest.raises(wl.InputError, match=message):
        Generator(emu, tmp_path / "x.gguf")


def test_other_refusals(emu, small_gpt2, tmp_path):
    reader = gguf.GGUFReader(as_gguf(small_gpt2, "Q8_0", tmp_path / "nan.gguf"), "r+")
    next(x for x in reader.tensors if x.name == "token_embd.weight").data[5, 34:36] = 0xFF
    with pytest.raises(wl.InputError, match=r"wte\.weight has scales that are not finite"):
        Generator(emu, tmp_path / "nan.gguf")
    with pytest.raises(wl.InputError, match="is in MXFP4, and the supported types are"):
        Generator(emu, as_gguf(small_gpt2, "MXFP4", tmp_path / "x.gguf"))
    with pytest.raises(wl.InputError, match="exceed the model's 40 positions"):
        Generator(emu, small_gpt2)("x" * 34, 8)
    with pytest.raises(wl.InputError, match=r"no model at \./nowhere"):
        Embedder(emu, "./nowhere")
