"""Goes into the mutated copy of ``hw/``: each mutation is built in, behind a switch.

So one simulator serves all mutants. It turns on those whose bits are set in ``VARIABLE``, and with
none set it is the hardware as it was.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

from amaranth.hdl import Const, Mux, Value

VARIABLE = "WARPLOOM_MUTANTS"

_MARK, _WORDS = 0xFEED_FACE_0000_0000, 8
_WORD = '$c32("std::stoul(std::string(std::getenv(\\"{}\\") + {}, 8), nullptr, 16)")'
_CHOSEN = ", ".join(_WORD.format(VARIABLE, 8 * n) for n in range(_WORDS))
_PACKAGE = f"package mutation; bit [{32 * _WORDS - 1}:0] chosen = {{{_CHOSEN}}}; endpackage\n"


def setting(numbers: list[int]) -> dict[str, str]:
    """The environment that turns these mutants on."""
    return {VARIABLE: f"{sum(1 << number for number in numbers):0{8 * _WORDS}x}"}


def _same(value: object) -> object:
    return value


def _zero_or_one(value: Value) -> Value:
    return Const(int(isinstance(value, Const) and value.value == 0))


#: For each kind of mutation: what the source computes from its operands, and what the mutant does.
KINDS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "& as |": (operator.and_, operator.or_),
    "| as &": (operator.or_, operator.and_),
    "^ as |": (operator.xor, operator.or_),
    "+ as -": (operator.add, operator.sub),
    "- as +": (operator.sub, operator.add),
    "* as +": (operator.mul, operator.add),
    "<< one too far": (operator.lshift, lambda a, b: a << b << 1),
    ">> one too far": (operator.rshift, lambda a, b: a >> b >> 1),
    "== as !=": (operator.eq, operator.ne),
    "!= as ==": (operator.ne, operator.eq),
    "< as <=": (operator.lt, operator.le),
    "<= as <": (operator.le, operator.lt),
    "> as >=": (operator.gt, operator.ge),
    ">= as >": (operator.ge, operator.gt),
    "~ left out": (operator.invert, _same),
    "any as all": (lambda a: a.any(), lambda a: a.all()),
    "all as any": (lambda a: a.all(), lambda a: a.any()),
    "arms swapped": (Mux, lambda select, a, b: Mux(select, b, a)),
    "always true": (Value.cast, lambda _: Const(1)),
    "never true": (Value.cast, lambda _: Const(0)),
    "stuck": (Value.cast, lambda value: _zero_or_one(Value.cast(value))),
}

reached: set[int] = set()
"""The numbers of the places that have made logic, and not just computed a parameter."""


def probe(number: int, kind: str, *operands: object) -> object:
    """The source's own result."""
    result = KINDS[kind][0](*operands)
    if isinstance(result, Value) and len(result) and (kind == "stuck" or type(result) is not Const):
        reached.add(number)
    return result


def mutate(number: int, kind: str, *operands: object) -> object:
    """Logic of the same shape as the source's, which is wrong while ``number`` is chosen."""
    right = KINDS[kind][0](*operands)
    if not isinstance(right, Value) or not len(right):
        return right
    wrong = Value.cast(KINDS[kind][1](*operands))
    if wrong.shape() != right.shape():
        wrong = (wrong | Const(0, right.shape()))[: len(right)]
        wrong = wrong.as_signed() if right.shape().signed else wrong
    return Mux(Const(_MARK + number, 64) == Const(0, 64), wrong, right)


def wired(files: dict[str, str]) -> dict[str, str]:
    """Verilator's files, in which the comparisons above, never true, have become the switches."""
    marked = rf"64'h{_MARK >> 32:x}(\w{{8}}) == 64'd0"
    return files | {"top.v": _PACKAGE + re.sub(marked, r"mutation::chosen['h\1]", files["top.v"])}
