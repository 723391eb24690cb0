"""Products, norms, softmax and attention, in the shapes that the graph's passes fuse."""

import math
from collections.abc import Sequence

import numpy as np

from warploom.graph.nodes import Ref
from warploom.ops.general import terms
from warploom.ops.general.terms import SINGLE, Term, cast, widened
from warploom.torch.builder import Builder, read
from warploom.torch.operators.pointwise import add, multiply
from warploom.torch.operators.reductions import moments, total
from warploom.torch.operators.table import OPERATORS, either, filled, of, operator

OPERATORS |= dict.fromkeys(("mm", "bmm"), lambda b, out, x, y: b.product(x, y))


@operator("addmm")
def _addmm(
    b: Builder, out: Term, c: Term, x: Term, y: Term, *, beta: float = 1, alpha: float = 1
) -> Term:
    sums = b.product(x, y)
    sums = sums if alpha == 1 else multiply(b, sums, sums, alpha)
    return add(b, out, sums, c, beta) if beta else sums


def _softmax(b: Builder, x: Term, axis: int, causal: bool = False) -> Term:
    if widened(x.dtype) == SINGLE and axis == x.ndim - 1:
        return read(b.by_rows("softmax", x, causal=causal))
    x = b.settled(x)
    weights = b.stored(of("exp", of("subtract", x, total(b, "max", x, [axis]))))
    return of("divide", weights, total(b, "sum", weights, [axis]))


OPERATORS["_softmax"] = lambda b, out, x, dim, _: (
    _softmax(b, x, dim % x.ndim) if x.ndim else of("exp", of("subtract", x, x))
)


@operator("native_layer_norm")
def _layer_norm(
    b: Builder,
    out: Term,
    x: Term,
    shape: Sequence[int],
    gain: Term | None,
    bias: Term | None,
    epsilon: float,
) -> list[Term]:
    first, width = x.ndim - len(shape), math.prod(shape)
    rows = read(b.packed(b.reshaped(cast(x, widened(x.dtype)), (*x.shape[:first], width))))
    variance, mean = moments(b, rows, [first])  # Mostly, only a backward pass needs these.
    scale = b.stored(of("rsqrt", of("add", variance, epsilon)))
    affine = [(op, row) for op, row in [("multiply", gain), ("add", bias)] if row]
    affine = [(op, cast(b.reshaped(row, [width]), rows.dtype)) for op, row in affine]
    if rows.dtype == SINGLE:
        ref = b.by_rows("normalise", rows, epsilon=epsilon)
        for op, row in affine if gain and bias else []:
            ref = b.node(op, Ref.new(ref.shape), {"a": ref, "b": b.packed(row)})
        normal, affine = read(ref), [] if gain and bias else affine
    else:
        normal = of("multiply", of("subtract", rows, mean), scale)
    for op, row in affine:
        normal = of(op, normal, row)
    kept = x.shape[:first] + (1,) * len(shape)
    return [b.reshaped(normal, x.shape), b.reshaped(mean, kept), b.reshaped(scale, kept)]


@operator("_native_batch_norm_legit_no_training")
def _batch_norm(
    b: Builder,
    out: Term,
    x: Term,
    gain: Term | None,
    bias: Term | None,
    mean: Term,
    variance: Term,
    _: float,
    epsilon: float,
) -> list[Term]:
    """A factor and a shift for each channel, which depend on weights alone."""
    factor = of("rsqrt", of("add", variance, epsilon))
    factor = b.stored(of("multiply", factor, gain) if gain else factor)
    shift = b.stored(of("subtract", bias or 0, of("multiply", factor, mean)))
    factor, shift = (b.reshaped(row, row.shape + (1,) * (x.ndim - 2)) for row in (factor, shift))
    nothing = filled((0,), 0, x.dtype)
    return [add(b, out, multiply(b, out, x, factor), shift), nothing, nothing]


@operator("_scaled_dot_product_flash_attention_for_cpu")
def _attention(
    b: Builder,
    out: Term,
    q: Term,
    k: Term,
    v: Term,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    attn_mask: Term | None = None,
    scale: float | None = None,
) -> list[Term]:
    """Despite its name, this is how ``scaled_dot_product_attention`` reaches a back end."""
    assert not dropout_p  # PyTorch then spells attention out.
    (batch, heads, queries, width), (_, groups, keys, _) = q.shape, k.shape
    shared = (batch, groups, heads // groups, keys)  # Several heads may share their keys.
    k, v = (
        b.reshaped(
            terms.broadcast(terms.with_axis(x, 2), (*shared, x.shape[3])),
            (batch, heads, keys, x.shape[3]),
        )
        for x in (k, v)
    )
    scores = b.product(q, terms.permuted(k, [0, 1, 3, 2]))
    scores = multiply(b, scores, scores, width**-0.5 if scale is None else scale)
    scores = add(b, scores, scores, attn_mask) if attn_mask else scores
    row, column = (terms.coordinate((queries, keys), axis) for axis in (0, 1))
    visible = either(of("less_equal", column, row), scores, -np.inf) if is_causal else scores
    if is_causal and queries == keys and scores.dtype == SINGLE:
        weights = _softmax(b, scores, 3, causal=True)
    else:
        weights = _softmax(b, visible, 3)
    mixed = b.product(weights if v.dtype == SINGLE else cast(weights, v.dtype), v)
    if attn_mask:  # A query that may see no key gives zeros.
        best = total(b, "max", attn_mask, [attn_mask.ndim - 1])
        mixed = either(of("equal", best, -np.inf), 0, mixed)
    most = total(b, "max", visible, [3])
    sums = total(b, "sum", of("exp", of("subtract", visible, most)), [3])
    return [mixed, b.reshaped(of("add", of("log", sums), most), q.shape[:3])]
