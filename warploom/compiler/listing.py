"""The IR and the PTX of a module's functions, as its binary keeps them for people to read.

In a listing, ``lines`` holds the text, the place of its file in ``files``, and its line or 0.
"""

import re
from collections.abc import Iterable

from warploom.compiler import ir
from warploom.compiler.ptx import syntax

_ANNOTATIONS = re.compile(r",? ![\w.]+ !\d+| #\d+|\s*; preds = .*")

Listing = dict[str, object]


def of_ir(module: ir.Module) -> Listing:
    """Without the references to debug information."""
    return _listing(
        (_ANNOTATIONS.sub("", line), module.place(line))
        for function in module.functions()
        for line in [function.header, *function.body, "}"]
        if line.strip() and not line.lstrip().startswith("#dbg_")
    )


def of_ptx(text: str, module: syntax.Module) -> Listing:
    """Without comments and line directives. ``functions`` has the first and last row of each."""
    lines, rows, functions = text.split("\n"), [], {}
    for function in module.functions.values():
        statements = (each for each in function.body or [] if isinstance(each, syntax.Statement))
        places, first = {each.line: each.place for each in statements}, len(rows)
        for number in function.lines:
            code = lines[number - 1].partition("//")[0].rstrip().expandtabs(4)
            if code.strip() and not code.lstrip().startswith((".loc ", "$L__tmp", "$L__func")):
                rows.append((code, places.get(number)))
        functions[function.name] = first, len(rows)
    return _listing(rows) | {"functions": functions}


def _listing(rows: Iterable[tuple[str, syntax.Place | None]]) -> Listing:
    files: dict[str, int] = {}
    lines = []
    for text, place in rows:
        file, number = place or ("", 0)
        lines.append([text, files.setdefault(file, len(files)), number])
    return {"files": list(files), "lines": lines}
