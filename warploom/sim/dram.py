"""The DRAM outside the GPU: the model in ``verilog/dram_device.v``, and its contents."""

import mmap
import os
import sys
import tempfile

import numpy as np
from numpy.typing import NDArray

from warploom.sim.build import NATIVE
from warploom.verilog.dram_device import DEVICE_FILE


def device_sources() -> dict[str, str]:
    """The files that a simulator with the model is built from."""
    return {
        "dram_device.v": "`define DRAM_DPI\n" + DEVICE_FILE.read_text(),
        "dram_contents.cpp": (NATIVE / "dram_contents.cpp").read_text(),
    }


class DramContents:
    """A nameless sparse file of zeros, which a simulator inherits. Only touched pages take room."""

    def __init__(self, size: int) -> None:
        if sys.platform == "linux":
            self.descriptor = os.memfd_create("warploom-dram")
        else:
            self.descriptor, path = tempfile.mkstemp()
            os.unlink(path)
        os.ftruncate(self.descriptor, size)
        self.variables = {
            "WARPLOOM_DRAM_FD": str(self.descriptor),
            "WARPLOOM_DRAM_BYTES": str(size),
        }
        """What tells the simulator of it."""

    def close(self) -> None:
        """Give up the file; it goes when the last array that maps it does."""
        os.close(self.descriptor)


def inherited_descriptor() -> int:
    """Inside a simulator, the descriptor of its DramContents."""
    return int(os.environ["WARPLOOM_DRAM_FD"])


def map_contents(descriptor: int) -> NDArray[np.uint8]:
    """The bytes of a DramContents."""
    return np.frombuffer(mmap.mmap(descriptor, 0), np.uint8)
