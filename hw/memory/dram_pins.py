"""The pins of the DRAM, and where in it each line lies.

A DRAM is a number of banks, each a matrix of cells. A bank can only be read or written through its
one row buffer: ACTIVATE copies a row there, READ and WRITE move one column of it, and PRECHARGE
puts it back. Columns of an open row come one a cycle, but changing rows takes tens of cycles. As
in HBM, row commands and column commands have separate pins, so a cycle can carry one of each.
"""

from typing import Protocol

from amaranth.hdl import Cat, Const, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import DRAM_BANKS, DRAM_ROW_BYTES, LINE_BYTES
from warploom.hw.memory.tag_array import HASHED_BITS, xor_hash
from warploom.hw.parts.ports import Port

ROW_BITS = 16


class RowCommand(enum.Enum, shape=3):
    """What the row pins say."""

    NONE = 0
    ACTIVATE = 1
    PRECHARGE = 2
    PRECHARGE_ALL = 3
    REFRESH = 4


class ColumnCommand(enum.Enum, shape=2):
    """What the column pins say."""

    NONE = 0
    READ = 1  # The data is on the pins CL cycles later.
    WRITE = 2  # The data must be on the pins CWL cycles later.


Bank = range(DRAM_BANKS)
Column = range(DRAM_ROW_BYTES // LINE_BYTES)
Place = data.StructLayout({"row": ROW_BITS, "bank": Bank, "column": Column})

#: As the controller sees them.
COMMAND_PINS = {
    "row_command": Out(RowCommand),
    "row_bank": Out(Bank),
    "row": Out(ROW_BITS),
    "column_command": Out(ColumnCommand),
    "column_bank": Out(Bank),
    "column": Out(Column),
}
DramPins = wiring.Signature(
    {
        **COMMAND_PINS,
        "write_data": Out(8 * LINE_BYTES),
        "write_strobes": Out(LINE_BYTES),
        "read_data": In(8 * LINE_BYTES),
    }
)


class CommandPort(Port, Protocol):
    """The members of `COMMAND_PINS`."""

    row_command: Signal  # Opens, closes or refreshes.
    row_bank: Signal  # The bank that it is for.
    row: Signal  # The row to open.
    column_command: Signal  # Reads or writes a line of an open row.
    column_bank: Signal  # The bank that it is for.
    column: Signal  # The line within the row.


class DramPort(CommandPort, Protocol):
    """The members of `DramPins`."""

    write_data: Signal  # The line, CWL cycles after a WRITE.
    write_strobes: Signal  # The bytes of it to write.
    read_data: Signal  # The line, CL cycles after a READ.


def place_of(line: Value, channels: int = 1) -> Value:
    """The Place of a line in the DRAM of its channel, which implies its lowest bits.

    A row holds two runs of 512 bytes that lie 4 KiB apart. So both a stream and a narrow tile of a
    matrix get several lines from each row that they open. The bank is a hash of the other
    address bits, so that no stride keeps returning to one bank.
    """
    implied = exact_log2(channels)
    line = Cat(line[implied:], Const(0, implied))
    row, column, hashed = line[8:], Cat(line[0:3], line[6]), line[8 : HASHED_BITS - implied]
    return Cat(row, Cat(line[3:6], line[7]) ^ xor_hash(hashed, 4), column)
