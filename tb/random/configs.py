"""Random GPUs. Their arrays and memories are small, since each takes a build of its own."""

import random

from warploom.arch.config import KIB, PRODUCTS_PER_CELL, SCHEDULERS, Config, DramTiming
from warploom.arch.errors import ConfigError

_CHOICES = {
    "cores": [1, 2, 3, 4],
    "queues": [1, 2, 3, 4],
    "warps": [2, 4, 8, 16, 32, 64],
    "blocks": [1, 2, 4, 8],
    "scheduler": SCHEDULERS,
    "instruction_buffer": [1, 2],
    "lanes": [4, 8, 16, 32],
    "special_lanes": [1, 2, 4, 8, 16],
    "divide_lanes": [1, 2, 4, 8, 16],
    "registers": [64, 128, 256],
    "register_banks": [1, 2, 4],
    "array_depth": [4, 8, 16],
    "array_columns": [4, 8],
    "shared_bytes": [8 * KIB, 16 * KIB, 64 * KIB],
    "accumulator_bytes": [8 * KIB, 32 * KIB],
    "loads_in_flight": [2, 4, 16, 128],
    "icache_bytes": [KIB, 2 * KIB, 8 * KIB],
    "l1_bytes": [0, KIB, 4 * KIB],
    "l2_bytes": [0, 4 * KIB, 32 * KIB],
    "l1_ways": [1, 2, 4, 16],
    "l2_ways": [1, 2, 4, 16],
    "stack_bytes": [256, KIB],
    "dram_bytes": [32 * KIB**2, KIB**3],
    "dram_reorder": [True, False],
    "dram_batch_writes": [True, False],
    "numerics": list(PRODUCTS_PER_CELL),
}


def random_config(seed: int) -> Config:
    """Each field is drawn by itself, again and again until they fit together.

    BF16 and the DRAM channels go by turns, so that any six seeds in a row have each pair of them.
    """
    dice = random.Random(seed)
    kept = {name: dice.choice(_CHOICES[name]) for name in ("lanes", "numerics")}
    if PRODUCTS_PER_CELL[kept["numerics"]] > 2 * kept["lanes"]:
        kept["numerics"] = "classic"
    while True:
        fields = {name: dice.choice(values) for name, values in _CHOICES.items()} | kept
        timings = {name: dice.randint(1, 2 * usual) for name, usual in vars(DramTiming()).items()}
        fields |= {"bf16": seed % 2 == 1, "dram_channels": 2 ** (seed % 3)}
        try:
            return Config.from_fields(fields | {"dram": timings})
        except ConfigError:
            continue
