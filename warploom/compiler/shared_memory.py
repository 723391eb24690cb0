"""Give each ``__shared__`` variable its address.

Every kernel has the whole window to itself, so variables overlap unless some kernel uses both.
``extern __shared__`` arrays, whose size comes with the launch, start after all the others.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from warploom.arch.address_map import SHARED_BASE
from warploom.compiler.ptx.syntax import Variable

#: With this, neighbouring words of any array can be merged into one access.
_LEAST_ALIGNMENT = 16


@dataclass(frozen=True)
class SharedLayout:
    """The address of each variable, and the bytes that each kernel needs before dynamic ones."""

    addresses: dict[str, int]
    static_bytes: dict[str, int]


def place_shared(
    variables: Mapping[str, Variable], reached: Mapping[str, Collection[str]]
) -> SharedLayout:
    """``reached`` has, for each kernel, the names of all that it may use."""
    users: dict[str, list[str]] = {name: [] for name in variables}
    for kernel, names in reached.items():
        for name in users.keys() & names:
            users[name].append(kernel)
    ends, addresses = dict.fromkeys(reached, 0), {}
    for name in sorted(
        variables, key=lambda name: (variables[name].is_external, -len(users[name]))
    ):
        variable = variables[name]
        alignment = max(variable.alignment, _LEAST_ALIGNMENT)
        offset = (
            -(-max((ends[kernel] for kernel in users[name]), default=0) // alignment) * alignment
        )
        addresses[name] = SHARED_BASE + offset
        ends |= dict.fromkeys(users[name], offset + (0 if variable.is_external else variable.size))
    return SharedLayout(addresses, ends)
