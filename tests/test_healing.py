"""After a killed simulator, a full disk, a broken build or a damaged cache, the next run works.

A full disk is played by ``/dev/full``, or by a limit on the size of files.
"""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import warploom as wl
from warploom.arch.cache import cache_folder
from warploom.sim.chip_build import build_chip

COMMAND = [sys.executable, "-m", "warploom"]

# It needs the support library, a stand-in header and a macro, which all have caches of their own.
PROGRAM = """
#include <cufft.h>
__global__ void third(double* x) { *x /= DIVISOR; }
int main() {
    double* x;
    cudaMallocManaged(&x, sizeof *x);
    *x = 126;
    third<<<1, 1>>>(x);
    cudaDeviceSynchronize();
    return *x;
}
"""
BUILD = """
import sys
from warploom.sim.build import PROGRAM, Builder
from warploom.external.build_cache import cached
text = f"module top (input clk, output reg [63:0] n); always @(posedge clk) n <= n + 64'd{sys.argv[1]}; endmodule"
builder = Builder(progress=lambda step: print(step, flush=True))
print(cached(f"test-{sys.argv[1]}", lambda draft: builder.build(draft, "top", {"top.v": text})) / PROGRAM)
"""  # noqa: E501


def start(command, most_bytes=None, **options):
    def full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        command, preexec_fn=full_disk if most_bytes else None, **pipes, **options
    )


def finish(process):
    out, err = process.communicate()
    return process.returncode, out, err


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Starts ``warploom run`` with a cache of its own, which is ``program.cache``."""
    folder = tmp_path_factory.mktemp("healing")

    def run(comment="", most_bytes=None, command=("run", "--backend", "emu")):
        path = folder / f"{comment or 'program'}.cu"
        path.exists() or path.write_text(PROGRAM)
        env = os.environ | {"WARPLOOM_CACHE": str(run.cache)}
        return start([*COMMAND, *command, "-DDIVISOR=3", path], most_bytes, env=env)

    run.cache = folder / "cache"
    return run


@pytest.fixture
def build():
    """Starts the build of a simulator that no cache has yet."""
    number = random.SystemRandom().getrandbits(60)
    yield lambda most_bytes=None: start([sys.executable, "-c", BUILD, str(number)], most_bytes)
    for left in cache_folder("builds").glob(f"test-{number}*"):
        shutil.rmtree(left) if left.is_dir() else left.unlink()


def built(process):
    status, out, err = finish(process)
    assert status == 0, err
    assert os.access(out.splitlines()[-1], os.X_OK)
    return "running Verilator" in out


def test_rivals_compile_into_an_empty_cache(program):
    assert [finish(each)[0] for each in [program(), program()]] == [42, 42]


def test_every_file_of_the_compilers_cache_may_be_damaged(program):
    assert finish(program())[0] == 42
    files = [path for path in program.cache.rglob("*") if path.is_file() and path.stat().st_size]
    assert len(files) >= 6
    for path in files:
        raw = bytearray(path.read_bytes())
        raw[len(raw) // 2 : len(raw) * 3 // 4] = b"@" * (len(raw) * 3 // 4 - len(raw) // 2)
        path.write_bytes(raw)
    assert finish(program()) == (42, "", "")


@pytest.mark.parametrize("room", [100, 12_000])
def test_a_disk_that_fills_during_a_compilation(program, room):
    status, _, err = finish(program(f"room{room}", room, ["compile"]))
    (message,) = err.splitlines()
    assert (status, "too large" in message.lower()) == (1, True), message
    assert finish(program(f"room{room}", None, ["compile"]))[0] == 0


def test_a_disk_that_fills_during_a_build(build):
    for room in [50, 20_000]:
        status, _, err = finish(build(room))
        assert status == 1
        assert "SimulatorError" in err.splitlines()[-1]
        assert "too large" in err.splitlines()[-1].lower() or "size limit" in err.splitlines()[-1]
    assert built(build())


def test_a_build_is_killed_and_two_rivals_take_over(build):
    first = build()
    assert any("compiling the model" in line for line in first.stdout)
    first.kill()
    finish(first)
    assert sorted(built(each) for each in [build(), build()]) == [False, True]


@pytest.mark.parametrize("option", ["--out full", "--waves full.vcd"])
def test_a_disk_that_fills_under_a_result(warploom, option):
    Path(option.split()[1]).symlink_to("/dev/full")
    status, _, err = warploom(f"sim matadd --config tiny --size 4x4 {option}")
    assert status == 1
    assert "No space left" in err.splitlines()[-1]


def test_a_simulator_is_killed_under_a_command(warploom):
    run = start([*COMMAND, "sim", "life", "--config", "tiny", "--generations", "100000"])
    assert any("running life" in step for step in run.stderr)
    (simulator,) = psutil.Process(run.pid).children()
    simulator.kill()
    status, _, err = finish(run)
    assert (status, err.splitlines()[-1]) == (1, "warploom: the simulator was killed by SIGKILL")
    assert warploom("sim matadd --config tiny --size 4x4")[0] == 0


def test_a_simulator_is_killed_under_a_device():
    ones = np.ones(9, np.float32)
    with wl.Device("rtl", "tiny") as gpu:
        x = gpu.asarray(ones)
        gpu._memory.driver.port._process.kill()
        with pytest.raises(wl.SimulatorError, match="killed by SIGKILL"):
            wl.ops.sum(x)
    with wl.Device("rtl", "tiny") as gpu:
        assert wl.ops.sum(gpu.asarray(ones)).get() == 9


def test_a_cache_that_is_no_folder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WARPLOOM_CACHE", str(tmp_path / "file"))
    with pytest.raises(wl.Error, match="WARPLOOM_CACHE"):
        build_chip(wl.Config.load("tiny"))
