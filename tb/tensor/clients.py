"""Clients for a local memory: the lanes, and an engine with a window."""

import random

import numpy as np

from warploom.hw.interfaces.commands import lane_access
from warploom.tb.harness import Dut, port, settle, tick
from warploom.tb.tensor.bench import Bytes, array_port, generator, random_bytes


def _bits(array: np.ndarray) -> int:
    return int.from_bytes(array.tobytes(), "little")


async def _handshake(dut: Dut, ready: Dut) -> int:
    waited = 0
    await tick(dut)
    while not ready.value:
        waited += 1
        await tick(dut)
    return waited


class LanePort:
    """Reads and writes one memory through ``dut.lanes``, and keeps ``image`` as it should be."""

    def __init__(self, dut: Dut, image: Bytes, accumulators: bool) -> None:
        self.dut, self.image, self.accumulators = dut, image, accumulators
        self.banks = len(dut.lanes__data) // 32
        self.layout = lane_access(self.banks)
        self.longest_wait = 0

    async def _access(self, rows: np.ndarray, **fields: int) -> None:
        fields = {"enable": 2**self.banks - 1, "rows": _bits(rows.astype("u2")), **fields}
        fields["accumulators"] = int(self.accumulators)
        payload = sum(value << self.layout[name].offset for name, value in fields.items())
        self.dut.lanes__access__payload.value, self.dut.lanes__access__valid.value = payload, 1
        waited = await _handshake(self.dut, self.dut.lanes__access__ready)
        self.longest_wait = max(self.longest_wait, waited)
        self.dut.lanes__access__valid.value = 0

    def _places(self, rows: np.ndarray) -> np.ndarray:
        return (4 * (rows * self.banks + np.arange(self.banks))[:, None] + np.arange(4)).ravel()

    async def check(self, rows: np.ndarray) -> None:
        """Read a row of each bank, and compare."""
        await self._access(rows)
        expected = _bits(self.image[self._places(rows)])
        await settle()
        assert int(self.dut.lanes__data.value) == expected, f"rows {rows} differ"

    async def fill(self) -> None:
        """Write the whole image."""
        for row, words in enumerate(self.image.reshape(-1, 4 * self.banks)):
            strobes = 16**self.banks - 1
            await self._access(
                np.full(self.banks, row), write=1, data=_bits(words), strobes=strobes
            )

    async def check_all(self) -> None:
        """Compare the whole image."""
        for row in range(len(self.image) // 4 // self.banks):
            await self.check(np.full(self.banks, row))

    async def meddle(self, words: range) -> None:
        """Write some bytes among these words and read some back, each bank in a row of its own."""
        rows = generator().integers(words.start // self.banks, words.stop // self.banks, self.banks)
        if random.random() < 0.5:
            return await self.check(rows)
        given, enable = random_bytes(4 * self.banks), random.getrandbits(self.banks)
        strobes = 16**self.banks - 1 if self.accumulators else random.getrandbits(4 * self.banks)
        await self._access(rows, write=1, data=_bits(given), strobes=strobes, enable=enable)
        mask = np.array([strobes >> n & enable >> n // 4 & 1 for n in range(len(given))], bool)
        self.image[self._places(rows)[mask]] = given[mask]


async def use_window(dut: Dut, name: str, image: Bytes, words: range, accesses: int) -> int:
    """Read or write at random among these words of `image`. Returns the longest wait."""
    valid, ready, address = (port(dut, name, member) for member in ("valid", "ready", "address"))
    data, strobes, longest = array_port(dut, f"{name}.data"), array_port(dut, f"{name}.strobes"), 0
    for _ in range(accesses):
        start, given = random.choice(words[: 1 - len(data)]), random_bytes(4 * len(data))
        window, mask = image[4 * start :][: len(given)], generator().random(len(given)) < 0.7
        valid.value, address.value = 1, start
        for n, strobe in enumerate(strobes):
            data[n].value = _bits(given[4 * n :][:4])
            strobe.value = _bits(np.packbits(mask[4 * n :][:4], bitorder="little"))
        longest = max(longest, await _handshake(dut, ready))
        valid.value = 0
        if strobes:
            window[mask] = given[mask]
        else:
            expected = window.view("u4").tolist()
            await settle()
            assert [int(word.value) for word in data] == expected
    return longest
