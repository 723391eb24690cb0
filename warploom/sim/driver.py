"""Driving the chip from cocotb, inside the simulator.

Python wakes for each cycle of a register access, and otherwise sleeps while the clock runs.
"""

import ctypes
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cocotb.simtime import get_sim_time
from cocotb.task import resume
from cocotb.triggers import First, RisingEdge, Timer

from warploom.arch.errors import SimulatorError
from warploom.arch.progress import BLOCKS_COUNTER
from warploom.arch.registers import QUEUE_BASE, QUEUE_STRIDE, QueueRegister, Register, Status
from warploom.external.toolchain import Progress, quiet
from warploom.sim.launch import CYCLE_PS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_RESET_CYCLES = 4
_REPORT_CYCLES = 10_000
_LONGEST_ACCESS = 1000
_POLL_CYCLES = 32
_NEVER = 2**62


class AsyncDriver:
    """The operations of ``arch.port.Port`` as coroutines. Each ends just after a clock edge."""

    def __init__(self, dut: Any, progress: Progress = quiet) -> None:  # noqa: ANN401
        self._dut, self._progress = dut, progress
        self.on_blocks: Callable[[int], None] | None = None  # Hears how many have begun, in a wait.
        self._edge = RisingEdge(dut.clk)
        self._native = ctypes.CDLL(None)
        self._window = os.environ.get("WARPLOOM_WAVES_WINDOW")

    @property
    def cycle(self) -> int:
        """Cycles since the simulation began."""
        return int(get_sim_time("ps")) // CYCLE_PS

    async def start(self) -> None:
        """Reset the chip and the DRAM, and wait until they are ready."""
        dut = self._dut
        dut.rst.value = dut.host__bready.value = dut.host__rready.value = 1
        dut.host__wstrb.value = 0xF
        for idle in ("awvalid", "awaddr", "wvalid", "wdata", "arvalid", "araddr"):
            dut[f"host__{idle}"].value = 0
        for _ in range(_RESET_CYCLES):
            await self._edge
        dut.rst.value = 0
        for _ in range(_LONGEST_ACCESS):
            await self.idle(_POLL_CYCLES)
            if await self.read(Register.STATUS) & Status.READY:
                return
        raise SimulatorError("the GPU did not become ready after reset")

    async def _access(self, channels: list[str], answer: str, address: int) -> None:
        """Offer something on each of the channels, until the answer is there."""
        dut = self._dut
        for channel in channels:
            dut[f"host__{channel}valid"].value = 1
        for _ in range(_LONGEST_ACCESS):
            await self._edge
            if not channels and dut[f"host__{answer}valid"].value:
                if dut[f"host__{answer}resp"].value.to_unsigned():
                    raise SimulatorError(f"the GPU refused an access to register {address:#x}")
                return
            for channel in [name for name in channels if dut[f"host__{name}ready"].value]:
                dut[f"host__{channel}valid"].value = 0
                channels.remove(channel)
        raise SimulatorError(f"the GPU did not answer an access to register {address:#x}")

    async def read(self, address: int) -> int:
        """Read a register."""
        self._dut.host__araddr.value = int(address)
        await self._access(["ar"], "r", address)
        return self._dut.host__rdata.value.to_unsigned()

    async def write(self, address: int, value: int) -> None:
        """Write a register."""
        if self._window and address >= QUEUE_BASE and address % QUEUE_STRIDE == QueueRegister.TAIL:
            first, last = (self.cycle + min(int(n), _NEVER) for n in self._window.split())
            self._native.record_cycles(ctypes.c_uint64(first), ctypes.c_uint64(last))
            self._window = None
        self._dut.host__awaddr.value, self._dut.host__wdata.value = int(address), int(value)
        await self._access(["aw", "w"], "b", address)

    async def wait_for_interrupt(self) -> None:
        """Sleep until the interrupt is high."""
        irq, start = self._dut.irq, self.cycle
        while not irq.value:
            await First(RisingEdge(irq), Timer(_REPORT_CYCLES * CYCLE_PS + 1, "ps"))
            if not irq.value:
                self._progress(f"{self.cycle - start:,} cycles so far")
                if self.on_blocks:
                    self.on_blocks(await self.read(BLOCKS_COUNTER))
        await self._edge

    async def idle(self, cycles: int) -> None:
        """Sleep for some cycles."""
        if cycles > 0:
            await Timer(cycles * CYCLE_PS - 1, "ps")
            await self._edge

    async def flush_trace(self) -> None:
        """Bring the trace file up to date."""
        if not (self._native.trace_flush() and self._native.profile_flush()):
            raise SimulatorError("the trace file could not be written")


class BlockingPort:
    """An ``arch.port.Port`` for blocking code that a cocotb test runs with ``task.bridge``."""

    def __init__(self, driver: AsyncDriver, dram: "NDArray[np.uint8]") -> None:
        self._driver, self.dram = driver, dram

    def read(self, address: int) -> int:
        """Read a register."""
        return resume(self._driver.read)(address)

    def write(self, address: int, value: int) -> None:
        """Write a register."""
        resume(self._driver.write)(address, value)

    def wait_for_interrupt(self) -> None:
        """Run until the interrupt is high."""
        resume(self._driver.wait_for_interrupt)()

    def idle(self, cycles: int) -> None:
        """Let time pass."""
        resume(self._driver.idle)(cycles)

    def flush_trace(self) -> None:
        """Bring the trace file up to date."""
        resume(self._driver.flush_trace)()

    def close(self) -> None:
        """Nothing is to release: the simulator ends with its tests."""


class ChipDriver(BlockingPort):
    """Such a port for a test of ``rtl.run_on_chip``. Make it inside the blocking code."""

    def __init__(self, dut: Any, progress: Progress = quiet) -> None:  # noqa: ANN401
        from warploom.sim.dram import inherited_descriptor, map_contents

        async def started() -> AsyncDriver:
            driver = AsyncDriver(dut, progress)
            await driver.start()
            return driver

        self.dram_descriptor = inherited_descriptor()
        super().__init__(resume(started)(), map_contents(self.dram_descriptor))

    def close(self) -> None:
        """Complete the trace file."""
        self._driver._native.trace_flush()
