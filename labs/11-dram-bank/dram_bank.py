"""Lab 11: the state machine of a DRAM bank. README.md in this folder says what it must do."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import DramTiming
from warploom.hw.memory.dram_bank import BankState


class DramBank(wiring.Component):
    """Follows the commands to one bank, and says which may come next."""

    def __init__(self, timing: DramTiming) -> None:
        self.timing = timing  # Numbers of cycles: timing.rcd, .rp, .ras, .rtp, .cwl and .wr.
        super().__init__(
            {
                "activate": In(1),  # A row is being opened.
                "precharge": In(1),  # The row is being closed.
                "read": In(1),  # A column of the open row is being read.
                "write": In(1),  # A column of the open row is being written.
                "state": Out(BankState),  # BankState.CLOSED, OPENING, OPEN or CLOSING.
                "may_close": Out(1),  # The timings allow a precharge in this cycle.
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 30 lines.
        return m
