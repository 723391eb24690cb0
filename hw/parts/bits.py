"""Bit tricks on masks."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from amaranth.hdl import Cat, Const, Mux, Value, ValueLike
from amaranth.utils import ceil_log2

T = TypeVar("T")
_GROUP = 32


def tree(combine: Callable[[T, T], T], items: Iterable[T]) -> T:
    """Combine items pairwise, so that the logic is log2(n) deep."""
    items = list(items)
    if len(items) == 1:
        return items[0]
    half = (len(items) + 1) // 2
    return combine(tree(combine, items[:half]), tree(combine, items[half:]))


def lowest_bit(mask: Value) -> Value:
    """``mask`` with only its lowest set bit left."""
    return mask & (~mask + 1)[: len(mask)]


def encode(one_hot: Value) -> Value:
    """The position of the one set bit; 0 if there is none."""
    width = len(one_hot)
    planes = [sum(1 << n for n in range(width) if n >> bit & 1) for bit in range(ceil_log2(width))]
    return Cat((one_hot & plane).any() for plane in planes)


def first_set(mask: Value) -> Value:
    """The position of the lowest set bit; 0 if there is none."""
    if len(mask) <= _GROUP or len(mask) % _GROUP:
        return encode(lowest_bit(mask))
    # In a long mask, each group finds its own while the first group with any is being found.
    groups = [mask.word_select(n, _GROUP) for n in range(len(mask) // _GROUP)]
    group = first_set(Cat(each.any() for each in groups))
    return Cat(select(group, [first_set(each) for each in groups]), group)


def one_hot(index: ValueLike, width: int, when: ValueLike = 1) -> Value:
    """A mask of ``width`` bits with bit ``index`` set, if ``when``."""
    index = Value.cast(index)
    return Mux(when, (Const(1, 1) << index[: ceil_log2(width)])[:width], 0)


def count_ones(mask: Value) -> Value:
    """The number of set bits."""
    return tree(lambda a, b: a + b, (mask[n] for n in range(len(mask))))


def select(index: Value, choices: Sequence[ValueLike]) -> Value:
    """``choices[index]``, as a tree of two-way multiplexers."""
    if len(choices) == 1:
        return Value.cast(choices[0])
    bit = ceil_log2(len(choices)) - 1
    return Mux(index[bit], select(index, choices[1 << bit :]), select(index, choices[: 1 << bit]))
