"""The register map and the launch packet as a C header, for firmware and for drivers."""

from collections.abc import Iterator, Mapping
from enum import Enum
from itertools import accumulate
from pathlib import Path

from warploom.arch import registers
from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import LINE_BYTES, Config
from warploom.arch.counters import COUNTERS
from warploom.verilog.descriptions import meanings

HEADER = "warploom_regs.h"
DRIVER = ("warploom_driver.h", "warploom_driver.c")

_ENUMS: dict[str, type[Enum]] = {
    "REG": registers.Register,
    "QUEUE": registers.QueueRegister,
    "CONTROL": registers.Control,
    "STATUS": registers.Status,
    "FAULT": registers.Fault,
    "WARP": registers.WarpState,
}
_CONSTANTS = "MAGIC QUEUE_BASE QUEUE_STRIDE RING_PACKETS COUNTER_BASE CODE_BLOCK_BYTES"


def _comment(text: str) -> str:
    lines = text.strip().replace("``", "").replace("*/", "* /").splitlines()
    return "/* " + "\n".join(f"   {line}".rstrip() for line in lines).lstrip() + " */"


def _defines(title: str, values: Mapping[str, int], notes: Mapping[str, str]) -> Iterator[str]:
    yield from ["", _comment(title)]
    for name, value in values.items():
        number = f"{value:#x}u" if value > 255 or name.startswith("REG_") else f"{value}u"
        note = f" {_comment(notes[name])}" if notes.get(name) else ""
        yield f"#define WARPLOOM_{name} {number}{note}"


def _packet() -> Iterator[str]:
    yield from ["", _comment("One launch. The GPU is little-endian."), "struct warploom_packet {"]
    for name, width in registers.PACKET.widths.items():
        plain = width in (8, 16, 32)
        yield f"  uint{width}_t {name};" if plain else f"  uint8_t {name}[{width // 8}];"
    yield "};"
    yield f"typedef char warploom_packet_is_a_line[sizeof(struct warploom_packet) == {LINE_BYTES} ? 1 : -1];"  # noqa: E501


def c_header(config: Config) -> str:
    """The text of `HEADER`."""
    about = f"Generated from warploom/arch/registers.py.\n\n{registers.__doc__}"
    lines = [_comment(about), "#ifndef WARPLOOM_REGS_H", "#define WARPLOOM_REGS_H", ""]
    lines.append("#include <stdint.h>")
    for prefix, kind in _ENUMS.items():
        values = {f"{prefix}_{name}": member.value for name, member in kind.__members__.items()}
        notes = {f"{prefix}_{name}": text for name, text in meanings(kind).items()}
        lines += _defines(kind.__doc__ or "", values, notes)

    constants = {name: getattr(registers, name) for name in _CONSTANTS.split()}
    constants |= {"RECIPROCAL_SHIFT": registers.RECIPROCAL_SHIFT, "LINE_BYTES": LINE_BYTES}
    note = {"GLOBAL_BASE": "The address that kernels have for the byte at MEMORY_BASE."}
    lines += _defines("Constants.", constants | {"GLOBAL_BASE": GLOBAL_BASE}, note)
    shifts = zip(registers.PLACE.widths, accumulate([0, *registers.PLACE.widths.values()]))  # noqa: B905
    lines += _defines(
        "The bytes of a PLACE.", {f"PLACE_{n.upper()}_SHIFT": s for n, s in shifts}, {}
    )

    names = [f"COUNTER_{counter.name.upper()}" for counter in COUNTERS]
    lines += _defines(
        "Counter n has its low word at COUNTER_BASE + 8 * n, and then its high word.",
        {name: n for n, name in enumerate(names)},
        {name: counter.definition for name, counter in zip(names, COUNTERS, strict=True)},
    )
    sizes = ["cores", "queues", "max_block_threads", "shared_bytes", "accumulator_bytes"]
    values = {name.upper(): getattr(config, name) for name in [*sizes, "total_stack_bytes"]}
    notes = {
        "TOTAL_STACK_BYTES": "The threads' stacks take the start of the GPU's memory.",
        "MEMORY_BYTES": "The most memory that it can use.",
    }
    lines += _defines("This GPU.", values | {"MEMORY_BYTES": config.dram_bytes}, notes)
    return "\n".join([*lines, *_packet(), "", "#endif", ""])


def driver_files(config: Config) -> dict[str, str]:
    """The header, and the driver that is written against it."""
    folder = Path(__file__).with_name("driver")
    return {HEADER: c_header(config)} | {name: (folder / name).read_text() for name in DRIVER}
