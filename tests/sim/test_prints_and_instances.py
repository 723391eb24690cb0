"""What people add to the hardware to see into it: prints, assertions and their own Verilog."""

import subprocess
from contextlib import closing

import cocotb
import pytest
from amaranth.hdl import Assert, ClockSignal, Const, Format, Instance, Module, Print, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

import warploom as wl
from warploom.arch.hashing import digest
from warploom.arch.registers import Status
from warploom.external import toolchain
from warploom.external.build_cache import cached
from warploom.hw.dispatch.axi_lite import AxiLite
from warploom.hw.parts.sharing import shared
from warploom.sim import rtl
from warploom.sim.build import PROGRAM, Builder
from warploom.tb.lib.clock import reset, tick
from warploom.tb.lib.simulation import simulate
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style

TINY = wl.Config.load("tiny")
DOUBLER = """
module doubler #(parameter NAME = "", BY = 0) (input clk, input [7:0] x, output reg [7:0] y);
  always @(posedge clk) y <= NAME == "a \\"name\\"" ? x * BY : 0;
endmodule
"""


class Counter(wiring.Component):
    count: Out(8)

    def elaborate(self, platform):
        m, is_odd = Module(), Signal()
        m.d.comb += is_odd.eq(self.count[0])
        m.d.sync += self.count.eq(self.count + 1)
        with m.If(self.count == 11):
            m.d.sync += Print(Format('100% "{:#04x}"', self.count))
        m.d.sync += Assert(self.count != 200, Format("reached {}", self.count))
        return m


class Block(wiring.Component):
    doubled: Out(8)

    def __init__(self, file="doubler.v"):
        self.file = file
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.counter = counter = shared(Counter)
        platform.add_file(self.file, DOUBLER)
        pins = {"i_clk": ClockSignal(), "i_x": counter.count, "o_y": self.doubled}
        m.submodules.doubler = Instance("doubler", p_NAME='a "name"', p_BY=Const(2, 8), **pins)
        return m


@cocotb.test(timeout_time=1, timeout_unit="us")
async def it_runs_into_its_assertion(dut):
    await reset(dut)
    await tick(dut, 20)
    print("doubled", int(dut.doubled.value), flush=True)
    if hasattr(dut, "counter") and hasattr(dut.counter, "is_odd"):
        print("inside", int(dut.counter.count.value), int(dut.counter.is_odd.value), flush=True)
    await tick(dut, 200)


@pytest.mark.parametrize("build", ["fast", "waves", "inside", "exported"])
def test_every_build_prints_asserts_and_takes_verilog(build, capfd, monkeypatch, tmp_path):
    if build == "waves":
        monkeypatch.setenv("WAVES", str(tmp_path / "run.vcd"))
    style = Style.EXPORT if build == "exported" else Style.FAST
    with pytest.raises(wl.SimulatorError, match="assertion in the hardware"):
        simulate(Block(), __name__, style=style, inside=build == "inside")
    out = capfd.readouterr().out
    assert out.count('100% "0x0b"\n') == 1
    assert "doubled 38\n" in out
    assert ("inside 20 0\n" in out) == (build == "inside")
    assert "assertion failed at test_prints_and_instances.py:" in out
    assert "reached 200\n" in out


def test_bad_requests():
    with pytest.raises(wl.InputError, match=r"no block 'cuonter' \(try counter"):
        simulate(Block(), __name__, inside=["cuonter"])
    for name in ("top.v", "../doubler.v", "doubler.cpp"):
        with pytest.raises(wl.InputError, match="is taken, or is not the plain name"):
            simulate(Block(name), __name__)


class Printer(wiring.Component):
    unused: Out(1)

    def elaborate(self, platform):
        m, x = Module(), Signal(16, init=0xC1A5)
        m.d.sync += x.eq(x * 77 + 3 >> 1)
        for value in (x, x[:5], x.as_signed(), x[:3].as_signed()):
            specifiers = ["", "d", "7d", "<7d", "07d", "x", "X", "#x", "b", "#b", "o"]
            specifiers += [] if value.shape().signed else ["06x", "#012b"]
            m.d.sync += Print(*(Format(f"{{:{each}}}|", value) for each in specifiers))
        m.d.sync += Print(Format("é {:s} {:c}", Const(0x6968, 32), x[:4] + 65))
        return m


def test_a_print_reads_as_in_amaranths_own_simulator(capsys, tmp_path):
    simulator = Simulator(Printer())
    simulator.add_clock(2e-6)
    simulator.run_until(16e-6)
    bench = "module bench; reg clk = 0; top top (.clk(clk), .rst(1'b0));"
    bench += " initial repeat (16) #1 clk = !clk; endmodule"
    design = convert(Printer(), style=Style.EXPORT, checks=True)
    (tmp_path / "a.v").write_text("\n".join([*design.modules.values(), bench]))
    subprocess.run([toolchain.icarus() / "iverilog", "a.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([toolchain.icarus() / "vvp", "a.out"], cwd=tmp_path)
    assert printed.decode() == capsys.readouterr().out != ""


class CountingChip(wiring.Component):
    """Stands in for a changed GPU, which would take a minute to build. It is always ready."""

    host: In(AxiLite)
    irq: Out(1)

    def elaborate(self, platform):
        m, host = Module(), self.host
        m.submodules.counter = Counter()
        m.d.comb += [host.arready.eq(1), host.rvalid.eq(1), host.rdata.eq(Status.READY)]
        return m


def test_a_devices_port_relays_prints_and_names_a_failed_assertion(capsys, monkeypatch):
    builder, files = Builder(), convert(CountingChip()).verilator_files()
    name = f"block-{digest(builder.key, files)}"
    folder = cached(name, lambda draft: builder.build(draft, "top", files))
    monkeypatch.setattr(rtl, "build_chip", lambda *_, **__: folder / PROGRAM)
    with closing(rtl.RtlPort(TINY)) as port:
        assert capsys.readouterr().out == '100% "0x0b"\n'
        with pytest.raises(wl.SimulatorError, match=r"assertion failed at .*: reached 200"):
            port.idle(300)
