"""The sizes that ``Config`` leaves to the hardware. ``fpga/folding.py`` has smaller ones."""

from dataclasses import dataclass

from warploom.arch.config import ACCUMULATOR_BANKS


@dataclass(frozen=True, kw_only=True)
class Sizing:
    """How deep the queues are, and how much is done side by side."""

    unit_queue_limit: int = 5  # The most instructions that any unit's queue holds.
    client_responses: int = 16  # The queue of each of the arbiter's clients.
    outstanding_limit: int = 128  # The most writes that the L2 has on their way to DRAM.
    accumulator_sections: int = ACCUMULATOR_BANKS
    matrix_instructions: bool = True  # It has hardware for wmul, ldmatrix and cp.async.


FULL_SIZE = Sizing()
