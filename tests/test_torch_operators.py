"""The lowering of ATen's operators, against PyTorch.

Each formula would cost a run of the compiler. So here NumPy's model of each node stands in for its
kernel; ``test_torch.py`` holds kernels against that model. WARPLOOM_KERNELS=1 runs the kernels.
"""

import os

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from warploom.graph import Program, lowering
from warploom.graph.reference import elements, expected
from warploom.torch import backend
from warploom.torch.decompositions import decompositions
from warploom.torch.lowering import KNOWN

aten, F = torch.ops.aten, functional
pytestmark = pytest.mark.filterwarnings("error:PyTorch ran")


def run_the_models(program):
    memory = program._device._memory

    def contents(buffer):
        return memory.download(program._address(buffer), buffer.nbytes).view(buffer.dtype)

    with np.errstate(all="ignore"):
        for node in program._nodes:
            for ref, answer in zip(node.outputs, expected(node, contents), strict=True):
                after = contents(ref.buffer).copy()
                elements(after, ref)[...] = answer.value
                memory.upload(program._address(ref.buffer), after.view(np.uint8))
    return list(program._arrays.values())


@pytest.fixture
def compiled(emu, monkeypatch):
    if not os.environ.get("WARPLOOM_KERNELS"):
        monkeypatch.setattr(lowering, "launches", lambda *_: [])
        monkeypatch.setattr(Program, "run", run_the_models)
    torch.manual_seed(0)
    torch.compiler.reset()
    return lambda f, **options: torch.compile(f, backend=backend, options=options or None)


@pytest.fixture
def check(compiled):
    """Holds a dictionary of results against PyTorch's, and also the gradients of a random sum."""

    def check(function, *args, error=1e-5, **options):
        wanted, got = function(*args), compiled(function, **options)(*args)
        torch.testing.assert_close(got, wanted, atol=error, rtol=error, equal_nan=True)
        if leaves := [x for x in args if x.requires_grad]:
            weights = [torch.randn_like(x) for x in wanted.values()]
            ours, theirs = (
                torch.autograd.grad([*y.values()], leaves, weights) for y in (got, wanted)
            )
            torch.testing.assert_close(ours, theirs, atol=10 * error, rtol=error)

    return check


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def test_core_aten_is_covered_but_for_complex_numbers():
    names = (name.partition("::") for name in torch._C._dispatch_get_all_op_names())
    pairs = (name.partition(".") for space, _, name in names if space == "aten")
    overloads = (getattr(getattr(aten, name), kind or "default") for name, _, kind in pairs)
    core = [op for op in overloads if torch.Tag.core in op.tags]
    assert len({op.overloadpacket for op in core}) == 164
    # PyTorch makes an operation in place into its functional twin.
    own = [op for op in core if op.overloadpacket.__name__.removesuffix("_") not in KNOWN]
    assert sorted(str(op) for op in own if op not in decompositions()) == [
        "aten._fft_c2r.default",
        "aten._fft_r2c.default",
    ]


def test_pointwise(check):
    unary = """abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor isinf isnan
        log log10 log1p log2 logical_not neg reciprocal relu round rsqrt sigmoid sign sin sinh sqrt
        tan tanh trunc"""
    binary = (
        "add sub mul div atan2 eq ne lt le gt ge fmod remainder maximum minimum pow logical_xor"
    )

    def function(x, y, n):
        return {
            **{name: getattr(torch, name)(x) for name in unary.split()},
            **{name: getattr(torch, name)(x, y) for name in binary.split()},
            "integers": [n & 6, n | n.T, ~n ^ 3, n % 4, n // -3, n << 2, n >> 1, n**3, n / 2],
            "rounded": [n.div(-3, rounding_mode="trunc"), x.round(decimals=1), x.clamp(y, y + 1)],
            "layers": [F.gelu(y), F.gelu(y, approximate="tanh"), F.silu(y), F.elu(y), F.relu6(x)],
            "narrow": [x.half() * 3, (y.bfloat16() + 1).double(), n.to(torch.uint8) + 200],
        }

    x = torch.tensor([-2.5, -0.43, 0.0, 0.5, 1.72, torch.nan, torch.inf])
    check(function, x, torch.tensor([[0.5], [-3.0]]), torch.arange(-4, 5).view(3, 3))


def test_views_and_their_gradients(check):
    def function(x):
        y = x * 2
        y[:, ::2] = x[:, 1:3]
        return {
            "assigned": y,
            "flip": x.flip(0, 2),
            "diagonal": (x + 1).diagonal(-1, 1, 2),
            "strided": (x + 2).permute(2, 0, 1)[1:].as_strided((3, 4), (7, 2), 3),
            "unfold": x.unfold(2, 3, 2) + 3,
            "repeat": x.repeat(2, 1, 2, 3),
            "cat": torch.cat([*x.unbind(2), x[..., 0]], 1),
            "roll": x.roll(2, 1).mT.reshape(-1),
            **{mode: F.pad(x, (2, 1), mode) for mode in ("reflect", "replicate", "circular")},
            "cut": F.pad(x, (-1, 2, 1, -2), value=3),
        }

    check(function, *leaves((2, 4, 5)))


def test_reductions_scans_and_sorting(check):
    def function(x, n):
        return {
            "sums": [x.sum((0, 2)), x.mean(1, True), n.prod(1), x.var(2), x.norm(), (n > 2).any(0)],
            "extremes": [*x.max(1), *n.min(0, True), x.max(), x.argmin(), x.amin((0, 1))],
            "scans": [x.cumsum(1), n.cumsum(0), (n > 1).cumsum(1), x.cumprod(2)],
            "sorted": [*x.log().sort(stable=True), *n.sort(stable=True, dim=0, descending=True)],
            "topk": [*x.topk(3, 1), *x.topk(2, largest=False)],
            "softmax": [x.softmax(0), x.softmax(-1), x.double().log_softmax(1)],
            "distances": [torch.cdist(x, x[:, :2], 1), F.pdist(x[0])],
        }

    check(function, torch.randn(2, 5, 7), torch.randint(4, (6, 3)))


def test_gathers_and_scatters(check):
    def function(x, n, ids):
        y, mask = x.clone(), x > 0
        y[mask] = 0
        y[:, ids[:2]] = x[:, :2]
        ways = [
            (how, own) for how in ("sum", "mean", "prod", "amax", "amin") for own in (False, True)
        ]
        return {
            "assigned": y,
            "taken": [x.gather(1, n), x.index_select(1, ids), x[n, -n], F.embedding(n, x)],
            "added": [x.scatter_add(0, n, x), x.half().index_add(1, ids, x[:, :4].half().floor())],
            "reduced": [x.scatter_reduce(0, n, x, how, include_self=own) for how, own in ways],
            "masked": x.masked_scatter(mask, x.T.contiguous()),
        }

    ids = torch.tensor([4, 1, 1, 0])
    check(function, torch.randn(4, 5), torch.randint(4, (3, 2)), ids, error=2e-3)


def test_shapes_that_the_data_decide(compiled):
    def function(x):
        y = x.clone()
        y[x > 0] = x[x > 0] * 2
        return x.nonzero(), x[x[:, 0] > 0].sum(0), x.masked_select(x < 0), y

    ours = compiled(function)
    for x in (torch.randn(5, 3).round(), torch.randn(5, 3), torch.zeros(5, 3)):
        torch.testing.assert_close(ours(x), function(x))


@pytest.mark.parametrize(("precision", "error"), [("float32", 1e-5), ("mixed", 4e-3)])
def test_convolutions_and_their_gradients(check, precision, error):
    def function(x, w, bias):
        odd = {"stride": (2, 1), "padding": (1, 3), "dilation": (1, 2), "groups": 2}
        w = w / 8
        return {
            "grouped": F.conv2d(x, w, bias, **odd),
            "few channels": F.conv2d(x[:, :3], w[:5, :3], stride=2, padding=2),
            "depthwise": F.conv2d(x, w[:, :1], padding=1, groups=8),
            "transposed": F.conv_transpose2d(x, w, bias, output_padding=(1, 0), **odd),
            "line": F.conv1d(x[:, :4, 0], w[..., 0], stride=3),
            "volume": F.conv3d(x.view(2, 2, 4, 6, 7), w.view(8, 2, 2, 3, 2), padding=1),
        }

    check(function, *leaves((2, 8, 6, 7), (8, 4, 3, 2), 8), error=error, precision=precision)


def test_pooling_resampling_and_their_gradients(check):
    def function(x):
        return {
            "max": F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
            "wide max": F.max_pool3d(x, (2, 3, 2), 1, (1, 0, 1), (1, 2, 1)),
            "average": F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
            "counted": F.avg_pool3d(x, (2, 3, 2), 2, 1, ceil_mode=True),
            "adaptive": F.adaptive_avg_pool2d(x, (4, 3)),
            "even": F.adaptive_avg_pool3d(x, (1, 3, 7)),
            "adaptive max": F.adaptive_max_pool2d(x, (4, 3)),
            "nearest": F.interpolate(x, scale_factor=2),
            "bilinear": F.interpolate(x, (4, 9), mode="bilinear"),
        }

    check(function, *leaves((2, 3, 6, 7)))


def test_decomposed_layers_and_their_gradients(check):
    def function(x, w, gain, ids, offsets):
        return {
            "bilinear": F.bilinear(x, x, w),
            "weight norm": torch._weight_norm(x, gain),
            **{p: torch.cdist(x, w[0], p) for p in (2, torch.inf)},
            **{how: F.embedding_bag(ids, x, offsets, mode=how) for how in ("sum", "mean", "max")},
        }

    ids, offsets = torch.tensor([4, 1, 1, 0]), torch.tensor([0, 1, 1])
    check(function, *leaves((5, 3), (2, 3, 3), (5, 1)), ids, offsets, precision="float32")


def test_a_compiled_optimizer(compiled):
    ours, theirs = leaves(5)[0], torch.zeros(5, requires_grad=True)
    theirs.data.copy_(ours)
    steps = compiled(torch.optim.AdamW([ours], 0.1).step), torch.optim.AdamW([theirs], 0.1).step
    ours.grad = theirs.grad = torch.randn(5)
    with pytest.warns(UserWarning, match="graph_break"):  # PyTorch has one around each step.
        _ = [step() for step in steps * 2]
    torch.testing.assert_close(ours, theirs)


def test_sampling_and_patches(check):
    def function(x, grid):
        sampled = F.grid_sample(x, grid, align_corners=False)
        return {"sampled": sampled, "folded": F.fold(F.unfold(x, 2), (4, 5), 2)}

    check(function, torch.randn(1, 2, 4, 5), torch.randn(1, 3, 3, 2))


def test_attention_norms_and_their_gradients(check):
    def function(q, k, gain, mask):
        attend = F.scaled_dot_product_attention
        return {
            "causal": attend(q, q, q, is_causal=True),
            "grouped": attend(q, k, k, is_causal=True, enable_gqa=True, scale=0.3),
            "masked": attend(q[:, :2], k, k, mask),
            "layer": F.layer_norm(q, [6], gain, gain) + F.layer_norm(q, [3, 6]),
            "group": F.group_norm(q, 2, gain[:4]),
            "batch": F.batch_norm(q, None, None, gain[:4], training=True),
        }

    mask = torch.ones(3, 5, dtype=torch.bool).tril(-1)  # Its first query sees nothing.
    check(function, *leaves((2, 4, 3, 6), (2, 2, 5, 6), 6), mask, precision="float32")


def test_random_numbers(compiled):
    def function(x):
        uniform = torch.rand(2, 10000), torch.rand_like(x), torch.randint(3, 9, x.shape)
        return *uniform, torch.randn_like(x), F.dropout(x, 0.25), torch.randperm(20)

    draw, x = compiled(function), torch.ones(10000)
    torch.manual_seed(1)
    pair, third, dice, normal, dropped, order = first = draw(x)
    # Each bound is five standard deviations.
    assert abs(pair.mean(1) - 0.5).max() < 0.015
    assert abs(torch.corrcoef(torch.vstack([pair, third, normal])) - torch.eye(4)).max() < 0.05
    assert abs(dice.bincount()[3:] - 10000 / 6).max() < 190
    assert abs(normal.mean()) < 0.05
    assert abs(normal.std() - 1) < 0.036
    assert abs((dropped == 0).float().mean() - 0.25) < 0.022
    torch.testing.assert_close(dropped.unique(), torch.tensor([0, 4 / 3]))
    assert sorted(order.tolist()) == [*range(20)] != order.tolist()
    assert not any(map(torch.equal, first, draw(x)))
    torch.manual_seed(1)
    assert all(map(torch.equal, first, draw(x)))


@torch.no_grad()
def test_layers_for_which_the_cpu_has_kernels_of_its_own(compiled):
    x = torch.randn(2, 3, 8)
    for net in (nn.LSTM(8, 4), nn.GRU(8, 4), nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)):
        got = compiled(net.eval(), precision="float32")(x)
        torch.testing.assert_close(got, net(x), atol=1e-5, rtol=0)


@torch.no_grad()
def test_batch_norm_keeps_its_running_statistics(compiled):
    ours, theirs, x = nn.BatchNorm2d(3), nn.BatchNorm2d(3), torch.randn(2, 3, 4, 4)
    for training in (True, False):
        torch.testing.assert_close(compiled(ours.train(training))(x), theirs.train(training)(x))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
