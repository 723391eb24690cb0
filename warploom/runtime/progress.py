"""The line on a terminal that says how far a long launch is."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

from warploom.arch.config import Config
from warploom.arch.occupancy import occupancy
from warploom.arch.progress import LISTENER
from warploom.runtime.launch import Launch

_QUIET_SECONDS, _REDRAW_SECONDS = 2, 0.25
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def showing_blocks(config: Config, launches: Sequence[Launch], earlier: int) -> Iterator[None]:
    """While ``launches`` run, after ``earlier`` blocks since the reset. The line is then erased."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    start, total = monotonic(), sum(math.prod(launch.grid) for launch in launches)
    due = first_due = start + _QUIET_SECONDS

    def show(count: int, have_ended: bool) -> None:
        nonlocal due
        if (now := monotonic()) < due:
            return
        due, done = now + _REDRAW_SECONDS, (count - earlier) % 2**32
        launch, begun = _launch_of(launches, done + have_ended)
        done -= 0 if have_ended else min(begun, _resident(config, launch))
        left = f"about {_duration((now - start) * (total - done) / done)} left" if done else ""
        line = f"{launch.kernel.name[:24]}: {done:,} of {total:,} blocks done, "
        line += left or f"{_duration(now - start)} so far"
        print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)

    token = LISTENER.set(show)
    try:
        yield
    finally:
        LISTENER.reset(token)
        if due != first_due:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)


def _launch_of(launches: Sequence[Launch], count: int) -> tuple[Launch, int]:
    """The launch in which a count of blocks ends, and how many of them are its own."""
    for launch in launches[:-1]:
        if count <= math.prod(launch.grid):
            return launch, count
        count -= math.prod(launch.grid)
    return launches[-1], count


def _resident(config: Config, launch: Launch) -> int:
    needs = launch.shared_bytes, launch.accumulator_bytes, launch.version.registers
    return config.cores * occupancy(config, math.prod(launch.block), *needs).blocks


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"
