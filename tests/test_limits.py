"""What lies beyond a limit is refused by name, before memory is taken for it.

Each case runs in a process of its own, whose memory is bounded.
"""

import io
import os
import resource
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import warploom as wl
from warploom.runtime.launch import MAX_GRID
from warploom.runtime.module import prepare
from warploom.tb.lib.tally import tally

MOST_MEGABYTES = 300
KERNEL = "__global__ void k() {}"
DEVICE = "import numpy as np, warploom as wl; gpu = wl.Device('emu', 'tiny'); "


def npy(path, shape, stored):
    """A header, and a hole that takes no room on the disk."""
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|i1", "fortran_order": False, "shape": shape}
        )
        file.truncate(file.tell() + stored)


def capture(path, name, claimed):
    """An archive that says that its member has ``claimed`` bytes. It has 400 MiB."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(name, "w") as member:
            for _ in range(400 if claimed < 1000 else 1):
                member.write(bytes(1 << 20))
        archive.writestr("more", "")
        archive.filelist[0].file_size = claimed
    path.write_bytes(packed.getvalue())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "billion.rle").write_text("x = 1000000000, y = 1000000000\no!")
    (folder / "runs.rle").write_text("1000000000o1000000000$o!")
    (folder / "torus.rle").write_text("x = 1, y = 1, rule = B3/S23:T1000000000\no!")
    (folder / "late.rle").write_text("bo" * 2**22 + "1000$o!")
    (folder / "tall.cells").write_text("O\n" * 2**22)
    (folder / "wide.cells").write_text("O" * 2**20 + "\nO" * 2**19)
    npy(folder / "lying.npy", (10**9, 10**9), 64)
    npy(folder / "vast.npy", (2**16, 2**15), 2**31)
    npy(folder / "board.npy", (2**15, 2**14), 2**29)
    (folder / "header.npy").write_bytes(b"\x93NUMPY\x02\x00" + struct.pack("<I", 2**32 - 1))
    os.truncate(folder / "header.npy", 2**32)
    (folder / "vast").touch()
    os.truncate(folder / "vast", 2**33)
    capture(folder / "large.wlcap", "inputs/0", 2**32 + 1)
    capture(folder / "steps.wlcap", "capture.json", 2**31)
    capture(folder / "lying.wlcap", "capture.json", 100)
    return folder


def refusal(arguments, folder):
    """The last line of a Python process that must fail, and do so in little memory."""

    def bounded():  # So that a failure of this test does no harm.
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    measured = (
        "import atexit, re, runpy, sys; status = lambda: open('/proc/self/status').read();"
        r"atexit.register(lambda: print(re.search(r'VmHWM:\s*(\d+)', status())[1]));"
    )
    command = [sys.executable, "-c", measured + arguments[0], *arguments[1:]]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, preexec_fn=bounded)
    assert done.returncode == 1, done.stderr
    megabytes = int(done.stdout) // 1024
    assert megabytes < MOST_MEGABYTES
    tally("refusals", 1)
    tally(f"refusals in {megabytes} MB", 1)
    return done.stderr.splitlines()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sim life --pattern billion.rle", "limit is 268,435,456 cells"),
        ("sim life --pattern runs.rle", "limit is 268,435,456 cells"),
        ("sim life --pattern torus.rle", "limit is 268,435,456 cells"),
        ("sim life --pattern late.rle", "limit is 268,435,456 cells"),
        ("sim life --pattern wide.cells", "limit is 268,435,456 cells"),
        ("sim life --pattern tall.cells", "lines than the limit of 1,048,576"),
        ("sim life --pattern board.npy", "limit is 268,435,456"),
        ("sim life --pattern vast", "limit of 64 MiB"),
        ("sim life --pattern /dev/zero", "limit of 64 MiB"),
        ("sim gemm --a lying.npy --b lying.npy", "shorter than its header says"),
        ("sim gemm --a header.npy --b header.npy", "header claims"),
        ("sim gemm --a vast.npy --b vast.npy", "limit is 1,073,741,824"),
        ("sim gemm --size 30000x30000x1 --backend emu", "bytes"),
        ("sim --config vast", "limit of 1 MiB"),
        ("compile vast", "limit of 16 MiB"),
        ("run /dev/zero", "limit of 16 MiB"),
        ("replay large.wlcap", "limit of 4 GiB"),
        ("replay steps.wlcap", "limit of 128 MiB"),
        ("replay lying.wlcap", "damaged"),
        ("bench --load vast", "limit of 128 MiB"),
    ],
)
def test_a_command_refuses(folder, line, cause):
    main = "runpy.run_module('warploom', run_name='__main__')"
    (message,) = [text for text in refusal([main, *line.split()], folder) if text != "emulating"]
    assert cause in message


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("gpu.zeros(2**40, np.uint8)", "OutOfMemory"),
        ("gpu.asarray(np.broadcast_to(np.float32(1), (2**20, 2**20)))", "OutOfMemory"),
        ("gpu.compile(' ' * (2**24 + 1))", "limit of 16 MiB"),
    ],
)
def test_python_refuses(folder, code, cause):
    assert cause in refusal([DEVICE + code], folder)[-1]


def test_the_largest_grid_is_taken_and_no_larger(emu):
    kernel = emu.compile(KERNEL).kernel("k")
    assert len(prepare(kernel, MAX_GRID, 1, ()).packet(0)) == 64
    for axis in range(3):
        with pytest.raises(wl.LaunchError, match="exceeds"):
            kernel(tuple(size + (n == axis) for n, size in enumerate(MAX_GRID)), 1)


def test_the_largest_allocation_is_taken_and_no_larger(emu):
    free = emu._memory.free_bytes
    assert free > emu.config.dram_bytes - emu.config.total_stack_bytes - 2**17
    with pytest.raises(wl.OutOfMemory):
        emu.empty(free + 1, np.uint8)
    assert emu.empty(free, np.uint8).nbytes == free


def test_a_pattern_may_come_from_a_pipe(warploom):
    reading, writing = os.pipe()
    os.write(writing, b"3o!")
    os.close(writing)
    status, out, _ = warploom(f"sim life --backend emu --generations 1 --pattern /dev/fd/{reading}")
    os.close(reading)
    assert (status, "PASS" in out) == (0, True)
