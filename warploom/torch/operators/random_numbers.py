"""Random numbers, as hashes of a seed and of each element's index. They are not PyTorch's."""

import math

import numpy as np
from ml_dtypes import finfo

from warploom.arch.errors import InputError
from warploom.ops.general import terms
from warploom.ops.general.terms import LONG, SINGLE, Shape, Term, cast, widened
from warploom.torch.builder import Builder
from warploom.torch.operators.ordering import order
from warploom.torch.operators.table import OPERATORS, Value, of, operator, typed
from warploom.torch.operators.views import select

_WORD = np.dtype(np.uint32)


def _bits(b: Builder, shape: Shape, generator: object = None) -> Term:
    if generator is not None:
        raise InputError("the GPU draws only from PyTorch's default generator")
    seed, stream = b.random_stream()
    first, second = (select(b, seed, seed, 0, n) for n in (0, 1))
    index = cast(terms.linear(shape, terms.row_major(shape)), _WORD)
    key = of("scramble", of("add", second, stream))
    return of("scramble", of("bitwise_xor", of("scramble", of("add", index, first)), key))


@operator("rand rand_like")
def _rand(b: Builder, out: Term, *_: object, generator: object = None, **__: object) -> Term:
    digits = min(finfo(out.dtype).nmant + 1, 32)  # With more, some would be rounded up to 1.
    whole = of("right_shift", _bits(b, out.shape, generator), 32 - digits)
    return of("multiply", cast(whole, widened(out.dtype)), 2.0**-digits)


def _unit(b: Builder, out: Term, generator: object = None) -> Term:
    """From 0 up to 1, in at least FP32."""
    dtype = widened(out.dtype) if terms.is_float(out.dtype) else SINGLE
    return _rand(b, cast(out, dtype), generator=generator)


@operator("randn randn_like")
def _randn(b: Builder, out: Term, *_: object, generator: object = None, **__: object) -> Term:
    """Box and Muller's."""
    squared = of("multiply", of("log1p", of("negative", _unit(b, out, generator))), -2)
    return of("multiply", of("sqrt", squared), of("cos", of("multiply", _unit(b, out), math.tau)))


@operator("normal_functional")
def _normal(
    b: Builder, out: Term, _: object, mean: Value = 0, std: Value = 1, **options: object
) -> Term:
    return of("add", of("multiply", _randn(b, out, **options), std), mean)


OPERATORS["normal"] = lambda b, out, mean=0, std=1, size=None, **options: _normal(
    b, out, None, mean, std, **options
)


@operator("uniform")
def _uniform(
    b: Builder, out: Term, _: Term, low: float = 0, high: float = 1, generator: object = None
) -> Term:
    return of("add", of("multiply", _rand(b, out, generator=generator), high - low), low)


@operator("bernoulli")
def _bernoulli(
    b: Builder, out: Term, x: Term, p: Value | None = None, generator: object = None
) -> Term:
    return of("less", _unit(b, out, generator), x if p is None else p)


@operator("randint")
def _randint(b: Builder, out: Term, *args: int, generator: object = None, **_: object) -> Term:
    low, high = (0, *args[:-1])[-2:]
    upper, lower = (cast(_bits(b, out.shape, generator), LONG) for _ in range(2))
    bits = of("bitwise_xor", of("left_shift", upper, 31), lower)
    return of("add", of("fmod", bits, high - low), low)


@operator("randperm")
def _randperm(b: Builder, out: Term, _: int, generator: object = None, **__: object) -> Term:
    return order(b, _bits(b, out.shape, generator), 0)


@operator("native_dropout")
def _dropout(b: Builder, out: Term, x: Term, p: float, train: bool | None) -> list[Term]:
    if train is False:
        return [x, typed(True, terms.BOOL)]
    kept = b.stored(of("greater_equal", _unit(b, out), p))
    return [of("multiply", of("multiply", x, kept), 1 / (1 - p) if p < 1 else 0), kept]
