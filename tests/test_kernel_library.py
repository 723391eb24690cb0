"""Every entry of the catalogue against its model, on both back ends and under the sanitizer."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import warploom as wl
from warploom.arch.errors import InputError
from warploom.bench.catalogue import ENTRIES
from warploom.bench.random_data import RandomData
from warploom.ops.layers import ROWS_DEFINES
from warploom.ops.library import KERNELS
from warploom.ops.textbook import elementwise, layers, matrices, sequences, signals
from warploom.refmodels import textbook as models
from warploom.tools import Sanitizer

#: Sizes that take several blocks, or another path through a kernel, by name or by form.
RAGGED = {
    "fft": "2 1024 131",
    "sort": "3 2500",
    "N": "3 1024 5003",
    "ROWSxCOLUMNS": "67x33 3x1500 2x16411",
    "MxNxK": "65x70x33",
    "BATCHxMxNxK": "3x33x35x65",
    "NxFILTER": "2100x9 40x40",
    "HxWxFILTER": "45x37x4",
    "DxHxWxFILTER": "9x14x17x3",
    "WxH": "101x53",
    "NxROUNDS": "2051x5",
    "NxBINS": "5003x300 5003x9000",
    "BATCHxHEADSxNxD": "2x2x9x4 1x1x35x37",
    "NxDxKxROUNDS": "601x3x5x4 3x2x7x2",
    "HEADSxNxD": "2x37x9",
}


def problem(name, sides):
    return ENTRIES[name].pose(RandomData(0, 2**30), *sides)


def outcome(gpu, name, sides):
    result = problem(name, sides).run(gpu)
    assert result.passed, f"{name} at {result.size} is off by {result.error}"
    return result


@pytest.mark.parametrize("name", ENTRIES)
def test_edge_and_ragged_sizes_are_right_and_the_sanitizer_finds_nothing(name):
    entry, sanitizer = ENTRIES[name], Sanitizer("tiny")
    sizes = RAGGED.get(name, RAGGED[entry.form]).split()
    ragged = [tuple(map(int, size.split("x"))) for size in sizes]
    with sanitizer as gpu:
        for sides in [(1,) * len(entry.small), *ragged]:
            outcome(gpu, name, sides)
    assert sanitizer.findings == []


@pytest.mark.parametrize("name", ENTRIES)
def test_rtl_and_emulator_agree(rtl, emu, name):
    entry = ENTRIES[name]
    first, second = (outcome(gpu, name, entry.small).output for gpu in (rtl, emu))
    assert not problem(name, entry.small).repeatable or first.tobytes() == second.tobytes()


def test_the_sanitizer_finds_nothing_in_the_main_operations(rng):
    sanitizer = Sanitizer()
    with sanitizer as gpu:
        for dtype in (np.float16, np.int8):
            a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in [(70, 150), (150, 67)])
            wl.ops.matmul(gpu.asarray(a), gpu.asarray(b)).get()
        q = gpu.asarray(rng.standard_normal((2, 70, 17)).astype(np.float16))
        for causal in (False, True):
            wl.ops.attention(q, q, q, causal=causal).get()
        wl.ops.life(gpu.asarray(rng.integers(0, 2, (37, 70), np.uint8)), 5).get()
    assert sanitizer.findings == []


@pytest.mark.parametrize("name", ENTRIES)
def test_a_wrong_answer_is_noticed(emu, name):
    right = problem(name, ENTRIES[name].small)
    wrong = replace(right, model=lambda *inputs: spoil(right.model(*inputs)))
    assert not wrong.run(emu).passed


def spoil(answer):
    if isinstance(answer, tuple):
        return *answer[:-1], spoil(answer[-1])
    answer = np.array(answer, np.result_type(answer, np.float64))
    answer.flat[-1] += 0.01 * np.abs(answer).max()
    return answer


def test_the_hash_is_fnv_1a():
    assert models.iterated_hash(np.frombuffer(b"foob", "<u4"), 1) == [0x3F5076EF]


def test_sort_keeps_repeats_and_infinities_and_puts_nan_last(emu, rng):
    x = rng.choice(np.float32([np.nan, np.inf, -np.inf, -1, 0, 2]), 1100)
    np.testing.assert_array_equal(sequences.sort(emu.asarray(x)).get(), np.sort(x))


def test_rows_far_from_zero_keep_their_precision(emu, rng):
    x, ones = rng.standard_normal((2, 1100), np.float32) + 1000, np.ones(1100, np.float32)
    got = layers.layer_norm(*map(emu.asarray, (x, ones, ones))).get()
    np.testing.assert_allclose(got, models.layer_norm(x, ones, ones), atol=1e-3)
    x[0, :600] = -np.inf  # Some threads see nothing else.
    np.testing.assert_allclose(layers.softmax(emu.asarray(x)).get(), models.softmax(x), rtol=1e-5)


def test_heads_may_be_padded_or_shared(emu, rng):
    q, k, v = (
        rng.standard_normal(shape, np.float32) for shape in [(3, 2, 9, 8), (2, 9, 5), (9, 6)]
    )
    layout = (2, 3, 9, 5), [(72, 144, 8), (45, 0, 5), (0, 0, 6)]
    got = layers.multi_head_attention(*map(emu.asarray, (q, k, v)), *layout).get()
    plain = models.attention(q.swapaxes(0, 1)[..., :5], k[:, None], v[:, :5])
    np.testing.assert_allclose(got, plain.swapaxes(1, 2), atol=1e-5)


def test_filters_need_not_be_square(emu, rng):
    x, weights = (rng.standard_normal(shape, np.float32) for shape in [(5, 6, 7), (2, 6, 3)])
    got = signals.convolve(emu.asarray(x), emu.asarray(weights)).get()
    np.testing.assert_allclose(got, models.convolve(x, weights), atol=1e-5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: elementwise.relu(x.device.empty(0, np.float32)), "x is empty"),
        (lambda x: elementwise.invert(x.device.zeros(3, np.uint8)), r"\(\.\.\., 4\)"),
        (lambda x: sequences.histogram(x, 4), "must be int32"),
        (lambda x: signals.convolve(x, matrices.transpose(x)), "must fit inside"),
        (lambda x: matrices.batched_matmul(x, x), r"takes \(batch, m, k\)"),
        (lambda x: matrices.kmeans(x, x, 0), "rounds must be from 1"),
        (lambda x: layers.rms_norm(x, x), r"gain must have the shape \(3,\)"),
        (lambda x: layers.multi_head_attention(x, x, x, (1, 1, 2, 3), [(0, 0, 4)] * 3), "reach 7"),
    ],
)
def test_bad_operands_are_named(emu, call, cause):
    with pytest.raises(InputError, match=cause):
        call(emu.zeros((2, 3), np.float32))


def test_the_command_lists_and_runs_them(warploom):
    status, out, _ = warploom("sim --list")
    listed = [line.split()[0] for line in out.splitlines()[2:]]
    assert (status, listed) == (0, ["gemm", "attention", "life", "matadd", *ENTRIES])

    status, out, _ = warploom("sim sort --config tiny --size 9 --out sorted.npy")
    assert (status, out.split()[-1]) == (0, "PASS")
    np.testing.assert_array_equal(np.load("sorted.npy"), np.sort(RandomData(0, 99).normal(9)))

    status, _, err = warploom("sim conv2d --size 9x9")
    assert status == 1
    assert "HxWxFILTER" in err


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_nvcc_compiles_the_plain_kernels(tmp_path):
    reused = ["add.cu", "sum.cu", "ladders/transpose.cu", "ladders/gemm_register_tiles.cu"]
    reused += ["layers/rows.cu"]
    lines = [f'#include "{path}"' for path in sorted(KERNELS.glob("library/*.cu"))]
    lines += [f"#define {name} {value:d}" for name, value in ROWS_DEFINES.items()]
    lines += [f'namespace n{n} {{\n#include "{KERNELS / f}"\n}}' for n, f in enumerate(reused)]
    (tmp_path / "all.cu").write_text("\n".join(lines))
    done = subprocess.run(["nvcc", "-ptx", "all.cu"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
