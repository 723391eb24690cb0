"""Whole models as benchmarks, each checked against plain FP32 on the same weights."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from warploom.arch.errors import InputError
from warploom.arch.hashing import digest, sources_hash
from warploom.bench import model_files
from warploom.bench.baselines import BaselineAbsent
from warploom.bench.model_files import fp32_weights, write_gguf
from warploom.bench.problem import Check, Problem, size_text
from warploom.external.build_cache import cached
from warploom.graph import Program
from warploom.graph.lowering import multiply_adds
from warploom.graph.models import Embedder, Generator
from warploom.graph.models.bert import MINILM
from warploom.graph.models.checkpoint import DECODERS, Checkpoint
from warploom.graph.models.folders import open_model
from warploom.graph.models.gpt2 import DISTILGPT2
from warploom.refmodels import networks
from warploom.runtime import Device

_NAMES = {"gpt2": DISTILGPT2, "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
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


def _open(name: str, *architectures: str) -> Checkpoint:
    try:
        return open_model(name, *architectures)
    except InputError as error:
        raise BaselineAbsent(str(error)) from None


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


def _generator(
    gpu: Device, model: str, kind: str | None
) -> tuple[Generator, Callable[[list[int]], np.ndarray]]:
    source = _open(_NAMES[model], *DECODERS)
    if kind:
        name = f"gguf-{digest(source.folder, kind, sources_hash(Path(model_files.__file__)))}"
        folder = cached(name, lambda draft: write_gguf(source, kind, draft / "model.gguf"))
        source = open_model(folder, *DECODERS)
    if model == "gpt2":
        network = partial(
            networks.gpt2_logits, layers=source.count("n_layer"), heads=source.count("n_head")
        )
    else:
        size = source.count("hidden_size") // source.count("num_attention_heads")
        network = partial(
            networks.llama_logits,
            layers=source.count("num_hidden_layers"),
            frequencies=source.settings["rope_theta"] ** -(np.arange(0, size, 2) / size),
            epsilon=source.settings["rms_norm_eps"],
        )
    return Generator(gpu, source), partial(network, fp32_weights(source))


def token(model: str, kind: str | None, gpu: Device, before: int) -> Problem:
    """One step of a model with that many tokens in its cache, from a GGUF file of ``kind``."""
    generator, logits_of = _generator(gpu, model, kind)
    tokens = generator.tokens(TEXT * (before // 16 + 1))[: before + 1]
    Program(generator.states(gpu.asarray(tokens[:-1], np.int32), 0)).run()
    logits = generator.logits(gpu.asarray(tokens[-1:], np.int32), before)
    program = Program(logits, logits.argmax())
    return Problem(
        name=f"{model} token",
        size=str(before),
        inputs=(),
        solve=lambda: program.run()[0],
        model=lambda: logits_of(tokens)[None],
        check=Check(relative=2e-3, floor=0),
        work=generator.least_bytes(before + 1),
    )


def text(model: str, gpu: Device, prompts: int, count: int) -> Problem:
    """Greedy tokens after each of some prompts. All must be those of FP32."""
    generator, logits_of = _generator(gpu, model, None)
    starts, answer, moved = [generator.tokens(prompt) for prompt in PROMPTS[:prompts]], [], 0
    for tokens in map(list, starts):
        for _ in range(count):
            moved += generator.least_bytes(len(tokens))
            tokens.append(int(logits_of(tokens).argmax()))
            answer.append(tokens[-1])
            if tokens[-1] in generator._decoding.ends:
                break

    return Problem(
        name=f"{model} text",
        size=size_text(prompts, count),
        inputs=(),
        solve=lambda: np.array([step.token for x in starts for step in generator.steps(x, count)]),
        model=lambda: answer,
        work=moved,
    )
