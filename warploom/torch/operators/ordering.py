"""Sorting, as a bitonic network over the indices. Equal keys keep their order."""

from warploom.ops.general import terms
from warploom.ops.general.terms import Term
from warploom.torch.builder import Builder
from warploom.torch.operators.table import either, of, operator, with_size
from warploom.torch.operators.views import picked


def _precedes(keys: Term, axis: int, first: Term, second: Term, descending: bool) -> Term:
    """Of two different indices. A NaN is the largest key, and indices past the end come last."""
    last = keys.shape[axis] - 1
    x, y = (picked(keys, axis, of("minimum", index, last)) for index in (first, second))
    x, y = (y, x) if descending else (x, y)

    def less(a: Term, b: Term) -> Term:
        return of("logical_or", of("less", a, b), of("less", of("isnan", a), of("isnan", b)))

    by_index = of("logical_not", of("logical_or", less(x, y), less(y, x)))
    by_index = of("logical_or", by_index, of("greater", of("maximum", first, second), last))
    return either(by_index, of("less", first, second), less(x, y))


def order(b: Builder, keys: Term, axis: int, descending: bool = False) -> Term:
    """The indices that sort ``keys`` along an axis."""
    keys, levels = b.stored(keys), (keys.shape[axis] - 1).bit_length()
    indices = position = terms.coordinate(with_size(keys.shape, axis, 1 << levels), axis)
    for level in range(levels):
        for bit in range(level, -1, -1):
            own = b.stored(indices)
            # The first round of a level mirrors each run, so that all runs end up ascending.
            partner = of("bitwise_xor", position, (2 << bit) - 1 if bit == level else 1 << bit)
            other = picked(own, axis, partner)
            is_first = _precedes(keys, axis, own, other, descending)
            indices = either(of("equal", is_first, of("less", position, partner)), own, other)
    return terms.sliced(b.stored(indices), axis, 0, keys.shape[axis])


@operator("sort")
def _sort(
    b: Builder, out: Term, x: Term, dim: int = -1, descending: bool = False, stable: bool = True
) -> list[Term]:
    if not x.ndim:
        return [x, terms.scalar(0, terms.INT)]
    indices = order(b, x, dim % x.ndim, descending)
    return [picked(b.stored(x), dim % x.ndim, indices), indices]


@operator("topk")
def _topk(
    b: Builder, out: Term, x: Term, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Term]:
    both = _sort(b, out, x, dim, largest)
    return [terms.sliced(each, dim % x.ndim, 0, k) for each in both] if x.ndim else both
