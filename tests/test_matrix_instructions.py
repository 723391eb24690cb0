"""``mma.sync``, ``ldmatrix`` and ``cp.async``, against the layouts as the PTX manual words them."""

from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import warploom as wl
from warploom.refmodels.arith import mma

KERNELS = (Path(__file__).parent / "kernels" / "matrices.cu").read_text()
TYPES = {"f16": np.float16, "bf16": bfloat16, "tf32": np.float32, "f32": np.float32}
TYPES |= {"s8": np.int8, "u8": np.uint8, "s32": np.int32}
WARPS = 3

#: The shape, and the types of A, of B and of the sums.
FORMS = [((16, k), t, t, "f32") for t in ("f16", "bf16") for k in (16, 8)]
FORMS += [((16, k), "f16", "f16", "f16") for k in (16, 8)]
FORMS += [((16, k), "tf32", "tf32", "f32") for k in (8, 4)]
FORMS += [((16, 16), a, b, "s32") for a in ("s8", "u8") for b in ("s8", "u8")]
FORMS += [((16, 32), "s8", "u8", "s32"), ((8, 16), "u8", "s8", "s32")]


def name_of(form):
    (m, k), *types = form
    return "_".join([f"m{m}n8k{k}", *types])


def source():
    products = []
    for form in FORMS:
        (m, k), a, b, c = form
        size, sum_size = np.dtype(TYPES[a]).itemsize, np.dtype(TYPES[c]).itemsize
        counts = m * k * size // 128, k * size // 16, m * sum_size // 16
        opcode = f"m{m}n8k{k}.row.col.{c}.{a}.{b}.{c}"
        products.append(f'PRODUCT({name_of(form)}, "{opcode}", {", ".join(map(str, counts))})')
    products.append('PRODUCT(saturating, "m16n8k32.row.col.satfinite.s32.s8.s8.s32", 4, 2, 4)')
    return "\n".join([KERNELS, *products])


def places(rows, columns, per_thread):
    """The rows and columns of each thread's elements, which run ``per_thread`` at a time."""
    lane, i = np.ogrid[:32, : rows * columns // 32]
    run, down = i // per_thread, rows // 8
    row = lane // 4 + 8 * (run % down)
    return row, (lane % 4 + 4 * (run // down)) * per_thread + i % per_thread


def in_registers(matrix, per_thread, count):
    words = np.ascontiguousarray(matrix[places(*matrix.shape, per_thread)]).view(np.uint32).T
    return np.pad(words, [(0, count - len(words)), (0, 0)])


def run_product(gpu, name, operands):
    """Gives D of each warp."""
    per_word, (m, _) = 4 // operands[0][0].itemsize, operands[0][2].shape
    registers = [
        [*in_registers(a, per_word, 4), *in_registers(b.T, per_word, 2), *in_registers(c, 2, 4)]
        for a, b, c in operands
    ]
    out = gpu.zeros((len(operands), 4, 32), np.uint32)
    kernel = gpu.compile(source()).kernel(name)
    kernel(1, 32 * len(operands), (gpu.asarray(np.array(registers)), out))
    results = np.empty((len(operands), m, 8), operands[0][2].dtype)
    for result, words in zip(results, out.get(), strict=True):
        result[places(m, 8, 2)] = words.T.copy().view(result.dtype)[:, : m // 4]
    return results


def drawn(rng, shape, name, hard):
    dtype = np.dtype(TYPES[name])
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.standard_normal(shape) * 2.0 ** rng.integers(-6, 6, shape)
    edges = rng.choice([0.0, -0.0, np.inf, np.nan, 6e4, 1e-7, 0.0, -0.0], shape)
    return np.where(hard & (rng.random(shape) < 0.04), edges, values).astype(dtype)


def test_every_product_has_the_bits_of_the_array(checked, rng):
    for form in FORMS:
        (m, k), *types = form
        if types[0] in ("bf16", "tf32") and not checked.config.bf16:
            continue
        shapes = [(m, k), (k, 8), (m, 8)]
        operands = [
            [drawn(rng, *each, hard=warp == 0) for each in zip(shapes, types, strict=True)]
            for warp in range(WARPS)
        ]
        got = run_product(checked, name_of(form), operands)
        with np.errstate(over="ignore"):
            expected = np.array(
                [mma(*each, checked.config.numerics) for each in operands], got.dtype
            )
        assert got.tobytes() == expected.tobytes(), name_of(form)


def test_integer_sums_saturate_when_asked(emu, rng):
    a, b = drawn(rng, (16, 32), "s8", False), drawn(rng, (32, 8), "s8", False)
    c = rng.choice(np.int32([2**31 - 900, 900 - 2**31, 5]), (16, 8))
    exact = a.astype(np.int64) @ b + c
    (got,) = run_product(emu, "saturating", [(a, b, c)])
    np.testing.assert_array_equal(got, exact.clip(-(2**31), 2**31 - 1))
    assert (got != exact).any()


def test_every_form_of_ldmatrix(checked, rng):
    tile, rows = rng.integers(0, 2**15, (64, 8), np.uint16), rng.integers(0, 64, 32, np.int32)
    out = checked.zeros((15, 32), np.uint32)
    kernel = checked.compile(source()).kernel("load_matrices")
    kernel(1, 32, (checked.asarray(tile), checked.asarray(rows), out))
    matrices = tile[rows].reshape(4, 8, 8)[[0, 0, 1, 0, 1, 2, 3]]
    expected = [*matrices, *matrices.swapaxes(1, 2), matrices[0].T]
    np.testing.assert_array_equal(out.get().view(np.uint16).reshape(15, 8, 8), expected)


def test_copies_land_by_groups_and_fill_with_zeros(checked, rng):
    blocks, threads = 10, 72
    data = rng.integers(1, 255, (blocks * threads, 3, 16), np.uint8)
    lengths = rng.choice(np.uint32([0, 0, 1, 3, 4, 7, 13, 16, 16]), len(data))
    lengths[32:64] = 0
    out = checked.zeros(data.shape, np.uint8)
    kernel = checked.compile(source()).kernel("copy_groups")
    kernel(blocks, threads, (checked.asarray(data), checked.asarray(lengths), out))
    thread, group, byte = np.ogrid[: len(data), :3, :16]
    is_copied = (byte < 4 << group) & (thread % threads % 7 != group)
    expected = np.where(is_copied, np.where(byte < lengths[thread], data, 0), 255)
    np.testing.assert_array_equal(out.get(), expected)


SMALL = "{%0, %0, %0, %0}, {%0, %0}, {%0}, {%0, %0, %0, %0};"
FAULTY = {
    f'if (threadIdx.x) asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {SMALL}"'
    ' : "+r"(*x));': "needs all 32 threads",
    'asm volatile("ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];" : "=r"(*x) : "l"(x));': "outside",
    'asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" :: "l"(s + 1), "l"(x));': "misaligned",
    'asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" :: "l"(s), "l"(x + 1));': "misaligned",
    'asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "l"(x), "l"(x));': "outside",
    'asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "l"(s), "l"(s));': "outside",
}


def test_faults(gpu):
    head = "extern __shared__ __align__(16) int s[];\n"
    kernels = (f"__global__ void k{n}(int* x) {{ {body} }}\n" for n, body in enumerate(FAULTY))
    module, x = gpu.compile(head + "".join(kernels)), gpu.zeros(8, np.int32)
    for n, cause in enumerate(FAULTY.values()):
        with pytest.raises(wl.KernelFault, match=f"{cause}.*<source>:{n + 2}"):
            module.kernel(f"k{n}")(1, 32, (x,), shared_mem=64)


@pytest.mark.parametrize("name", ["emu-tiny", "rtl-tiny"])
def test_a_format_that_the_array_lacks_is_named(device_named, rng, name):
    operands = [drawn(rng, *each, False) for each in [((16, 8), "bf16"), ((8, 8), "bf16")]]
    with device_named(name) as gpu, pytest.raises(wl.KernelFault, match=r"bf16\.k8, for which"):
        run_product(gpu, "m16n8k8_bf16_bf16_f32", [(*operands, np.zeros((16, 8), np.float32))])


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (f"mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {SMALL}", "FP8 is not"),
        (f"mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {SMALL}", "sparse"),
        (f"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {SMALL}", "4 registers is given as 2"),
        ("wgmma.fence.sync.aligned;", "wgmma"),
        ("cp.async.bulk.tensor.1d.shared::cluster.global.tile [%0], [%0, {%0}], [%0];", "bulk"),
        ("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%0};", "stmatrix"),
    ],
)
def test_what_the_array_cannot_do_is_refused_by_name(emu, statement, cause):
    with pytest.raises(wl.CompileError, match=f"<source>:1:.*{cause}"):
        emu.compile(f'__global__ void k(int* x) {{ asm volatile("{statement}" : "+r"(*x)); }}')


@pytest.mark.parametrize(
    ("arch", "value"), [(None, 700), ("sm_80", 800), ("native", 800), ("compute_75", 750)]
)
def test_the_architecture_that_a_kernel_sees(emu, arch, value):
    text = "#ifdef __CUDA_ARCH__\n__global__ void k(int* x) { *x = __CUDA_ARCH__; }\n#endif"
    emu.compile(text, arch=arch).kernel("k")(1, 1, (x := emu.zeros(1, np.int32),))
    assert x.get()[0] == value
    with pytest.raises(wl.CompileError, match="sm_90"):
        emu.compile(text, arch="sm_90")
