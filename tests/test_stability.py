"""Files of every format version keep loading and running, and those of a newer one are refused."""

import json
import os
import zipfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom import tools
from warploom.bench.record import Record
from warploom.compiler import Binary
from warploom.runtime.module import Module
from warploom.sim.rtl import RtlPort
from warploom.sim.trace_file import read_trace

GOLDEN = Path(__file__).parent / "golden"
RENEW = "if that is meant: WARPLOOM_RENEW=1 pytest tests/test_stability.py"
A = (np.arange(64).reshape(8, 8) * 37 % 251 - 125).astype(np.int8)


def run_binary(gpu):
    """Gives the module, and the measurement of a launch whose answer was right."""
    module = Module(gpu, Binary((GOLDEN / "kernel.elf").read_bytes()))
    square, total = gpu.zeros((8, 8), np.int32), gpu.zeros((), np.int32)
    with gpu.measure() as run:
        module.kernel("golden")(1, 64, (gpu.asarray(A), square, total), accumulator_mem=256)
    expected = A.astype(np.int32) @ A
    np.testing.assert_array_equal(square.get(), expected)
    assert total.get() == (expected * (expected % 2) * [2, 3, 5, 7, 2, 3, 5, 7]).sum()
    return module, run


def traced(folder):
    """The lines of ``trace.txt``, and the fields of ``timing.json``."""
    config = wl.Config.load("tiny")
    with closing(RtlPort(config, trace=folder / "trace")) as port, wl.Device(port, config) as gpu:
        module, run = run_binary(gpu)
    events, warps = list(read_trace(folder / "trace", config)), defaultdict(list)
    for cycle, _, channel, fields in events:
        if channel == "issue":
            warps[fields["warp"]].append((cycle - events[0].cycle, fields["pc"], fields["mask"]))
    issues = [(n, *issue) for n, slot in enumerate(sorted(warps)) for issue in warps[slot]]
    lines = [
        f"warp {n}  {pc - module.address:04x}  {mask:08x}  {module.mnemonic(pc)}"
        for n, _, pc, mask in issues
    ]
    return lines, {"issue_cycles": [issue[1] for issue in issues], "counters": run.counters}


def test_the_binary_runs_and_counts_as_ever(gpu):
    module, run = run_binary(gpu)
    assert module.source_line(module.address + module.binary.kernels[0].entry + 8)
    counters = json.loads((GOLDEN / "counters.json").read_text())
    assert {name: run.counters[name] for name in counters} == counters


def test_its_trace_is_as_ever_and_its_timing_as_recorded(tmp_path):
    lines, timing = traced(tmp_path)
    assert lines == (GOLDEN / "trace.txt").read_text().splitlines()
    if os.environ.get("WARPLOOM_RENEW"):
        (GOLDEN / "timing.json").write_text(json.dumps(timing) + "\n")
    recorded = json.loads((GOLDEN / "timing.json").read_text())
    assert timing["issue_cycles"] == recorded["issue_cycles"], RENEW
    assert timing["counters"] | recorded["counters"] == timing["counters"], RENEW


@pytest.mark.parametrize(
    ("config", "backend"), [("tiny", "rtl"), ("default", "rtl"), (None, "emu")]
)
def test_the_capture_replays(config, backend):
    replay = tools.replay(GOLDEN / "run.wlcap", config, backend=backend)
    assert (replay.launches, replay.same_bits, replay.faults) == (1, True, [])
    for name in json.loads((GOLDEN / "counters.json").read_text()):
        assert replay.counters[name] == replay.recorded_counters[name]


def test_the_record_is_shown_and_compared(warploom):
    path = GOLDEN / "bench.json"
    status, out, _ = warploom(f"bench --load '{path}' --compare '{path}'")
    assert status == 0
    for key, result in json.loads(path.read_text())["results"].items():
        assert key in out
        assert Record.load(path).results[key].counters == result["counters"]


def newer(raw):
    assert raw.count(b'"version": 1') == 1
    return raw.replace(b'"version": 1', b'"version": 9')


def test_a_newer_version_is_refused(tmp_path):
    (tmp_path / "bench.json").write_bytes(newer((GOLDEN / "bench.json").read_bytes()))
    with (
        zipfile.ZipFile(GOLDEN / "run.wlcap") as old,
        zipfile.ZipFile(tmp_path / "run", "w") as new,
    ):
        new.writestr("capture.json", newer(old.read("capture.json")))
    for load in [
        lambda: Binary(newer((GOLDEN / "kernel.elf").read_bytes())),
        lambda: tools.replay(tmp_path / "run"),
        lambda: Record.load(tmp_path / "bench.json"),
    ]:
        with pytest.raises(wl.InputError, match=r"format version 9, .* reads .*: it takes a newer"):
            load()


@pytest.mark.parametrize(("threads", "registers"), [(32, 256), (512, 128), (1024, 64)])
def test_a_binary_of_version_2_runs_in_the_registers_that_fit(emu, threads, registers):
    kernel = Module(emu, Binary((GOLDEN / "registers.elf").read_bytes())).kernel("reverse")
    rows = np.arange(130 * threads, dtype=np.int32).reshape(130, threads)
    kernel(1, threads, (on_device := emu.asarray(rows),))
    np.testing.assert_array_equal(on_device.get(), rows[::-1])
    assert kernel.info.fitting(emu.config, threads).registers == registers


def test_a_binary_of_the_first_release_still_prints(emu, capsys):
    Module(emu, Binary((GOLDEN / "printf.elf").read_bytes())).kernel("speak")(1, 1, (2,))
    assert capsys.readouterr().out == "2 b text 0.5\nend"
