"""Graphs, cooperative launches, textures, cuBLAS, NVTX, CUB, Thrust and libcu++, in programs."""

import json
from pathlib import Path

import pytest

from warploom.compiler.macros import with_arch
from warploom.cudart.program import run_program

PROGRAMS = Path(__file__).parent / "programs"
ON_BOTH = ["graphs captured", "graphs cooperative", "graphs wide_tiles", "textures addressing"]
ON_BOTH += ["blas small_products", "cccl in_kernels"]
ON_THE_EMULATOR = ["graphs built", "graphs spoilt", "graphs awaited_callback", "cccl from_the_host"]
ON_THE_EMULATOR += [f"textures {case}" for case in ("shapes", "formats", "surfaces")]
ON_THE_EMULATOR += [f"blas {case}" for case in ("products", "math_modes", "vectors", "refusals")]


@pytest.mark.parametrize(
    ("backend", "case"),
    [("emu", case) for case in ON_BOTH + ON_THE_EMULATOR] + [("rtl-tiny", x) for x in ON_BOTH],
)
def test_a_program_passes_its_own_checks(device_named, backend, case, capfd):
    file, name = case.split()
    macros = with_arch({}, "sm_80" if file == "cccl" else None)  # It has mbarrier and cp.async.
    with device_named(backend) as gpu:
        status = run_program(gpu, PROGRAMS / f"{file}.cu", [name], macros)
    assert (status, capfd.readouterr().out) == (0, "passed\n")


def test_a_fault_at_a_host_address_in_a_struct_says_so(emu, capfd):
    assert run_program(emu, PROGRAMS / "graphs.cu", ["host_pointer"]) == 0
    assert "that is the lower half of the host address 0x" in capfd.readouterr().err


def test_nvtx_ranges_are_on_the_timeline(warploom):
    assert warploom(f"profile --config tiny --timeline t.json '{PROGRAMS}/blas.cu' vectors")[0] == 0
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    outer, inner, launch = (
        next(e for e in events if e["name"] == name and e["pid"] == 1)
        for name in ("outer", "axpy", "cublasSaxpy")
    )
    assert outer["ts"] <= inner["ts"] <= launch["ts"] < inner["ts"] + inner["dur"]
    assert inner["dur"] < outer["dur"]
    assert inner["tid"] != outer["tid"]
