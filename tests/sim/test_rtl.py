"""The port to the simulated chip: its process, its trace and its waveforms."""

import os
import re
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from vcd.reader import TokenKind, tokenize

import warploom as wl
from warploom.arch.registers import MAGIC, Register
from warploom.sim.rtl import RtlPort
from warploom.sim.trace_file import read_trace
from warploom.sim.waves import Waves, open_in_gtkwave

TINY = wl.Config.load("tiny")


def multiply(**options):
    """Run an addition and a matmul on a port of its own; gives the counters."""
    rng, port = np.random.default_rng(0), RtlPort(TINY, **options)
    a, x = rng.integers(-128, 128, (9, 9), np.int8), rng.standard_normal(300, np.float32)
    with wl.Device(port, TINY) as gpu, gpu.measure() as run:
        total = wl.ops.add(gpu.asarray(x), gpu.asarray(x)).get()
        product = wl.ops.matmul(gpu.asarray(a), gpu.asarray(a)).get()
    port.close()
    assert (total == x + x).all()
    assert (product == a.astype(np.int32) @ a).all()
    return run.counters


def test_random_initial_state_changes_nothing():
    assert multiply() == multiply(random_start=1) == multiply(random_start=2)


def test_the_trace_agrees_with_the_counters(tmp_path):
    counters = multiply(trace=tmp_path / "trace")
    events = list(read_trace(tmp_path / "trace", TINY))
    starts = [event.fields for event in events if event.channel == "start"]
    assert sum(start["index"] == 0 for start in starts) == counters["blocks"]
    assert sum(event.channel == "tensor_done" for event in events) == counters["tensor_commands"]
    assert [event.cycle for event in events] == sorted(event.cycle for event in events)


def test_a_dead_simulator_gives_an_error():
    port = RtlPort(TINY)
    assert port.read(Register.IDENTITY) == MAGIC
    port._process.kill()
    with pytest.raises(wl.SimulatorError, match="killed by SIGKILL"):
        port.read(Register.IDENTITY)
    with pytest.raises(wl.SimulatorError, match="closed"):
        port.idle(1)


@pytest.mark.parametrize("busy", ["port.idle(10**12)", "time.sleep(600)"])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_the_simulator_ends_with_its_parent(how, busy, tmp_path):
    # The simulator holds its trace file open, so the end of this pipe shows that it has gone.
    os.mkfifo(pipe := tmp_path / "trace")
    code = (
        "import sys, time, warploom as wl; from warploom.sim.rtl import RtlPort;"
        f"port = RtlPort(wl.Config.load('tiny'), trace=sys.argv[1]); print(flush=True); {busy}"
    )
    parent = subprocess.Popen([sys.executable, "-c", code, pipe], stdout=subprocess.PIPE)
    with parent, subprocess.Popen(["cat", pipe]) as reader:
        assert parent.stdout.readline()
        parent.send_signal(how)
        assert reader.wait(60) == 0


def changes(path):
    """The times of a VCD file, and the full names of the signals that have values in it."""
    scopes, names, times, valued = [], {}, [], set()
    with path.open("rb") as file:
        for token in tokenize(file):
            if token.kind is TokenKind.SCOPE:
                scopes.append(token.data.ident)
            elif token.kind is TokenKind.UPSCOPE:
                scopes.pop()
            elif token.kind is TokenKind.VAR:
                names[".".join([*scopes, token.data.reference])] = token.data.id_code
            elif token.kind is TokenKind.CHANGE_TIME:
                times.append(token.data)
            elif token.kind.name in ("CHANGE_SCALAR", "CHANGE_VECTOR", "CHANGE_REAL"):
                valued.add(token.data.id_code)
    return times, {name for name, code in names.items() if code in valued}


FORMER_NAMES = ("core0.residents", "core0.control.divergence", "load_store.windows")


@pytest.mark.parametrize("blocks", [(), ("core0.issue", "refresher", *FORMER_NAMES)])
def test_a_waveform_has_its_window_blocks_and_layout(blocks, tmp_path):
    path = tmp_path / "my waves" / "run.vcd"
    assert multiply(waves=Waves(path, (100, 139), blocks)) == multiply()
    times, signals = changes(path)
    assert (times[-1] - times[0], len(set(times))) == (40 * 2000 - 1000, 80)
    assert any(".issue.scheduler." in name for name in signals)
    assert any(".execute." in name for name in signals) == (not blocks)

    layout = path.with_suffix(".gtkw").read_text()
    shown = set(re.findall(r"\btop\.[\w.]+", layout))
    assert len(shown) > 20
    assert shown <= signals
    filters = "".join(open(name).read() for name in set(re.findall(r"^\^\d+ (.*)", layout, re.M)))  # noqa: SIM115
    assert "ACTIVATE" in filters
    assert re.search(r"^[0-9A-F]{8,16} fadd\.s ", filters, re.M)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda folder: Waves(folder / "x.txt"), "must end in .fst or .vcd"),
        (lambda folder: Waves(folder / "x.vcd", (9, 1)), "cannot run from 9 to 1"),
        (lambda folder: RtlPort(TINY, waves=Waves(folder / "x.vcd", None, ("isue",))), "try issue"),
        (lambda folder: RtlPort(TINY, trace=folder / "none" / "x"), "cannot write the trace"),
        (lambda folder: open_in_gtkwave(folder / "x.fst"), "there is no waveform"),
    ],
)
def test_bad_requests(make, message, tmp_path):
    with pytest.raises(wl.InputError, match=message):
        make(tmp_path)


def test_the_conftest_of_the_users_folder_is_not_run(tmp_path, monkeypatch):
    (tmp_path / "conftest.py").write_text("raise SystemExit('not ours to run')")
    monkeypatch.chdir(tmp_path)
    with closing(RtlPort(TINY)) as port:
        assert port.read(Register.IDENTITY) == MAGIC
