"""From activity to watts, and from watts to degrees. All of it is an estimate.

The die has one temperature, at which the heat that it makes, leakage included, equals the heat that
it loses. The packages and the assumptions below have no source. The coefficients have these:

- The multiply-add and the SRAM word (of a bank of 8 KiB) are Horowitz's figures for 45 nm, as
  https://pmc.ncbi.nlm.nih.gov/articles/PMC8934428/table/T3/ quotes them.
- DRAM's are those of O'Connor et al., MICRO 2017, for HBM2, as the notes of
  https://github.com/HeliosZhou/LLMSimulator quote them.
- The die, the paste and the air are from the first example of https://github.com/uvahotspot/HotSpot.
- The RAMs are taken to be six-transistor cells of fast ("hp") transistors, and are never powered
  down. Their widths and currents are those of ``tech_params/45nm.dat`` in
  https://github.com/HewlettPackard/cacti. Its low-standby transistors leak over a thousand times
  less, but give a third of the drive.
"""

from dataclasses import dataclass

import numpy as np

from warploom.arch.config import CLOCK_HZ, LINE_BYTES, WARP_SIZE, Config
from warploom.tb.signoff.power.activity import Activity

# Coefficients, in picojoules. Those of the chip are for 45 nm at 0.9 V.
FP32_MULTIPLY_ADD = 3.7 + 0.9
SRAM_WORD = 5.0
DRAM_BIT, DRAM_ACTIVATE = 1.51 + 1.17 + 0.80, 909.0

# In a cell that holds a bit, a pull-down, a pull-up and an access transistor are off and leak.
CELL_VOLTS, OFF_MICROMETRES = 1.0, (2.08 + 1.23 + 1.31) * 0.045
OFF_NANOAMPERES = {300: 280, 320: 381, 340: 502, 360: 642, 380: 803, 400: 984}  # A µm, by kelvin.

# The die and the paste on it: metres, and W/(m K).
SILICON_THICKNESS, SILICON_CONDUCTIVITY = 150e-6, 130.0
PASTE_THICKNESS, PASTE_CONDUCTIVITY = 20e-6, 4.0
AIR_CELSIUS = 45.0

# Assumptions.
CLOCK_AND_WIRES = 0.5  # Of the energy of the logic.
DIE_AREA = 25e-6
LOGIC_LEAKAGE_WATTS, DOUBLING_KELVIN = 0.05, 25.0  # In air's temperature, and how it grows.
LIMIT_CELSIUS, MARGIN_KELVIN = 105.0, 10.0

DRAM = "DRAM"
_LINE_WORDS = LINE_BYTES // 4
_WORDS_PER_INSTRUCTION = 4  # At most three registers are read, and one is written.
_ZERO_CELSIUS = 273.15
_HOTTEST_KNOWN = max(OFF_NANOAMPERES) - _ZERO_CELSIUS


def picojoules_per_toggle(multiplying: Activity) -> float:
    """Chosen so that a multiply-add of ordinary numbers costs what the source says that it does."""
    per_operation = (
        multiplying.toggles["multiply-add lanes"] / multiplying.events["thread_instructions"]
    )
    return FP32_MULTIPLY_ADD / per_operation


def watts(activity: Activity, per_toggle: float, config: Config) -> dict[str, float]:
    """The dynamic power of each block: its logic by toggles, and its RAMs by accesses."""
    events = activity.events
    row_words = (config.array_depth + config.array_columns) // 2 + 2 * config.array_columns
    words = {
        "register file": events["thread_instructions"] * _WORDS_PER_INSTRUCTION,
        "local memories and engines": events["shared_accesses"] * config.banks
        + events["array_cycles"] * row_words
        + events["copy_lines"] * _LINE_WORDS,
        "load/store and L1": events["global_requests"] * _LINE_WORDS,
        "fetch and issue": events["issued"],
        "L2 and the rest": (events["l2_hits"] + events["l2_misses"]) * _LINE_WORDS,
    }
    energy = {
        block: toggles * per_toggle * (1 + CLOCK_AND_WIRES) + words.get(block, 0) * SRAM_WORD
        for block, toggles in activity.toggles.items()
    }
    bits = (events["dram_reads"] + events["dram_writes"]) * 8 * LINE_BYTES
    energy[DRAM] = bits * DRAM_BIT + events["dram_activates"] * DRAM_ACTIVATE
    return {block: picojoules * 1e-12 * CLOCK_HZ for block, picojoules in energy.items()}


def chip_watts(by_block: dict[str, float]) -> float:
    """DRAM is in a package of its own."""
    return sum(by_block.values()) - by_block[DRAM]


def ram_bits(config: Config) -> int:
    """Of the register files, the local memories and the caches. Tags and queues are left out."""
    core = 4 * WARP_SIZE * config.warp_registers + config.shared_bytes + config.accumulator_bytes
    return 8 * (config.cores * (core + config.icache_bytes + config.l1_bytes) + config.l2_bytes)


def leakage_watts(config: Config, celsius: float) -> float:
    """Of the RAMs and the logic."""
    kelvins, currents = zip(*OFF_NANOAMPERES.items(), strict=True)
    amperes = 1e-9 * float(np.interp(celsius + _ZERO_CELSIUS, kelvins, currents))
    logic = LOGIC_LEAKAGE_WATTS * 2 ** ((celsius - AIR_CELSIUS) / DOUBLING_KELVIN)
    return ram_bits(config) * OFF_MICROMETRES * amperes * CELL_VOLTS + logic


@dataclass(frozen=True)
class Cooling:
    """Heat flows from the die through the paste into a body, and from that into the air."""

    kelvin_per_watt: float

    def most_watts(self, config: Config, celsius: float = LIMIT_CELSIUS - MARGIN_KELVIN) -> float:
        """The dynamic power that holds the die at a temperature; below 0 if leakage is too much."""
        inner = SILICON_THICKNESS / SILICON_CONDUCTIVITY + PASTE_THICKNESS / PASTE_CONDUCTIVITY
        lost = (celsius - AIR_CELSIUS) / (inner / DIE_AREA + self.kelvin_per_watt)
        return lost - leakage_watts(config, celsius)

    def celsius(self, config: Config, dynamic: float) -> float:
        """Where the die's temperature settles; infinite if that is beyond the table of leakage."""
        celsius = AIR_CELSIUS
        while (excess := dynamic - self.most_watts(config, celsius)) > 1e-6:
            celsius += excess * self.kelvin_per_watt
            if celsius > _HOTTEST_KNOWN:
                return float("inf")
        return celsius


HEAT_SINK, BARE = Cooling(8.0), Cooling(30.0)
