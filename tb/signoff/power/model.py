"""From activity to watts, and from watts to degrees. All of it is an estimate.

The die has one temperature, at which the heat that it makes, leakage included, equals the heat that
it loses. The packages and the assumptions below have no source. The coefficients have these:

- The multiply-add and the SRAM word (of a bank of 8 KiB) are Horowitz's figures for 45 nm, as
  https://pmc.ncbi.nlm.nih.gov/articles/PMC8934428/table/T3/ quotes them.
- DRAM's are those of O'Connor et al., MICRO 2017, for HBM2, as the notes of
  https://github.com/HeliosZhou/LLMSimulator quote them.
- The die, the paste and the air are from the first example of https://github.com/uvahotspot/HotSpot.
"""

from dataclasses import dataclass

from warploom.arch.config import CLOCK_HZ, LINE_BYTES, Config
from warploom.tb.signoff.power.activity import Activity

# Coefficients, in picojoules. Those of the chip are for 45 nm at 0.9 V.
FP32_MULTIPLY_ADD = 3.7 + 0.9
SRAM_WORD = 5.0
DRAM_BIT, DRAM_ACTIVATE = 1.51 + 1.17 + 0.80, 909.0

# The die and the paste on it: metres, W/(m K) and J/(m³ K).
SILICON_THICKNESS, SILICON_CONDUCTIVITY, SILICON_CAPACITY = 150e-6, 130.0, 1.63e6
PASTE_THICKNESS, PASTE_CONDUCTIVITY = 20e-6, 4.0
AIR_CELSIUS = 45.0

# Assumptions.
CLOCK_AND_WIRES = 0.5  # Of the energy of the logic.
DIE_AREA = 25e-6
LEAKAGE_WATTS, LEAKAGE_DOUBLING_KELVIN = 0.05, 25.0  # In air's temperature, and how it grows.
LIMIT_CELSIUS, MARGIN_KELVIN = 105.0, 10.0

DRAM = "DRAM"
_LINE_WORDS = LINE_BYTES // 4
_WORDS_PER_INSTRUCTION = 4  # At most three registers are read, and one is written.
_RUNAWAY_CELSIUS = 200.0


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


@dataclass(frozen=True)
class Cooling:
    """Heat flows from the die through the paste into a body, and from that into the air."""

    kelvin_per_watt: float
    joules_per_kelvin: float

    def _excess_watts(self, dynamic: float, celsius: float) -> float:
        """What the die makes at a temperature, less what it can lose there."""
        inner = SILICON_THICKNESS / SILICON_CONDUCTIVITY + PASTE_THICKNESS / PASTE_CONDUCTIVITY
        rise = celsius - AIR_CELSIUS
        leakage = LEAKAGE_WATTS * 2 ** (rise / LEAKAGE_DOUBLING_KELVIN)
        return dynamic + leakage - rise / (inner / DIE_AREA + self.kelvin_per_watt)

    def celsius(self, dynamic: float) -> float:
        """Where the die's temperature settles; infinite if leakage runs away."""
        celsius = AIR_CELSIUS
        while (excess := self._excess_watts(dynamic, celsius)) > 1e-6:
            celsius += excess * self.kelvin_per_watt
            if celsius > _RUNAWAY_CELSIUS:
                return float("inf")
        return celsius

    def most_watts(self) -> float:
        """The dynamic power that just keeps the margin."""
        return -self._excess_watts(0, LIMIT_CELSIUS - MARGIN_KELVIN)

    def seconds_to_margin(self, dynamic: float) -> float:
        """From cold until the margin is broken: the time that the host has to set the throttle."""
        if dynamic <= self.most_watts():
            return float("inf")
        capacity = self.joules_per_kelvin + SILICON_CAPACITY * SILICON_THICKNESS * DIE_AREA
        steps = range(round(AIR_CELSIUS), round(LIMIT_CELSIUS - MARGIN_KELVIN))
        return sum(capacity / self._excess_watts(dynamic, celsius + 0.5) for celsius in steps)


HEAT_SINK, BARE = Cooling(8.0, 20.0), Cooling(30.0, 1.0)
