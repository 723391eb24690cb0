"""Random CUDA, compiled by us for the GPU and by clang for the host, gives the same results."""

import os

import numpy as np
import pytest

from warploom.tb.lib.tally import IN_FULL, tally
from warploom.tb.random.cuda_sources import INPUT_WORDS, VARIABLES, SourceWriter

THREADS = 40
FIRST_SEED = 1000 * int(os.environ.get("COCOTB_RANDOM_SEED", "0")) if IN_FULL else 0


def check(gpu, seed, **options):
    source = SourceWriter(seed).source()
    rng = np.random.default_rng(seed)
    inputs = rng.integers(0, 2**32, INPUT_WORDS, np.uint32) >> rng.choice(
        np.uint32([0, 0, 20]), INPUT_WORDS
    )
    expected, got = (
        np.zeros((THREADS, 2 * VARIABLES), np.uint64),
        gpu.zeros((THREADS, 2 * VARIABLES), np.uint64),
    )
    module = gpu.compile(source, **options)
    module.function("on_host")(inputs, expected, THREADS)
    module.kernel("kernel")(1, THREADS, (gpu.asarray(inputs), got))
    assert len(np.unique(expected)) > THREADS
    np.testing.assert_array_equal(got.get(), expected)
    tally("random CUDA sources", 1)


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + (200 if IN_FULL else 4)))
def test_on_the_emulator(emu, seed):
    check(emu, seed, maxrregcount=[None, 24, None, 48][seed % 4])


def test_on_the_rtl(device_named):
    with device_named("rtl-tiny") as gpu:
        check(gpu, FIRST_SEED)
