"""The model of the DRAM, which simulators and exported benches put on the chip's pins."""

from pathlib import Path

from warploom.arch.config import LINE_BYTES, Config

DEVICE_FILE = Path(__file__).with_suffix(".v")


def device_parameters(config: Config) -> dict[str, int]:
    """The Verilog parameters of the model."""
    timings = {name.upper(): cycles for name, cycles in vars(config.dram).items()}
    channel_bits = config.dram_channels.bit_length() - 1
    return timings | {"LINES": config.dram_bytes // LINE_BYTES, "CHANNEL_BITS": channel_bits}
