"""Area and timing: by hand on made-up cells, and on ASAP7 where it is at hand."""

import csv
import gzip
import json
from pathlib import Path

import pytest

from warploom.arch.errors import InputError
from warploom.bench.sweep import areas
from warploom.bench.sweep.plan import read_plan
from warploom.bench.sweep.results import Outcome, write_csv, write_plots
from warploom.hw.memory.tag_array import TagArray
from warploom.tb.signoff.plain_cells import DELAY_PS, SETUP_PS, write_plain_cells
from warploom.verilog.synthesis import report
from warploom.verilog.synthesis.flow import synthesise
from warploom.verilog.synthesis.library import Library

ASAP7 = Path(__file__).resolve().parents[2] / "shared" / "cells"
NO_TARGET = float("inf")
INVERTER = "module invert (input wire a, output wire y);\n assign y = !a;\nendmodule\n"


@pytest.fixture
def cells(tmp_path):
    return write_plain_cells(tmp_path / "cells here")


def in_gates(body, cells):
    top = f"module top (input wire clk, input wire [7:0] a, output reg y);\n{body}\nendmodule\n"
    return synthesise({"top": top, "invert": INVERTER}, "top", Library(cells), NO_TARGET)


@pytest.mark.parametrize(
    ("fault", "body"),
    [
        ("latches", "always @* if (a[0]) y = a[1];"),
        ("undriven nets", "wire open; always @* y = a[0] ^ open;"),
        ("loops", "wire b; invert p (.a(b & a[0]), .y(b)); always @* y = b;"),
        (
            "RAMs not inferred",
            "(* mem2reg *) reg m [0:7]; always @(posedge clk) {y, m[a[2:0]]} <= m[a[5:3]] + a[7];",
        ),
    ],
)
def test_synthesis_finds(fault, body, cells):
    assert list(in_gates(body, cells).faults) == [fault]


def test_a_path_is_timed_through_modules(cells):
    body = """reg first; wire b, c;
        invert p (.a(first), .y(b)); invert q (.a(b), .y(c));
        always @(posedge clk) begin first <= a[0]; y <= c; end"""
    found = report.report_on(in_gates(body, cells), Library(cells))
    assert [point.signal for point in found.critical_path] == [
        *("first", "p.a", "p.y", "q.a", "q.y", "y")
    ]
    assert found.critical_path[-1].time_ps == 3 * DELAY_PS + SETUP_PS
    assert found.clock_mhz == pytest.approx(1e6 / (3 * DELAY_PS + SETUP_PS), abs=0.1)
    assert found.logic_mm2 == pytest.approx((2 * 4 + 2) * 1e-6)


def test_a_slow_path_is_rebuilt_around_its_late_input(cells):
    """Alone, `gate` gives all of its inputs the same depth. Of those, only `late` comes late."""
    gate = "module gate (input wire late, input wire [62:0] a, output wire y);\n"
    gate += " assign y = &{a, late};\nendmodule\n"
    chain = "".join(f"invert i{n} (.a(w[{n}]), .y(w[{n + 1}]));" for n in range(12))
    top = f"""module top (input wire clk, input wire [63:0] a, output reg y);
        wire [12:0] w; wire all; assign w[0] = a[63]; {chain}
        gate g (.late(w[12]), .a(a[62:0]), .y(all)); always @(posedge clk) y <= all;
        endmodule"""
    modules = {"top": top, "invert": INVERTER, "gate": gate}
    quick, refined = (synthesise(modules, "top", Library(cells), ps) for ps in (NO_TARGET, 1))
    assert quick.paths.longest >= (12 + 6) * DELAY_PS + SETUP_PS
    assert 12 * DELAY_PS < refined.paths.longest - SETUP_PS <= (12 + 3) * DELAY_PS


def test_byte_enables_do_not_count_as_ports(cells):
    body = """reg [15:0] m [0:7]; reg [15:0] word;
        always @(posedge clk) begin
          if (a[6]) m[a[2:0]][7:0] <= a;
          if (a[7]) m[a[2:0]][15:8] <= ~a;
          word <= m[a[5:3]];
          y <= ^word;
        end"""
    (ram,) = in_gates(body, cells).paths.instances[0].timed.rams
    assert (ram.bits, ram.read_ports, ram.write_ports, ram.is_sram) == (128, 1, 1, True)


@pytest.fixture
def cache_as_chip(monkeypatch):
    """A whole chip takes minutes."""
    monkeypatch.setattr(report, "Chip", lambda config: TagArray(config.l1_bytes // 64, 4))


def test_the_command_prints_and_writes_the_same_figures(warploom, cells, cache_as_chip):
    status, out, _ = warploom("synth --config tiny --quick --json a.json --cells '../cells here'")
    written = json.loads(Path("a.json").read_text())
    assert status == 0
    assert f"{written['clock_mhz']:,.0f} MHz" in out
    assert written["logic_mm2"] == pytest.approx(sum(b["logic_mm2"] for b in written["blocks"]))
    assert sum(block["ram_bits"] for block in written["blocks"]) >= 64 * 20  # Tags of 64 lines.
    assert all(point["signal"] in out for point in written["critical_path"])


def test_the_report_never_replaces_a_library(warploom, cells):
    before = (cells / "plain.lib").read_bytes()
    status, _, error = warploom("synth --cells '../cells here' --json '../cells here/plain.lib'")
    assert (status, (cells / "plain.lib").read_bytes()) == (1, before)
    assert "--json" in error


def test_a_sweep_has_the_area_of_each_config(tmp_path, cells, cache_as_chip):
    (plan := tmp_path / "plan.toml").write_text(
        'preset = "tiny"\nworkloads = ["add 64"]\n[axes]\nl1_bytes = [4096, 8192, 5]'
    )
    points, counters = read_plan(plan), dict.fromkeys(["array_cycles", "issued"], 0)
    counters |= dict.fromkeys(["stall_passes", "dram_reads", "dram_writes"], 0)
    outcomes = [Outcome(900, None, counters), Outcome(700, None, counters), Outcome(error="no")]
    outcomes = areas.with_areas(points, outcomes, Library(cells), lambda step: None)
    write_csv(points, outcomes, tmp_path / "results.csv")
    with open(tmp_path / "results.csv", newline="") as file:
        small, large, refused = (row["area_mm2"] for row in csv.DictReader(file))
    assert (float(small) < float(large), refused) == (True, "")
    assert [path.name for path in write_plots(points, outcomes, tmp_path)] == ["add_64.png"]


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("cut.lib", lambda text: text[: len(text) // 2], "cut.lib cannot be read"),
        ("cut.lib.gz", lambda text: gzip.compress(text)[:200], "cut.lib.gz cannot be read"),
        ("page.lib", lambda text: b"<html>Not found</html>", "page.lib cannot be read"),
        ("a.lib", lambda text: text.replace(b"ff (state", b"xx (state"), "no flip-flop"),
        ("a.lib", lambda text: text.replace(b'"!A"', b'"A"'), "no inverter"),
        ("a.lib", lambda text: text.replace(b"area : 4", b"area : four"), "bad entry"),
        ("a.txt", lambda text: text, "has no Liberty file"),
    ],
)
def test_a_bad_library_is_refused_by_name(cells, name, spoil, cause):
    (cells / name).write_bytes(spoil((cells / "plain.lib").read_bytes()))
    (cells / "plain.lib").unlink()
    with pytest.raises(InputError, match=cause):
        Library(cells)


@pytest.mark.skipif(not ASAP7.is_dir(), reason="the Liberty files of ASAP7 are not at hand")
def test_a_real_library_is_read_and_mapped():
    assert (inverter := Library(ASAP7).inverter).name == "INVx1_ASAP7_75t_R"
    assert inverter.area == 0.04374
    assert not [name for name in Library(ASAP7).cells if "xp" in name]
    small, large = (
        report.report_on(in_gates(f"always @(posedge clk) y <= {x};", ASAP7), Library(ASAP7))
        for x in ("a[0]", "^(a * a)")
    )
    assert small.logic_mm2 < large.logic_mm2
    assert small.clock_mhz > large.clock_mhz
