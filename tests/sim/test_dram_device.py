"""The DRAM model accepts each command at the first legal cycle, and not one sooner."""

import subprocess

import cocotb
import pytest
from amaranth.hdl import Module
from amaranth.lib import wiring

from warploom.arch.config import PRESETS
from warploom.arch.errors import SimulatorError
from warploom.external import toolchain
from warploom.hw.memory.dram_pins import ColumnCommand, DramPins, RowCommand
from warploom.sim.board import dram_device
from warploom.tb.harness import reset, simulate, tick
from warploom.verilog.dram_device import DEVICE_FILE, device_parameters

CONFIG = PRESETS["tiny"]
T = CONFIG.dram
ACT, PRE, ALL, REF = list(RowCommand)[1:]
READ, WRITE = ColumnCommand.READ, ColumnCommand.WRITE

# Cycle, command and bank. The last command is as early as its rule allows.
TIGHT = [
    ("tRCD", [(0, ACT, 0), (T.rcd, READ, 0)]),
    ("tRCD", [(0, ACT, 0), (T.rcd, WRITE, 0)]),
    ("tRAS", [(0, ACT, 3), (T.ras, PRE, 3)]),
    ("tRAS", [(0, ACT, 3), (T.ras, ALL, 0)]),
    ("tRP", [(0, ACT, 0), (30, PRE, 0), (30 + T.rp, ACT, 0)]),
    ("tRP", [(0, ALL, 0), (T.rp, REF, 0)]),
    ("tRRD", [(0, ACT, 0), (T.rrd, ACT, 1)]),
    ("tFAW", [*((T.rrd * n, ACT, n) for n in range(4)), (T.faw, ACT, 4)]),
    ("tRTP", [(0, ACT, 0), (30, READ, 0), (30 + T.rtp, PRE, 0)]),
    ("tWR", [(0, ACT, 0), (30, WRITE, 0), (30 + T.cwl + 1 + T.wr, PRE, 0)]),
    ("tWTR", [(0, ACT, 0), (30, WRITE, 0), (30 + T.cwl + 1 + T.wtr, READ, 0)]),
    ("tRTW", [(0, ACT, 0), (30, READ, 0), (30 + T.rtw, WRITE, 0)]),
    ("tRFC", [(0, REF, 0), (T.rfc, ACT, 0)]),
]
WRONG = [
    ("a column of a closed bank", [(0, ACT, 0), (30, READ, 1)]),
    ("ACTIVATE of an open bank", [(0, ACT, 0), (30, ACT, 0)]),
    ("REFRESH with a bank open", [(0, ACT, 0), (30, REF, 0)]),
    ("tREFI", [(9 * T.refi + 1, REF, 0)]),
]


def verdict(commands, folder):
    steps, now = [], 0
    for cycle, command, bank in commands:
        pins = "row" if isinstance(command, RowCommand) else "column"
        steps.append(
            f"#{2 * (cycle - now)} bank = {bank}; {pins} = {command.value}; #2 {pins} = 0;"
        )
        now = cycle + 1
    parameters = ", ".join(f".{name}({n})" for name, n in device_parameters(CONFIG).items())
    (folder / "bench.v").write_text(f"""
        module bench;
          reg clk = 0, rst = 1;
          reg [2:0] row = 0; reg [1:0] column = 0; reg [3:0] bank = 0;
          always #1 clk = !clk;
          dram_device #({parameters}) dram (.clk(clk), .rst(rst), .row(16'd0), .column(4'd0),
            .row_command(row), .column_command(column), .row_bank(bank), .column_bank(bank));
          initial begin #4 rst = 0; {" ".join(steps)} $display("legal"); $finish(0); end
        endmodule""")
    icarus = toolchain.icarus()
    subprocess.run([icarus / "iverilog", "bench.v", DEVICE_FILE], cwd=folder, check=True)
    run = subprocess.run([icarus / "vvp", "-N", folder / "a.out"], capture_output=True, text=True)
    return run.stdout.splitlines()[0].rpartition(": ")[2], run.returncode


@pytest.mark.parametrize(("rule", "commands"), TIGHT)
def test_timing(rule, commands, tmp_path):
    assert verdict(commands, tmp_path) == ("legal", 0)
    cycle, *rest = commands[-1]
    assert verdict([*commands[:-1], (cycle - 1, *rest)], tmp_path) == (rule, 1)


@pytest.mark.parametrize(("rule", "commands"), WRONG)
def test_protocol(rule, commands, tmp_path):
    assert verdict(commands, tmp_path) == (rule, 1)


class Device(wiring.Component):
    pins: wiring.In(DramPins)

    def elaborate(self, platform):
        m = Module()
        m.submodules.device = dram_device(CONFIG, self.pins)
        return m


@cocotb.test(timeout_time=1, timeout_unit="us")
async def read_a_closed_bank(dut):
    await reset(dut)
    dut.pins__column_command.value = READ.value
    await tick(dut, 10)


def test_a_breach_fails_a_run_under_verilator(capfd):
    with pytest.raises(SimulatorError, match="DRAM model"):
        simulate(Device(), __name__, dram_bytes=CONFIG.dram_bytes)
    assert "a column of a closed bank" in capfd.readouterr().out
