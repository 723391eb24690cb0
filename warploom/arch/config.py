"""The parameters of a GPU, and the presets."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from warploom.arch.errors import ConfigError
from warploom.arch.text import decode

WARP_SIZE = 32
MAX_BLOCK_THREADS = 1024
LINE_BYTES = 64
CLOCK_HZ = 500_000_000
KIB = 1024

#: Products that one cell of the array adds at once.
PRODUCTS_PER_CELL = {"classic": 1, "v100": 4, "a100": 8, "h100": 16}
#: The cycles that a sum takes through a cell.
SUM_CYCLES = 2
SCHEDULERS = ("round_robin", "greedy_then_oldest")

#: Shared and accumulator memory are allotted to blocks in this many equal parts.
GRANULES = 64
ACCUMULATOR_BANKS = 4
#: The largest register file has this many registers of a whole warp.
MOST_WARP_REGISTERS = 4096


def banks_for(lanes: int) -> int:
    """A bank for each lane, and enough for one lane's access of 16 bytes."""
    return max(4, lanes)


def array_latency(depth: int, columns: int, numerics: str) -> int:
    """The cycles from a row of activations to its results."""
    return SUM_CYCLES * (depth // PRODUCTS_PER_CELL[numerics]) + columns + 1


def _check_types(config: Any) -> None:  # noqa: ANN401
    for spec in fields(config):
        value = getattr(config, spec.name)
        if type(value) is not spec.type:
            kind = getattr(spec.type, "__name__", spec.type)
            raise ConfigError(f"config: {spec.name} must be of type {kind}, got {value!r}")


def _require(name: str, value: object, holds: bool, rule: str) -> None:
    if not holds:
        raise ConfigError(f"config: {name} must be {rule}, got {value!r}")


@dataclass(frozen=True, kw_only=True)
class DramTiming:
    """HBM2's timings, rounded up to cycles of the 500 MHz clock. A burst takes one cycle."""

    cl: int = 7
    cwl: int = 2
    rcd: int = 7
    rp: int = 7
    ras: int = 17
    rrd: int = 2
    faw: int = 15
    wr: int = 8
    wtr: int = 3
    rtp: int = 3
    rtw: int = 7
    rfc: int = 130
    refi: int = 1950

    def __post_init__(self) -> None:
        _check_types(self)
        for name, value in vars(self).items():
            most = {"refi": 65535, "rfc": 1023}.get(name, 127)
            _require(f"dram.{name}", value, 1 <= value <= most, f"from 1 to {most}")
        least = 2 * (self.rfc + self.ras + self.rp + self.rcd + self.wr + self.cwl)
        rule = f"at least {least}, twice the sum of rfc, ras, rp, rcd, wr and cwl"
        _require("dram.refi", self.refi, self.refi >= least, rule)


DRAM_BANKS = 16
DRAM_ROW_BYTES = 1024

#: Only address bits below this pick a cache set or a DRAM bank, so data that moves by a multiple of
#: it takes the same time. The runtime counts on that to make measurements repeatable.
PLACEMENT_PERIOD = 1 << 24


@dataclass(frozen=True, kw_only=True)
class Config:
    """A GPU, by default the ``default`` preset. Fields ``warps`` to ``l1_ways`` are per core."""

    cores: int = 2
    queues: int = 2
    warps: int = 32
    blocks: int = 8
    scheduler: str = "greedy_then_oldest"
    instruction_buffer: int = 2
    lanes: int = 32
    special_lanes: int = 8
    divide_lanes: int = 16
    registers: int = 64  # For each thread of each warp slot.
    register_banks: int = 4
    array_depth: int = 16
    array_columns: int = 16
    numerics: str = "a100"
    bf16: bool = True  # The array also multiplies BF16 and TF32.
    shared_bytes: int = 128 * KIB
    accumulator_bytes: int = 64 * KIB
    loads_in_flight: int = 64
    icache_bytes: int = 16 * KIB
    l1_bytes: int = 32 * KIB
    l1_ways: int = 4
    l2_bytes: int = 256 * KIB
    l2_ways: int = 4
    stack_bytes: int = 8 * KIB
    dram_bytes: int = KIB**3
    dram_channels: int = 1
    dram_reorder: bool = True
    dram_batch_writes: bool = True
    dram: DramTiming = field(default_factory=DramTiming)

    def __post_init__(self) -> None:
        _check_types(self)
        self._between("cores", 1, 16)
        self._between("queues", 1, 4)
        self._power_of_two("warps", 2, 64)
        self._power_of_two("blocks", 1, self.warps, given="warps")
        self._one_of("scheduler", SCHEDULERS)
        self._between("instruction_buffer", 1, 2)
        self._power_of_two("lanes", 1, WARP_SIZE)
        self._power_of_two("special_lanes", 1, self.lanes, given="lanes")
        self._power_of_two("divide_lanes", 1, self.lanes, given="lanes")
        most_registers = min(256, MOST_WARP_REGISTERS // self.warps)
        self._power_of_two("registers", 64, most_registers, given="warps")
        self._power_of_two("register_banks", 1, 4)
        self._one_of("numerics", PRODUCTS_PER_CELL)
        # One access to a banked memory has to deliver a whole row of operands or of sums.
        depths = max(4, self.products_per_cell), min(32, 2 * self.banks)
        self._power_of_two("array_depth", *depths, given="numerics lanes")
        self._power_of_two("array_columns", 4, self.banks, given="lanes")
        self._power_of_two("shared_bytes", 8 * KIB, 256 * KIB)
        self._power_of_two("accumulator_bytes", 8 * KIB, 256 * KIB)
        self._power_of_two("loads_in_flight", 2, 256)
        self._power_of_two("icache_bytes", KIB, 128 * KIB)
        self._power_of_two("l1_bytes", KIB, 256 * KIB, or_zero=True)
        self._power_of_two("l1_ways", 1, 16)
        self._power_of_two("l2_bytes", 4 * KIB, 4 * KIB**2, or_zero=True)
        self._power_of_two("l2_ways", 1, 16)
        self._power_of_two("stack_bytes", 256, 64 * KIB)
        least_dram = max(64 * KIB, 2 * self.total_stack_bytes)
        self._power_of_two("dram_bytes", least_dram, KIB**3, given="cores warps stack_bytes")
        self._power_of_two("dram_channels", 1, 4)

    def _between(self, name: str, least: int, most: int) -> None:
        value = getattr(self, name)
        _require(name, value, least <= value <= most, f"from {least} to {most}")

    def _power_of_two(
        self, name: str, least: int, most: int, *, or_zero: bool = False, given: str = ""
    ) -> None:
        """``given`` names the other fields from which the bounds come."""
        value = getattr(self, name)
        holds = (least <= value <= most and value.bit_count() == 1) or (or_zero and value == 0)
        rule = f"{'0 or ' * or_zero}a power of two from {least} to {most}"
        others = " and ".join(f"{other} = {getattr(self, other)}" for other in given.split())
        _require(name, value, holds, f"{rule} with {others}" if others else rule)

    def _one_of(self, name: str, choices: Collection[str]) -> None:
        value = getattr(self, name)
        _require(name, value, value in choices, f"one of {', '.join(choices)}")

    @property
    def beats(self) -> int:
        """Cycles in which the lanes serve one warp."""
        return WARP_SIZE // self.lanes

    @property
    def banks(self) -> int:
        """Word-wide banks of shared memory, and of each bank of accumulator memory."""
        return banks_for(self.lanes)

    @property
    def serial(self) -> bool:
        """One lane. Area is then all that counts, so the control unit and the queues shrink too."""
        return self.lanes == 1

    @property
    def products_per_cell(self) -> int:
        """Products that one cell of the array adds at once."""
        return PRODUCTS_PER_CELL[self.numerics]

    @property
    def macs_per_cycle(self) -> int:
        """Peak FP16 or INT8 multiply-accumulates of all tensor cores together."""
        return self.cores * self.array_depth * self.array_columns

    @property
    def warp_registers(self) -> int:
        """What a core's register file holds, in registers of a whole warp."""
        return self.warps * self.registers

    @property
    def dram_bytes_per_cycle(self) -> int:
        """The peak of all channels together."""
        return self.dram_channels * LINE_BYTES

    @property
    def max_block_threads(self) -> int:
        """Threads in the largest block that fits a core."""
        return min(MAX_BLOCK_THREADS, self.warps * WARP_SIZE)

    @property
    def total_stack_bytes(self) -> int:
        """DRAM that the stacks of all resident threads take."""
        return self.cores * self.warps * WARP_SIZE * self.stack_bytes

    @staticmethod
    def from_fields(table: Mapping[str, Any]) -> "Config":
        """The reverse of ``dataclasses.asdict``. Missing fields are those of ``default``."""
        return _override(Config(), table)

    @staticmethod
    def load(source: "Config | str | Path") -> "Config":
        """Return a preset by name, or read a TOML file of fields over an optional ``preset``."""
        if isinstance(source, Config):
            return source
        if not isinstance(source, str | Path):
            raise ConfigError(f"config must be a preset's name, a path or a Config, got {source!r}")
        if source in PRESETS:
            return PRESETS[str(source)]
        try:
            table = tomllib.loads(_text_of(Path(source)))
        except FileNotFoundError:
            raise ConfigError(
                f"config '{source}' is neither a preset ({', '.join(PRESETS)}) nor a file"
            ) from None
        except (OSError, ValueError, RecursionError) as error:
            raise ConfigError(f"config '{source}' cannot be read: {error}") from None
        preset = table.pop("preset", "default")
        _require("preset", preset, preset in list(PRESETS), f"one of {', '.join(PRESETS)}")
        return _override(PRESETS[preset], table)


def _text_of(path: Path) -> str:
    with path.open("rb") as file:
        if len(raw := file.read(KIB**2 + 1)) > KIB**2:
            raise ValueError("it is larger than the limit of 1 MiB")
    return decode(raw)


def _override(base: Any, table: Mapping[str, Any]) -> Any:  # noqa: ANN401
    changes = {}
    for name, value in table.items():
        if name not in vars(base):
            raise ConfigError(f"config: unknown field '{name}' (known: {', '.join(vars(base))})")
        nested = name == "dram" and isinstance(value, dict)
        changes[name] = _override(base.dram, value) if nested else value
    return replace(base, **changes)


PRESETS = {
    "tiny": Config(
        cores=1,
        queues=1,
        warps=8,
        blocks=4,
        scheduler="round_robin",
        instruction_buffer=1,
        lanes=8,
        special_lanes=2,
        divide_lanes=4,
        register_banks=2,
        array_depth=4,
        array_columns=4,
        numerics="classic",
        bf16=False,
        shared_bytes=32 * KIB,
        accumulator_bytes=16 * KIB,
        loads_in_flight=16,
        icache_bytes=4 * KIB,
        l1_bytes=4 * KIB,
        l2_bytes=0,
        dram_bytes=256 * KIB**2,
    ),
    "default": Config(),
    "large": Config(
        cores=4,
        array_depth=32,
        array_columns=32,
        numerics="h100",
        shared_bytes=256 * KIB,
        accumulator_bytes=128 * KIB,
        l2_bytes=1024 * KIB,
    ),
    "fpga": Config(
        cores=1,
        queues=1,
        warps=4,
        blocks=1,
        scheduler="round_robin",
        instruction_buffer=1,
        lanes=1,
        special_lanes=1,
        divide_lanes=1,
        register_banks=1,
        array_depth=4,
        array_columns=4,
        numerics="v100",
        bf16=False,
        shared_bytes=8 * KIB,
        accumulator_bytes=8 * KIB,
        loads_in_flight=4,
        icache_bytes=KIB,
        l1_bytes=0,
        l2_bytes=0,
        stack_bytes=256,
        dram_bytes=128 * KIB,
    ),
}
