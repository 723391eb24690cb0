"""Rules for loads, stores, atomics and fences."""

from warploom.arch.address_map import GLOBAL_BASE, SHARED_BASE, STACK_BASE, WINDOW_SHIFT
from warploom.arch.isa import BLOCK_FENCE
from warploom.compiler.backend.ir import ONES, STACK, Operand
from warploom.compiler.backend.known_bits import STACK_ALIGNMENT
from warploom.compiler.ptx import syntax
from warploom.compiler.ptx.syntax import BITS, Address, Variable
from warploom.compiler.selection import parameters
from warploom.compiler.selection.bits import pack, unpack
from warploom.compiler.selection.builder import STACK_GROWTH, Words
from warploom.compiler.selection.context import Selection, selects, word_count

_SPACES = ("global", "shared", "shared::cta", "local", "const", "param")
_SCOPES = ("cta", "gpu", "sys")
_LOADS = {1: "lbu", 2: "lhu", 4: "lw", 8: "ld", 16: "lq"}
_STORES = {1: "sb", 2: "sh", 4: "sw", 8: "sd", 16: "sq"}
HINTS = (
    "ca",
    "cs",
    "lu",
    "wb",
    "wt",
    "weak",
    "L1::no_allocate",
    "L2::64B",
    "L2::128B",
    "L2::256B",
)
HINTS += tuple(
    f"{cache}::evict_{priority}"
    for cache in ("L1", "L2")
    for priority in ("normal", "unchanged", "first", "last")
)
_IN_HARDWARE = {name: f"amo{name}.w" for name in ("add", "and", "or", "xor", "min", "max")}
_IN_HARDWARE |= {"exch": "amoswap.w"}


def _space(s: Selection) -> str:
    return (s.one_of(*_SPACES) or "").removesuffix("::cta")


def _operands(s: Selection, count: int) -> list[syntax.Operand]:
    """Hints about caching change no result, and are dropped, with the operand of a policy."""
    s.skip(*HINTS)
    return s.operands(count + s.has("L2::cache_hint"))[:count]


def address(s: Selection, operand: syntax.Operand) -> tuple[Operand, int]:
    """Addresses have 32 bits, so only the low half of a pointer counts."""
    if not isinstance(operand, Address):
        raise s.refuse("an address stands in square brackets")
    return s.word(operand.base) if operand.base else 0, operand.offset & ONES


def _vector(s: Selection, operand: syntax.Operand) -> tuple[list[syntax.Operand], int]:
    """The elements that an access moves, and their bytes."""
    elements, length = list(s.items(operand)), int((s.one_of("v2", "v4") or "v1")[1])
    if len(elements) != length:
        raise s.refuse(f"it moves {length} elements, not {len(elements)}")
    if (size := length * BITS[s.type()] // 8) not in _LOADS:
        raise s.refuse()
    return elements, size


def fence(s: Selection, scope: str | None) -> None:
    """The threads of a block share one load/store unit, which keeps their accesses in order.

    So a fence within a block needs no instruction, unless the sanitizer has to see it.
    """
    if scope == "cta":
        s.emit("order", 0, constant=BLOCK_FENCE if s.linker.sanitized else 0)
    else:
        s.emit("fence", 0)


@selects("ld", "ldu")
def _load(s: Selection) -> None:
    (d, a), space, type_ = _operands(s, 2), _space(s), s.type()
    elements, size = _vector(s, d)
    order, scope = s.one_of("volatile", "relaxed", "acquire", "cg", "cv"), s.one_of(*_SCOPES)
    if space == "param" and (held := parameters.held_in_registers(s, a)):
        words = parameters.read_held(s, *held, size)
    elif order:  # These go past the L1, in pieces of at most 8 bytes.
        base, offset = address(s, a)
        op, count = _LOADS[min(size, 8)] + ".v", 2 if size >= 8 else 1
        pieces = [s.emit(op, count, [base], offset + at & ONES) for at in range(0, size, 8)]
        words = tuple(word for piece in pieces for word in piece)
        if order == "acquire":
            fence(s, scope)
    else:
        base, offset = address(s, a)
        if space == "param":
            # Only a load from a place that is sure to be an argument may be moved anywhere.
            named = s.declared(a.base) if isinstance(a, Address) and a.base else None
            is_named = isinstance(named, Variable) and named.space == "param"
            space = "" if not s.source.is_kernel else "param" if is_named else "const"
        space = "const" if s.has("nc") else space
        words = s.emit(_LOADS[size], -(-size // 4), [base], offset, space)
    for element, value in zip(elements, unpack(s, words, BITS[type_], len(elements)), strict=True):
        s.write(element, value, type_)


@selects("st")
def _store(s: Selection) -> None:
    (a, b), space, type_ = _operands(s, 2), _space(s), s.type()
    elements, size = _vector(s, b)
    order, scope = s.one_of("volatile", "relaxed", "release"), s.one_of(*_SCOPES)
    s.has("cg")  # Every store writes through the L1.
    words = pack(s, [s.read(element, type_) for element in elements], BITS[type_])
    if space == "param" and (held := parameters.held_in_registers(s, a)):
        return parameters.write_held(s, *held, size, words)
    base, offset = address(s, a)
    if order == "release":
        fence(s, scope)
    elif order:
        s.emit("order", 0)
    s.emit(_STORES[size], 0, [base, *words], offset, "" if space == "param" else space)
    if order:
        s.emit("order", 0)
    return None


@selects("atom", "red")
def _atomic(s: Selection) -> None:
    op, type_ = s.needs(*_IN_HARDWARE, "cas", "inc", "dec"), s.type()
    returns = s.name == "atom"
    operands = _operands(s, 2 + returns + (op == "cas"))
    order, scope = s.one_of("relaxed", "acquire", "release", "acq_rel"), s.one_of(*_SCOPES)
    s.skip(*_SPACES, "noftz")
    place = s.op("add", *address(s, operands[returns]))
    values = [s.read(operand, type_) for operand in operands[returns + 1 :]]
    if order in ("release", "acq_rel"):
        fence(s, scope)
    old = _update(s, op, type_, place, *values)
    if order in ("acquire", "acq_rel"):
        fence(s, scope)
    if returns:
        s.write(operands[0], old)


def _update(s: Selection, op: str, type_: str, place: Operand, *values: Words) -> Words:
    """What the hardware lacks is a loop around compare-and-swap, in the support library."""
    count = word_count(type_)
    if op == "cas" and type_ in ("b32", "b64"):
        return s.emit(f"amocas.{'wd'[count - 1]}", count, [place, *values[1], *values[0]])
    if op in _IN_HARDWARE and type_ in ("b32", "u32", "s32"):
        is_unsigned = op in ("min", "max") and type_ != "s32"
        return s.emit(f"amo{op}u.w" if is_unsigned else _IN_HARDWARE[op], 1, [place, *values[0]])
    if (op, type_) == ("add", "f32"):
        return s.emit("amofadd.s", 1, [place, *values[0]])
    if BITS[type_] == 64 and type_ != "f64" and op not in ("min", "max"):
        type_ = "u64"
    words = [word for value in values for word in value]
    try:
        return s.support(f"atomic_{op}_{type_}", place, 0, *words, results=count)
    except LookupError:
        raise s.refuse() from None


@selects("membar", "fence")
def _barrier(s: Selection) -> None:
    s.operands(0)
    s.skip("sc", "acq_rel")
    fence(s, s.needs("gl", *_SCOPES))


@selects("prefetch", "prefetchu", "applypriority", "discard", "createpolicy", "nanosleep")
def _hint(s: Selection) -> None:
    """No program can tell whether one of these was obeyed."""
    s.modifiers = []
    if s.name == "createpolicy":
        s.write(s.operands(1, 2, 3, 4)[0], (0, 0))


@selects("cvta")
def _change_space(s: Selection) -> None:
    type_, (d, a) = s.type("u32", "u64"), s.operands(2)
    s.skip("to")
    s.needs(*_SPACES)
    s.write(d, s.read(a, type_))


@selects("isspacep")
def _is_in_space(s: Selection) -> None:
    space, (d, a) = s.needs("global", "shared", "shared::cta", "local"), s.operands(2)
    if space == "global":
        s.write(d, (s.negate(s.op("sltu", s.word(a), GLOBAL_BASE)),))
    else:
        window = (STACK_BASE if space == "local" else SHARED_BASE) >> WINDOW_SHIFT
        s.write(d, (s.op("eq", s.op("srl", s.word(a), WINDOW_SHIFT), window),))


@selects("alloca", "stacksave", "stackrestore")
def _allocate(s: Selection) -> None:
    """The stack pointer stays at the frame, and what is allocated at run time lies below it."""
    type_ = s.type("u32", "u64")
    d, *rest = s.operands(*((2, 3) if s.name == "alloca" else (1,)))
    bottom = s.word(d) if s.name == "stackrestore" else s.op("sub", STACK, s.get(STACK_GROWTH))
    if rest:
        alignment = max([STACK_ALIGNMENT, *(n for n in rest[1:] if isinstance(n, int))])
        bottom = s.op("and", s.op("sub", bottom, s.word(rest[0])), -alignment & ONES)
    s.set(STACK_GROWTH, s.op("sub", STACK, bottom))
    if s.name != "stackrestore":
        s.write(d, (bottom, 0)[: word_count(type_)])
