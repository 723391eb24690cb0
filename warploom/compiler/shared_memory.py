"""Give each ``__shared__`` variable its address.

Every kernel has the whole window to itself, so variables overlap unless some kernel uses both.
``extern __shared__`` arrays, whose size comes with the launch, start after all the others.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from warploom.arch.address_map import SHARED_BASE
from warploom.compiler.ptx.syntax import Variable

#: With this, neighbouring words of any array can be merged into one access.
_LEAST_ALIGNMENT = 16
#: For the sanitizer, an array is followed by a gap of its own size, within these bounds.
_LEAST_GAP, _MOST_GAP = 1024, 4096


@dataclass(frozen=True)
class SharedLayout:
    """The address of each variable, and the bytes that each kernel needs before dynamic ones.

    ``arrays`` has the name, offset and size of each variable of a kernel, in order. ``gap_bytes``
    is what the gaps between them add to ``static_bytes``.
    """

    addresses: dict[str, int]
    static_bytes: dict[str, int]
    gap_bytes: dict[str, int] = field(default_factory=dict)
    arrays: dict[str, list[tuple[str, int, int]]] = field(default_factory=dict)


def place_shared(
    variables: Mapping[str, Variable], reached: Mapping[str, Collection[str]], *, gaps: bool = False
) -> SharedLayout:
    """``reached`` has, for each kernel, the names of all that it may use."""
    users: dict[str, list[str]] = {name: [] for name in variables}
    for kernel, names in reached.items():
        for name in users.keys() & names:
            users[name].append(kernel)
    ends, free, addresses = dict.fromkeys(reached, 0), dict.fromkeys(reached, 0), {}
    arrays: dict[str, list[tuple[str, int, int]]] = {kernel: [] for kernel in reached}
    for name in sorted(
        variables, key=lambda name: (variables[name].is_external, -len(users[name]))
    ):
        variable = variables[name]
        alignment = max(variable.alignment, _LEAST_ALIGNMENT)
        offset = (
            -(-max((free[kernel] for kernel in users[name]), default=0) // alignment) * alignment
        )
        size = 0 if variable.is_external else variable.size
        gap = min(max(size, _LEAST_GAP), _MOST_GAP) if gaps and size else 0
        addresses[name] = SHARED_BASE + offset
        for kernel in users[name]:
            ends[kernel], free[kernel] = offset + size, offset + size + gap
            arrays[kernel].append((_source_name(variable.name), offset, size))
    packed = place_shared(variables, reached).static_bytes if gaps else ends
    return SharedLayout(addresses, packed, {k: ends[k] - packed[k] for k in ends}, arrays)


def _source_name(symbol: str) -> str:
    """A mangled name ends in the variable's own, which follows its length."""
    for length in re.finditer(r"\d+", symbol) if symbol.startswith("_Z") else ():
        name, rest = symbol[length.end() :][: int(length[0])], symbol[length.end() :]
        if name and re.fullmatch(r"E?[_$.\d]*", rest[len(name) :]) and len(name) == int(length[0]):
            return name
    return symbol
