"""Devices for tests. Each test gets a fresh one, but simulators are started once and shared."""

import shlex
import signal
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom.cli.main import main

KERNELS = Path(__file__).parent / "kernels"

# A shell starts a background job with Ctrl-C ignored, and tested programs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """A lab's test runs a block test, which then need not run a second time by itself."""
    done = {mark.args[0] for item in items for mark in item.iter_markers("runs")}
    config.hook.pytest_deselected(items=[item for item in items if item.nodeid in done])
    items[:] = [item for item in items if item.nodeid not in done]


@pytest.fixture(scope="session")
def device_named():
    """Opens ``emu``, ``rtl`` or ``lockstep``, then ``-`` and a preset; as in ``rtl-tiny``."""
    opened = []

    @cache
    def port(kind, preset):
        from warploom.sim.lockstep import LockStep
        from warploom.sim.rtl import RtlPort

        opened.append((LockStep if kind == "lockstep" else RtlPort)(wl.Config.load(preset)))
        return opened[-1]

    def device(name):
        kind, _, preset = name.partition("-")
        if kind == "emu":
            return wl.Device("emu", preset or "default")
        try:
            return wl.Device(port(kind, preset), preset, max_cycles=2_000_000)
        except wl.SimulatorError:  # An earlier test has killed it.
            port.cache_clear()
            return wl.Device(port(kind, preset), preset, max_cycles=2_000_000)

    yield device
    for each in opened:
        each.close()


@pytest.fixture
def emu(device_named):
    """The emulator."""
    with device_named("emu") as device:
        yield device


@pytest.fixture
def rtl(device_named):
    """The RTL of ``default``."""
    with device_named("rtl-default") as device:
        yield device


@pytest.fixture(params=["emu", "rtl-tiny", "rtl-default"])
def gpu(request, device_named):
    """Each back end in turn."""
    with device_named(request.param) as device:
        yield device


@pytest.fixture(params=["emu", "lockstep-tiny", "lockstep-default"])
def checked(request, device_named):
    """The emulator alone, then the RTL with every instruction held against the emulator."""
    with device_named(request.param) as device:
        yield device


@pytest.fixture
def rng():
    return np.random.default_rng(2024)


@pytest.fixture
def kernel_of():
    """Finds a kernel of ``tests/kernels`` on a device, as in ``kernel_of(gpu, "simt", "lock")``."""
    return lambda device, file, name: device.compile(KERNELS / f"{file}.cu").kernel(name)


@pytest.fixture
def warploom(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder; gives its status, output and error output."""
    (folder := tmp_path / "a folder").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["warploom", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capfd.readouterr()

    return run


@pytest.fixture
def marks_of():
    """The line of each ``// <- what`` in an example, by what it says."""
    lines = lambda path: enumerate(path.read_text().splitlines(), 1)  # noqa: E731
    return lambda path: {text.split("// <- ")[1]: n for n, text in lines(path) if "// <- " in text}
