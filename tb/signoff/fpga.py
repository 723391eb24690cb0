"""The ``fpga`` preset is placed and routed, and the same Verilog runs GEMM through its UART."""

from contextlib import closing
from fractions import Fraction

import numpy as np
from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import Config
from warploom.arch.serial_line import BAUD, FPGA_CLOCK_HZ
from warploom.bench.workloads import gemm
from warploom.hw.fpga.uart import Receiver, Transmitter
from warploom.runtime import Device
from warploom.runtime.serial_port import SerialPort
from warploom.sim.fpga import fpga_design, simulated_fpga
from warploom.tb.signoff.part import Findings, Run
from warploom.verilog.bitstream import MHZ, place_and_route, tool_versions
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style

SIMULATION_SECONDS = 120
"""How long an answer may take, from a simulator that is a thousand times slower than the FPGA."""


class _Echo(wiring.Component):
    """The UART alone, which takes the same tools only seconds."""

    rx: Signal
    tx: Signal

    def __init__(self) -> None:
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m, bit = Module(), Fraction(FPGA_CLOCK_HZ, BAUD)
        m.submodules.receiver = receiver = Receiver(bit)
        m.submodules.transmitter = transmitter = Transmitter(bit)
        m.d.comb += [receiver.line.eq(self.rx), self.tx.eq(transmitter.line)]
        m.d.comb += transmitter.bytes.valid.eq(receiver.bytes.valid)
        m.d.comb += transmitter.bytes.payload.eq(receiver.bytes.payload)
        return m


def check(run: Run) -> Findings:
    """The quick slice runs one small GEMM, and routes only the UART."""
    config, findings = Config.load("fpga"), Findings(tools=tool_versions(run.progress))
    design, rng = fpga_design(config, run.progress), np.random.default_rng(run.seed)
    routed_part = convert(_Echo(), "top", Style.EXPORT) if run.quick else design
    routed = place_and_route(routed_part, run.seed, run.progress)
    clock = f"clock after routing{' the UART' * run.quick}"
    findings.figure(clock, f"{routed.mhz:.1f} MHz", f"{MHZ:g} or more", met=routed.mhz >= MHZ)
    for name, (used, available) in routed.resources.items():
        findings.figure(name, f"{used:,} ({used / available:.0%})", f"at most {available:,}")

    m, n, k = (5, 3, 6) if run.quick else (21, 19, 30)
    gemms = [gemm(*(rng.standard_normal(s).astype(np.float16) for s in [(m, k), (k, n)]))]
    gemms += [] if run.quick else [gemm(*rng.integers(-128, 128, (2, 13, 13), np.int8))]
    with (
        simulated_fpga(design, run.progress) as line,
        closing(SerialPort(line, config, SIMULATION_SECONDS)) as port,
        Device(port, config) as gpu,
    ):
        for problem in gemms:
            run.progress("running GEMM through the UART")
            outcome = problem.run(gpu)
            value = f"{'exact' if outcome.passed else 'wrong'}, in {outcome.cycles:,} cycles"
            name = f"{outcome.name} {outcome.size} through the UART"
            findings.figure(name, value, "exact", met=outcome.passed)
    return findings
