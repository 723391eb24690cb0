"""Compares what comes out of a stream with what a model expects."""

from collections import deque
from collections.abc import Callable, Iterable

import cocotb
from cocotb.triggers import Event

from warploom.tb.lib.fields import Payload
from warploom.tb.lib.streams import Sink


class Scoreboard:
    """Takes every payload of ``sink``, and fails the test at one that is wrong or unexpected.

    Payloads must come in order. ``view`` turns a payload into what is compared, for a model that
    says nothing about some of its bits. A test ends with ``await drained()``, so that a payload
    that never comes is a timeout.
    """

    def __init__(
        self,
        sink: Sink,
        expected: Iterable[Payload] = (),
        view: Callable[[Payload], Payload] = lambda payload: payload,
    ) -> None:
        self._sink, self._expected, self._view = sink, deque(expected), view
        self._emptied = Event()
        self.matched = 0
        cocotb.start_soon(self._compare())

    def expect(self, *payloads: Payload) -> None:
        """Add to what must come."""
        self._expected.extend(payloads)

    async def drained(self) -> None:
        """Wait until all that is expected has come."""
        if self._expected:
            self._emptied.clear()
            await self._emptied.wait()

    async def _compare(self) -> None:
        while True:
            got = self._view(await self._sink.receive())
            assert self._expected, f"payload {self.matched} was not expected: {got}"
            expected = self._expected.popleft()
            assert got == expected, f"payload {self.matched} is {got}, not {expected}"
            self.matched += 1
            if not self._expected:
                self._emptied.set()
