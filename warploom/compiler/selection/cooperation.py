"""Rules for what the threads of a warp or of a block do together."""

from warploom.arch.isa import Csr
from warploom.compiler.backend.ir import Operand, Symbol
from warploom.compiler.ptx.syntax import Variable
from warploom.compiler.selection.context import Selection, selects

_SHUFFLES = {"idx": "shfl.idx", "up": "shfl.up", "down": "shfl.down", "bfly": "shfl.xor"}

#: Where the threads of a block count their votes.
_VOTES = Variable("__wl_votes", "shared", "u32", ("", 0), alignment=4)


@selects("shfl")
def _shuffle(s: Selection) -> None:
    _, mode = s.type("b32"), s.needs(*_SHUFFLES)
    d, *sources = s.operands(5 if s.has("sync") else 4)
    value, n, control, *members = map(s.word, sources)
    mask = members[0] if members else s.op("csrr", constant=Csr.ACTIVE_MASK)

    # The lane to read, as the PTX manual defines it. ``control`` splits the warp into segments.
    lane, n = s.op("csrr", constant=Csr.LANE), s.op("and", n, 31)
    segment = s.op("and", s.op("srl", control, 8), 31)
    first, within = s.op("and", lane, segment), s.op("xor", segment, 31)
    bound = s.op("or", first, s.op("and", control, within))
    if mode == "idx":
        source = s.op("or", first, s.op("and", n, within))
    else:
        source = s.op({"up": "sub", "down": "add", "bfly": "xor"}[mode], lane, n)
    is_outside = s.op("slt", source, bound) if mode == "up" else s.op("slt", bound, source)

    # The hardware knows the rule for whole segments, which is all that CUDA C++ can ask for.
    if type(control) is int and control & 31 == (0 if mode == "up" else 31):
        result = s.emit(_SHUFFLES[mode], 1, [value, s.op("or", n, control & 0x1F00), mask])
    else:
        result = s.emit("shfl.idx", 1, [value, s.op("sel", lane, source, is_outside), mask])
    for target, words in zip(s.items(d), [result, (s.negate(is_outside),)], strict=False):
        s.write(target, words)


def _ballot(s: Selection, vote: Operand, mask: Operand) -> Operand:
    return s.emit("ballot", 1, [vote, 0, mask])[0]


@selects("vote")
def _vote(s: Selection) -> None:
    mode = s.needs("ballot", "all", "any", "uni")
    s.type("b32" if mode == "ballot" else "pred")
    d, a, *members = s.operands(3 if s.has("sync") else 2)
    mask = s.word(members[0]) if members else s.op("csrr", constant=Csr.ACTIVE_MASK)
    vote = s.word(a, "pred")
    votes = _ballot(s, s.negate(vote) if mode == "all" else vote, mask)
    nobody = s.op("eq", votes, 0)
    if mode == "uni":
        nobody = s.op("or", nobody, s.op("eq", _ballot(s, s.negate(vote), mask), 0))
    s.write(d, (votes if mode == "ballot" else s.negate(nobody) if mode == "any" else nobody,))


@selects("activemask")
def _active_mask(s: Selection) -> None:
    s.type("b32")
    s.write(s.operands(1)[0], (s.op("csrr", constant=Csr.ACTIVE_MASK),))


@selects("match")
def _match(s: Selection) -> None:
    type_, mode, _ = s.type("b32", "b64"), s.needs("any", "all"), s.needs("sync")
    d, a, members = s.operands(3)
    mask = s.word(members)
    (alike,) = s.support("match_any", *(*s.read(a, type_), 0)[:2], mask)
    results = [alike]
    if mode == "all":
        all_alike = s.op("eq", alike, _ballot(s, 1, mask))
        results = [s.op("sel", mask, 0, all_alike), all_alike]
    for target, result in zip(s.items(d), results, strict=False):
        s.write(target, (result,))


@selects("redux")
def _reduce(s: Selection) -> None:
    op, _ = s.needs("add", "min", "max", "and", "or", "xor"), s.needs("sync")
    type_, (d, a, members) = s.type("u32", "s32", "b32"), s.operands(3)
    unsigned = "u" * (op in ("min", "max") and type_ != "s32")
    s.write(d, s.support(f"reduce_{op}{unsigned}", s.word(a), s.word(members)))


@selects("bar", "barrier")
def _barrier(s: Selection) -> None:
    """A block has one barrier, for all its threads. Which number a program gives it is moot."""
    s.skip("cta", "aligned")
    if s.has("warp"):
        s.needs("sync")
        _ballot(s, 0, s.word(s.operands(1)[0]))
        return
    kind = s.needs("sync", "red", "arrive")
    if kind == "arrive" or len(s.statement.operands) == (4 if kind == "red" else 2):
        raise s.refuse("a barrier for only some threads of a block is not supported")
    if kind == "sync":
        s.operands(1)
        s.emit("bar", 0)
        return
    op, (d, _, c) = s.needs("popc", "and", "or"), s.operands(3)
    vote, votes = s.word(c, "pred"), Symbol(s.linker.symbol(_VOTES, s.place))
    s.emit("bar", 0)  # All have read the count of an earlier barrier.
    s.emit("sw", 0, [votes, 0])
    s.emit("bar", 0)
    s.emit("amoadd.w", 1, [votes, s.negate(vote) if op == "and" else vote])
    s.emit("bar", 0)
    (count,) = s.emit("lw", 1, [votes])
    nobody = s.op("eq", count, 0)
    s.write(d, (count if op == "popc" else nobody if op == "and" else s.negate(nobody),))
