"""RAMs are not mapped, but stand as macros. This model is in terms of the library's own cells.

An array that is read on a clock edge is an SRAM. So is a queue, whose read address is a register of
its own. Any other array is flip-flops with a multiplexer for each read port.
"""

from dataclasses import dataclass
from math import log2

from warploom.verilog.synthesis.library import Library

#: In flip-flops, for each bit. An SRAM's cell is a tenth of one, and fills 60% of its macro.
_SRAM_AREA, _MULTIPLEXER_AREA = 0.1 / 0.6, 0.4

#: In FO4, the delay of an inverter that drives four others.
SETUP, _CLOCK_TO_OUTPUT = 4, 3


@dataclass(frozen=True)
class Ram:
    """A memory that Yosys has kept whole."""

    name: str
    rows: int
    width: int
    read_ports: int
    write_ports: int
    is_sram: bool

    @property
    def bits(self) -> int:
        """What it holds."""
        return self.rows * self.width

    def area(self, library: Library) -> float:
        """An SRAM's cell has two ports, and grows in proportion with more."""
        ports = max(2, self.read_ports + self.write_ports)
        each = _SRAM_AREA * ports / 2 if self.is_sram else 1 + _MULTIPLEXER_AREA * self.read_ports
        return self.bits * each * library.flip_flop.area

    @property
    def read_delay(self) -> float:
        """In FO4: from the clock for an SRAM, and else from the address, which fans out first."""
        if self.is_sram:
            return 8 + log2(self.rows) + log2(self.width) / 2
        return log2(self.bits) / 2 + log2(self.rows)

    @property
    def clock_delay(self) -> float:
        """In FO4, from the clock to what is read."""
        return self.read_delay if self.is_sram else _CLOCK_TO_OUTPUT + log2(self.rows)
