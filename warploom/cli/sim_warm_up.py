"""The first ``warploom sim`` compiles its kernels while it builds the simulator."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from warploom.external import processes
from warploom.external.toolchain import Progress
from warploom.sim.build import VERILATING


@contextmanager
def compiling_kernels(config: str, progress: Progress) -> Iterator[Progress]:
    """Gives the ``progress`` for a build. If Verilator must run, a second core then gets work.

    That core runs the three workloads on the emulator, only to leave their kernels in the cache.
    Nothing reads its answers, and it is stopped when the build ends.
    """
    command = [sys.executable, "-m", "warploom", "sim", "--backend", "emu", "--config", config]
    with ExitStack() as stack:

        def tell(step: str) -> None:
            progress(step)
            if step == VERILATING:
                nowhere = stack.enter_context(open(os.devnull, "wb"))
                stack.callback(processes.end, processes.start(command, os.environ, nowhere))

        yield tell
