"""A launch, and the packet in which the GPU reads it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from warploom.arch.config import LINE_BYTES, WARP_SIZE
from warploom.arch.registers import PACKET, reciprocal
from warploom.compiler import KernelInfo
from warploom.runtime.code import Entry

Dimensions = int | Sequence[int]

MAX_GRID = (2**31 - 1, 65535, 65535)
SLACK_BYTES = 64 * 1024


class Runner(Protocol):
    """The device that a launch is for."""

    def _run(self, launches: Sequence["Launch"], *, known_to_end: bool = False) -> list[int]: ...


@dataclass(frozen=True)
class Launch:
    """All that one launch needs. It holds on to ``values``, so that no array is freed early."""

    device: Runner
    kernel: Entry
    version: KernelInfo  # The one of the kernel's whose registers fit this block.
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    arguments: bytes
    values: tuple[object, ...]
    shared_bytes: int
    accumulator_bytes: int
    exact_shared_bytes: int  # Before it was rounded up.
    queue: int = 0
    slack: int = 0  # Bytes above the highest allocation that do not fault.
    place: tuple[str, int] | None = None  # The line of host code that made it, if a tool looks on.

    @property
    def warps(self) -> int:
        """Warps in the whole grid."""
        return math.prod(self.grid) * -(-math.prod(self.block) // WARP_SIZE)

    def packet(self, arguments_address: int) -> bytes:
        """The line that the command queue reads."""
        fields = {f"grid_{axis}": size for axis, size in zip("xyz", self.grid, strict=True)}
        fields |= {f"block_{axis}": size for axis, size in zip("xyz", self.block, strict=True)}
        packet = PACKET.pack(
            entry=self.kernel.module.address + self.version.entry,
            registers=self.version.registers,
            arguments=arguments_address,
            threads=math.prod(self.block),
            over_x=reciprocal(self.block[0]),
            over_xy=reciprocal(self.block[0] * self.block[1]),
            shared_bytes=self.shared_bytes,
            accumulator_bytes=self.accumulator_bytes,
            **fields,
        )
        return packet.to_bytes(LINE_BYTES, "little")
