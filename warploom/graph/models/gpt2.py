"""GPT-2: learned positions, layer norm, and a bias after every product."""

import numpy as np

from warploom.graph.builder import Graph, Tensor
from warploom.graph.models.blocks import Linear, Norm, attend
from warploom.graph.models.checkpoint import Checkpoint
from warploom.graph.models.decoder import Decoder, words_and_head
from warploom.graph.program import Program
from warploom.ops.gguf_blocks import BLOCKS
from warploom.runtime import Device

DISTILGPT2 = "distilbert/distilgpt2"


class _Layer:
    def __init__(self, device: Device, source: Checkpoint, number: int, epsilon: float) -> None:
        name, width = f"h.{number}", source.count("n_embd")
        inner, self.heads = source.count("n_inner", 4 * width), source.heads("n_head", width)
        self.activation = source.activation("activation_function", "gelu_new")
        self.scale = (width // self.heads) ** -0.5
        if not source.settings.get("scale_attn_weights", True):
            self.scale = 1.0
        if source.settings.get("scale_attn_by_inverse_layer_idx"):
            self.scale /= number + 1
        self.project = Linear(device, source, width, {f"{name}.attn.c_attn": 3 * width})
        self.mix = Linear(device, source, width, {f"{name}.attn.c_proj": width})
        self.up = Linear(device, source, width, {f"{name}.mlp.c_fc": inner})
        self.down = Linear(device, source, inner, {f"{name}.mlp.c_proj": width})
        self.first_norm, self.second_norm = (
            Norm(device, source, f"{name}.ln_{n}", width, epsilon) for n in (1, 2)
        )
        self.nbytes = sum(x.nbytes for x in (self.project, self.mix, self.up, self.down))

    def __call__(self, x: Tensor, seen: Tensor, start: int) -> Tensor:
        width, normal = x.shape[1], self.first_norm(x)
        seen[start:] = self.project(normal, np.s_[width:])
        queries = self.project(normal, np.s_[:width])
        keys, values = seen[:, :width], seen[:, width:]
        x = self.mix(attend(queries, keys, values, self.heads, self.scale, True)) + x
        return self.down(self.up(self.second_norm(x)).activate(self.activation)) + x


def load_gpt2(device: Device, source: Checkpoint) -> Decoder:
    """Put its weights on the device."""
    width, epsilon = source.count("n_embd"), source.epsilon("layer_norm_epsilon", 1e-5)
    words, head = words_and_head(device, source, "wte", width, usually_tied=True)
    places = source.count("n_positions"), width
    positions = device.asarray(source.tensor("wpe.weight", places, np.float32))
    if positions.dtype in BLOCKS:
        (positions,) = Program(Graph(device).input(positions)._gather(None, np.dtype("f4"))).run()
    layers = [_Layer(device, source, n, epsilon) for n in range(source.count("n_layer"))]
    return Decoder(
        words=words,
        positions=positions,
        norm=Norm(device, source, "ln_f", width, epsilon),
        layers=layers,
        caches=[device.empty((len(positions), 2 * width), np.float16) for _ in layers],
        head=head,
        limit=f"the model's {len(positions)} positions",
    )
