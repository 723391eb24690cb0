"""What is simulated: the chip, the DRAM model on its pins and a recorder on its trace port."""

from typing import Any

from amaranth.hdl import ClockSignal, Instance, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from warploom.arch import trace
from warploom.arch.config import Config
from warploom.hw.chip import Chip
from warploom.hw.memory.channels import channel_name, each_channel
from warploom.hw.memory.dram_pins import DramPort
from warploom.sim.build import NATIVE
from warploom.sim.dram import device_sources
from warploom.sim.random_delays import DelayedController
from warploom.sim.trace_file import payload_bytes
from warploom.verilog.dram_device import device_parameters
from warploom.verilog.scope import bits

_WORD_OFFSET = trace.ISSUE.pack(word=1).bit_length() - 1
_WORD_BITS = trace.ISSUE.widths["word"]


def dram_device(config: Config, pins: DramPort, channel: int = 0) -> Instance:
    """The DRAM model, as a submodule that is connected to a controller's pins."""
    parameters = device_parameters(config) | {"CHANNEL": channel}
    arguments: list[Any] = [("p", *parameter) for parameter in parameters.items()]
    for name in pins.signature.members:
        arguments.append(("o" if name == "read_data" else "i", name, getattr(pins, name)))
    return Instance("dram_device", *arguments, i_clk=ClockSignal(), i_rst=ResetSignal())


def _recorder_verilog(config: Config) -> str:
    channels = trace.channels(config.lanes)
    widest = max(record.bits for record in channels.values())
    ports, calls, notes = ["input wire clk", "input wire rst"], [], []
    for core in range(config.cores):
        for number, (channel, record) in enumerate(channels.items()):
            name, size = f"{channel}{core}", payload_bytes(record)
            ports += [f"input wire {name}_valid", f"input wire {bits(record.bits)}{name}"]
            calls.append(f"if ({name}_valid) trace_record({core}, {number}, {size}, {name});")
        word = f"64'(issue{core}[{_WORD_OFFSET} +: {_WORD_BITS}])"
        notes.append(f"if (issue{core}_valid) note_instruction({word});")
    return f"""
module trace_recorder ({", ".join(ports)});
  import "DPI-C" function bit trace_open();
  import "DPI-C" function void trace_record(
    input int core, input int channel, input int bytes, input bit {bits(widest)}payload);
  import "DPI-C" function bit instructions_open();
  import "DPI-C" function void note_instruction(input longint word);
  bit wanted = trace_open(), noting = instructions_open();
  always @(posedge clk) if (noting && !rst) begin {" ".join(notes)} end
  always @(posedge clk) if (wanted && !rst) begin {" ".join(calls)} end
endmodule
"""


def _profile_verilog(config: Config) -> str:
    ports = ["input wire clk", "input wire rst", f"input wire {bits(trace.CHIP_SAMPLE.bits)}chip"]
    calls = [f"profile_record(0, {len(trace.PROFILE_CHANNELS)}, 1, chip);"]
    for core in range(config.cores):
        for number, (channel, record) in enumerate(trace.PROFILE_CHANNELS.items()):
            name, repeats = f"{channel}{core}", int(record is trace.SAMPLE)
            ports += [f"input wire {name}_valid", f"input wire {bits(record.bits)}{name}"]
            calls.append(f"if ({name}_valid) profile_record({core}, {number}, {repeats}, {name});")
    return f"""
module profile_recorder ({", ".join(ports)});
  import "DPI-C" function bit profile_open();
  import "DPI-C" function void profile_record(
    input int core, input int channel, input bit repeats, input bit [191:0] payload);
  bit wanted = profile_open();
  always @(posedge clk) if (wanted && !rst) begin {" ".join(calls)} end
endmodule
"""


class Board(wiring.Component):
    """Has the chip's ``host`` and ``irq``. With ``views``, it holds those of ``wave_views``."""

    host: Any
    irq: Signal

    def __init__(self, config: Config, *, random_delays: bool = False, views: bool = False) -> None:
        self.config, self._views = config, views
        self.chip = Chip(config, DelayedController) if random_delays else Chip(config)
        super().__init__({"host": self.chip.signature.members["host"], "irq": Out(1)})

    def sources(self) -> dict[str, str]:
        """The files that it needs beside its own Verilog."""
        return device_sources() | {
            "trace_recorder.v": _recorder_verilog(self.config),
            "profile_recorder.v": _profile_verilog(self.config),
            "profile_stream.cpp": (NATIVE / "profile_stream.cpp").read_text(),
            "trace_file.cpp": (NATIVE / "trace_file.cpp").read_text(),
        }

    def elaborate(self, platform: object) -> Module:
        """Connect the three."""
        m = Module()
        m.submodules.chip = chip = self.chip
        if self._views:
            m.submodules.views = Instance("views")
        for n, dram in enumerate(each_channel(chip.dram)):
            m.submodules[channel_name("dram", n)] = dram_device(self.config, dram, n)
        wiring.connect(m, wiring.flipped(self.host), chip.host)
        m.d.comb += self.irq.eq(chip.irq)
        pins: list[Any] = [("i", "clk", ClockSignal()), ("i", "rst", ResetSignal())]
        for core, port in enumerate(chip.trace):
            for channel in trace.channels(self.config.lanes):
                records = getattr(port, channel)
                pins.append(("i", f"{channel}{core}_valid", records.valid))
                pins.append(("i", f"{channel}{core}", records.payload))
        m.submodules.trace = Instance("trace_recorder", *pins)

        pins = [*pins[:2], ("i", "chip", chip.sample.as_value())]
        for core, port in enumerate(chip.trace):
            for channel in trace.PROFILE_CHANNELS:
                records = getattr(port, channel)
                pins.append(("i", f"{channel}{core}_valid", records.valid))
                pins.append(("i", f"{channel}{core}", records.payload))
        m.submodules.profile = Instance("profile_recorder", *pins)
        return m
