"""Each PTX instruction against its definition in the PTX manual, written out in Python."""

import math
import struct
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import warploom as wl

CASES_EACH = 256

# A statement reads ``a``, ``b``, ``c`` and ``e`` and writes ``d``. The suffix says how wide.
KERNEL = """
.entry case{n}(.param .u64 inputs, .param .u64 outputs) {{
    .reg .b64 at, to, a64, b64, c64, e64, d64, t64;
    .reg .b32 t, a32, b32, c32, e32, d32, t32;
    .reg .b16 a16, b16, c16, e16, d16, t16;
    .reg .pred p, q, cp;
    ld.param.u64 at, [inputs];
    ld.param.u64 to, [outputs];
    mov.u32 t, %tid.x;
    mad.wide.u32 at, t, 32, at;
    mad.wide.u32 to, t, 8, to;
    ld.global.v2.u64 {{a64, b64}}, [at];
    ld.global.v2.u64 {{c64, e64}}, [at + 16];
    mov.b64 {{a32, _}}, a64;  mov.b64 {{b32, _}}, b64;
    mov.b64 {{c32, _}}, c64;  mov.b64 {{e32, _}}, e64;
    mov.b32 {{a16, _}}, a32;  mov.b32 {{b16, _}}, b32;  mov.b32 {{c16, _}}, c32;
    setp.lt.s32 cp, c32, 0;
    {statement};
    st.global.b{bits} [to], d{bits};
}}
"""


def u(x, bits=32):
    return x % 2**bits


def s(x, bits=32):
    return (x + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def clamp(x, least, most):
    return max(least, min(most, x))


def field(a, start, length, bits, signed):
    start, length = start % 256, length % 256
    sign = signed and length and a >> min(start + length - 1, bits - 1) & 1
    inside = [n < length and start + n < bits for n in range(bits)]
    return sum((a >> start + n & 1 if inside[n] else sign) << n for n in range(bits))


def insert(a, b, start, length):
    mask = (2 ** (length % 256) - 1) << start % 256
    return b & ~mask | a << start % 256 & mask


def permute(a, b, digits):
    picked = [((u(b) << 32 | u(a)) >> 8 * (digit & 7) & 255, digit & 8) for digit in digits]
    return sum((255 * (x >> 7) if sign else x) << 8 * n for n, (x, sign) in enumerate(picked))


def look_up(table, a, b, c):
    return sum(
        (table >> (a >> n & 1) * 4 + (b >> n & 1) * 2 + (c >> n & 1) & 1) << n for n in range(32)
    )


def toward_zero(a, b):
    return math.trunc(Fraction(a, b))


def nth_set(mask, base, count):
    places = [n for n in range(32) if mask >> n & 1 and (n >= base if count > 0 else n <= base)]
    return [*(places if count > 0 else places[::-1]), *[-1] * 9][abs(count) - 1]


INTEGER = {
    "add.sat.s32 d32, a32, b32": lambda a, b, c, e: clamp(s(a) + s(b), -(2**31), 2**31 - 1),
    "sub.sat.s32 d32, a32, b32": lambda a, b, c, e: clamp(s(a) - s(b), -(2**31), 2**31 - 1),
    "sub.s64 d64, a64, b64": lambda a, b, c, e: a - b,
    "add.cc.u32 t32, a32, b32; addc.u32 d32, c32, e32":
        lambda a, b, c, e: c + e + (u(a) + u(b) >> 32),
    "sub.cc.u64 t64, a64, b64; subc.cc.u64 t64, c64, e64; subc.u32 d32, 0, 0":
        lambda a, b, c, e: -((c << 64 | a) < (e << 64 | b)),
    "mad.lo.cc.u32 t32, a32, b32, c32; madc.hi.u32 d32, a32, b32, e32":
        lambda a, b, c, e: u(a) * u(b) + (u(e) << 32 | u(c)) >> 32,
    "add.cc.u32 t32, 0, 0; @cp add.cc.u32 t32, a32, b32; addc.u32 d32, 0, 0":
        lambda a, b, c, e: (s(c) < 0) * (u(a) + u(b) >> 32),
    "mul.hi.s64 d64, a64, b64": lambda a, b, c, e: s(a, 64) * s(b, 64) >> 64,
    "mul.hi.u64 d64, a64, b64": lambda a, b, c, e: a * b >> 64,
    "mul.hi.s16 d16, a16, b16": lambda a, b, c, e: s(a, 16) * s(b, 16) >> 16,
    "mad.wide.s16 d32, a16, b16, c32": lambda a, b, c, e: s(a, 16) * s(b, 16) + c,
    "mad.wide.s32 d64, a32, b32, c64": lambda a, b, c, e: s(a) * s(b) + c,
    "mul24.hi.s32 d32, a32, b32": lambda a, b, c, e: s(a, 24) * s(b, 24) >> 16,
    "mad24.lo.u32 d32, a32, b32, c32": lambda a, b, c, e: u(a, 24) * u(b, 24) + c,
    "or.b64 t64, b64, 2; div.s64 d64, a64, t64":
        lambda a, b, c, e: toward_zero(s(a, 64), s(b | 2, 64)),
    "or.b16 t16, b16, 2; rem.u16 d16, a16, t16": lambda a, b, c, e: u(a, 16) % u(b | 2, 16),
    "abs.s64 d64, a64": lambda a, b, c, e: abs(s(a, 64)),
    "min.s16 d16, a16, b16": lambda a, b, c, e: min(s(a, 16), s(b, 16)),
    "max.u64 d64, a64, b64": lambda a, b, c, e: max(a, b),
    "sad.s32 d32, a32, b32, c32": lambda a, b, c, e: abs(s(a) - s(b)) + c,
    "dp4a.u32.s32 d32, a32, b32, c32":
        lambda a, b, c, e: c + sum(u(a >> n, 8) * s(b >> n, 8) for n in range(0, 32, 8)),
    "dp2a.hi.s32.u32 d32, a32, b32, c32":
        lambda a, b, c, e: c + s(a, 16) * u(b >> 16, 8) + s(a >> 16, 16) * u(b >> 24, 8),
    "shl.b32 d32, a32, b32": lambda a, b, c, e: a << min(u(b), 32),
    "shr.s32 d32, a32, b32": lambda a, b, c, e: s(a) >> u(b),
    "shr.u16 d16, a16, b32": lambda a, b, c, e: u(a, 16) >> u(b),
    "shl.b64 d64, a64, b32": lambda a, b, c, e: a << min(u(b), 64),
    "shr.u64 d64, a64, b32": lambda a, b, c, e: a >> u(b),
    "shr.s64 d64, a64, b32": lambda a, b, c, e: s(a, 64) >> u(b),
    "shf.l.wrap.b32 d32, a32, b32, c32": lambda a, b, c, e: (u(b) << 32 | u(a)) << c % 32 >> 32,
    "shf.r.clamp.b32 d32, a32, b32, c32": lambda a, b, c, e: (u(b) << 32 | u(a)) >> min(u(c), 32),
    "popc.b64 d32, a64": lambda a, b, c, e: a.bit_count(),
    "clz.b64 d32, a64": lambda a, b, c, e: 64 - a.bit_length(),
    "bfind.s64 d32, a64": lambda a, b, c, e: max(s(a, 64), ~s(a, 64)).bit_length() - 1,
    "bfind.shiftamt.u32 d32, a32": lambda a, b, c, e: 32 - u(a).bit_length() if u(a) else -1,
    "brev.b64 d64, a64": lambda a, b, c, e: int(f"{a:064b}"[::-1], 2),
    "bfe.u32 d32, a32, b32, c32": lambda a, b, c, e: field(a, b, c, 32, False),
    "bfe.s32 d32, a32, b32, c32": lambda a, b, c, e: field(a, b, c, 32, True),
    "bfe.s64 d64, a64, b32, c32": lambda a, b, c, e: field(a, b, c, 64, True),
    "bfi.b64 d64, a64, b64, c32, e32": insert,
    "bmsk.clamp.b32 d32, a32, b32": lambda a, b, c, e: 2 ** min(u(b), 32) - 1 << min(u(a), 32),
    "szext.wrap.s32 d32, a32, b32": lambda a, b, c, e: s(a, b % 32) if b % 32 else 0,
    "and.b32 t32, b32, 31; fns.b32 d32, a32, t32, 3": lambda a, b, c, e: nth_set(a, b % 32, 3),
    "and.b32 t32, b32, 31; fns.b32 d32, a32, t32, -2": lambda a, b, c, e: nth_set(a, b % 32, -2),
    "prmt.b32 d32, a32, b32, c32":
        lambda a, b, c, e: permute(a, b, [c >> n for n in (0, 4, 8, 12)]),
    "prmt.b32.b4e d32, a32, b32, c32":
        lambda a, b, c, e: permute(a, b, [(c % 4 - n) % 8 for n in range(4)]),
    "prmt.b32.ecl d32, a32, b32, c32":
        lambda a, b, c, e: permute(a, b, [max(c % 4, n) for n in range(4)]),
    "lop3.b32 d32, a32, b32, c32, 0xE8": lambda a, b, c, e: look_up(0xE8, a, b, c),
    "lop3.b32 d32, a32, b32, c32, (0xF0 & 0xCC) | ~0xAA": lambda a, b, c, e: a & b | ~c,
    "cnot.b64 d64, a64": lambda a, b, c, e: not a,
    "setp.hs.xor.u64 p|q, a64, b64, !cp; selp.u32 d32, 2, 0, p; @q add.u32 d32, d32, 1":
        lambda a, b, c, e: 2 if (a >= b) ^ (s(c) >= 0) else 1,
    "set.le.u32.s16 d32, a16, b16": lambda a, b, c, e: -(s(a, 16) <= s(b, 16)),
    "slct.b64.s32 d64, a64, b64, c32": lambda a, b, c, e: a if s(c) >= 0 else b,
    "cvt.sat.u8.s32 d32, a32": lambda a, b, c, e: clamp(s(a), 0, 255),
    "cvt.sat.s32.u64 d32, a64": lambda a, b, c, e: min(a, 2**31 - 1),
    "cvt.sat.s16.s64 d32, a64": lambda a, b, c, e: clamp(s(a, 64), -32768, 32767),
    "cvt.s64.s8 d64, a32": lambda a, b, c, e: s(a, 8),
    "cvt.pack.sat.s8.s32.b32 d32, a32, b32, c32":
        lambda a, b, c, e: (
            c << 16 | u(clamp(s(a), -128, 127), 8) << 8 | u(clamp(s(b), -128, 127), 8)
        ),
    "mov.b64 d64, {a16, b16, c16, a16}":
        lambda a, b, c, e: sum(u(x, 16) << 16 * n for n, x in enumerate([a, b, c, a])),
    "ld.global.nc.L1::no_allocate.L2::128B.s8 d64, [at + 9]": lambda a, b, c, e: s(b >> 8, 8),
    "ld.global.v4.u8 {_, t32, d32, _}, [at]": lambda a, b, c, e: u(a >> 16, 8),
    "st.v4.u8 [at], {b16, c16, b32, e32}; ld.volatile.u64 d64, [at]":
        lambda a, b, c, e: a >> 32 << 32 | u(e, 8) << 24 | u(b, 8) * 0x10001 | u(c, 8) << 8,
    "atom.min.s64 t64, [at], b64; ld.u64 d64, [at]": lambda a, b, c, e: min(s(a, 64), s(b, 64)),
    "red.release.gpu.global.inc.u32 [at], b32; ld.acquire.gpu.u32 d32, [at]":
        lambda a, b, c, e: 0 if u(a) >= u(b) else a + 1,
    "atom.cas.b16 t16, [at + 8], b16, c16; ld.u32 d32, [at + 8]":
        lambda a, b, c, e: b >> 16 << 16 | u(c, 16),
    "mov.u32 d32, 0; @cp bra skip; { .reg .u32 t; mov.u32 t, 0; again: add.u32 d32, d32, a32;"
    " add.u32 t, t, 1; setp.lt.u32 p, t, 3; @p bra again; } skip: ":
        lambda a, b, c, e: 3 * a * (s(c) >= 0),
}  # fmt: skip

FORMATS = {16: np.float16, 32: np.float32, 64: np.float64}


def real(x, bits=32):
    return float(np.array(u(x, bits), f"u{bits // 8}").view(FORMATS[bits]))


def rounded(exact, bits=32, mode="rn", dtype=None):
    """The bits of a Fraction, an infinity or a NaN in a format, from its neighbours there."""
    dtype = dtype or FORMATS[bits]
    if not isinstance(exact, Fraction | int):
        if not math.isfinite(exact) or not exact:
            return None if math.isnan(exact) else int(np.array(exact, dtype).view(f"u{bits // 8}"))
        exact = Fraction(exact)

    def value(magnitude):
        return float(np.array(magnitude, f"u{bits // 8}").view(dtype))

    below, above = 0, int(np.array(np.inf, dtype).view(f"u{bits // 8}"))
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (middle, above) if Fraction(value(middle)) <= abs(exact) else (below, middle)
    low = Fraction(value(below))
    high = (
        Fraction(value(above)) if value(above) < math.inf else 2 * low - Fraction(value(below - 1))
    )
    outwards = {
        "rn": (abs(exact) - low, below % 2) > (high - abs(exact), 0),
        "rz": False,
        "rm": exact < 0 and low != -exact,
        "rp": exact > 0 and low != exact,
    }[mode]
    return (above if outwards else below) | (exact < 0) << bits - 1


def whole(x, rounding, least, most):
    return 0 if math.isnan(x) else clamp(x if math.isinf(x) else rounding(x), least, most)


def flushed(x):
    return x if x >> 23 & 255 else x & 2**31


def bfloat(x):
    return struct.unpack("<f", struct.pack("<I", u(x, 16) << 16))[0]


def fused(x, y, z):
    exact = math.isfinite(x * y + z) and Fraction(x) * Fraction(y) + Fraction(z)
    return exact or x * y + z


FLOAT = {
    "fma.rm.f32 d32, a32, b32, 0f3F800001":
        lambda a, b, c, e: rounded(fused(real(a), real(b), real(0x3F800001)), 32, "rm"),
    "mul.ftz.f32 d32, a32, 0.5":
        lambda a, b, c, e: (x := rounded(real(flushed(a)) / 2)) and flushed(x),
    "add.sat.f32 d32, a32, 0.25":
        lambda a, b, c, e: (
            rounded(clamp(np.nan_to_num(real(a)) + 0.25, 0, 1)) * (real(a) == real(a))
        ),
    "mul.f16x2 t32, a32, b32; mov.b32 {_, d16}, t32":
        lambda a, b, c, e: rounded(real(a >> 16, 16) * real(b >> 16, 16), 16),
    "fma.rn.bf16 d16, a16, b16, c16":
        lambda a, b, c, e: (
            rounded(fused(bfloat(a), bfloat(b), bfloat(c)), 16, dtype=ml_dtypes.bfloat16)
        ),
    "max.NaN.f32 d32, a32, 1.0": lambda a, b, c, e: rounded(float(np.maximum(real(a), 1))),
    "neg.f64 d64, a64": lambda a, b, c, e: a ^ 2**63,
    "copysign.f32 d32, a32, b32": lambda a, b, c, e: a & 2**31 | u(b, 31),
    "rcp.rn.f64 d64, a64": lambda a, b, c, e: rounded(float(1 / np.float64(real(a, 64))), 64),
    "setp.geu.f64 p, a64, b64; selp.u32 d32, 1, 0, p":
        lambda a, b, c, e: not real(a, 64) < real(b, 64),
    "setp.ne.f16 p, a16, b16; selp.u32 d32, 1, 0, p":
        lambda a, b, c, e: abs(real(a, 16) - real(b, 16)) > 0,
    "set.nan.f32.f32 d32, a32, b32":
        lambda a, b, c, e: 0x3F800000 * (math.isnan(real(a)) or math.isnan(real(b))),
    "set.gt.bf16.f32 d16, a32, .5": lambda a, b, c, e: 0x3F80 * (real(a) > 0.5),
    "testp.subnormal.f64 p, a64; selp.u32 d32, 1, 0, p": lambda a, b, c, e: 0 < u(a, 63) < 2**52,
    "cvt.rni.s32.f32 d32, a32": lambda a, b, c, e: whole(real(a), round, -(2**31), 2**31 - 1),
    "cvt.rpi.u8.f32 d32, a32": lambda a, b, c, e: whole(real(a), math.ceil, 0, 255),
    "cvt.rmi.s64.f32 d64, a32": lambda a, b, c, e: whole(real(a), math.floor, -(2**63), 2**63 - 1),
    "cvt.rzi.u16.f64 d16, a64": lambda a, b, c, e: whole(real(a, 64), math.trunc, 0, 65535),
    "cvt.rmi.f32.f32 d32, a32": lambda a, b, c, e: rounded(float(np.floor(real(a)))),
    "cvt.rp.f32.s64 d32, a64": lambda a, b, c, e: rounded(s(a, 64), 32, "rp"),
    "cvt.rz.f64.u64 d64, a64": lambda a, b, c, e: rounded(a, 64, "rz"),
    "cvt.rm.f32.f64 d32, a64": lambda a, b, c, e: rounded(real(a, 64), 32, "rm"),
    "cvt.rn.f16.f64 d16, a64": lambda a, b, c, e: rounded(real(a, 64), 16),
    "cvt.f64.f16 d64, a16": lambda a, b, c, e: rounded(real(a, 16), 64),
    "cvt.rz.bf16.f32 d16, a32": lambda a, b, c, e: rounded(real(a), 16, "rz", ml_dtypes.bfloat16),
    "cvt.rn.f16x2.f32 t32, a32, b32; mov.b32 {d16, _}, t32":
        lambda a, b, c, e: rounded(real(b), 16),
    "cvt.rn.relu.bf16x2.f32 t32, a32, b32; mov.b32 {_, d16}, t32":
        lambda a, b, c, e: (
            rounded(float(np.maximum(real(a), 0)) + 0.0, 16, dtype=ml_dtypes.bfloat16)
        ),
}  # fmt: skip
CASES = INTEGER | FLOAT


def result_bits(statement):
    return next(bits for bits in (64, 32, 16) if f"d{bits}" in statement)


@pytest.fixture(scope="module")
def ptx_file(tmp_path_factory):
    kernels = (
        KERNEL.format(n=n, statement=statement, bits=result_bits(statement))
        for n, statement in enumerate(CASES)
    )
    path = tmp_path_factory.mktemp("ptx") / "cases.ptx"
    path.write_text(".version 7.6\n.target sm_80\n.address_size 64\n" + "".join(kernels))
    return path


def operands(rng):
    """Wild bits, small numbers, the edges of each width, and floats of everyday sizes."""
    shape = CASES_EACH, 4
    edges = [2**n + step for n in (0, 15, 16, 31, 32, 63) for step in (-1, 0)] + [2**64 - 1]
    edges += [0x7F80_0000, 0xFF80_0000, 0x7FF << 52, 0x7C00]
    everyday = rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 11, shape)
    kinds = [
        rng.integers(0, 2**64, shape, np.uint64),
        rng.integers(0, 70, shape, np.uint64),
        rng.choice(np.array(edges, np.uint64), shape),
        everyday.view(np.uint64),
        everyday.astype(np.float32).view(np.uint32).astype(np.uint64),
    ]
    return np.choose(rng.integers(0, len(kinds), shape), kinds)


def check(gpu, module, statement, rng):
    n, bits, inputs = list(CASES).index(statement), result_bits(statement), operands(rng)
    outputs = gpu.zeros(CASES_EACH, np.uint64)
    module.kernel(f"case{n}")(1, CASES_EACH, (gpu.asarray(inputs), outputs))
    for row, got in zip(inputs.tolist(), outputs.get().tolist(), strict=True):
        with np.errstate(all="ignore"):
            expected = CASES[statement](*row)
        if expected is None:
            assert math.isnan(bfloat(got) if "bf16" in statement else real(got, bits)), statement
        else:
            assert got == u(int(expected), bits), (statement, [f"{x:#x}" for x in row])


@pytest.mark.parametrize("statement", CASES, ids=lambda text: text.replace(" ", "")[:40])
def test_an_instruction(emu, ptx_file, statement, rng):
    check(emu, emu.compile(ptx_file), statement, rng)


def test_the_integer_instructions_in_lock_step(device_named, ptx_file, rng):
    with device_named("lockstep-tiny") as gpu:
        module = gpu.compile(ptx_file)
        for statement in list(INTEGER)[::3]:
            check(gpu, module, statement, rng)


@pytest.mark.parametrize(
    ("name", "function"), [("sin", np.sin), ("cos", np.cos), ("tanh", np.tanh)]
)
def test_approximate_functions_keep_the_manuals_bounds(emu, name, function):
    statement = f'asm("{name}.approx.f32 %0, %0;" : "+f"(x[threadIdx.x]));'
    source = f"__global__ void k(float* x) {{ {statement} }}"
    x = np.linspace(-np.pi, np.pi, 1000, dtype=np.float32)
    emu.compile(source).kernel("k")(1, x.size, (result := emu.asarray(x),))
    tolerance = {"rtol": 2**-11} if name == "tanh" else {"atol": 2**-20.9}
    np.testing.assert_allclose(result.get(), function(x.astype(np.float64)), **tolerance)


def test_a_required_size_of_block_is_held_to(emu, tmp_path):
    (tmp_path / "k.ptx").write_text(".entry k() .reqntid 8, 2 { ret; }")
    kernel = emu.compile(tmp_path / "k.ptx").kernel("k")
    kernel(1, (8, 2), ())
    with pytest.raises(wl.LaunchError, match=r"requires a block of \(8, 2\)"):
        kernel(1, 16, ())


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_comment_ends_with_any_kind_of_line(emu, tmp_path, newline):
    (tmp_path / "k.ptx").write_text("// Nothing.\n.entry k() { ret; }", newline=newline)
    assert emu.compile(tmp_path / "k.ptx").kernel("k").name == "k"


def test_ptx_is_no_whole_program(warploom, ptx_file):
    assert "has no main" in warploom(f"run {ptx_file}")[2]
