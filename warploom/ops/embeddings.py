"""How tokens and their positions enter a network, as formulas for the general kernels."""

from warploom.ops.general import terms
from warploom.ops.general.source import Store
from warploom.ops.general.terms import SINGLE
from warploom.ops.general.views import addresses, assigning, storing, values
from warploom.ops.layout import View
from warploom.runtime import Device
from warploom.runtime.launch import Launch


def gather(device: Device, y: View, table: View, ids: View, *addends: View) -> list[Launch]:
    """The rows of a table that ``ids`` name, plus any ``addends``, which broadcast."""
    index = terms.checked(values(ids), table.shape[0], from_end=False)
    moves: list[dict[int, int]] = [*({} for _ in ids.shape), {1: 1}]
    rows = {0: terms.with_axis(index, index.ndim)}
    sums = terms.remapped(values(table), y.shape, moves, indices=rows)
    for addend in addends:
        sums = terms.apply("{0} + {1}", SINGLE, sums, values(addend))
    return assigning(device, y, sums)


def rotate(
    device: Device, y: View, x: View, frequencies: View, start: int, neighbours: bool
) -> list[Launch]:
    """Rotary positions: each pair of a head's values is turned further at every token.

    ``x`` is ``(tokens, heads, size)``, and its first token is at position ``start``. Pair i
    is the values 2i and 2i + 1 if ``neighbours``, and else value i of each half.
    """
    pairs = x.shape[2] // 2
    places = [(0, pairs, 2), (1, pairs, 2)] if neighbours else [(0, pairs), (pairs, pairs)]
    a, b = (terms.sliced(values(x), 2, *place) for place in places)
    position = terms.coordinate(a.shape, 0, start)
    angle = terms.apply("{0} * {1}", SINGLE, position, values(frequencies))
    cosine, sine = (terms.apply(name + "({0})", SINGLE, angle) for name in ("cos", "sin"))
    stores = [
        Store(terms.sliced(addresses(y), 2, *place), terms.apply(code, y.dtype, a, b, cosine, sine))
        for place, code in zip(
            places, ["{0} * {2} - {1} * {3}", "{1} * {2} + {0} * {3}"], strict=True
        )
    ]
    return storing(device, *stores)
