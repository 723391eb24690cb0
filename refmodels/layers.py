"""A network's operations in float64, each with a bound on what rounding may add.

A `Bounded` is a value and how far from it a correct FP32 implementation may be, whatever its order
of summation. The bounds are of first order in the errors.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_ULP = 2.0**-23  # Of FP32. A whole one, since the tensor core cuts instead of rounding.
_APPROXIMATE = 2.0**-20  # An activation, made of the approximate exp2 and reciprocal.


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _gelu(x: np.ndarray) -> np.ndarray:
    return 0.5 * x * np.vectorize(math.erfc, [x.dtype])(-x / math.sqrt(2))


ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, 0),
    "relu_nan": lambda x: np.maximum(x, 0),
    "gelu": _gelu,
    "gelu_tanh": lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
    "silu": lambda x: x * _sigmoid(x),
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
}
_STEEPEST = 1.13  # Of any of them.


class Bounded(NamedTuple):
    """A value, and the most that a result may differ from it."""

    value: np.ndarray
    error: np.ndarray

    @staticmethod
    def exactly(value: np.ndarray) -> "Bounded":
        """An input."""
        return Bounded(value.astype(np.float64), np.zeros(value.shape))


def stored(x: Bounded, dtype: np.dtype) -> Bounded:
    """After rounding to FP32 or FP16."""
    if dtype.kind != "f":
        return x
    limits = np.finfo(dtype)
    return Bounded(x.value, x.error + limits.eps / 2 * (abs(x.value) + float(limits.tiny)))


def add(a: Bounded, b: Bounded) -> Bounded:
    """``a + b``, which may be regrouped with the sums that made them."""
    return Bounded(a.value + b.value, a.error + b.error + _ULP * (abs(a.value) + abs(b.value)))


def multiply(a: Bounded, b: Bounded) -> Bounded:
    """``a * b``."""
    return Bounded(a.value * b.value, abs(a.value) * b.error + a.error * abs(b.value))


def matmul(a: Bounded, b: Bounded) -> Bounded:
    """``a @ b``."""
    left, right = abs(a.value), abs(b.value)
    error = (a.error + a.value.shape[-1] * _ULP * left) @ right
    return Bounded(a.value @ b.value, error + (left @ b.error if b.error.any() else 0))


def convolution(x: Bounded, w: Bounded, windows: Sequence[Sequence[int]]) -> Bounded:
    """Of images x three axes x groups x channels, with groups x (taps x channels) x filters.

    Each axis has a window: its results, taps, stride, padding and dilation. The result is a matrix
    of pixels x filters.
    """

    def patches(image: np.ndarray) -> np.ndarray:
        for axis, (results, taps, stride, padding, dilation) in zip(
            (1, 3, 5), windows, strict=True
        ):
            at = np.add.outer(np.arange(results) * stride, np.arange(taps) * dilation) - padding
            with_zero = np.insert(image, 0, 0, axis)
            image = with_zero.take((at + 1) * ((at >= 0) & (at < image.shape[axis])), axis)
        groups, depth, _ = w.value.shape
        return image.transpose(7, 0, 1, 3, 5, 2, 4, 6, 8).reshape(groups, -1, depth)

    sums = matmul(Bounded(*map(patches, x)), w)
    return Bounded(*(np.concatenate(list(each), 1) for each in sums))


def activate(x: Bounded, name: str) -> Bounded:
    """One of `ACTIVATIONS`."""
    error = _STEEPEST * x.error + _APPROXIMATE * (1 + abs(x.value))
    return Bounded(ACTIVATIONS[name](x.value), error)


def softmax(x: Bounded, causal: bool) -> Bounded:
    """Of each row. With ``causal`` the last row sees all columns, each before it one less."""
    rows, columns = (1, *x.value.shape)[-2:]
    hidden = ~np.tri(rows, columns, columns - rows, bool) if causal else False
    below = x.value - np.where(hidden, -np.inf, x.value).max(-1, keepdims=True)
    weights = np.exp(np.where(hidden, -np.inf, below))
    weights /= weights.sum(-1, keepdims=True)
    own = weights * (x.error + _ULP * (4 + 2 * abs(below)))
    return Bounded(weights, own + weights * (own.sum(-1, keepdims=True) + columns * _ULP))


def mean(x: Bounded, axis: int = 0) -> Bounded:
    """Keeps the axis, with size 1."""
    error = x.error + x.value.shape[axis] * _ULP * abs(x.value)
    return Bounded(x.value.mean(axis, keepdims=True), error.mean(axis, keepdims=True))


def _over_root(x: Bounded, squares: Bounded) -> Bounded:
    scale = squares.value**-0.5
    return multiply(x, Bounded(scale, scale * (squares.error / squares.value / 2 + 4 * _ULP)))


def normalise(x: Bounded, epsilon: float, centred: bool = True) -> Bounded:
    """Each row to mean 0 and variance 1, or unless ``centred`` only to a mean square of 1."""
    if centred:
        centre = mean(x, -1)
        x = add(x, Bounded(-centre.value, centre.error))
    variance = mean(multiply(x, x), -1)
    return _over_root(x, Bounded(variance.value + epsilon, variance.error))


def rotate(x: Bounded, frequencies: Bounded, start: int, neighbours: bool) -> Bounded:
    """Each pair of ``(tokens, heads, size)``, as a complex number, is turned by its position."""
    pairs = len(frequencies.value)
    first, second = (np.s_[::2], np.s_[1::2]) if neighbours else (np.s_[:pairs], np.s_[pairs:])
    angles = (start + np.arange(len(x.value)))[:, None, None] * frequencies.value
    turned = (x.value[..., first] + 1j * x.value[..., second]) * np.exp(1j * angles)
    value, error = np.empty(x.value.shape), np.empty(x.value.shape)
    value[..., first], value[..., second] = turned.real, turned.imag
    own = abs(turned) * _ULP * (6 + abs(angles))
    error[..., first] = error[..., second] = own + x.error[..., first] + x.error[..., second]
    return Bounded(value, error)


def unit_length(x: Bounded) -> Bounded:
    """Each row divided by its length, or by 1e-12 if that is more."""
    value, error = (each * x.value.shape[-1] for each in mean(multiply(x, x), -1))
    return _over_root(x, Bounded(np.maximum(value, 1e-24), error))
