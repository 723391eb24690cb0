"""Convolution and pooling in two dimensions."""

from collections.abc import Sequence

from warploom.arch.errors import InputError
from warploom.graph.nodes import Ref
from warploom.ops.general import terms
from warploom.ops.general.functions import call
from warploom.ops.general.terms import SINGLE, Shape, Term, cast
from warploom.ops.layout import Layout
from warploom.torch.builder import Builder, read

Pair = Sequence[int]

_LEAST_CHANNELS = 4  # Of a group, for the tensor core: a depthwise convolution would leave it idle.


def pair(values: int | Pair) -> tuple[int, int]:
    """For the height and for the width."""
    return (values, values) if isinstance(values, int) else (values[0], values[-1])


def padded(x: Term, before: Pair, shape: Pair, fill: float) -> Term:
    """The last axes, with ``fill`` before them and then up to ``shape``."""
    for axis, start, size in zip(range(x.ndim - len(shape), x.ndim), before, shape, strict=True):
        if (start, size) != (0, x.shape[axis]):
            around = Term(
                (*x.shape[:axis], size, *x.shape[axis + 1 :]), terms.scalar(fill, x.dtype).formula
            )
            x = terms.placed(x, axis, start, around)
    return x


def _reach(out: Shape, size: Pair, stride: Pair, dilation: Pair) -> list[int]:
    return [(out[n] - 1) * stride[n] + (size[n] - 1) * dilation[n] + 1 for n in (-2, -1)]


def windows(
    x: Term, out: Shape, size: Pair, stride: Pair, padding: Pair, dilation: Pair, fill: float
) -> Term:
    """For each position of ``out``, its window: two more axes."""
    x, y = padded(x, padding, _reach(out, size, stride, dilation), fill), x.ndim - 2
    moves = [{n: 1} for n in range(y)] + [
        {y + n: by[n]} for by in (stride, dilation) for n in (0, 1)
    ]
    return terms.remapped(x, (*x.shape[:y], *out[-2:], *size), moves)


def _split(term: Term, axis: int, groups: int) -> Term:
    size = term.shape[axis] // groups
    moves = [{n: 1} for n in range(term.ndim)]
    moves.insert(axis, {axis: size})
    return terms.remapped(term, (*term.shape[:axis], groups, size, *term.shape[axis + 1 :]), moves)


def convolution(
    b: Builder,
    out: Shape,
    x: Term,
    w: Term,
    bias: Term | None,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    transposed: bool,
    _: Pair,
    groups: int,
) -> Term:
    """``aten.convolution``."""
    if transposed or x.ndim != 4:
        raise InputError("only a plain convolution in two dimensions can be lowered")
    stride, padding, dilation = map(pair, (stride, padding, dilation))
    if b.on_the_array(x.dtype) and x.size and (groups == 1 or w.shape[1] >= _LEAST_CHANNELS):
        sums = _implicit_gemm(b, out, x, w, stride, padding, dilation, groups)
    else:
        wide = terms.widened(x.dtype)
        seen = _split(
            windows(b.settled(x), out, w.shape[2:], stride, padding, dilation, 0), 1, groups
        )
        seen = terms.with_axis(terms.permuted(seen, [0, 1, 3, 4, 2, 5, 6]), 2)
        taps = terms.with_axis(terms.with_axis(_split(b.settled(w), 0, groups), 2), 2)
        each = call("multiply", cast(seen, wide), cast(taps, wide))
        sums = read(Ref(b.store(terms.reduced("sum", each, [5, 6, 7])).buffer, Layout(out)))
    if bias is None:
        return sums
    return call("add", sums, cast(terms.with_axis(terms.with_axis(bias, 1), 1), sums.dtype))


def _implicit_gemm(
    b: Builder,
    out: Shape,
    x: Term,
    w: Term,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    groups: int,
) -> Term:
    """No matrix of patches is stored: strides show each tap's pixels as a matrix in the image.

    The image is padded and has its channels last, so the taps of one row of the filter follow each
    other, and are one product. Each product adds to the sums of those before it.
    """
    (images, filters, rows, columns), (_, depth, tall, wide) = out, w.shape
    height, width = _reach(out, (tall, wide), stride, dilation)
    image = b.operand(terms.permuted(padded(x, padding, (height, width), 0), [0, 2, 3, 1])).buffer
    weights = b.operand(terms.permuted(w, [2, 3, 1, 0])).buffer
    pixel, own = depth * groups, filters // groups
    at_once = wide if groups == 1 and dilation[1] == 1 else 1
    # With a stride of 1 all rows make one matrix, at the price of some results between them.
    pitch, lines = (width, 1) if tuple(stride) == (1, 1) else (columns, rows)
    m = columns if lines == rows else (rows - 1) * pitch + columns
    batch, k = (images, groups, lines), at_once * depth
    a_strides = height * width * pixel, depth, stride[0] * width * pixel, stride[1] * pixel, 1
    d_layout = Layout((*batch, m, own), (lines * m * filters, own, m * filters, filters, 1))
    sums: dict[str, Ref] = {}
    for top in range(tall):
        for left in range(0, wide, at_once):
            a = Layout(
                (*batch, m, k), a_strides, (top * dilation[0] * width + left * dilation[1]) * pixel
            )
            taps = Layout(
                (groups, 1, k, own), (own, 0, filters, 1), (top * wide + left) * depth * filters
            )
            d = Ref(Ref.new(d_layout.shape, SINGLE).buffer, d_layout)
            b.gemm(d, a=Ref(image, a), b=Ref(weights, taps), **sums)
            sums = {"c": d}
    return read(
        Ref(sums["c"].buffer, Layout(out, (lines * m * filters, 1, pitch * filters, filters)))
    )
