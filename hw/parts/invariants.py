"""Words for stating an invariant inside an ``Assert``.

A simulation checks an assertion at every clock edge of its block, so one in a block that sleeps
costs nothing.
"""

from amaranth.hdl import Value, ValueLike


def implies(condition: ValueLike, consequence: ValueLike) -> Value:
    """True unless ``condition`` is nonzero while ``consequence`` is zero."""
    return ~Value.cast(condition).bool() | Value.cast(consequence).bool()


def subset(mask: Value, of: Value) -> Value:
    """Whether every bit that is set in ``mask`` is also set in ``of``."""
    return (mask & of) == mask


def at_most_one(mask: Value) -> Value:
    """Whether no two bits of ``mask`` are set."""
    return (mask & (mask - 1)[: len(mask)]) == 0
