"""A device that several threads use, or that a forked child has inherited."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warploom as wl

FORKING = """
import os, sys, warploom as wl
with wl.Device(sys.argv[1], "tiny") as gpu:
    x = gpu.asarray([1, 2], "f4")
    if not os.fork():
        for use in (x.get, x.zero_, lambda: gpu.empty(1), lambda: wl.ops.sum(x)):
            try:
                use()
            except wl.Error as error:
                print("forked process" in str(error))
        sys.exit()  # This leaves the with block, and runs every exit handler.
    os.wait()
    print(wl.ops.sum(x).get())
"""


@pytest.mark.parametrize("backend", ["emu", "rtl-tiny"])
def test_threads_take_turns(device_named, backend):
    def work(n):
        return [float(wl.ops.sum(gpu.asarray([n, k], np.float32)).get()) for k in range(8)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with device_named(backend) as gpu, ThreadPoolExecutor(3) as pool:
            sums = list(pool.map(work, [0, 8, 16]))
    finally:
        sys.setswitchinterval(interval)
    assert np.ravel(sums).tolist() == list(range(24))


@pytest.mark.parametrize("backend", ["emu", "rtl"])
def test_a_forked_child_is_refused_and_leaves_the_parent_whole(backend):
    done = subprocess.run([sys.executable, "-c", FORKING, backend], capture_output=True, text=True)
    assert done.stdout.split() == ["True"] * 4 + ["3.0"], done.stderr
