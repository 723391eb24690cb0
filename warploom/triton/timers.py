"""What ``triton.testing.do_bench`` asks of a device: events that tell simulated time."""

from warploom.arch.config import CLOCK_HZ
from warploom.arch.errors import Error
from warploom.runtime.device import DEVICES, Device

_LONGER_THAN_ANY_BENCHMARK_MS = 1e12


def _device() -> Device:
    if (device := DEVICES.current) is None:
        raise Error("triton.testing needs an open device: use `with wl.Device():`")
    return device


def clear_caches() -> None:
    """The next launch starts with empty caches, unless that would spoil a measurement."""
    if not (device := _device())._measuring:
        device._memory.driver.restart()


class Event:
    """A point in the time of the current device."""

    def __init__(self, *, is_for_estimate: bool) -> None:
        self._is_for_estimate, self._cycle = is_for_estimate, 0

    def record(self) -> None:
        """Note the time. Every launch has finished when it returns."""
        self._cycle = _device()._memory.driver.cycles()

    def elapsed_time(self, end: "Event") -> float:
        """In milliseconds."""
        if self._is_for_estimate:
            return _LONGER_THAN_ANY_BENCHMARK_MS
        return (end._cycle - self._cycle) / CLOCK_HZ * 1000


class Timers:
    """In the place of ``torch.cuda``, for one benchmark.

    Its first two events estimate how many runs fill 125 ms, which would take hours to simulate.
    Runs do not differ, so those events answer such that one run is timed.
    """

    def __init__(self) -> None:
        self._events = 0

    def Event(self, **_: object) -> Event:  # noqa: N802
        """A new event."""
        self._events += 1
        return Event(is_for_estimate=self._events <= 2)

    def synchronize(self) -> None:
        """Nothing is ever in flight."""
