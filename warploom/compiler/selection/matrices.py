"""Rules for warp-level products, and for the loads and copies that feed them."""

from collections.abc import Sequence

from warploom.arch.fragments import PRODUCTS, Product, mnemonic
from warploom.arch.isa import Csr
from warploom.arch.operations import COPY_GROUPS, MmaFormat
from warploom.compiler.backend.ir import ONES, SIGN, Operand
from warploom.compiler.ptx import syntax
from warploom.compiler.ptx.syntax import Variable
from warploom.compiler.selection.builder import Words
from warploom.compiler.selection.context import Selection, selects
from warploom.compiler.selection.memory import HINTS, address
from warploom.compiler.selection.memory_barriers import arrive

_FORMATS = {"f16": MmaFormat.FP16, "bf16": MmaFormat.BF16, "tf32": MmaFormat.TF32}
_MNEMONICS = {product: mnemonic(op) for op, product in PRODUCTS.items()}
_BYTES = {"s8", "u8"}
_MOST_OPEN = 15  # That a wait can name. To wait for more groups than asked is always right.

#: What the array cannot do, by the modifier or type that asks for it.
_LACKING = dict.fromkeys(["sp", "sp::ordered_metadata"], "sparse matrices are")
_LACKING |= dict.fromkeys(["e4m3", "e5m2"], "FP8 is")
_LACKING |= dict.fromkeys(["s4", "u4", "b1"], "integers of less than a byte are")
_LACKING |= {"f64": "products of doubles are", "m8n8k4": "Volta's shape m8n8k4 is"}
_LACKING |= {"bulk": "Hopper's bulk copies are"}


def _refuse_what_is_lacking(s: Selection) -> None:
    for part in s.modifiers + s.types:
        if part in _LACKING:
            raise s.refuse(f"{_LACKING[part]} not supported")


def _fragment(s: Selection, operand: syntax.Operand, count: int) -> Sequence[syntax.Operand]:
    if len(items := s.items(operand)) != count:
        raise s.refuse(f"a fragment of {count} registers is given as {len(items)}")
    return items


def _write(s: Selection, operand: syntax.Operand, words: Words) -> None:
    for register, word in zip(_fragment(s, operand, len(words)), words, strict=True):
        s.write(register, (word,))


def _gather_the_warp(s: Selection) -> None:
    """Threads that split meet again by themselves, unless some yield. Then the rest must wait."""
    s.needs("sync")
    s.skip("aligned")
    if s.may_yield and not any(each.name == "gather" for each in s.block.instructions):
        s.emit("ballot", 1, [0, 0, ONES], name="gather")


def _product(s: Selection, product: Product, a: Words, b: Words, c: Words) -> Words:
    return s.emit(_MNEMONICS[product], len(c), [*a, *b, *c], name="fragment")


@selects("mma")
def _multiply(s: Selection) -> None:
    _refuse_what_is_lacking(s)
    _gather_the_warp(s)
    shape = s.needs("m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32", "m8n8k16")
    if (s.one_of("row", "col"), s.one_of("row", "col")) != ("row", "col") or len(s.types) != 4:
        raise s.refuse("it needs .row.col, and the types of D, A, B and C")
    (d_type, a_type, b_type, c_type), k = s.types, int(shape.partition("k")[2])
    d, *sources = s.operands(4)

    def read(*counts: int) -> list[Words]:
        return [
            tuple(map(s.word, _fragment(s, *each))) for each in zip(sources, counts, strict=True)
        ]

    if d_type == c_type == "s32" and {a_type, b_type} <= _BYTES and k >= 16:
        product = Product(MmaFormat.INT8, 16, unsigned_a=a_type == "u8", unsigned_b=b_type == "u8")
        a, b, c = read(1, 1, 2) if shape == "m8n8k16" else read(k // 8, k // 16, 4)
        return _write(s, d, _multiply_bytes(s, product, a, b, c))
    if d_type == c_type in ("f32", "f16") and a_type == b_type in _FORMATS and shape != "m8n8k16":
        product = Product(_FORMATS[a_type], k, half_sums=d_type == "f16")
        if product in _MNEMONICS:
            return _write(s, d, _product(s, product, *read(*product.registers)))
    raise s.refuse()


def _multiply_bytes(s: Selection, product: Product, a: Words, b: Words, c: Words) -> Words:
    """The machine has m16n8k16. m16n8k32 is two of those, and m8n8k16 the upper half of one."""
    saturates = s.has("satfinite")
    a, sums = (*a, 0), (0, 0, 0, 0) if saturates else (*c, 0, 0)[:4]
    for n, word in enumerate(b):
        sums = _product(s, product, a[2 * n : 2 * n + 2], (word,), sums)
    pairs = zip(c, sums, strict=False)
    return tuple(_add_saturating(s, old, new) if saturates else new for old, new in pairs)


def _add_saturating(s: Selection, a: Operand, b: Operand) -> Operand:
    """``b`` is cut to the room that ``a`` leaves on either side."""
    least = s.op("sub", SIGN, s.op("min", a, 0))
    most = s.op("sub", SIGN - 1, s.op("max", a, 0))
    return s.op("add", a, s.op("min", s.op("max", b, least), most))


@selects("ldmatrix")
def _load_matrices(s: Selection) -> None:
    _gather_the_warp(s)
    s.needs("m8n8")
    s.skip("shared", "shared::cta")
    count, _, (d, a) = s.needs("x1", "x2", "x4"), s.type("b16"), s.operands(2)
    base, offset = address(s, a)
    name = f"ldmatrix.{count}" + ".t" * s.has("trans")
    _write(s, d, s.emit(name, int(count[1]), [base], offset, "shared"))


@selects("movmatrix")
def _transpose(s: Selection) -> None:
    """Thread 4g + t needs column g of rows 2t and 2t + 1, so it asks two other threads."""
    s.needs("sync")
    s.needs("trans")
    s.skip("aligned", "m8n8")
    _, (d, a), lane = s.type("b16"), s.operands(2), s.op("csrr", constant=Csr.LANE)
    first = s.op("add", s.op("sll", s.op("and", lane, 3), 3), s.op("srl", lane, 3))
    rows = [s.emit("shfl.idx", 1, [s.word(a), s.op("add", first, n), ONES])[0] for n in (0, 4)]
    s.write(d, (s.op("prmt", *rows, s.op("sel", 0x7632, 0x5410, s.op("and", lane, 4))),))


@selects("cp")
def _copy(s: Selection) -> None:
    _refuse_what_is_lacking(s)
    s.needs("async")
    if s.has("mbarrier"):
        return _arrive_after_copies(s)
    kind = s.needs("ca", "cg", "commit_group", "wait_group", "wait_all")
    if kind in ("ca", "cg"):
        return _start_copy(s)
    (still_open,) = s.operands(kind == "wait_group") or [0]
    if not isinstance(still_open, int) or still_open < 0:
        raise s.refuse("its number of groups has to be a constant")
    if kind != "wait_group":
        s.emit("commit", 0)
    if kind != "commit_group":
        s.emit("wait", 0, constant=16 * COPY_GROUPS + min(still_open, _MOST_OPEN))
    return None


def _arrive_after_copies(s: Selection) -> None:
    """The thread waits for its copies here, so the barrier need not be held open for them."""
    s.needs("arrive")
    s.skip("shared", "shared::cta")
    (barrier,) = s.operands(1)
    s.emit("commit", 0)
    s.emit("wait", 0, constant=16 * COPY_GROUPS)
    if s.has("noinc"):
        arrive(s, barrier)


def _start_copy(s: Selection) -> None:
    s.needs("shared", "shared::cta")
    s.needs("global")
    s.skip(*HINTS)
    policies = s.has("L2::cache_hint")
    operands = s.operands(3 + policies, 4 + policies)
    to, source, size, *given = operands[: len(operands) - policies]
    if not isinstance(size, int) or size not in (4, 8, 16):
        raise s.refuse("it copies 4, 8 or 16 bytes, and that has to be a constant")
    length: Operand = size
    for operand in given:  # The bytes to read, or a predicate that says to read none.
        declared = s.declared(operand)
        is_flag = isinstance(declared, Variable) and declared.type == "pred"
        length = s.op("sel", 0, size, s.word(operand, "pred")) if is_flag else s.word(operand)
    addresses = [s.op("add", *address(s, each)) for each in (source, to)]
    s.emit(f"cp.async.{size}", 0, [*addresses, length])
