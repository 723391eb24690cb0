"""How PyTorch says, in simpler operators, those that have no lowering of their own."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, get_decompositions

from warploom.torch.operators import OPERATORS

aten = torch.ops.aten

# It has these, but leaves them out of its own way to core ATen.
_FURTHER = """_log_softmax native_layer_norm_backward native_group_norm native_batch_norm
    _native_batch_norm_legit _native_batch_norm_legit_functional _batch_norm_no_update
    _batch_norm_with_update_functional batch_norm_backward hardtanh leaky_relu elu grid_sampler_2d
    upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d upsample_bilinear2d upsample_bicubic2d
    upsample_trilinear3d linalg_vector_norm logsumexp dist
    addmv diag bucketize tril_indices triu_indices narrow_copy permute_copy view_copy unbind_copy
    as_strided_copy _euclidean_dist"""


def _norms(differences: Tensor, p: float) -> Tensor:
    return torch.linalg.vector_norm(differences, p, -1)


def _cdist(x: Tensor, y: Tensor, p: float, _: int | None) -> Tensor:
    return _norms(x.unsqueeze(-2) - y.unsqueeze(-3), p)


def _cdist_backward(gradient: Tensor, x: Tensor, y: Tensor, p: float, norms: Tensor) -> Tensor:
    differences = x.unsqueeze(-2) - y.unsqueeze(-3)
    shares = differences.abs() / norms.unsqueeze(-1)
    slopes = shares == 1 if p == math.inf else shares ** (p - 1)
    slopes = torch.where((differences != 0) & (p > 0), differences.sign() * slopes, 0)
    return (gradient.unsqueeze(-1) * slopes).sum(-2)


def _pdist(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return _norms(x[first] - x[second], p)


def _trilinear(*args: Any) -> Tensor:  # noqa: ANN401
    """What ``nn.Bilinear`` and its gradients are made of."""
    factors = list(args[:3])
    for n, new_axes in enumerate(args[3:6]):
        for axis in sorted(new_axes):
            factors[n] = factors[n].unsqueeze(axis)
    product = factors[0] * factors[1] * factors[2]
    return product.sum(args[6]) if args[6] else product


def _adaptive_max_pool(x: Tensor, results: Sequence[int]) -> Sequence[Tensor]:
    """A short window repeats its last pixel, so that all have as many taps."""
    rank, pixels = len(results), torch.zeros((), dtype=torch.long)
    for axis, (size, count) in enumerate(zip(x.shape[-rank:], results, strict=True)):
        starts = torch.arange(count)[:, None] * size
        taps = torch.arange((size + count - 1) // count + (size % count != 0))
        along = torch.minimum(starts // count + taps, (starts + size - 1) // count)
        pixels = pixels * size + along.view(count, *[1] * (rank - 1), -1, *[1] * (rank - 1 - axis))
    pixels = pixels.flatten(rank)
    seen = x.flatten(-rank)[..., pixels]
    largest, tap = seen.max(-1)
    return largest, pixels.expand_as(seen).gather(-1, tap.unsqueeze(-1)).squeeze(-1)


def _embedding_bag_backward(
    gradient: Tensor,
    ids: Tensor,
    offsets: Tensor,
    _: Tensor,
    sizes: Tensor,
    winners: Tensor,
    rows: int,
    by_frequency: bool,
    mode: int,
    sparse: bool,
    weights: Tensor | None,
    padding: int = -1,
) -> Tensor:
    if by_frequency or sparse:
        return NotImplemented
    (bags, width), how = gradient.shape, ("sum", "mean", "max")[mode]
    sums = gradient.new_zeros((rows, width))
    if how == "max":
        return sums.scatter_add(0, winners.long(), gradient * (sizes[:bags, None] > 0))
    gradient = gradient / sizes[:bags, None].clamp(min=1) if how == "mean" else gradient
    bag = (offsets <= torch.arange(ids.shape[0])[:, None]).sum(1) - 1
    each = gradient[bag.clamp(max=bags - 1)] * ((ids != padding) & (bag < bags))[:, None]
    return sums.index_add(0, ids, each if weights is None else each * weights[:, None])


def _weight_norm_backward(
    gradient: Tensor, direction: Tensor, gain: Tensor, norms: Tensor, dim: int
) -> Sequence[Tensor]:
    unit = direction / norms
    of_gain = (gradient * unit).sum_to_size(gain.shape)
    return gain / norms * (gradient - unit * of_gain), of_gain


def _replication_backward(gradient: Tensor, x: Tensor, padding: Sequence[int]) -> Tensor:
    for axis, before in zip(range(x.ndim - 1, -1, -1), padding[::2], strict=False):
        source = (torch.arange(gradient.shape[axis]) - before).clamp(0, x.shape[axis] - 1)
        sums = gradient.new_zeros((*gradient.shape[:axis], *x.shape[axis:]))
        gradient = sums.index_add(axis, source, gradient)
    return gradient


def _attention_backward(
    gradient: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    _: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Sequence[Tensor]:
    """The weights are computed again, so that the forward pass need not store them."""
    factor: float = q.shape[-1] ** -0.5 if scale is None else scale
    sharing = q.shape[1] // k.shape[1]
    k, v = (x.unsqueeze(2).expand(-1, -1, sharing, -1, -1).flatten(1, 2) for x in (k, v))
    scores = q @ k.mT * factor
    if attn_mask is not None:
        scores = scores + attn_mask
    if is_causal:
        hidden = torch.arange(k.shape[2]) > torch.arange(q.shape[2])[:, None]
        scores = scores.masked_fill(hidden, -math.inf)
    weights = scores.softmax(-1)
    if attn_mask is not None:
        weights = weights.masked_fill(attn_mask.amax(-1, keepdim=True) == -math.inf, 0)
    of_scores = weights * (gradient @ v.mT - (gradient * out).sum(-1, keepdim=True)) * factor
    of_k, of_v = of_scores.mT @ q, weights.mT @ gradient
    if sharing > 1:
        of_k, of_v = (x.unflatten(1, (-1, sharing)).sum(2) for x in (of_k, of_v))
    return of_scores @ k, of_k, of_v


@cache
def decompositions() -> dict[Any, Any]:
    """For each overload, a function that takes its arguments."""
    further = get_decompositions([getattr(aten, name) for name in _FURTHER.split()])
    table: dict[Any, Any] = {**dict(core_aten_decompositions().items()), **further}
    return {op: how for op, how in table.items() if op.overloadpacket.__name__ not in OPERATORS} | {
        aten.replication_pad1d_backward.default: _replication_backward,
        aten.replication_pad2d_backward.default: _replication_backward,
        aten.replication_pad3d_backward.default: _replication_backward,
        aten._cdist_forward.default: _cdist,
        aten._cdist_backward.default: _cdist_backward,
        aten._trilinear.default: _trilinear,
        aten.adaptive_max_pool2d.default: _adaptive_max_pool,
        aten.adaptive_max_pool3d.default: _adaptive_max_pool,
        aten._embedding_bag_backward.default: _embedding_bag_backward,
        aten._weight_norm_interface_backward.default: _weight_norm_backward,
        aten._pdist_forward.default: _pdist,
        aten._scaled_dot_product_flash_attention_for_cpu_backward.default: _attention_backward,
    }
