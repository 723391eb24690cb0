"""How a launch finds its device, what it takes, what it refuses, and the autotuner."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

import warploom as wl


@triton.jit
def bump(x, by, n, absent, BLOCK: tl.constexpr = 64):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = x.to(tl.pointer_type(tl.int32))
    if absent is None:
        tl.store(x + at, tl.load(x + at, at < n) + by[0] + by[1], at < n)


def test_a_raw_address_means_the_innermost_open_device(emu):
    outer = emu.zeros(99, np.int32)
    with wl.Device("emu", "tiny") as tiny:
        inner = tiny.zeros(99, np.int32)
        bump[(2,)](inner.ptr, (2, 1), 99, None)
        bump[(2,)](outer, (4, 1), 99, None)  # An array knows its own.
        bump[(0,)](outer, (4, 1), 99, None)
        assert set(inner.get()) == {3}
    bump[(2,)](outer.data_ptr(), (2, 1), 99, None)
    assert set(outer.get()) == {8}
    assert len(emu._library) == 2  # Each specialisation is loaded once.


def test_a_tensor_on_the_host_is_borrowed_with_its_whole_storage(emu):
    host = torch.arange(200, dtype=torch.int32)
    bump[(2,)](host[4:], (2, 1), 99, None)
    assert np.array_equal(host.numpy() - np.arange(200), np.repeat([0, 3, 0], [4, 99, 97]))


def test_do_bench_gives_simulated_time(device_named):
    with device_named("rtl-tiny") as gpu:
        x = gpu.zeros(64, np.int32)
        with gpu.measure() as run:
            bump[(1,)](x, (2, 1), 64, None)
        milliseconds = triton.testing.do_bench(lambda: bump[(1,)](x, (2, 1), 64, None))
        assert milliseconds == pytest.approx(run.cycles / gpu.info.clock_hz * 1000)
        assert x.get()[0] == 3 * (1 + 8)


def test_num_warps_sets_the_block_as_far_as_the_gpu_allows():
    for config, warps, threads in [("default", 1, 32), ("default", 16, 512), ("tiny", 16, 256)]:
        with wl.Device("emu", config) as gpu:
            launches = []
            gpu._run = launches.extend
            bump[(1,)](gpu.zeros(64, np.int32), (2, 1), 99, None, num_warps=warps)
            assert launches[0].block == (threads, 1, 1)
    with pytest.raises(wl.LaunchError, match="num_warps must be a power of two, got 3"):
        bump[(1,)](0, (2, 1), 99, None, num_warps=3)


def test_the_autotuner_chooses_by_cycles_and_undoes_its_trials(rtl):
    configs = [triton.Config({"BLOCK": block}) for block in (2, 64, 2048)]
    tuned = triton.autotune(configs, key=["n"], restore_value=["x"])(bump)
    grid = lambda meta: (triton.cdiv(200, meta["BLOCK"]),)  # noqa: E731
    tuned[grid](x := rtl.zeros(200, np.int32), (2, 1), 200, None)
    assert set(x.get()) == {3}
    cycles = {}
    for config in configs:
        with rtl.measure() as run:
            bump[grid](x, (2, 1), 200, None, **config.all_kwargs())
        cycles[config] = run.cycles
    assert {config: times[0] for config, times in tuned.configs_timings.items()} == cycles
    assert tuned.best_config == min(cycles, key=cycles.get) == configs[1]


@triton.jit
def unsupported(x, WHAT: tl.constexpr):
    value = tl.load(x + tl.arange(0, 4))
    if WHAT == "tl.inline_asm_elementwise":
        tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [value], tl.float32, False, 1)
    if WHAT == "the library function j0f":
        value = libdevice.j0(value)
    if WHAT == "fp8":
        value = value.to(tl.float8e5).to(tl.float32)
    tl.store(x + tl.arange(0, 4), value)


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return first + next(n for n, line in enumerate(lines) if text in line)


def test_refusals_name_the_thing_and_its_line(emu):
    x = emu.zeros(4, np.float32)
    for what, text in [("tl.inline_asm_elementwise", "mov"), ("the library function j0f", "j0(")]:
        with pytest.raises(wl.CompileError) as refused:
            unsupported[(1,)](x, what)
        place = f"{__file__}:{line_of(unsupported, text)}"
        assert str(refused.value) == f"{place}: error: {what} is not supported"
    with pytest.raises(triton.CompilationError, match=r"(?s)float8e5.*fp8e5 not supported"):
        unsupported[(1,)](x, "fp8")


@triton.jit
def talk(x, far):
    at = tl.arange(0, 2)
    tl.device_print("100% of", tl.load(x + at))
    tl.device_assert(far != 7, "far is seven")
    tl.store(x + far + at, at)


def test_prints_assertions_and_faults(emu, capsys):
    x = emu.asarray(np.float32([1.5, -2]))
    with pytest.raises(wl.KernelFault, match="far is seven") as fault:
        talk[(1,)](x, 7, debug=True)
    assert (fault.value.file, fault.value.line) == (__file__, line_of(talk, "seven"))
    assert capsys.readouterr().out.splitlines() == [
        "pid (0, 0, 0) idx (0) 100% of: 1.500000",
        "pid (0, 0, 0) idx (1) 100% of: -2.000000",
    ]
    with pytest.raises(wl.KernelFault) as fault:
        talk[(1,)](x, 2**26 + 1, debug=True)
    assert (fault.value.kernel, fault.value.line) == ("talk", line_of(talk, "tl.store"))


def python(folder, text):
    (folder / "script.py").write_text(text)
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_neither_side_pays_for_the_other_until_a_launch(tmp_path):
    text = "import sys, warploom as wl\nwl.Device('emu')\nprint('triton' in sys.modules)"
    assert python(tmp_path, text) == "False\n"
    text = """import sys, triton
print('warploom.runtime' in sys.modules)
@triton.jit
def nothing(): pass
nothing[(1,)]()"""
    printed = python(tmp_path, text)
    assert printed.startswith("False\n")
    assert "cannot launch nothing: no device is open" in printed


def test_without_the_extra_the_error_says_how_to_get_it(warploom, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with open("script.py", "w") as script:
        script.write("import triton")
    status, _, err = warploom("run --backend emu script.py")
    assert (status, "pip install '.[triton]'" in err) == (1, True)


@triton.jit
def reverse(x, y, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + (BLOCK - 1 - at)))


def test_one_array_as_two_arguments(emu):
    x = emu.asarray(np.arange(1024, dtype=np.int32))
    reverse[(1,)](x, x, BLOCK=1024, num_warps=1)
    np.testing.assert_array_equal(x.get(), np.arange(1024)[::-1])
