"""``warploom cc``: a project of several files and languages, built by its own Makefile."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from warploom.compiler.macros import ARCH
from warploom.compiler.projects import parse_arguments
from warploom.cudart.program import run_program

SUM = 8 * (1 + 750 + 20 * 100)
OUTPUT = f"{SUM} 2048 1 thread, 1 cores"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cc") / "a project"
    shutil.copytree(Path(__file__).parent / "programs" / "project", folder)
    subprocess.run(["make", f"NVCC={sys.executable} -m warploom cc"], cwd=folder, check=True)
    return folder


def test_the_program_runs_by_itself(project):
    env = os.environ | {"WARPLOOM_BACKEND": "emu", "WARPLOOM_CONFIG": "tiny"}
    words = ["./program", "--help", "--", "a b"]
    ran = subprocess.run(words, cwd=project, env=env, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stdout, ran.stderr) == (3, f"{OUTPUT} [--help] [--] [a b]\n", "")
    header = str(project / "include" / "project.h").replace(" ", "\\ ")
    assert (project / "first.d").read_text() == f"first.o: first.cu {header}\n"


def test_it_runs_on_the_rtl(project, device_named, capfd):
    with device_named("rtl-tiny") as gpu:
        assert run_program(gpu, project / "program") == 3
    assert capfd.readouterr().out == f"{OUTPUT}\n"


def test_the_tools_take_it(project, warploom):
    program = f"--config tiny '{project}/program'"
    assert OUTPUT in warploom(f"sanitize {program}")[1]
    _, out, _ = warploom(f"debug {program} -batch -ex 'b second.cu:6' -ex run -ex 'p x[0]'")
    assert "second.cu:6" in out
    assert "= 751" in out
    assert OUTPUT in warploom(f"capture --backend emu {program}")[1]
    assert Path("program.wlcap").exists()
    assert "is compiled already" in warploom(f"run -D X {program}")[2]
    assert "is no program that" in warploom(f"run '{project}/first.o'")[2]


def test_run_takes_the_files_that_the_first_one_needs(warploom):
    Path("a.cu").write_text("int f(); int main(int count, char**) { return f() + count; }")
    Path("b.cpp").write_text("int f() { return N; }")
    assert warploom("run --backend emu -D N=10 a.cu b.cpp word")[0] == 12
    assert warploom("cc -DN=10 a.cu b.cpp")[0] == 0
    Path("a.cu").write_text("int main(int count, char**) { return count; }")
    assert warploom("run --backend emu a.cu b.cpp word")[0] == 3
    assert "a.cu or one of its headers has changed" in warploom("sanitize a.out")[2]


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ("", ["fma.rn.f32", "div.rn.f32"], [".ftz"]),
        ("--fmad=false --ftz=true", ["mul.rn.ftz.f32"], ["fma."]),
        ("--use_fast_math", ["div.approx.f32"], ["div.rn"]),
    ],
)
def test_options_about_floats_reach_the_kernels(warploom, options, present, absent):
    Path("k.cu").write_text("__global__ void k(float* x) { *x = (x[1] * x[2] + x[3]) / x[4]; }")
    assert warploom(f"cc -ptx {options} k.cu")[0] == 0
    ptx = Path("k.ptx").read_text()
    assert [text for text in present + absent if text in ptx] == present


@pytest.mark.parametrize(
    ("line", "macros"),
    [
        ("-DA,B=2 -D C=f(1,2) -UA", {"B": "2", "C": "f(1,2)"}),
        ("-arch sm_86 -gencode=arch=compute_80,code=sm_80 -arch=sm_90a", {ARCH: 800}),
        ("--gpu-architecture=compute_61 -code=sm_61 -arch=sm_100", {ARCH: 610}),
        ("-arch=native -Xcompiler '-Wall -fopenmp'", {ARCH: 800, "_OPENMP": "201511"}),
    ],
)
def test_the_spellings_of_options(line, macros):
    assert parse_arguments(shlex.split(line)).cuda_defines() == macros


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-shared a.c", "the option -shared is not supported"),
        ("-cubin a.c", "the option -cubin is not supported"),
        ("-m32 a.c", "-m 32 is not supported"),
        ("-Xptxas --fmad=false a.c", "--fmad=false is not"),
        ("-arch=sm_90 -x cu a.c", "sm_90 is not supported"),
        ("a.c -o", "-o needs a value"),
        ("a.c -o a.c", "would overwrite an input"),
        ("-c a.c a.c -o b.o", "-o names one file"),
        ("b.cu", "b.cu: there is no such file"),
        ("a.c -lnothing", "cannot find the library -lnothing"),
        ("a.c", "none of these files has a main"),
    ],
)
def test_what_cannot_be_done_is_refused(warploom, line, message):
    Path("a.c").write_text("int x;")
    status, _, error = warploom(f"cc {line}")
    assert status == 1
    assert message in error
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a.c": "int x;"}
