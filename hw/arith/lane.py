"""What all arithmetic lanes have in common.

A lane computes one thread's share of an instruction. A core has a row of each kind side by side,
all given the same operation and each its own thread's operands: that is the "SIMT" in a GPU.
"""

from abc import abstractmethod
from enum import Enum

from amaranth.hdl import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import Rounding
from warploom.hw.parts.wires import register

LATENCY = 4


class Lane(wiring.Component):
    """Computes ``op`` on ``a``, ``b`` and ``c``. Names in a pipeline begin with their stage.

    Latency: ``latency`` cycles. The inputs go straight into registers, and the last stage is short,
    since the register file takes its share of both cycles.
    Throughput: 1 operation per cycle.
    Backpressure: none; stop the lane's clock to stall it.
    """

    latency = LATENCY

    op: Signal  # The operation, of the unit's own enum.
    a: Signal  # The first operand.
    b: Signal  # The second.
    c: Signal  # The third.
    half: Signal  # The operands are FP16, and not FP32.
    rounding: Signal  # The IEEE 754 rounding mode.
    result: Signal  # The result, `latency` cycles later.

    def __init__(self, operations: type[Enum], **more_ports: wiring.Member) -> None:
        operands = {"a": In(32), "b": In(32), "c": In(32)}
        control = {"op": In(operations), "half": In(1), "rounding": In(Rounding)}
        super().__init__({**control, **operands, "result": Out(32), **more_ports})

    @abstractmethod
    def elaborate(self, platform: object) -> Module:
        """Each kind of lane has its own datapath."""

    def first_stage(self, m: Module, *ports: str) -> list[Value]:
        """These inputs, a cycle later."""
        return [register(m, f"s1_{port}", getattr(self, port)) for port in ports]
