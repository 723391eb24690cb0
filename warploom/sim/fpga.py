"""The FPGA's top level under Verilator, with a pseudo-terminal on its serial pins.

It is the Verilog that goes to synthesis, and the host opens it as it would open a board.
"""

import os
import tempfile
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from warploom.arch.config import Config
from warploom.arch.errors import ConfigError
from warploom.arch.hashing import digest
from warploom.arch.serial_line import MOST_FPGA_BYTES
from warploom.external import processes
from warploom.external.build_cache import cached
from warploom.external.toolchain import Progress, quiet
from warploom.hw.fpga.top import FpgaTop
from warploom.hw.gpu import Gpu
from warploom.sim.build import PROGRAM, Builder
from warploom.sim.launch import cocotb_environment
from warploom.verilog import TOP
from warploom.verilog.design import Design, convert
from warploom.verilog.emitter import Style


def fpga_design(config: Config, progress: Progress = quiet) -> Design:
    """The Verilog of the top level."""
    if config.dram_bytes > MOST_FPGA_BYTES:
        most = f"at most {MOST_FPGA_BYTES} to fit an ECP5's block RAM"
        raise ConfigError(f"config: dram_bytes must be {most}, got {config.dram_bytes}")
    if config.dram_channels > 1:
        raise ConfigError(f"config: dram_channels must be 1 on an FPGA, got {config.dram_channels}")
    progress("elaborating the GPU")
    return convert(FpgaTop(Gpu(config)), TOP, Style.EXPORT)


@contextmanager
def simulated_fpga(design: Design, progress: Progress = quiet) -> Iterator[str]:
    """The name of a serial device, behind which the design runs until the block ends."""
    builder, files = Builder(None, progress), design.verilator_files()
    name = f"fpga-{digest(builder.key, files)}"
    program = cached(name, lambda folder: builder.build(folder, TOP, files), progress) / PROGRAM
    with ExitStack() as stack:
        ours, theirs = os.openpty()
        stack.callback(os.close, theirs)
        tty.setraw(theirs)
        env = cocotb_environment("warploom.sim.serial_pins", Path(os.devnull), None)
        env |= {"WARPLOOM_SERIAL_FD": str(ours), "COCOTB_LOG_LEVEL": "WARNING"}
        try:
            log = stack.enter_context(tempfile.TemporaryFile())
            stack.callback(processes.end, processes.start([program], env, log, None, [ours]))
        finally:
            os.close(ours)  # So that the host hears of it if the simulator dies.
        yield os.ttyname(theirs)
