"""The driver of a valid/ready stream: a `Source` feeds the block, and a `Sink` empties it.

Each pauses in a cycle with the probability ``stall``. A *flow* is a stream without ``ready``.
"""

import random
from collections.abc import Iterable

import cocotb
from cocotb.task import Task
from cocotb.triggers import RisingEdge

from warploom.tb.lib.clock import Dut
from warploom.tb.lib.fields import Payload
from warploom.tb.lib.pins import Pin


class Stream:
    """What both ends can see."""

    def __init__(self, clock: Dut, valid: Dut, ready: Dut, payload: Pin, stall: float) -> None:
        self._clock, self.stall = clock, stall
        self._valid, self._ready, self._payload = valid, ready, payload

    @property
    def edge(self) -> RisingEdge:
        """The next edge of the stream's clock, to await."""
        return self._clock.rising_edge

    @property
    def valid(self) -> bool:
        """Whether a payload is on offer."""
        return bool(self._valid.value)

    @property
    def ready(self) -> bool:
        """Whether a payload would be taken."""
        return self._ready is None or bool(self._ready.value)

    @property
    def payload(self) -> Payload:
        """What is on offer."""
        return self._payload.read()

    @property
    def moved(self) -> bool:
        """Whether a payload passed at the last clock edge."""
        return self.valid and self.ready

    @property
    def transfer(self) -> Payload | None:
        """The payload that passed at the last clock edge, or None."""
        return self.payload if self.moved else None

    def pauses(self) -> bool:
        """Draws whether this end pauses in the next cycle."""
        return random.random() < self.stall


class Source(Stream):
    """Drives a stream into the block."""

    def offer(self, payload: Payload | None) -> None:
        """Show ``payload`` from now on, or nothing if it is None. For tests that go by cycles."""
        self._valid.value = int(payload is not None)
        if payload is not None:
            self._payload.write(payload)

    async def send(self, *payloads: Payload) -> None:
        """Pass the payloads in order, and return when the block has taken the last."""
        await self.send_all(payloads)

    async def send_all(self, payloads: Iterable[Payload]) -> None:
        """The same for an iterable, which is read as the block takes its items."""
        for payload in payloads:
            while self.pauses():
                self.offer(None)
                await self.edge
            self.offer(payload)
            await self.edge
            while not self.ready:
                await self.edge
        self.offer(None)

    def feed(self, payloads: Iterable[Payload]) -> Task[None]:
        """Send the payloads in the background."""
        return cocotb.start_soon(self.send_all(payloads))


class Sink(Stream):
    """Takes a stream from the block. It is not ready until it is asked to take something."""

    def accept(self, ready: bool | None = None) -> None:
        """Be ready from now on, unless a pause is drawn. For tests that go by cycles."""
        if self._ready is not None:
            self._ready.value = int(not self.pauses() if ready is None else ready)

    async def receive(self) -> Payload:
        """Take the next payload."""
        while True:
            self.accept()
            await self.edge
            if self.moved:
                self.accept(False)
                return self.payload

    async def receive_many(self, count: int) -> list[Payload]:
        """Take the next ``count`` payloads."""
        return [await self.receive() for _ in range(count)]

    def collect(self) -> list[Payload]:
        """Take all payloads from now on, in the background, into the list that this returns."""
        payloads: list[Payload] = []

        async def run() -> None:
            while True:
                payloads.append(await self.receive())

        cocotb.start_soon(run())
        return payloads
