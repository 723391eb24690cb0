"""The cocotb module behind ``RtlPort``: it makes the calls that come from the parent process."""

import contextlib
import os
from multiprocessing.connection import Connection
from typing import Any

import cocotb

from warploom.arch.errors import SimulatorError
from warploom.sim.driver import AsyncDriver


@cocotb.test()
async def serve(dut: Any) -> None:  # noqa: ANN401
    """Answer calls until the parent hangs up. Waiting for one holds simulated time still."""
    parent = Connection(int(os.environ["WARPLOOM_PORT_FD"]))
    driver = AsyncDriver(dut, lambda step: parent.send(("progress", step)))
    driver.on_blocks = lambda begun: parent.send(("blocks", begun))
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            name, *arguments = parent.recv()
            try:
                parent.send(("result", await getattr(driver, name)(*arguments)))
            except SimulatorError as error:
                parent.send(("error", str(error)))
