"""Whole CUDA programs: the runtime API, the host's language, and every way of going wrong."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import warploom as wl
from warploom.compiler.toolchain import INCLUDE
from warploom.cudart.program import run_program
from warploom.runtime.observer import Observer

PROGRAMS = Path(__file__).parent / "programs"
EXAMPLES = Path(__file__).parents[1] / "examples"
FAILURES = PROGRAMS / "failures.cu"
RUN = [sys.executable, "-m", "warploom", "run"]
NVCC = shutil.which("nvcc")
needs_nvcc = pytest.mark.skipif(not NVCC, reason="nvcc is not installed")


def line_marked(mark):
    lines = FAILURES.read_text().splitlines()
    return f"failures.cu:{next(n for n, s in enumerate(lines, 1) if s.endswith(f'// {mark}'))}"


def passes(device, case, capfd):
    status = run_program(device, PROGRAMS / "api.cu", [case])
    output = capfd.readouterr().out
    assert (status, output[-7:]) == (0, "passed\n"), output
    return output


@pytest.mark.parametrize("case", ["copies", "shared_with_the_host", "symbols", "ordering"])
def test_the_api_on_each_back_end(gpu, case, capfd):
    passes(gpu, case, capfd)


@pytest.mark.parametrize("case", ["errors", "properties", "many_launches"])
def test_the_api_on_the_emulator(emu, case, capfd):
    passes(emu, case, capfd)


def test_streams_overlap_and_events_tell_simulated_time(rtl, capfd):
    with rtl.measure() as run:
        alone, beside, short = map(float, passes(rtl, "timing", capfd).split()[:3])
    assert beside == pytest.approx(alone, rel=0.1)
    assert short == pytest.approx(alone / 2, rel=0.2)
    assert alone + beside == pytest.approx(run.cycles / rtl.info.clock_hz * 1e6, rel=0.05)


def test_observers_hear_everything_and_leaks_are_freed(emu, capfd):
    heard, live = [], set()

    class Listener(Observer):
        def allocated(self, address, size, *, host_visible=False):
            live.add(address)
            heard.append(("allocated", size, host_visible))

        def freed(self, address):
            live.discard(address)

        def copied_in(self, address, data):
            heard.append(("copied_in", data.tobytes()))

        def queued(self, launch, queue, arguments_address):
            heard.append(("queued", launch.kernel.name))

        def called(self, name):
            heard.append(("called", name))

    emu._observers.append(Listener())
    passes(emu, "shared_with_the_host", capfd)
    assert heard[:2] == [("called", "cudaMallocManaged"), ("allocated", 8, True)]
    assert heard[heard.index(("copied_in", bytes([20]))) :].count(("queued", "add")) == 2
    assert not live


def test_the_host_has_all_of_cpp(emu, capfd):
    arguments = ["10", "two words"]
    assert run_program(emu, PROGRAMS / "language.cu", arguments, {"SCALE": 2}, [PROGRAMS]) == 7
    assert capfd.readouterr() == ("27 25 23 21 5.1484375 two words\nthrown 3\ncudaSuccess\n", "")


@pytest.mark.parametrize(
    ("case", "mark", "message"),
    [
        ("sticky", "stored", "misaligned access"),
        ("never_awaited", "stored", "access outside memory at address 0x00000000"),
        ("host_pointer", "stored", "its argument x is a host pointer"),
        ("timeout", "looped", "did not finish within max_cycles = 1000"),
        ("refused", "refused", "cannot launch store: it needs 4096 threads"),
    ],
)
def test_a_kernel_never_fails_in_silence(emu, case, mark, message, capfd):
    emu.max_cycles = 1000
    assert run_program(emu, FAILURES, [case]) == 0
    output, errors = capfd.readouterr()
    assert output == "started\npassed\n"
    assert message in errors
    assert re.search(rf"{line_marked(mark)}\b", errors)


@pytest.mark.parametrize(
    ("case", "number", "message"),
    [
        ("wild", signal.SIGSEGV, "segmentation fault at address 0x8"),
        ("aborts", signal.SIGABRT, "abort"),
        ("overflow", signal.SIGSEGV, "segmentation fault"),
        ("bad_source", signal.SIGSEGV, "a bad pointer passed to cudaMemcpy"),
        ("bad_target", signal.SIGSEGV, "a bad pointer passed to cudaMemcpy"),
        ("freed", signal.SIGSEGV, "segmentation fault at address 0x4"),
    ],
)
def test_a_crash_is_told_in_one_line(emu, case, number, message, capfd):
    assert run_program(emu, FAILURES, [case]) == 128 + number
    output, errors = capfd.readouterr()
    assert output == "started\n"
    assert re.fullmatch(
        rf"warploom: the host code crashed: .*{message}.*{line_marked(case)}\n", errors
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("__global__ void k() {}", "has no main"),
        ("void f();\nint main() { f(); }", r"bad.cu:2: error: undefined reference to f\(\)"),
    ],
)
def test_a_program_that_does_not_link(emu, tmp_path, source, message):
    (tmp_path / "bad.cu").write_text(source)
    with pytest.raises(wl.CompileError, match=message):
        run_program(emu, tmp_path / "bad.cu")


def test_a_changed_header_is_noticed(emu, tmp_path):
    (tmp_path / "a b.cu").write_text('#include "status.h"\nint main() { return STATUS; }')
    for status in (3, 4):
        (tmp_path / "status.h").write_text(f"#define STATUS {status}")
        assert run_program(emu, tmp_path / "a b.cu") == status


def test_macros_may_have_any_name(emu, tmp_path):
    (tmp_path / "a.cu").write_text("#include <assert.h>\nint main() { assert(0); return T + x; }")
    assert run_program(emu, tmp_path / "a.cu", defines={"T": 3, "x": "2*2", "NDEBUG": None}) == 7


def test_the_command_passes_streams_and_status_through():
    def run(*arguments):
        command = [*RUN, "--backend", "emu", *arguments]
        return subprocess.run(command, input="Abba!", capture_output=True, text=True)

    assert run(EXAMPLES / "letters.cu").stdout == "a 2\nb 2\n"
    assert run(FAILURES, "42", "-n", "--", "--config").returncode == 42


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_command(number):
    command = [*RUN, "--config", "tiny", FAILURES, "busy"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"started\n"
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(number)
        assert b"Traceback" not in run.communicate(timeout=60)[1]
    assert len(children) == 2
    _, alive = psutil.wait_procs(children, timeout=5)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


@pytest.mark.parametrize("name", ["saxpy", "streams"])
def test_the_examples_run(emu, name):
    assert run_program(emu, EXAMPLES / f"{name}.cu") == 0


@needs_nvcc
@pytest.mark.parametrize("name", ["letters", "saxpy", "streams"])
def test_the_examples_compile_with_nvcc(name, tmp_path):
    subprocess.run([NVCC, "-c", EXAMPLES / f"{name}.cu", "-o", tmp_path / "a.o"], check=True)


@needs_nvcc
def test_constants_have_nvidias_values(tmp_path):
    files = "driver_types.h", "warploom/texture_types.h", "warploom/graph_api.h"
    header = "".join((INCLUDE / file).read_text() for file in files)
    constants = re.findall(r"\b(cuda\w+)(?:,| =)? (\d+)\b", header)
    assert len(constants) > 100
    checks = [f'static_assert({name} == {value}, "{name}");' for name, value in constants]
    (tmp_path / "same.cu").write_text("\n".join(checks))
    subprocess.run([NVCC, "-c", "same.cu"], check=True, cwd=tmp_path)


@pytest.mark.parametrize(
    "case", ["heap", "output", "registered", "attributes", "hints", "callbacks", "forked"]
)
def test_a_setting_has_its_effect_or_is_refused(emu, case, capfd):
    status = run_program(emu, PROGRAMS / "settings.cu", [case])
    assert (status, capfd.readouterr().out) == (0, "line\n" * 3 * (case == "output") + "passed\n")
