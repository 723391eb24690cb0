"""Time in a block test.

The simulator runs the clock by itself. Just after ``await tick(dut)`` a test reads the values from
before the edge, and what it writes is seen at the next edge.
"""

from typing import Any

from cocotb.triggers import RisingEdge, Timer

Dut = Any
"""cocotb's handle of the block. Its attributes are the ports, as in ``dut.req__valid``."""


async def tick(dut: Dut, cycles: int = 1) -> None:
    """Wait for rising edges of the clock."""
    for _ in range(cycles):
        await RisingEdge(dut.clk)


async def settle() -> None:
    """Let combinational logic follow the inputs just written."""
    await Timer(1, "ps")


async def reset(dut: Dut) -> None:
    """Hold the block in reset for a few cycles."""
    dut.rst.value = 1
    await tick(dut, 3)
    dut.rst.value = 0
    await tick(dut)
