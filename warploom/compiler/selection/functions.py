"""Select the instructions of a whole function: its labels, branches and guarded statements."""

from warploom.compiler.backend.ir import Block
from warploom.compiler.ptx import syntax
from warploom.compiler.ptx.syntax import Label, Name, Statement
from warploom.compiler.selection import (  # noqa: F401  Each module adds its rules.
    bits,
    comparisons,
    conversions,
    cooperation,
    floats,
    integers,
    matrices,
    memory,
    memory_barriers,
    parameters,
)
from warploom.compiler.selection.context import FLOATS, RULES, Linker, Selection, selects
from warploom.compiler.selection.native import is_native, select_native

#: The modules whose rules only set registers. Guarded, they run for all threads, which spares a
#: branch, and the guard picks the old value or the new one.
_HARMLESS = {module.__name__ for module in (bits, comparisons, conversions, floats, integers)}


def select(source: syntax.Function, name: str, linker: Linker, *, debug: bool = False) -> Selection:
    """The result's ``function`` is in SSA form. With ``debug``, it keeps the labels."""
    s, body = Selection(source, name, linker), source.body or []
    statements = [each for each in body if isinstance(each, Statement)]
    s.function.grows_stack = any(each.opcode.startswith("alloca") for each in statements)
    jumps = (each for each in statements if each.opcode.startswith(("bra", "brx")))
    targets = {label for jump in jumps for label in _labels_named(jump)}

    parameters.enter(s)
    s.fall_into(Block())  # No jump may lead back to the entry.
    for each in body:
        if isinstance(each, Statement):
            _select_statement(s, each)
            continue
        if each in targets:
            s.fall_into(s.labels.setdefault(each, Block()))
        if debug:
            s.emit("label", 0, name=each.name)
            s.function.labels.append(each.name)
    s.modifiers = []
    parameters.leave(s)
    s.variables.resolve(s.function)
    return s


def _labels_named(jump: Statement) -> list[object]:
    named = [jump.scope.find(each.text) for each in jump.operands if isinstance(each, Name)]
    tables = [each.targets or [] for each in named if isinstance(each, Label)]
    return [*named, *(jump.scope.find(name) for table in tables for name in table)]


def _select_statement(s: Selection, statement: Statement) -> None:
    s.start(statement)
    is_float = bool(s.types) and s.types[-1] in FLOATS
    rule = select_native if is_native(statement.opcode) else RULES.get((s.name, is_float))
    if rule is None:
        raise s.refuse()
    if statement.guard is None or rule is _jump:
        rule(s)
    elif rule.__module__ in _HARMLESS:
        s.guard = s.word(statement.guard, "pred")
        rule(s)
        s.guard = None
    else:
        s.branch(s.negate(s.word(statement.guard, "pred")), after := Block())
        rule(s)
        s.fall_into(after)
    if s.modifiers:
        raise s.refuse(f"the modifier .{s.modifiers[0]} is not supported")


@selects("bra")
def _jump(s: Selection) -> None:
    s.has("uni")
    target = s.target(s.operands(1)[0])
    if s.statement.guard:
        s.branch(s.word(s.statement.guard, "pred"), target)
    else:
        s.end_block("jump", successors=[target])


@selects("brx")
def _jump_by_table(s: Selection) -> None:
    """A binary search, since the layout of the blocks has to see every edge."""
    s.needs("idx")
    s.skip("uni")
    index, table = s.operands(2)
    labels = s.declared(table)
    if not isinstance(labels, Label) or not labels.targets:
        raise s.refuse("it needs a list of .branchtargets")
    value, targets = s.word(index), [s.target(Name(name)) for name in labels.targets]

    def search(first: int, stop: int) -> None:
        if len(set(targets[first:stop])) == 1:
            s.end_block("jump", successors=[targets[first]])
            return
        middle, lower = (first + stop) // 2, Block()
        s.branch(s.op("sltu", value, middle), lower)
        search(middle, stop)
        s.fall_into(lower)
        search(first, middle)

    search(0, len(targets))


@selects("trap", "brkpt")
def _trap(s: Selection) -> None:
    s.end_block("ebreak")
