"""Builds are made once, survive damage and failure, and work in any folder."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cocotb
import pytest
from amaranth.hdl import Module
from amaranth.lib import wiring

from warploom.arch.errors import SimulatorError
from warploom.external import toolchain
from warploom.external.build_cache import cached
from warploom.external.processes import run_all
from warploom.tb.harness import reset, simulate, tick


@pytest.fixture
def made(tmp_path, monkeypatch):
    """Asks an empty cache for a folder; ``made.times`` counts how often that was filled."""
    monkeypatch.setenv("WARPLOOM_CACHE", str(tmp_path))

    def make(folder):
        ask.times += 1
        time.sleep(0.05)
        (folder / "program").write_text("whole")

    def ask():
        return cached("entry", make)

    ask.times = 0
    return ask


def test_rivals_share_one_build(made):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: made(), range(4)))) == 1
    assert made.times == 1


@pytest.mark.parametrize("file", ["program", "manifest"])
@pytest.mark.parametrize("damage", [lambda path: path.write_text("wholf"), os.unlink])
def test_a_damaged_build_is_made_again(made, file, damage):
    damage(made() / file)
    assert (made() / "program").read_text() == "whole"
    assert made.times == 2


def test_an_interrupted_build_is_not_used(made):
    def interrupted(folder):
        (folder / "program").write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("entry", interrupted)
    assert (made() / "program").read_text() == "whole"


def test_the_log_that_an_error_names_is_kept_until_the_next_build(made):
    def failing(folder):
        (folder / "tool.log").write_text("the cause")
        raise SimulatorError(f"it failed; see {folder / 'tool.log'}")

    with pytest.raises(SimulatorError) as caught:
        cached("entry", failing)
    log = Path(str(caught.value).partition("see ")[2])
    assert log.read_text() == "the cause"
    assert ((made() / "program").read_text(), log.exists()) == ("whole", False)


def test_a_failing_command_ends_the_others(tmp_path):
    os.mkfifo(tmp_path / "held")
    lingering = ["sh", "-c", "(touch started; sleep 600) > held"]
    failing = ["sh", "-c", "until [ -e started ]; do sleep 0.01; done; echo an error; exit 1"]
    with ThreadPoolExecutor() as pool:
        closed = pool.submit((tmp_path / "held").read_bytes)
        with pytest.raises(SimulatorError, match="sh failed: an error"):
            run_all([lingering, failing], tmp_path, os.environ, 2, threading.Event())
        assert closed.result(60) == b""


def test_verilator_on_the_path_is_used_if_recent(tmp_path, monkeypatch):
    installed, script = toolchain.verilator(), tmp_path / "verilator"
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for version, used in [("5.006", False), ("5.100", True)]:
        answer = f'[ "$1" = --version ] && echo Verilator {version} || echo "{installed.root}"'
        script.write_text(f"#!/bin/sh\n{answer}\n")
        script.chmod(0o755)
        assert (toolchain.verilator().program == script) == used


class Counter(wiring.Component):
    count: wiring.Out(8)

    def elaborate(self, platform):
        m = Module()
        m.d.sync += self.count.eq(self.count + 1)
        return m


@cocotb.test(timeout_time=1, timeout_unit="us")
async def it_counts(dut):
    await reset(dut)
    await tick(dut, 5)
    assert int(dut.count.value) == 5


def test_tools_builds_and_fst_in_folders_with_spaces(tmp_path, monkeypatch):
    (folder := tmp_path / "my work").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("WARPLOOM_CACHE", "my cache")
    monkeypatch.setenv("WAVES", "my waves.fst")
    simulate(Counter(), __name__)
    assert b"Verilat" in (folder / "my waves.fst").read_bytes()[:400]

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (folder / "a.v").write_text("module a; endmodule")
    subprocess.run([toolchain.icarus() / "iverilog", "a.v"], check=True)
    shutil.rmtree(folder)


def test_a_warm_start_does_not_load_amaranth():
    code = (
        "import sys, warploom as wl; wl.Device(config='tiny').close();"
        "sys.exit('amaranth' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=False)
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
