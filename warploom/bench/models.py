"""Whole models as benchmarks, each checked against plain FP32 on the same weights."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from warploom.arch.errors import InputError
from warploom.arch.hashing import digest, sources_hash
from warploom.bench.baselines import BaselineAbsent
from warploom.bench.problem import Check, Problem, size_text
from warploom.external.build_cache import cached
from warploom.graph import Program
from warploom.graph.lowering import multiply_adds
from warploom.graph.models import Embedder, Generator
from warploom.graph.models.bert import MINILM
from warploom.graph.models.checkpoint import Checkpoint, library
from warploom.graph.models.folders import open_model, read_json
from warploom.graph.models.gguf_files import NAMES, SETTINGS
from warploom.graph.models.gpt2 import DISTILGPT2
from warploom.graph.reference import numbers
from warploom.refmodels import networks
from warploom.runtime import Device

TEXT = (
    "A small processor reads each of its weights once, multiplies it by a few rows of numbers, and"
    " so finds out what this rather long sentence is all about. "
)
PROMPTS = [
    "The capital of France is",
    "Once upon a time, there was a",
    "A graphics processor is fast because",
    "def main():",
    "In 1969, the first people to",
]
_LEAST_COSINE = 0.9999


def _open(name: str, architecture: str) -> Checkpoint:
    try:
        return open_model(name, architecture)
    except InputError as error:
        raise BaselineAbsent(str(error)) from None


def fp32_weights(source: Checkpoint) -> dict[str, np.ndarray]:
    """As `refmodels.networks` takes them."""
    weights = {name: numbers(read()).astype(np.float32) for name, read in source.tensors.items()}
    turn = "h.0.attn.c_attn.weight" in weights and not source.by_inputs
    return {name: x.T if turn and name.startswith("h.") else x for name, x in weights.items()}


def write_gguf(source: Checkpoint, kind: str, path: Path) -> None:
    """A GPT-2 folder as one file, with its matrices in ``kind``: F16, Q8_0 or Q4_0."""
    assert source.folder
    gguf, described = library("gguf"), read_json(source.folder / "tokenizer.json")
    writer, kinds = gguf.GGUFWriter(path, "gpt2"), gguf.GGMLQuantizationType
    for key, ours in SETTINGS.items():
        if (value := source.settings.get(ours)) is not None:
            (writer.add_float32 if isinstance(value, float) else writer.add_uint32)(key, value)
    vocabulary, special = described["model"]["vocab"], {x["id"] for x in described["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([3 if n in special else 1 for n in range(len(vocabulary))])
    merges = described["model"]["merges"]
    writer.add_token_merges([x if isinstance(x, str) else " ".join(x) for x in merges])
    for name, data in fp32_weights(source).items():
        if name.endswith((".attn.bias", ".masked_bias")):  # Masks, not weights.
            continue
        stored = kinds[kind] if data.ndim == 2 and name != "wpe.weight" else kinds.F32
        data = np.ascontiguousarray(data.T if name.startswith("h.") else data)
        for theirs, ours in NAMES.items():
            name = f".{name}".replace(f".{ours}.", f".{theirs}.")[1:]
        writer.add_tensor(name, gguf.quantize(data, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def embedding(gpu: Device, count: int) -> Problem:
    """MiniLM on that many tokens. Within the tolerance, the cosine is at least 0.9999."""
    embedder = Embedder(gpu, source := _open(MINILM, "bert"))
    if not 2 <= count <= embedder.most_tokens:
        raise InputError(f"MiniLM takes from 2 to {embedder.most_tokens} tokens, not {count}")
    tokens = embedder.tokens(TEXT * (count // 16 + 1))
    tokens = [*tokens[: count - 1], tokens[-1]]
    shape = source.count("num_hidden_layers"), source.count("num_attention_heads")
    answer = networks.bert_states(fp32_weights(source), tokens, *shape).mean(0)
    program, tolerance = Program(embedder.embedding(tokens)), (2 * (1 - _LEAST_COSINE) / 384) ** 0.5
    macs = sum(multiply_adds(x) for x in program._nodes if x.op in ("matmul", "attention"))
    return Problem(
        name="minilm",
        size=str(count),
        inputs=(),
        solve=lambda: program.run()[0],
        model=lambda: answer / np.linalg.norm(answer),
        check=Check(tolerance),
        peak="MACs",
        work=macs,
    )


def _gpt2(gpu: Device, kind: str | None) -> tuple[Generator, Callable[[list[int]], np.ndarray]]:
    source = _open(DISTILGPT2, "gpt2")
    if kind:
        name = f"gguf-{digest(source.folder, kind, sources_hash(Path(__file__)))}"
        folder = cached(name, lambda draft: write_gguf(source, kind, draft / "model.gguf"))
        source = open_model(folder, "gpt2")
    shape = {"layers": source.count("n_layer"), "heads": source.count("n_head")}
    return Generator(gpu, source), partial(networks.gpt2_logits, fp32_weights(source), **shape)


def token(kind: str | None, gpu: Device, before: int) -> Problem:
    """One step of DistilGPT2 with that many tokens in its cache, from a GGUF file of ``kind``."""
    generator, logits_of = _gpt2(gpu, kind)
    tokens = generator.tokens(TEXT * (before // 16 + 1))[: before + 1]
    Program(generator.states(gpu.asarray(tokens[:-1], np.int32), 0)).run()
    logits = generator.logits(gpu.asarray(tokens[-1:], np.int32), before)
    program = Program(logits, logits.argmax())
    return Problem(
        name="gpt2 token",
        size=str(before),
        inputs=(),
        solve=lambda: program.run()[0],
        model=lambda: logits_of(tokens)[None],
        check=Check(relative=2e-3, floor=0),
        work=generator.least_bytes(before + 1),
    )


def text(gpu: Device, prompts: int, count: int) -> Problem:
    """Greedy tokens after each of some prompts. All must be those of FP32."""
    generator, logits_of = _gpt2(gpu, None)
    starts, answer, moved = [generator.tokens(prompt) for prompt in PROMPTS[:prompts]], [], 0
    for tokens in map(list, starts):
        for _ in range(count):
            moved += generator.least_bytes(len(tokens))
            tokens.append(int(logits_of(tokens).argmax()))
            answer.append(tokens[-1])

    return Problem(
        name="gpt2 text",
        size=size_text(prompts, count),
        inputs=(),
        solve=lambda: np.array([step.token for x in starts for step in generator.steps(x, count)]),
        model=lambda: answer,
        work=moved,
    )
