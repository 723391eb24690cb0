"""cocotbext-axi's models on a block's AXI ports, stalling at random."""

import itertools
import logging
import random
from typing import Any

from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiMaster, AxiRam

from warploom.tb.lib.clock import Dut


def axi_ram(dut: Dut, stall: float, port: str = "axi_", **memory: Any) -> AxiRam:  # noqa: ANN401
    """A RAM on the pins that begin with ``port``, with a ``size`` or on the buffer ``mem``."""
    _quieten(dut)
    ram = AxiRam(AxiBus.from_prefix(dut, port), dut.clk, dut.rst, **memory)
    _stall_channels(ram, stall)
    return ram


def axi_master(dut: Dut, stall: float) -> AxiMaster:
    """A master on the port ``axi``."""
    _quieten(dut)
    master = AxiMaster(AxiBus.from_prefix(dut, "axi_"), dut.clk, dut.rst)
    _stall_channels(master, stall)
    return master


def axi_lite_master(dut: Dut, stall: float, port: str = "host_") -> AxiLiteMaster:
    """A master on the pins that begin with ``port``."""
    _quieten(dut)
    master = AxiLiteMaster(AxiLiteBus.from_prefix(dut, port), dut.clk)
    _stall_channels(master, stall)
    return master


def _quieten(dut: Dut) -> None:
    """The models would log every transfer."""
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)


def _stall_channels(model: AxiRam | AxiMaster | AxiLiteMaster, stall: float) -> None:
    writes, reads = model.write_if, model.read_if
    assert writes is not None
    assert reads is not None
    channels = [writes.aw_channel, writes.w_channel, writes.b_channel]
    for channel in [*channels, reads.ar_channel, reads.r_channel] if stall else []:
        channel.set_pause_generator(random.random() < stall for _ in itertools.count())
