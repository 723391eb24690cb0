"""Shared and accumulator memory in block tests: stand-ins for them, and clients to test them with.

Each of the two has a *lane port*, on which the lanes name a row in every bank, and *vector ports*,
on which an engine reads or writes consecutive words.
"""

import random
from collections.abc import Sequence

import cocotb
import numpy as np

from warploom.tb.lib.bench import Bench
from warploom.tb.lib.fields import Fields, Payload
from warploom.tb.lib.pins import Ports
from warploom.tb.lib.stimulus import Bytes, bits_of, random_words

_WHOLE_WORD = 0b1111


def _write_words(memory: Bytes, places: Payload, words: Payload, strobes: Payload) -> None:
    """Write the bytes of each word whose bit in its strobes is set."""
    chosen = (np.array(strobes)[:, None] >> np.arange(4) & 1).astype(bool)
    given = np.array(words, np.uint32).view(np.uint8).reshape(-1, 4)
    memory[(4 * np.array(places)[:, None] + np.arange(4))[chosen]] = given[chosen]


def serve_lanes(port: Ports, memories: Sequence[Bytes]) -> list[Fields]:
    """Stand in for shared and accumulator memory on a lane port. Gives the log of its accesses.

    Words that were not asked for are noise.
    """
    log: list[Fields] = []
    banks = len(port.data)

    async def serve() -> None:
        while True:
            port.access.accept()
            await port.access.edge
            words = random_words(banks)
            if (access := port.access.transfer) is not None:
                log.append(access)
                memory, rows = memories[access.accumulators], access.rows
                for bank in bits_of(access.enable):
                    place = rows[bank] * banks + bank
                    words[bank] = int(memory.view(np.uint32)[place])
                    if access.write:
                        _write_words(memory, [place], [access.data[bank]], [access.strobes[bank]])
            port.data = words

    cocotb.start_soon(serve())
    return log


def serve_vectors(tb: Bench, port: Ports, memory: Bytes) -> None:
    """Stand in for the memory behind a vector port. Outside its one cycle, read data is noise."""
    length, writes = len(port.data), hasattr(port, "strobes")

    async def serve() -> None:
        just_read = False
        while True:
            port.ready = ready = random.random() >= tb.stall
            await tb.tick()
            if ready and port.valid:
                places = (port.address + np.arange(length)) % (len(memory) // 4)
                if writes:
                    _write_words(memory, places, list(port.data), list(port.strobes))
                else:
                    port.data, just_read = memory.view(np.uint32)[places].tolist(), True
            elif just_read:
                port.data, just_read = random_words(length), False

    cocotb.start_soon(serve())


class LaneClient:
    """Reads and writes one memory through ``tb.lanes``, and keeps ``image`` as it should be."""

    def __init__(self, tb: Bench, image: Bytes, *, accumulators: bool) -> None:
        self.tb, self.image, self.accumulators = tb, image, accumulators
        self.banks = len(tb.lanes.data)
        self.longest_wait = 0
        self._rows = image.view(np.uint32).reshape(-1, self.banks)

    async def _access(self, rows: list[int], **fields: Payload) -> None:
        stream, began = self.tb.lanes.access, self.tb.cycle
        stream.offer({"rows": rows, "enable": -1, "accumulators": self.accumulators, **fields})
        await self.tb.until(lambda: stream.ready)
        stream.offer(None)
        self.longest_wait = max(self.longest_wait, self.tb.cycle - began - 1)

    async def check(self, rows: list[int]) -> None:
        """Read a row of each bank, and compare."""
        await self._access(rows)
        expected = self._rows[rows, range(self.banks)].tolist()
        await self.tb.settle()
        assert self.tb.lanes.data == expected, f"rows {rows} differ"

    async def fill(self) -> None:
        """Write the whole image."""
        for row, words in enumerate(self._rows):
            await self._access([row] * self.banks, write=1, data=words.tobytes(), strobes=-1)

    async def check_all(self) -> None:
        """Compare the whole image."""
        for row in range(len(self._rows)):
            await self.check([row] * self.banks)

    async def meddle(self, words: range) -> None:
        """Write some bytes among these words or read some back, each bank in a row of its own."""
        banks = range(self.banks)
        rows = random.choices(
            range(words.start // len(banks), words.stop // len(banks)), k=len(banks)
        )
        if random.random() < 0.5:
            return await self.check(rows)
        given, enable = random_words(self.banks), random.getrandbits(self.banks)
        strobes = [_WHOLE_WORD if self.accumulators else random.getrandbits(4) for _ in banks]
        await self._access(rows, write=1, data=given, strobes=strobes, enable=enable)
        places = [rows[bank] * self.banks + bank for bank in banks]
        enabled = [strobes[bank] * (enable >> bank & 1) for bank in banks]
        _write_words(self.image, places, given, enabled)


async def use_vectors(tb: Bench, port: Ports, image: Bytes, words: range, accesses: int) -> int:
    """Read or write vectors at random among these words of ``image``. Gives the longest wait."""
    length, writes, longest_wait = len(port.data), hasattr(port, "strobes"), 0
    for _ in range(accesses):
        start, began = random.choice(words[: 1 - length]), tb.cycle
        given = random_words(length)
        strobes = [random.getrandbits(4) | random.getrandbits(4) for _ in given]
        port.drive(valid=1, address=start)
        if writes:
            port.drive(data=given, strobes=strobes)
        await tb.until(lambda: port.ready)
        port.valid = 0
        longest_wait = max(longest_wait, tb.cycle - began - 1)
        if writes:
            _write_words(image, range(start, start + length), given, strobes)
        else:
            expected = image.view(np.uint32)[start : start + length].tolist()
            await tb.settle()
            assert list(port.data) == expected, f"the words from {start} on differ"
    return longest_wait
