"""How a GPU with one lane is folded to fit an FPGA: area is then all that counts."""

from warploom.arch.config import Config
from warploom.hw.core.simt.control_unit import ControlUnit
from warploom.hw.fpga.serial_control import SerialControl
from warploom.hw.interfaces.sizing import FULL_SIZE, Sizing

FOLDED = Sizing(
    unit_queue_limit=1,
    client_responses=1,
    outstanding_limit=1,
    accumulator_sections=1,
    matrix_instructions=False,
)


def parts_for(config: Config) -> tuple[Sizing, type[ControlUnit]]:
    """The sizes and the kind of control unit that a GPU is built with."""
    return (FOLDED, SerialControl) if config.serial else (FULL_SIZE, ControlUnit)
