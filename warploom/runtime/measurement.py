"""What ``Device.measure`` found, and the fixed figures of a device to hold it against."""

from dataclasses import dataclass

from warploom.arch.config import CLOCK_HZ, Config
from warploom.arch.errors import Error

HOST_BYTES_PER_CYCLE = 32
"""A model, not a simulation: the rate at which host copies are charged, 16 GB/s."""


class Measurement:
    """The cost of a ``with gpu.measure()`` block, known once the block has ended."""

    def __init__(self) -> None:
        self._counters: dict[str, int] | None = None
        self.copy_cycles = 0

    @property
    def counters(self) -> dict[str, int]:
        """The hardware's counters, by name."""
        if self._counters is None:
            raise Error("a measurement has no result before its with block has ended")
        return self._counters

    @property
    def cycles(self) -> int:
        """From the first doorbell to the last write to DRAM, plus ``copy_cycles`` of host copies.

        The emulator has no time, and counts warp instructions instead.
        """
        return self.counters["cycles"] + self.copy_cycles

    def _finish(self, counters: dict[str, int], copied_bytes: int) -> None:
        self._counters, self.copy_cycles = counters, -(-copied_bytes // HOST_BYTES_PER_CYCLE)


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """Peak rates of the whole GPU, and the limits of a block."""

    cores: int
    clock_hz: int
    fp16_macs_per_cycle: int
    int8_macs_per_cycle: int
    fp32_fmas_per_cycle: int
    dram_bytes_per_cycle: int
    host_bytes_per_cycle: int
    dram_bytes: int
    max_block_threads: int
    shared_bytes: int
    accumulator_bytes: int

    @staticmethod
    def of(config: Config) -> "DeviceInfo":
        """The figures of a configuration."""
        return DeviceInfo(
            cores=config.cores,
            clock_hz=CLOCK_HZ,
            fp16_macs_per_cycle=config.macs_per_cycle,
            int8_macs_per_cycle=config.macs_per_cycle,
            fp32_fmas_per_cycle=config.cores * config.lanes,
            dram_bytes_per_cycle=config.dram_bytes_per_cycle,
            host_bytes_per_cycle=HOST_BYTES_PER_CYCLE,
            dram_bytes=config.dram_bytes,
            max_block_threads=config.max_block_threads,
            shared_bytes=config.shared_bytes,
            accumulator_bytes=config.accumulator_bytes,
        )
