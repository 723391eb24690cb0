"""How many blocks of a launch a core holds at once, and what limits that."""

from dataclasses import dataclass

from warploom.arch.config import GRANULES, WARP_SIZE, Config
from warploom.arch.isa import REGISTERS, SHORT_REGISTERS


@dataclass(frozen=True)
class Occupancy:
    """``blocks`` are resident on a core, with ``warps`` in all; ``limit`` is what runs out."""

    blocks: int
    warps: int
    limit: str


def most_registers(config: Config) -> int:
    """Of one thread. A folded GPU has fewer: masks of 256 would take an eighth of an FPGA."""
    return SHORT_REGISTERS if config.serial else REGISTERS


def occupancy(
    config: Config,
    threads: int,
    shared_bytes: int,
    accumulator_bytes: int = 0,
    registers: int = SHORT_REGISTERS,
) -> Occupancy:
    """For blocks of ``threads`` threads, each with ``registers``.

    The register file has ``config.registers`` for every thread that the warp slots can hold, so
    only a kernel that wants more is limited by it.
    """
    warps = -(-threads // WARP_SIZE)
    limits = {"warp slots": config.warps // warps * (threads <= config.max_block_threads)}
    for name, wanted, size in [
        ("shared memory", shared_bytes, config.shared_bytes),
        ("accumulators", accumulator_bytes, config.accumulator_bytes),
        ("registers", warps * registers, config.warp_registers),
    ]:
        if wanted:
            limits[name] = GRANULES // -(-wanted * GRANULES // size)
    if registers > most_registers(config):
        limits["registers"] = 0
    limits["block slots"] = config.blocks
    limit = min(limits, key=lambda name: limits[name])
    return Occupancy(limits[limit], limits[limit] * warps, limit)
