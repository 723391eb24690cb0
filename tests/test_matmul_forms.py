"""ops.matmul with a descriptor and with an explicit schedule."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import warploom as wl
from warploom.ops import Descriptor, Layout, Schedule, matmul
from warploom.refmodels import layers
from warploom.refmodels.workloads import gemm
from warploom.sim.lockstep import LockStep
from warploom.tools import Sanitizer

CRAMPED = wl.Config(cores=3, warps=4, blocks=2, shared_bytes=8192, accumulator_bytes=8192)


def normal(rng, *shape, dtype=np.float16):
    return rng.standard_normal(shape).astype(dtype)


def exact(gpu, a, b, c=None):
    """The array's own answer, for batches too."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b))
    each = [gemm(a[i], b[i], c, numerics=gpu.config.numerics) for i in np.ndindex(batch)]
    return np.reshape(each, batch + each[0].shape)


def multiply(gpu, *operands, schedule=None, **described):
    on_gpu = {k: gpu.asarray(x) if isinstance(x, np.ndarray) else x for k, x in described.items()}
    arrays = map(gpu.asarray, operands)
    return matmul(*arrays, descriptor=Descriptor(**on_gpu), schedule=schedule).get()


@pytest.mark.parametrize("turned", [(1, 0, 0), (0, 1, 0), (1, 1, 1)], ids=str)
def test_transposes(gpu, rng, turned):
    flags = {f"transpose_{x}": bool(flag) for x, flag in zip("abd", turned, strict=True)}
    for m, n, k in [(1, 1, 1), (37, 70, 45), (70, 2, 3)]:
        a, b = normal(rng, m, k), normal(rng, k, n)
        got = multiply(gpu, a.T if turned[0] else a, b.T if turned[1] else b, **flags)
        np.testing.assert_array_equal(got.T if turned[2] else got, exact(gpu, a, b))


def test_integers_stay_exact_when_transposed(emu, rng):
    a, b = rng.integers(-128, 128, (2, 51, 51), np.int8)
    c = rng.integers(-(2**31), 2**31, (51, 51), np.int32)
    got = multiply(emu, a.T, b.T, c, transpose_a=True, transpose_b=True, transpose_d=True)
    np.testing.assert_array_equal(got.T, exact(emu, a, b, c))


def test_batches_broadcast(gpu, rng):
    c = normal(rng, 9, 7, dtype="f4")
    for left, right in [((3,), (3,)), ((), (5,)), ((2, 1, 3), (2, 1))]:
        a, b = normal(rng, *left, 9, 20), normal(rng, *right, 20, 7)
        np.testing.assert_array_equal(multiply(gpu, a, b, c), exact(gpu, a, b, c))


def test_strides_reach_heads_and_write_nothing_else(gpu, rng):
    q, k = normal(rng, 2, 11, 3 * 5 + 1)
    heads = Layout((3, 11, 5), (5, 16, 1), offset=1)
    out = gpu.asarray(np.full((11, 3, 13), 7, np.float32))
    into = Layout((3, 11, 11), (13, 39, 1))
    what = Descriptor(layout_a=heads, layout_b=heads, transpose_b=True, layout_d=into)
    assert matmul(gpu.asarray(q), gpu.asarray(k), descriptor=what, out=out) is out
    q, k = (x[:, 1:].reshape(11, 3, 5).transpose(1, 0, 2) for x in (q, k))
    expected = np.full((11, 3, 13), 7, np.float32)
    expected[..., :11] = exact(gpu, q, k.transpose(0, 2, 1)).transpose(1, 0, 2)
    np.testing.assert_array_equal(out.get(), expected)


def whole_epilogue(gpu, rng, m, n, k, activation="gelu", schedule=None):
    a, b, c = normal(rng, m, k), normal(rng, k, n), normal(rng, m, n)
    rows, columns, bias = (normal(rng, size, dtype="f4") for size in (m, n, n))
    extras = {"row_scale": rows, "column_scale": columns, "bias": bias, "activation": activation}
    got = multiply(gpu, a, b, c, alpha=0.25, beta=-2, schedule=schedule, **extras)
    before = 0.25 * rows[:, None] * columns * exact(gpu, a, b).astype("f8") + bias - 2 * c
    np.testing.assert_allclose(got, layers.ACTIVATIONS[activation](before), rtol=2e-6, atol=2e-6)


def test_scales_bias_addend_and_activation(checked, rng):
    for size in [(3, 1, 1), (37, 70, 45)]:
        whole_epilogue(checked, rng, *size)


@pytest.mark.parametrize("activation", wl.ops.library.ACTIVATIONS)
def test_each_activation(emu, rng, activation):
    whole_epilogue(emu, rng, 40, 50, 60, activation)


@pytest.mark.parametrize("config", ["tiny", "large", CRAMPED], ids=lambda c: str(c)[:6])
def test_an_epilogue_fits_any_config(rng, config):
    with wl.Device("emu", config) as gpu:
        whole_epilogue(gpu, rng, 150, 270, 20)
        a, b = normal(rng, 70, 40), normal(rng, 40, 90)
        np.testing.assert_array_equal(multiply(gpu, a, b, transpose_d=True).T, exact(gpu, a, b))


@pytest.mark.parametrize("output", [np.float16, bfloat16, np.int8])
def test_output_types_round_to_nearest(emu, rng, output):
    a, b = rng.integers(-128, 128, (2, 33, 33), np.int8)
    wide = exact(emu, a, b) / 128
    expected = np.clip(np.rint(wide), -128, 127) if output is np.int8 else wide.astype(output)
    got = multiply(emu, a, b, output=output, alpha=1 / 128)
    assert got.dtype == output
    np.testing.assert_array_equal(got.astype("f4"), expected.astype("f4"))


def test_fp32_operands_are_rounded_on_the_gpu(gpu, rng):
    a, b = normal(rng, 20, 33, dtype="f4"), normal(rng, 33, 10)
    got = multiply(gpu, a, b, inputs="float16")
    np.testing.assert_array_equal(got, exact(gpu, a.astype("f2"), b))


def test_bf16_on_an_array_that_has_it(rng):
    config = wl.Config.load(Path(__file__).with_name("unusual.toml"))
    a, b = (normal(rng, 21, 21, dtype="f4") * 2.0 ** rng.integers(-70, 60, (21, 1)) for _ in "ab")
    a, b = a.astype("f4"), b.T.astype("f4")
    with LockStep(config) as port, wl.Device(port, config) as gpu:
        expected = exact(gpu, a.astype(bfloat16), b.astype(bfloat16))
        np.testing.assert_array_equal(multiply(gpu, a, b, inputs="bfloat16"), expected)
        narrow = [gpu.asarray(x.astype(bfloat16)) for x in (a, b)]
        np.testing.assert_array_equal(matmul(*narrow).get(), expected)
    assert np.isfinite(expected).all()
    assert np.abs(expected).max() > 1e20


def tf32(x):
    """To nearest, with ties away from zero."""
    fraction, exponent = np.frexp(x.astype("f8"))
    return np.ldexp(np.trunc(fraction * 2**11 + np.sign(x) / 2), exponent - 11).astype("f4")


@pytest.mark.parametrize("backend", ["emu", "rtl"])
@pytest.mark.parametrize("turned", [False, True])
def test_tf32_when_it_is_asked_for(device_named, rng, backend, turned):
    a, b = 1e20 * normal(rng, 37, 45, dtype="f4"), normal(rng, 45, 21, dtype="f4")
    given = (a.T, b.T) if turned else (a, b)
    with device_named(f"{backend}-default") as gpu:
        got = multiply(gpu, *given, inputs="tf32", transpose_a=turned, transpose_b=turned)
        np.testing.assert_array_equal(got, exact(gpu, tf32(a), tf32(b)))
    assert (abs(got - a.astype("f8") @ b) <= 2**-9 * (abs(a) @ abs(b))).all()


def test_rounding_to_tf32_keeps_nan_and_infinity(emu):
    a = np.uint32([[0x7F80_0001], [0xFFFF_FFFF], [0xFF80_0000], [0x7F7F_FFFF]]).view("f4")
    got = multiply(emu, a, np.ones((1, 1), "f4"), inputs="tf32")
    np.testing.assert_array_equal(got.ravel(), [np.nan, np.nan, -np.inf, np.inf])


@pytest.mark.parametrize("inputs", ["bfloat16", "tf32"])
def test_a_format_that_the_array_lacks_is_refused(device_named, inputs):
    with device_named("emu-tiny") as tiny, pytest.raises(wl.InputError, match=f"{inputs} needs an"):
        multiply(tiny, *np.ones((2, 4, 4), "f4"), inputs=inputs)


@pytest.mark.parametrize("dtypes", [("u1", "u1"), ("u1", "i1"), ("i1", "u1")], ids=str)
def test_each_matrix_of_bytes_has_its_own_sign(gpu, rng, dtypes):
    a, b = (rng.integers(0, 256, (19, 19), "u1").view(dtype) for dtype in dtypes)
    np.testing.assert_array_equal(multiply(gpu, a, b), a.astype("i4") @ b, strict=True)


def test_no_schedule_changes_a_bit(gpu, rng):
    a, b, c = normal(rng, 30, 100), normal(rng, 100, 45), normal(rng, 30, 45, dtype="f4")
    for stages, (m, n, k) in itertools.product([1, 2, 5], [(7, 12, 48), (16, 32, 112)]):
        schedule = Schedule(tile_m=m, tile_n=n, tile_k=k, stages=stages, blocks_n=3)
        if stages * (m + n) * k * 2 < gpu.config.shared_bytes:
            got = multiply(gpu, a, b, c, schedule=schedule)
            np.testing.assert_array_equal(got, exact(gpu, a, b, c))
            whole_epilogue(gpu, rng, 30, 45, 100, schedule=schedule)


@pytest.mark.parametrize("stages", [1, 2, 5])
def test_the_roles_never_race(rng, stages):
    sanitizer = Sanitizer()
    with sanitizer as gpu:
        schedule = Schedule(tile_m=8, tile_n=16, tile_k=16, stages=stages)
        for k in (16, 40):
            whole_epilogue(gpu, rng, 30, 45, k, schedule=schedule)
    assert sanitizer.findings == []


def counted(gpu, a, b, descriptor=None, **fields):
    with gpu.measure() as run:
        matmul(a, b, descriptor=descriptor, schedule=Schedule(**fields))
    return run.counters


def test_each_choice_shows_in_a_counter(rtl, rng):
    a, b = rtl.asarray(normal(rng, 64, 256)), rtl.asarray(normal(rng, 256, 128))
    grid = {"blocks_m": 1, "blocks_n": 2, "tile_k": 64}
    small, large = (counted(rtl, a, b, tile_m=n, tile_n=n, **grid) for n in (32, 64))
    assert small["copy_lines"] > 1.7 * large["copy_lines"]
    one, three = (counted(rtl, a, b, tile_m=32, tile_n=32, stages=n, **grid) for n in (1, 3))
    assert one["array_cycles"] == three["array_cycles"]
    assert one["stall_engine"] > 1.2 * three["stall_engine"]
    turned = Descriptor(transpose_d=True)
    conflicts = [counted(rtl, a, b, turned, swizzle=n)["bank_conflicts"] for n in (1, 4, 32)]
    assert conflicts == [256 * 31, 256 * 7, 0]
    streamed = counted(rtl, a, b, tile_m=32, tile_n=32, cache_a="stream", **grid)
    assert streamed["dram_reads"] >= small["dram_reads"] + 3 * a.nbytes // 64


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"tile_m": 128, "tile_n": 128},
            "two tiles of 128 x 128 sums .* accumulator_bytes = 131072",
        ),
        ({"tile_m": 64, "tile_n": 64, "tile_k": 512, "stages": 2}, "shared_bytes = .* has 131072"),
        ({"tile_k": 24}, "multiple of 16"),
        ({"tile_m": 1024}, "10 bits"),
        ({"tile_n": 8.0}, "tile_n must be a multiple of 4"),
        ({"stages": 0}, "stages must be an integer from 1 to 6"),
        ({"swizzle": 3}, "1, 2, 4, 8, 16, 32"),
        ({"swizzle": 4}, "needs a transposed result"),
        ({"cache_a": "evict"}, "keep, stream"),
    ],
)
def test_an_impossible_schedule_names_its_limit(emu, fields, message):
    a = emu.zeros((512, 512), "f2")
    with pytest.raises(wl.InputError, match=message):
        matmul(a, a, schedule=Schedule(**fields))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"inputs": "float32"}, "inputs must be float16, bfloat16, int8, uint8 or tf32"),
        ({"inputs": "int8"}, "a must be int8"),
        ({"output": "int32"}, "the result must be"),
        ({"output": "double trouble"}, "output must be"),
        ({"activation": "swish"}, "one of relu, gelu"),
        ({"alpha": float("nan")}, "finite"),
        ({"bias": np.zeros(5, "f4")}, r"bias must have the shape \(4,\)"),
        ({"row_scale": np.zeros(4, "f2")}, "row_scale must be float32"),
        ({"layout_a": Layout((4, 4), offset=1)}, "reaches 17 elements, and its array has 16"),
        ({"layout_a": Layout((2, 4), (8, 2))}, "strides of a must be 1"),
        ({"layout_d": Layout((4, 4))}, "needs out"),
    ],
)
def test_a_bad_descriptor_is_named(emu, fields, message):
    a = np.zeros((4, 4), "f2")
    with pytest.raises(wl.InputError, match=message):
        multiply(emu, a, a, **fields)
