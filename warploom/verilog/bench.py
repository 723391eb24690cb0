"""The bench that comes with exported Verilog, and the script that tells it what to do."""

import re
from pathlib import Path

import numpy as np
from amaranth.hdl import Shape
from amaranth.lib import wiring
from jinja2 import StrictUndefined, Template
from numpy.typing import NDArray

from warploom.arch.config import Config
from warploom.arch.counters import COUNTERS
from warploom.arch.registers import COUNTER_BASE, Register, Status
from warploom.hw.memory.dram_pins import DramPins
from warploom.hw.parts.sharing import ports_of
from warploom.verilog.dram_device import DEVICE_FILE, device_parameters
from warploom.verilog.scope import bits

BENCH_FILES = ("bench/dram_device.v", "bench/bench.v")
SCRIPT_FILE = "bench/script.txt"
CYCLES = COUNTER_BASE + 8 * [counter.name for counter in COUNTERS].index("cycles")
"""The register that the bench reports."""

_TEMPLATE = Path(__file__).with_name("bench.v.jinja")
_TITLE_LETTERS = 79
_SPARE_LINES = 65536  # For stacks, and for what no script lists.


class Script:
    """What a host does and what it must find, in the commands that ``bench.v.jinja`` lists."""

    def __init__(self, title: str = "") -> None:
        self.title = title
        self.steps: list[tuple[str, int, int]] = []

    def add(self, command: str, number: int = 0, data: int | NDArray[np.uint8] = 0) -> None:
        """Add a step. ``data`` is a register's value, or the bytes of a line."""
        value = int.from_bytes(data.tobytes(), "little") if isinstance(data, np.ndarray) else data
        self.steps.append((command, int(number), int(value)))

    def count(self, command: str) -> int:
        """How many steps of one kind there are."""
        return sum(step[0] == command for step in self.steps)

    def text(self) -> str:
        """The file that the bench reads: a title, and then a step on each line."""
        title = re.sub(r"[^ -~]", "?", self.title)[:_TITLE_LETTERS]
        steps = (f"{command} {number:x} {data:x}" for command, number, data in self.steps)
        return "\n".join([title, *steps, "end 0 0", ""])


def bench_files(
    config: Config, block: wiring.Component, instance: str, top: str, script: Script
) -> dict[str, str]:
    """The bench for the chip or for the GPU as an IP core, whose module is ``top``."""
    ports = ports_of(block)
    masters = [found[1] for name in ports if (found := re.fullmatch(r"(m\d*_axi)_arvalid", name))]
    pins = [
        (name, len(signal), flow == wiring.In and not name.startswith("dram_"))
        for name, (signal, flow) in ports.items()
    ]
    lines = len({number for command, number, _ in script.steps if command in ("store", "expect")})
    bench = Template(_TEMPLATE.read_text(), trim_blocks=True, undefined=StrictUndefined).render(
        top=top,
        instance=instance,
        pins=pins,
        bits=bits,
        host="s_axil_" if masters else "host__",
        masters=masters,
        channels=[n.removesuffix("row_command") for n in ports if n.endswith("_row_command")],
        dram_pins={name: Shape.cast(pin.shape).width for name, pin in DramPins.members.items()},
        parameters=device_parameters(config) | {"STORED_LINES": 2 * lines + _SPARE_LINES},
        status=int(Register.STATUS),
        ready=int(Status.READY),
        cycles=CYCLES,
    )
    texts = [DEVICE_FILE.read_text(), bench + "\n"]
    return dict(zip(BENCH_FILES, texts, strict=True)) | {SCRIPT_FILE: script.text()}
