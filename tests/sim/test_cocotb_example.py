"""A copy of ``examples/cocotb`` runs under cocotb's own Makefile."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from warploom.external import toolchain
from warploom.sim.launch import read_results

EXAMPLE = Path(__file__).parents[2] / "examples" / "cocotb"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    skipped = shutil.ignore_patterns("build", "*.xml")
    return shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("cocotb") / "mine", ignore=skipped)


def make(folder, *arguments):
    env = {name: text for name, text in os.environ.items() if not name.startswith(("MAKE", "PYTE"))}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    done = subprocess.run(["make", *arguments], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_the_array_and_the_gpu_under_icarus(folder):
    assert make(folder, "SIM=icarus").count("Running on Icarus") == 2
    for top, count in [("array", 1), ("chip", 2)]:
        cases = read_results(folder / f"results_{top}.xml")
        assert [case.failed for case in cases] == [False] * count


def test_the_array_under_verilator(folder):
    out = make(folder, "TOP=array")
    assert "Running on Verilator" in out
    assert "TESTS=1 PASS=1" in out


def test_the_launchers_do_not_hide_the_tools_that_they_start(monkeypatch):
    tools = toolchain.verilator(), toolchain.icarus()
    monkeypatch.setenv("PATH", str(toolchain.folder_for_path()), prepend=os.pathsep)
    assert (toolchain.verilator(), toolchain.icarus()) == tools
    toolchain.folder_for_path()
    assert subprocess.check_output(["verilator", "--version"], timeout=60).startswith(b"Verilator")
