"""Clean-ups that a forked child must leave to its parent."""

import os
import weakref
from collections.abc import Callable


def finalizer(owner: object, release: Callable[[], object]) -> weakref.finalize:
    """Like ``weakref.finalize``, but ``release`` is only ever called by this process."""
    maker = os.getpid()
    return weakref.finalize(owner, lambda: release() if os.getpid() == maker else None)
