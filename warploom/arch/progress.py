"""How a running GPU tells how far it is, past any ports that are wrapped around its own."""

from collections.abc import Callable
from contextvars import ContextVar

from warploom.arch.counters import COUNTERS
from warploom.arch.registers import COUNTER_BASE

BLOCKS_COUNTER = COUNTER_BASE + 8 * [counter.name for counter in COUNTERS].index("blocks")
"""The register with the lower half of the count of blocks that have begun."""

Listener = Callable[[int, bool], None]
"""Gets a count of blocks since the GPU's reset, and whether they have ended, or only begun."""

LISTENER: ContextVar[Listener | None] = ContextVar("listener", default=None)
