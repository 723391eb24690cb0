"""No command writes over what it reads, or two results into one file."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

RECORD = Path(__file__).parents[1] / "benchmarks" / "small.json"
TINY = 'preset = "tiny"'
FILES = {
    "p.cu": '#include "sizes.inc"\nint main() { return SIZE; }',
    "sizes.inc": "#define SIZE 0",
    "s.py": "import own_module\nopen('data.txt').read()",
    "own_module.py": "",
    "data.txt": "1 2 3",
    "g.rle": "x = 3, y = 3\nbob$2bo$3o!",
    "w.gtkw": TINY,
    "w.filters/instructions.txt": TINY,
    "c.toml": TINY,
    "r.partial.json": TINY,
    "d/files.f": TINY,
    "d/warploom.bit": TINY,
    "d/tuning.png": TINY,
    "d/roofline.png": TINY,
    "d/results.csv": 'workloads = ["add 8"]',
    "commands.fst": "waves 1 commands.fst",
}


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def in_a_project(warploom, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    np.save("a.npy", np.eye(4, dtype=np.float32))
    shutil.copy(RECORD, "d/performance.json")
    Path("soft").symlink_to("g.rle")
    Path("here").symlink_to(".")
    os.link("g.rle", "hard")
    return warploom


@pytest.mark.parametrize(
    "line",
    [
        *(f"sim life --pattern g.rle --out {x}" for x in ["g.rle", "d/../g.rle", "soft", "hard"]),
        "sim life --pattern a.npy --gif a.npy",
        "sim life --out new --gif here/new",
        "sim gemm --config c.toml --out c.toml",
        "sim gemm --config w.gtkw --waves w.fst",
        "sim gemm --config w.filters/instructions.txt --waves w.fst",
        "sim gemm --out new.gtkw --waves new.fst",
        "bench add --config c.toml --out c.toml",
        "bench add --config r.partial.json --out r.json",
        "bench add --config d/roofline.png --plots d",
        "bench add --out d/ladders.png --plots d",
        "verilog --config d/files.f --out d",
        "fpga --config d/warploom.bit --out d",
        "tune --config d/tuning.png --study d",
        "sweep d/results.csv --out d",
        "signoff performance --bench-record d/performance.json --out d",
        "profile --json s.py s.py",
        "profile --html new --timeline new s.py",
        "trace --out here/s.py s.py",
        "trace --config w.gtkw --line 1 --waves w.fst s.py",
        "capture --out data.txt s.py -- --input=data.txt",
        "capture --backend emu --out data.txt s.py",
        "capture --backend emu --out own_module.py s.py",
    ],
)
def test_a_collision_is_refused_and_nothing_changes(in_a_project, monkeypatch, line):
    monkeypatch.delitem(sys.modules, "own_module", raising=False)
    before = contents()
    status, _, err = in_a_project(line)
    assert status == 1
    assert "would overwrite" in err or "would write one file" in err
    assert contents() == before


def test_a_program_and_its_headers_are_kept_also_when_its_build_is_cached(in_a_project):
    before = contents()
    for line in ["trace --out sizes.inc", "capture --out sizes.inc", "profile --json p.cu"]:
        status, _, err = in_a_project(f"{line} p.cu")
        assert (status, "would overwrite" in err) == (1, True)
    _, out, _ = in_a_project("debug -batch -x commands.fst p.cu")
    assert "would overwrite --command" in out
    assert contents() == before


def test_arrays_and_records_are_updated_in_place(in_a_project):
    assert in_a_project("sim matadd --backend emu --a a.npy --b a.npy --out a.npy")[0] == 0
    np.testing.assert_array_equal(np.load("a.npy"), 2 * np.eye(4))
    np.save("board.npy", np.ones((4, 4), np.uint8))
    assert in_a_project("sim life --backend emu --pattern board.npy --out board.npy")[0] == 0
    assert not np.load("board.npy").any()
    assert in_a_project("bench --load d/performance.json --out d/performance.json")[0] == 0


def test_a_device_may_take_several_outputs(warploom):
    assert warploom("sim life --backend emu --size 4x4 --out /dev/null --gif /dev/null")[0] == 0
