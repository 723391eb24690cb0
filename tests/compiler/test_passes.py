"""Each pass of the back end, on a few lines of PTX: what the machine code looks like after it."""

import re

import pytest

import warploom as wl
from warploom.arch import isa
from warploom.compiler import compile_cuda
from warploom.compiler.ptx.parser import parse

KERNEL = """
.shared .align 16 .b8 tile[4096];
.entry k(.param .u64 data, .param .u32 count) {{
    .reg .b64 p, q, w;
    .reg .b32 t, n, a, b, c, d, at;
    .reg .f32 x, y, z;
    .reg .pred go;
    ld.param.u64 p, [data];
    ld.param.u32 n, [count];
    mov.u32 t, %tid.x;
    {body}
}}
"""


@pytest.fixture
def compiled(tmp_path):
    """Gives the rows and words of a kernel with that body."""

    def compile_(body, **options):
        (tmp_path / "k.ptx").write_text(KERNEL.format(body=body))
        binary = compile_cuda(tmp_path / "k.ptx", **options)
        words = [binary.word_at(offset) for offset in binary.function_offsets("k")]
        return [(isa.decode(word), word) for word in words]

    return compile_


def names(code):
    return [row.name for row, _ in code]


def loop_of(code):
    """The instructions from the target of the one backward jump up to that jump."""
    (end,) = (n for n, (row, word) in enumerate(code) if isa.closes_loop(row, word))
    start, distance = end, isa.immediate(code[end][0].immediate, code[end][1])
    while distance:
        start -= 1
        distance += isa.length(code[start][1])
    return code[start : end + 1]


def test_the_upper_half_of_an_address_is_dead_code(compiled):
    code = compiled("mul.wide.u32 w, t, 4; add.s64 q, p, w; st.global.u32 [q], t;")
    assert sorted(names(code)) == sorted(["csrr", "csrr", "lw", "sh2add", "sw", "exit"])


def test_a_pointer_that_is_stored_keeps_its_carry(compiled):
    code = compiled("cvt.u64.u32 w, t; add.s64 q, p, w; st.global.u64 [p], q;")
    assert {"sltu", "sd"} <= set(names(code))


def test_constants_are_folded(compiled):
    code = compiled("mov.b32 a, 6; mul.lo.s32 b, a, 7; shl.b32 c, b, 1; st.global.u32 [p], c;")
    assert [isa.immediate(row.immediate, word) for row, word in code if row.name == "addi"] == [84]


def test_a_repeated_computation_runs_once(compiled):
    code = compiled("mul.lo.s32 a, t, n; mul.lo.s32 b, t, n; st.global.v2.u32 [p], {a, b};")
    assert names(code).count("mul") == 1


def test_a_product_and_a_sum_are_combined(compiled):
    code = compiled("mul.lo.s32 a, t, n; add.s32 b, a, n; st.global.u32 [p], b;")
    assert "mad" in names(code)
    assert "mul" not in names(code)


def test_a_shift_is_clamped_only_if_its_amount_may_be_large(compiled):
    assert "sll.c" in names(compiled("shl.b32 a, t, n; st.global.u32 [p], a;"))
    assert "sll" in names(compiled("and.b32 b, n, 15; shl.b32 a, t, b; st.global.u32 [p], a;"))


@pytest.mark.parametrize(("shift", "loads"), [(4, ["lq"]), (3, ["ld"] * 2), (2, ["lw"] * 4)])
def test_neighbours_merge_as_far_as_their_address_is_aligned(compiled, shift, loads):
    body = f"mov.u32 at, tile; shl.b32 a, t, {shift}; add.s32 at, at, a;"
    body += "".join(f"ld.shared.u32 {r}, [at + {4 * n}];" for n, r in enumerate("abcd"))
    body += "xor.b32 a, a, b; xor.b32 c, c, d; xor.b32 a, a, c; st.shared.u32 [at], a;"
    assert [row.name for row, _ in compiled(body) if row.size and row.results] == loads


LOOP = """mov.f32 x, 0f00000000;
again: {inside} sub.s32 n, n, 1; setp.gt.s32 go, n, 0; @go bra again;
st.global.f32 [p], x;"""


def test_constants_leave_a_loop_and_its_copies_are_coalesced(compiled):
    code = compiled(LOOP.format(inside="fma.rn.f32 x, x, 0f40490FDB, 0f3F800000;"))
    assert sorted(names(loop_of(code))) == ["addi", "blt", "fmadd.s"]


def test_a_load_moves_above_work_that_does_not_need_it(compiled):
    work = "cvt.rn.f32.u32 x, t;" + "mul.f32 x, x, x;" * 8
    code = compiled(f"{work} ld.global.u16 a, [p]; st.global.f32 [p], x; st.global.u32 [p+8], a;")
    assert names(code).index("lhu") < names(code).index("fmul.s") + 2


def test_a_load_stays_below_a_store_that_may_alias_it(compiled):
    body = "cvt.u64.u32 q, n; st.global.u8 [q], t; ld.global.u16 a, [p]; st.global.u32 [p], a;"
    code = names(compiled(body))
    assert code.index("sb") < code.index("lhu")


def test_a_block_lies_below_the_one_where_the_ways_meet(compiled):
    code = compiled(
        """setp.eq.u32 go, t, 0; @go bra rare;
        join: st.global.u16 [p], t; exit;
        rare: st.global.u8 [p + 8], t; bra join;"""
    )
    assert names(code).index("sb") < names(code).index("sh")


@pytest.mark.parametrize(("limit", "spills"), [(None, False), (32, True)])
def test_only_what_does_not_fit_is_spilled(compiled, limit, spills):
    body = ".reg .b32 v<70>;"
    body += "".join(f"ld.volatile.global.u32 v{n}, [p];" for n in range(70))
    body += "".join(f"st.volatile.global.u16 [p], v{n};" for n in range(70))
    code = compiled(body, maxrregcount=limit)
    assert ("sw" in names(code)) == spills
    assert max(isa.registers_needed(row, word) for row, word in code) <= (limit or 80)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("frobnicate.u32 a, b;", "frobnicate.u32"),
        ("add.s32 a, b;", "operands"),
        ("add.sideways.s32 a, b, c;", "sideways"),
        ("add.s32 a, b, nowhere;", "nowhere"),
        ("bra nowhere;", "label"),
        ("ld.global.u32 a, p;", "square brackets"),
        ("add.f32 x, y, 2;", "write 2.0"),
        ("mov.f32 x, 0f3F80;", "expected a number"),
        ("mov.b32 {}, {};", "mov.b32"),
        ("add.s32 a, b c;", "expected"),
        ("{ .reg .b32 inner; } mov.b32 a, inner;", "inner"),
    ],
)
def test_bad_ptx_is_refused_with_its_line(compiled, body, message):
    with pytest.raises(wl.CompileError, match=rf"k\.ptx:11:.*{re.escape(message)}"):
        compiled(body)


def test_the_parser_reads_declarations_and_tuning():
    module = parse(
        """.version 7.0
        .target sm_80  // A comment.
        .address_size 64
        .visible .entry k(.param .align 8 .b8 record[24]) .maxntid 64, 2, 1 .maxnreg 40 { ret; }""",
        "k.ptx",
    )
    kernel = module.functions["k"]
    assert kernel.tuning == {"maxntid": [64, 2, 1], "maxnreg": [40]}
    assert [(p.name, p.size, p.alignment) for p in kernel.parameters] == [("record", 24, 8)]
