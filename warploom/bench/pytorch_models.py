"""Models through ``torch.compile`` as benchmarks, each checked against PyTorch on the CPU.

A measurement is of a second call, so the weights are on the device, but not the inputs.
"""

import copy
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from warploom.arch.errors import InputError
from warploom.bench.baselines import BaselineAbsent
from warploom.bench.models import TEXT
from warploom.bench.problem import EQUAL, Check, Problem
from warploom.graph.models.checkpoint import library
from warploom.runtime import Device
from warploom.torch.compiling import backend, rehearsing

RESNET, DINOV2 = "timm/resnet18.a1_in1k", "facebook/dinov2-small"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_LEAST_COSINE, _LOSS_TOLERANCE = 0.999, 0.01


class _Block(nn.Module):
    def __init__(self, given: int, width: int) -> None:
        super().__init__()
        stride = width // given
        self.conv1, self.bn1 = _convolution_and_norm(given, width, 3, stride)
        self.conv2, self.bn2 = _convolution_and_norm(width, width, 3, 1)
        shortcut = _convolution_and_norm(given, width, 1, stride) if stride > 1 else ()
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu()
        return (self.bn2(self.conv2(y)) + self.downsample(x)).relu()


def _convolution_and_norm(given: int, width: int, taps: int, stride: int) -> tuple[nn.Module, ...]:
    return nn.Conv2d(given, width, taps, stride, taps // 2, bias=False), nn.BatchNorm2d(width)


class ResNet18(nn.Module):
    """With the parameters' names of timm, which itself would need torchvision."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution_and_norm(3, 64, 7, 2)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(max(width // 2, 64), width), _Block(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, x: Tensor) -> Tensor:
        """The logits of each image."""
        x = functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


class Transformer(nn.Module):
    """A causal language model of two layers."""

    def __init__(self, words: int, length: int, width: int = 64) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(words, width), nn.Embedding(length, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 4 * width, 0, "gelu", batch_first=True)
            for _ in range(2)
        )
        self.head = nn.Linear(width, words)

    def forward(self, tokens: Tensor) -> Tensor:
        """The loss of predicting each token from those before it."""
        x = self.words(tokens[:, :-1]) + self.positions.weight
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device, x.dtype)
        for layer in self.layers:
            x = layer(x, mask, is_causal=True)
        return functional.cross_entropy(self.head(x).flatten(0, 1), tokens[:, 1:].flatten())


def _loaded(name: str, load: Callable[[], Any]) -> Any:  # noqa: ANN401
    try:
        return load()
    except (ImportError, InputError, OSError) as error:
        raise BaselineAbsent(f"cannot load {name}: {str(error).strip().splitlines()[0]}") from None


def _pretrained(kind: str, name: str) -> Any:  # noqa: ANN401
    return _loaded(name, lambda: getattr(import_module("transformers"), kind).from_pretrained(name))


def _picture(side: int) -> Tensor:
    """Coloured rings, with the range of a normalised photograph."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, side)] * 2, indexing="ij")
    return 1.5 * torch.stack([torch.sin(n * torch.hypot(x, y) + 3 * x) for n in (9, 14, 23)])[None]


def _multiply_adds(call: Callable[[], object]) -> int:
    """Of the products and convolutions, as PyTorch counts them with attention spelt out."""
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        with FlopCounterMode(display=False) as counter:
            call()
    return counter.get_total_flops() // 2


def _inference(
    name: str,
    size: int,
    net: nn.Module,
    inputs: dict[str, Tensor],
    judged: Callable[[Any], Tensor],
    precision: str | None = None,
) -> Problem:
    """``judged`` picks from the output what is compared: indices, or else a direction."""
    torch.compiler.reset()
    options: Any = {"precision": precision} if precision else None
    compiled = torch.compile(net.eval(), backend=backend, fullgraph=True, options=options)

    @torch.no_grad()
    def result(module: Callable[..., Any]) -> np.ndarray:
        x = judged(module(**inputs))
        return (x.double() / x.double().norm() if x.is_floating_point() else x).numpy()

    answer = result(net)
    with rehearsing():
        result(compiled)
    # If no element errs by more than this, the two directions have that cosine.
    tolerance = (2 * (1 - _LEAST_COSINE) / answer.size) ** 0.5
    return Problem(
        name=name,
        size=str(size),
        inputs=(),
        solve=lambda: result(compiled),
        model=lambda: answer,
        check=Check(tolerance) if answer.dtype.kind == "f" else EQUAL,
        peak="MACs",
        work=_multiply_adds(lambda: result(net)),
    )


def resnet18(gpu: Device, side: int) -> Problem:
    """One image. The top five classes must be PyTorch's, in order."""
    path = _loaded(
        RESNET, lambda: library("huggingface_hub").hf_hub_download(RESNET, "model.safetensors")
    )
    net = ResNet18()
    net.load_state_dict(import_module("safetensors.torch").load_file(path))
    return _inference("resnet18", side, net, {"x": _picture(side)}, lambda y: y.topk(5).indices)


def distilbert(gpu: Device, count: int) -> Problem:
    """That many tokens, of which the last quarter is padding. The last states are compared."""
    net = _pretrained("AutoModelForSequenceClassification", DISTILBERT)
    if not 3 <= count <= (most := net.config.max_position_embeddings):
        raise InputError(f"DistilBERT takes from 3 to {most} tokens, not {count}")
    words = _pretrained("AutoTokenizer", DISTILBERT)
    ids = words(TEXT * (count // 16 + 1), truncation=True, max_length=count - count // 4).input_ids
    tokens = torch.tensor([ids + [0] * (count - len(ids))])
    inputs = {"input_ids": tokens, "attention_mask": (tokens > 0).long()}
    net.config.output_hidden_states = True
    return _inference(
        "distilbert",
        count,
        net,
        inputs,
        lambda y: torch.cat([y.logits[0], y.hidden_states[-1][0, 0]]),
        "float16",
    )


def dinov2(gpu: Device, side: int) -> Problem:
    """One image. Its embedding is compared."""
    net, inputs = _pretrained("AutoModel", DINOV2), {"pixel_values": _picture(side)}
    if side < net.config.patch_size:
        raise InputError(f"DINOv2 takes at least {net.config.patch_size} pixels, not {side}")
    return _inference("dinov2", side, net, inputs, lambda y: y.pooler_output, "float16")


@torch.no_grad()
def _descend(weights: list[Tensor], gradients: list[Tensor]) -> None:
    for weight, gradient in zip(weights, gradients, strict=True):
        weight -= 0.2 * gradient


def training(gpu: Device, steps: int) -> Problem:
    """Gradient descent on 4 x 32 bytes of text. Each loss must be within 1% of PyTorch's."""
    torch.compiler.reset()
    with torch.random.fork_rng():
        torch.manual_seed(0)
        ours = Transformer(128, 32)
    theirs, tokens = copy.deepcopy(ours), torch.tensor([*TEXT.encode()[: 4 * 33]]).view(4, 33)
    compiled, descend = (
        torch.compile(x, backend=backend, fullgraph=True) for x in (ours, _descend)
    )

    def step(net: Any, descend: Callable[..., None]) -> float:  # noqa: ANN401
        loss, weights = net(tokens), [*net.parameters()]
        descend(weights, [*torch.autograd.grad(loss, weights)])
        return loss.item()

    step(compiled, descend)
    work = _multiply_adds(lambda: step(theirs, _descend))
    losses = np.array([step(theirs, _descend) for _ in range(steps)])
    return Problem(
        name="training",
        size=str(steps),
        inputs=(),
        solve=lambda: np.array([step(compiled, descend) for _ in range(steps)]),
        model=lambda: losses,
        check=Check(_LOSS_TOLERANCE * losses),
        peak="MACs",
        work=work * steps,
        repeatable=False,
    )
