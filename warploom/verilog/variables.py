"""The Python variables that hold a design's signals and expressions, read from its source.

Amaranth names a signal after its variable only in ``a = Signal()``, and never names an expression.
It does note the line that made each.
"""

import ast
import linecache
from functools import cache
from pathlib import PurePath

from warploom.verilog.cells import Place

_OPERATORS: dict[type, str] = {
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.Invert: "~", ast.Mult: "*"},
    **{ast.Add: "+", ast.Sub: "-", ast.USub: "-", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}
_CALLS = {"Mux": "m", "any": "r|", "all": "r&", "bit_select": "part", "word_select": "part"}


@cache
def _statements(file: str) -> dict[int, tuple[ast.stmt, str]]:
    """For each line of an assignment or a ``return``: that statement, and its function's name."""
    if "amaranth" in PurePath(file).parts[-3:-1]:  # Its own variables mean nothing to a reader.
        return {}
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:  # The file has been edited since it was imported.
        return {}
    found = {}
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        for node in ast.walk(function):
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return):
                lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
                found |= dict.fromkeys(lines, (node, function.name))
    return found


def _bindings(place: Place | None) -> list[tuple[str, ast.expr]]:
    """The variables that are assigned on a line, each with its expression."""
    statement, function = _statements(place[0]).get(place[1], (None, "")) if place else (None, "")
    value = getattr(statement, "value", None)
    if value is None:
        return []
    if isinstance(statement, ast.Return):
        return [] if function.startswith("__") else [(function.strip("_"), value)]
    target = statement.targets[-1] if isinstance(statement, ast.Assign) else statement.target  # pyright: ignore
    pairs = [(target, value)]
    if isinstance(target, ast.Tuple):
        values = value.elts if isinstance(value, ast.Tuple) else [value] * len(target.elts)
        pairs = list(zip(target.elts, values, strict=False))
    return [(name.id, value) for name, value in pairs if isinstance(name, ast.Name)]


def _operator(node: ast.AST) -> str | None:
    if isinstance(node, ast.Call):
        return _CALLS.get(getattr(node.func, "attr", None) or getattr(node.func, "id", ""))
    op = node.ops[0] if isinstance(node, ast.Compare) else getattr(node, "op", None)
    return _OPERATORS.get(type(op))


@cache
def expression_name(place: Place | None, operator: str) -> str | None:
    """The variable whose expression has the operator made at ``place``, unless that is unclear."""
    bindings = _bindings(place)
    outermost = [name for name, value in bindings if _operator(value) == operator]
    within = [name for name, value in bindings if operator in map(_operator, ast.walk(value))]
    names = outermost or within or [name for name, _ in bindings]
    return names[0] if len(names) == 1 else None


@cache
def signal_names(place: Place | None) -> list[str | None]:
    """The variable of each signal that a line makes, in order; None if it is given a name."""
    names = []
    for name, value in _bindings(place):
        for call in (node for node in ast.walk(value) if isinstance(node, ast.Call)):
            if ast.unparse(call.func) in ("Signal", "Signal.like"):
                is_named = any(word.arg in ("name", "name_suffix") for word in call.keywords)
                names.append(None if is_named else name)
    return names
