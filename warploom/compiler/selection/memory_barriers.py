"""Rules for ``mbarrier``, a barrier in shared memory. It is software: see ``support/ptx.h``."""

from warploom.compiler.backend.ir import ONES, SIGN, Operand
from warploom.compiler.ptx import syntax
from warploom.compiler.selection.context import Selection, selects
from warploom.compiler.selection.memory import address, fence


@selects("mbarrier")
def _memory_barrier(s: Selection) -> None:
    s.type("b64")
    s.skip("shared", "shared::cta", "cta", "release", "acquire", "noComplete")
    kind = s.needs("init", "inval", "arrive", "arrive_drop", "test_wait", "pending_count")
    if kind == "inval":
        s.operands(1)
    elif kind == "init":
        barrier, count = s.operands(2)
        base, offset = address(s, barrier)
        s.emit("sd", 0, [base, s.word(count), s.word(count)], offset)
    elif kind == "pending_count":
        d, state = s.operands(2)
        s.write(d, (s.op("and", s.word(state), ONES ^ SIGN),))
    elif kind == "test_wait":
        d, barrier, phase = s.operands(3)
        awaited = s.op("sll", s.word(phase), 31) if s.has("parity") else s.word(phase)
        base, offset = address(s, barrier)
        (now,) = s.emit("lw.v", 1, [base], offset)
        s.emit("order", 0)
        s.write(d, (s.op("srl", s.op("xor", now, awaited), 31),))
    else:
        d, barrier, *count = s.operands(2, 3)
        s.write(d, (arrive(s, barrier, *map(s.word, count), drops_out=kind != "arrive"), 0))


def arrive(
    s: Selection, barrier: syntax.Operand, count: Operand = 1, *, drops_out: bool = False
) -> Operand:
    """Count arrivals at a barrier, and return its state from before them."""
    fence(s, "cta")
    return s.support("barrier_arrive", s.op("add", *address(s, barrier)), 0, count, int(drops_out))[
        0
    ]
