"""Verilator's counts are read right: a line that no test runs shows as missed."""

import cocotb

from warploom.sim.build import PROGRAM, Builder
from warploom.sim.chip_build import COVERAGE_FOLDER
from warploom.sim.launch import run_tests
from warploom.tb.harness import tick
from warploom.tb.signoff.coverage import lines_run, read_counts, without_initial_values

VERILOG = """module top (input clk, output reg [7:0] n);
  always @(posedge clk) begin
    if (n == 200) begin
      n <= 0;
    end else begin
      n <= n + 1;
    end
  end
  initial n = 0;
endmodule
"""
SETTINGS = '`verilator_config\npublic_flat_rw -module "top" -var "clk"\n'


@cocotb.test(timeout_time=1, timeout_unit="us")
async def a_few_cycles_pass(dut):
    await tick(dut, 5)


def test_only_the_line_that_never_ran_is_missed(tmp_path):
    Builder(coverage=True).build(tmp_path, "top", {"top.v": VERILOG, "top.vlt": SETTINGS})
    variables = {COVERAGE_FOLDER: str(tmp_path)}
    run_tests(tmp_path / PROGRAM, "tests.signoff.test_coverage", variables)
    lines = lines_run(without_initial_values(read_counts(tmp_path.glob("*.dat")), VERILOG))
    assert [line for (_, line), has_run in lines.items() if not has_run] == [3, 4]
    assert lines["top", 6]
    assert ("top", 9) not in lines
