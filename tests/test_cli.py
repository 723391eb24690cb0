"""The ``warploom`` command, as a user runs it."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from warploom.refmodels import workloads as answers
from warploom.sim.launch import read_results

COMMAND = [sys.executable, "-m", "warploom"]


def test_sim_prints_a_row_for_each_workload(warploom):
    status, out, _ = warploom("sim --config tiny")
    cocotbs, ours = out.rsplit("\n\n", 1)
    header, _, *rows = ours.splitlines()
    assert status == 0
    assert "TESTS=4 PASS=4" in cocotbs
    assert [case.name for case in read_results(Path("results.xml"))][::3] == [
        "gemm_is_bit_exact/format=fp16/size=32x32x32",
        "life_is_exact/size=64x32",
    ]
    assert " ".join(header.split()) == "workload size cycles share of peak largest error verdict"
    assert [(row.split()[0], row.split()[-1]) for row in rows] == [
        (name, "PASS") for name in ["gemm", "gemm", "attention", "life"]
    ]


def test_a_wrong_answer_fails(warploom, monkeypatch):
    monkeypatch.setattr(answers, "add", lambda a, b: a - b)
    status, out, _ = warploom("sim matadd --backend emu --size 4x4")
    assert (status, out.split()[-1]) == (1, "FAIL")


def test_a_wrong_answer_on_the_rtl_fails_in_both_tables(warploom, monkeypatch):
    Path("sitecustomize.py").write_text(  # Python runs it in the simulator's process.
        "from warploom.refmodels import workloads; workloads.add = lambda a, b: a - b"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    status, out, _ = warploom("sim matadd --config tiny --size 4x4 --results r.xml")
    assert (status, out.split()[-1]) == (1, "FAIL")
    assert [case.failed for case in read_results(Path("r.xml"))] == [True]


def test_an_error_inside_the_simulator_is_the_last_line(warploom):
    Path("results.xml").write_text("mine")
    status, out, err = warploom("sim gemm --config tiny --max-cycles 500")
    assert status == 1
    assert "max_cycles = 500" in err.splitlines()[-1]
    assert "Traceback" not in out + err
    assert Path("results.xml").read_text() == "mine"


@pytest.mark.parametrize("line", ["gemm --int8 --size 5x6x7", "life --size 9x5"])
def test_a_seed_gives_both_back_ends_the_same_data(warploom, line):
    for backend in ("rtl", "emu"):
        options = f"--config tiny --seed 7 --backend {backend} --out {backend}.npy"
        assert warploom(f"sim {line} {options}")[0] == 0
    np.testing.assert_array_equal(np.load("rtl.npy"), np.load("emu.npy"))


def test_matrices_load_in_any_order_and_are_converted(warploom, rng):
    a, b = rng.standard_normal((9, 3)), rng.standard_normal((3, 7))
    np.save("a.npy", np.asfortranarray(a))
    np.save("b.npy", b.astype(">f2"))
    status, _, err = warploom("sim gemm --config tiny --a a.npy --b b.npy --out c")
    assert status == 0
    assert "converted a.npy from float64 to FP16" in err
    assert "b.npy" not in err
    expected = answers.gemm(a.astype(np.float16), b.astype(np.float16), numerics="classic")
    np.testing.assert_array_equal(np.load("c"), expected)


def test_life_shows_saves_and_animates(warploom):
    Path("glider.rle").write_text("x = 3, y = 3\nbob$2bo$3o!")
    status, out, _ = warploom(
        "sim life --config tiny --pattern glider.rle --size 9x7 --generations 4"
        " --out b.npy --gif b.gif"
    )
    assert status == 0
    assert "5 cells alive" in out
    assert "▄▄█" in out
    moved = np.pad([[0, 1, 0], [0, 0, 1], [1, 1, 1]], ((3, 1), (4, 2)))
    np.testing.assert_array_equal(np.load("b.npy"), moved)
    with Image.open("b.gif") as gif:
        assert gif.n_frames == 5


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sim gem", "'gem' is not one of"),
        ("sim --nonsense", "No such option"),
        ("sim --config huge", "neither a preset"),
        ("sim --config bad.toml", "lanes must be a power of two"),
        ("sim gemm --a ok.npy", "--a and --b go together"),
        ("sim gemm --a ok.npy --b missing.npy", "missing.npy: No such file"),
        ("sim gemm --a ok.npy --b ok.npy", "(2, 3) and (2, 3)"),
        ("sim gemm --a ok.npy --b ints.npy", "has dtype int64"),
        ("sim gemm --a ok.npy --b large.npy", "FP16 ends at 65504"),
        ("sim gemm --a ok.npy --b short.npy", "shorter than its header"),
        ("sim gemm --a ok.npy --b objects.npy", "objects.npy"),
        ("sim gemm --a ok.npy --b bad.toml", "not a .npy file"),
        ("sim gemm --size 4x0x4", "MxNxK"),
        ("sim gemm --size 999999x999999x999999", "does not fit"),
        ("sim gemm --pattern bad.toml", "goes with the workload life"),
        ("sim gemm --out nowhere/c.npy", "no folder nowhere"),
        ("sim attention --size 4x129 --backend emu", "128"),
        ("sim life --size 2x9", "at least 3x3"),
        ("sim life --generations -1", "--generations"),
        ("sim life --window 1:2", "go with --waves"),
        ("sim life --backend emu --results r.xml", "needs the rtl back end"),
        ("waves ok.npy --view aray", "try scheduler, array, mma, dram"),
        ("waves ok.npy --view array", "without the view 'array'"),
        ("compile missing.cu", "missing.cu"),
    ],
)
def test_bad_input_gets_one_line(warploom, line, cause):
    np.save("ok.npy", np.ones((2, 3), np.float16))
    np.save("ints.npy", np.ones((3, 2), np.int64))
    np.save("large.npy", np.full((3, 2), 1e6))
    np.save("objects.npy", np.array([{}]))
    Path("short.npy").write_bytes(Path("large.npy").read_bytes()[:-1])
    Path("bad.toml").write_text("lanes = 5")
    status, out, err = warploom(line)
    (message,) = err.removeprefix("emulating\n").splitlines()
    assert (status != 0, out) == (True, "")
    assert cause in message


def test_doctor_finds_the_tools(warploom):
    status, out, _ = warploom("doctor")
    assert status == 0
    assert Path(re.search(r"Verilator 5\..* in (.*\S)", out)[1]).is_file()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_simulator(how):
    line = ["sim", "life", "--config", "tiny", "--generations", "100000"]
    with subprocess.Popen(
        [*COMMAND, *line], stderr=subprocess.PIPE, text=True, process_group=0
    ) as run:
        assert any("running life" in step for step in run.stderr)
        (os.killpg if how == signal.SIGINT else os.kill)(run.pid, how)
        assert "Traceback" not in run.stderr.read()
        assert run.wait(60) == 128 + how
    time.sleep(0.1)
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)
