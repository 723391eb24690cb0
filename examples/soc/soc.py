"""A LiteX SoC with a warploom GPU beside a VexRiscv, under Verilator.

    VexRiscv --+-- Wishbone --+-- ROM, SRAM, UART
               |              +-- LiteDRAM, with a model of an SDRAM
    m_axi -----+              +-- s_axil
      '------------- GPU -----------'

The CPU and the GPU share one bus and one memory, whose upper half is the GPU's.
Run it with ``python examples/soc/soc.py``.
"""

import argparse
import logging
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile
from litedram.modules import MT48LC16M16
from litedram.phy.model import SDRAMPHYModel
from litex.build.generic_platform import Pins, Subsignal
from litex.build.sim import SimPlatform
from litex.gen import LiteXModule
from litex.soc.integration import export
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect import axi
from litex.soc.interconnect.csr_eventmanager import EventManager, EventSourceLevel
from migen import ClockSignal, Instance, ResetSignal
from migen.genlib.io import CRG

import warploom as wl
from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import LINE_BYTES
from warploom.arch.registers import RING_PACKETS
from warploom.runtime.module import block_memory

HERE = Path(__file__).resolve().parent
CLOCK_HZ = 100_000_000
GPU_REGISTERS = 0x8000_0000

_SERIAL = [("valid", 1), ("ready", 1), ("data", 8)]
_PINS = [
    ("sys_clk", 0, Pins(1)),
    (
        "serial",
        0,
        *(Subsignal(f"{end}_{n}", Pins(w)) for end in ("source", "sink") for n, w in _SERIAL),
    ),
]


class Gpu(LiteXModule):
    """The module ``warploom_gpu`` from ``folder``, as a LiteX core. Copy this into your own SoC."""

    def __init__(self, platform: SimPlatform, folder: Path) -> None:
        self.registers = axi.AXILiteInterface(data_width=32, address_width=32)
        text = (folder / "warploom_gpu.v").read_text()
        self.masters = {  # One for each of the GPU's DRAM channels.
            name: axi.AXIInterface(data_width=512, address_width=32, id_width=1)
            for name in re.findall(r"output \w+ (m\d?_axi)_arvalid", text)
        }
        self.ev = EventManager()
        self.ev.done = EventSourceLevel()
        self.ev.finalize()

        pins = {"i_clk": ClockSignal(), "i_rst": ResetSignal(), "o_irq": self.ev.done.trigger}
        buses = {"s_axil": self.registers} | self.masters
        port = r"(in|out)put \w+ (?:\[(\d+):0\] )?(s_axil|m\d?_axi)_(aw|ar|w|r|b)(\w+)"
        for way, high, bus, channel, name in re.findall(port, text):
            signal = getattr(getattr(buses[bus], channel), name)
            pins[f"{way[0]}_{bus}_{channel}{name}"] = signal[: int(high or 0) + 1]
        self.specials += Instance("warploom_gpu", **pins)
        platform.add_sources(str(folder), *(folder / "files.f").read_text().split())


class Soc(SoCCore):
    """The CPU, its memories and the GPU."""

    def __init__(self, gpu_folder: Path) -> None:
        platform = SimPlatform("SIM", list(_PINS))
        self.crg = CRG(platform.request("sys_clk"))
        super().__init__(
            platform,
            CLOCK_HZ,
            cpu_type="vexriscv",
            integrated_rom_size=0x8000,
            uart_name="sim",
            with_timer=False,
        )
        sdram = MT48LC16M16(CLOCK_HZ, "1:1")
        self.sdrphy = SDRAMPHYModel(sdram, data_width=32, clk_freq=CLOCK_HZ)
        self.add_sdram("sdram", phy=self.sdrphy, module=sdram, l2_cache_size=0)

        self.gpu = Gpu(platform, gpu_folder)
        region = SoCRegion(GPU_REGISTERS, size=0x1000, cached=False)
        self.bus.add_slave("gpu", self.gpu.registers, region)
        for name, master in self.gpu.masters.items():
            self.bus.add_master(f"gpu_{name}", master)
        self.irq.add("gpu")


def defines(**values: int) -> str:
    """C macros for some numbers."""
    return "".join(f"#define {name} {value:#x}u\n" for name, value in values.items())


def kernel_header(config: wl.Config) -> str:
    """``gemm.cu``, compiled and linked for the driver's first allocation, as a C array."""
    address = GLOBAL_BASE + config.total_stack_bytes + RING_PACKETS * LINE_BYTES  # WARPLOOM_HEAP
    with wl.Device("emu", config) as gpu:  # It only compiles.
        module = gpu.compile(HERE / "gemm.cu")
        kernel, image = module.kernel("gemm"), module.binary.image(address)
        shared, accumulators = block_memory(kernel, 32, 0, 0)
    version = kernel.info.fitting(config, 32)
    return (
        defines(
            GEMM_ADDRESS=address,
            GEMM_ENTRY=address + version.entry,
            GEMM_REGISTERS=version.registers,
            GEMM_SHARED_BYTES=shared,
            GEMM_ACCUMULATOR_BYTES=accumulators,
        )
        + f"static const unsigned gemm_image[] = {{{', '.join(map(hex, words(image)))}}};\n"
    )


def words(data: bytes | bytearray) -> list[int]:
    """Little-endian words, the last one filled with zeros."""
    return [word for (word,) in struct.iter_unpack("<I", data + bytes(-len(data) % 4))]


def compile_firmware(soc: Soc, config: wl.Config, out: Path) -> list[int]:
    """The contents of the ROM. The ``ziglang`` wheel has a C compiler and a linker for RISC-V."""
    csrs = export.get_csr_header(
        soc.csr_regions, soc.constants, soc.mem_regions["csr"].origin, with_access_functions=False
    )
    (out / "csr.h").write_text(csrs)
    ram = soc.mem_regions["main_ram"]
    (out / "soc_map.h").write_text(
        '#include "csr.h"\n'
        + defines(
            GPU_REGISTERS=GPU_REGISTERS,
            GPU_MEMORY=ram.origin + ram.size // 2,
            GPU_MEMORY_BYTES=ram.size // 2,
        )
    )
    (out / "regions.ld").write_text(export.get_linker_regions(soc.mem_regions))
    (out / "gemm_kernel.h").write_text(kernel_header(config))

    zig = [sys.executable, "-m", "ziglang"]
    flags = "-target riscv32-freestanding -mcpu=generic_rv32+m -O2 -Wall -Werror -I. -Igpu -c"
    for source in (HERE / "firmware.c", "gpu/warploom_driver.c"):
        run(out, *zig, "cc", *flags.split(), source, "-o", f"{Path(source).stem}.o")
    objects = ["firmware.o", "warploom_driver.o"]
    run(out, *zig, "ld.lld", "-T", HERE / "firmware.ld", *objects, "-o", "firmware.elf")
    with (out / "firmware.elf").open("rb") as file:
        return words(ELFFile(file).get_section_by_name(".text").data())


def run(folder: Path, *command: str | Path) -> str:
    """Gives a program's output, or else ends with it."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit((done.stdout + done.stderr).strip())
    return done.stdout


def main() -> None:
    """Export the GPU, generate the SoC, compile its firmware, and simulate it all."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--config", default="tiny", help="a preset or a TOML file")
    parser.add_argument("--out", type=Path, default=Path("build/soc"), help="the folder to write")
    parser.add_argument("--no-run", action="store_true", help="stop before Verilator")
    options = parser.parse_args()
    out, warploom = options.out.resolve(), [sys.executable, "-m", "warploom"]

    print("exporting the GPU", flush=True)
    run(
        Path(),
        *warploom,
        "verilog",
        "--top=gpu",
        "--checks",
        "--config",
        options.config,
        "--out",
        out / "gpu",
    )

    print("generating the SoC and compiling its firmware", flush=True)
    logging.disable(logging.INFO)
    soc = Soc(out / "gpu")
    soc.finalize()
    soc.init_rom("rom", compile_firmware(soc, wl.Config.load(options.config), out), auto_size=False)
    os.chdir(out)  # LiteX writes the contents of memories to the current folder.
    soc.platform.finalize(fragment := soc.get_fragment())
    soc.platform.get_verilog(fragment, name="soc").write("soc.v")
    if options.no_run:
        return

    print("building the simulator", flush=True)
    os.environ["PATH"] = (
        run(out, *warploom, "doctor", "--path").strip() + os.pathsep + os.environ["PATH"]
    )
    (out / "main.cpp").write_text((HERE / "main.cpp").read_text())
    sources = [os.path.relpath(path) for path, *_ in soc.platform.sources]
    flags = "--cc --exe --build -j 2 --top-module soc --no-timing -Wno-fatal -Wno-lint -Wno-style"
    run(
        out,
        "verilator",
        *flags.split(),
        "-MAKEFLAGS",
        "OPT_FAST=-O1",
        "soc.v",
        *sources,
        "main.cpp",
    )
    print(run(out, "obj_dir/Vsoc"), end="")


if __name__ == "__main__":
    main()
