"""Convolution in up to three dimensions. Its transpose and its gradients are convolutions too.

In here an image is images x groups x channels x pixels, and weights are groups x filters x
channels x taps.
"""

import math
from collections.abc import Sequence

from warploom.graph.nodes import Ref
from warploom.ops.convolution import Window
from warploom.ops.general import terms
from warploom.ops.general.terms import SINGLE, Term, cast
from warploom.ops.layout import Layout
from warploom.torch.builder import Builder, read
from warploom.torch.operators.pooling import Sizes, reach, seen, windows_of
from warploom.torch.operators.table import filled, of, operator, with_size
from warploom.torch.operators.views import flipped, padded, split, spread

_LEAST_CHANNELS = 4  # Of a group, for the tensor core: a depthwise convolution would leave it idle.
_SHORT_RUN = 32  # In bytes. A copy of no more channels than these wastes most of each line.


def _swapped(x: Term, first: int, second: int) -> Term:
    return terms.permuted(x, [{first: second, second: first}.get(n, n) for n in range(x.ndim)])


def _merged(b: Builder, x: Term, axis: int) -> Term:
    """An axis and the next, as one."""
    return b.reshaped(
        x, (*x.shape[:axis], math.prod(x.shape[axis : axis + 2]), *x.shape[axis + 2 :])
    )


def _on_the_lanes(b: Builder, x: Term, w: Term, windows: Sequence[Window]) -> Term:
    rank = len(windows)
    patches = terms.with_axis(seen(b.settled(x), windows, 0), 2)
    w = b.settled(w)
    for _ in windows:
        w = terms.with_axis(w, 3)
    axes = [3, *range(4 + rank, 4 + 2 * rank)]
    return b.stored(terms.reduced("sum", of("multiply", patches, w), axes))


def _convolve(
    b: Builder, x: Term, w: Term, windows: Sequence[Window], bias: Term | None = None
) -> Term:
    """The result is an image like ``x``, before it is rounded."""
    images, groups, channels, filters = *x.shape[:3], w.shape[1]
    shape = (images, groups, filters, *(window.results for window in windows))
    dtype = b.array_format(x.dtype, convolution=True)
    if dtype is None or not x.size or (groups > 1 and min(channels, filters) < _LEAST_CHANNELS):
        sums = _on_the_lanes(b, x, w, windows)
        rows = bias and b.reshaped(bias, (groups, filters, *[1] * len(windows)))
        return of("add", sums, rows) if rows else sums

    depth, windows = math.prod(w.shape[2:]), [*[Window()] * (3 - len(windows)), *windows]
    while x.ndim < 6:
        x, w = terms.with_axis(x, 3), terms.with_axis(w, 3)
    channels += channels * dtype.itemsize % 4 // 2  # Rows in shared memory start at whole words.
    x = padded(terms.permuted(x, [0, 3, 4, 5, 1, 2]), [0], [channels], 0)
    w = padded(terms.permuted(w, [0, 3, 4, 5, 2, 1]), [0, 0], [channels, filters], 0)

    last = windows[-1]
    if groups == last.dilation == 1 < last.taps and channels * dtype.itemsize <= _SHORT_RUN:
        # With the padding stored, the taps of a row follow each other, and count as one.
        x = padded(x, [last.padding, 0, 0], [reach(last), 1, channels], 0)
        buffer, layout = b.operand(x, dtype, lambda at: at.strides == Layout(at.shape).strides)
        sizes = (*layout.shape[:3], reach(last) - last.taps + 1, 1, last.taps * channels)
        image = Ref(buffer, Layout(sizes, layout.strides, layout.offset))
        windows[-1] = last._replace(taps=1, padding=0)
    else:
        image = b.operand(x, dtype, lambda layout: layout.strides[-1] == 1)
    buffer, layout = b.operand(w, dtype, lambda at: at.strides == Layout(at.shape).strides)
    weights = Layout((groups, w.size // (groups * filters), filters), (), layout.offset)

    inputs = {"x": image, "w": Ref(buffer, weights)}
    inputs |= {"offset": b.packed(cast(bias, SINGLE))} if bias else {}
    sums = Ref.new((images * math.prod(shape[3:]), groups * filters))
    b.node("convolution", sums, inputs, windows=windows, depth=depth)
    pixels = b.reshaped(read(sums), (images, *shape[3:], groups, filters))
    return terms.permuted(pixels, [0, pixels.ndim - 2, pixels.ndim - 1, *range(1, pixels.ndim - 2)])


def _transposed(
    b: Builder, x: Term, w: Term, windows: Sequence[Window], sizes: Sizes, bias: Term | None = None
) -> Term:
    """From the result of a convolution with these windows back to an image of ``sizes``."""
    x, turned = b.settled(x), []
    for axis, (window, size) in enumerate(zip(windows, sizes, strict=True), 3):
        if window.stride > 1:
            length = (x.shape[axis] - 1) * window.stride + 1
            x = spread(
                x, axis, window.stride, 0, filled(with_size(x.shape, axis, length), 0, x.dtype)
            )
        padding = (window.taps - 1) * window.dilation - window.padding
        turned.append(Window(size, window.taps, 1, padding, window.dilation))
    return _convolve(b, x, flipped(_swapped(w, 1, 2), range(3, w.ndim)), turned, bias)


@operator("convolution")
def _convolution(
    b: Builder,
    out: Term,
    x: Term,
    w: Term,
    bias: Term | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    _: Sizes,
    groups: int,
) -> Term:
    windows = windows_of(
        (x if transposed else out).shape[2:], w.shape[2:], stride, padding, dilation
    )
    x, w = split(x, 1, groups), split(w, 0, groups)
    if transposed:
        return _merged(b, _transposed(b, x, w, windows, out.shape[2:], bias), 1)
    return _merged(b, _convolve(b, x, w, windows, bias), 1)


@operator("convolution_backward")
def _convolution_backward(
    b: Builder,
    out: Term,
    gradient: Term,
    x: Term,
    w: Term,
    _: Sizes | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    __: Sizes,
    groups: int,
    wanted: Sequence[bool],
) -> list[Term | None]:
    gradient = b.settled(gradient)
    of_bias = b.stored(terms.reduced("sum", gradient, [0, *range(2, x.ndim)]))
    results = (x if transposed else gradient).shape[2:]
    windows = windows_of(results, w.shape[2:], stride, padding, dilation)
    gradient, x, w = split(gradient, 1, groups), split(x, 1, groups), split(w, 0, groups)
    if transposed:
        of_x, image, result = _convolve(b, gradient, w, windows), gradient, x
    else:
        of_x, image, result = _transposed(b, gradient, w, windows, x.shape[3:]), x, gradient

    # For the weights, images and channels change places, and so do results and taps.
    turned = [Window(n.taps, n.results, n.dilation, n.padding, n.stride) for n in windows]
    into_weights = [1, 2, 0, *range(3, x.ndim)]
    of_w = _convolve(b, _swapped(image, 0, 2), terms.permuted(result, into_weights), turned)
    all_three = _merged(b, of_x, 1), _merged(b, terms.permuted(of_w, into_weights), 0), of_bias
    return [each if is_wanted else None for each, is_wanted in zip(all_three, wanted, strict=True)]
