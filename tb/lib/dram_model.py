"""A DRAM in Python, for the pins of an exported chip. It checks no timing."""

from typing import Any

import cocotb
import numpy as np

from warploom.arch.config import LINE_BYTES, Config
from warploom.arch.errors import ConfigError

_ACTIVATE, _READ, _WRITE = 1, 1, 2  # A row command, and the two column commands.


class DramModel:
    """Follows the commands on ``dut.dram__*``. Its bytes are ``contents``, in order of address."""

    def __init__(self, dut: Any, config: Config) -> None:  # noqa: ANN401
        if config.dram_channels > 1:
            raise ConfigError("config: dram_channels must be 1 for the DRAM model in Python")
        self._dut, self._timing = dut, config.dram
        self.contents = np.zeros(config.dram_bytes, np.uint8)
        self._open_rows: dict[int, int] = {}
        dut.dram__read_data.value = 0
        cocotb.start_soon(self._follow_commands())

    async def _follow_commands(self) -> None:
        dut = self._dut
        while True:
            await dut.clk.rising_edge
            if dut.rst.value != 0:
                continue
            if dut.dram__column_command.value == _READ:
                cocotb.start_soon(self._read(self._addressed_line()))
            elif dut.dram__column_command.value == _WRITE:
                cocotb.start_soon(self._write(self._addressed_line()))
            if dut.dram__row_command.value == _ACTIVATE:
                self._open_rows[int(dut.dram__row_bank.value)] = int(dut.dram__row.value)

    def _addressed_line(self) -> np.ndarray:
        """This undoes ``place_of`` in ``hw/memory/dram_pins.py``."""
        bank, column = int(self._dut.dram__column_bank.value), int(self._dut.dram__column.value)
        row = self._open_rows[bank]
        bank ^= (row ^ row >> 4) & 15 ^ row >> 8 & 3
        line = row << 8 | bank >> 3 << 7 | column >> 3 << 6 | (bank & 7) << 3 | column & 7
        return self.contents[line * LINE_BYTES :][:LINE_BYTES]

    async def _wait(self, cycles: int) -> None:
        for _ in range(cycles):
            await self._dut.clk.rising_edge

    async def _read(self, line: np.ndarray) -> None:
        await self._wait(self._timing.cl - 1)
        self._dut.dram__read_data.value = int.from_bytes(line.tobytes(), "little")

    async def _write(self, line: np.ndarray) -> None:
        await self._wait(self._timing.cwl)
        data, strobes = self._dut.dram__write_data.value, int(self._dut.dram__write_strobes.value)
        for n in range(LINE_BYTES):
            if strobes >> n & 1:
                line[n] = int(data[8 * n + 7 : 8 * n])
