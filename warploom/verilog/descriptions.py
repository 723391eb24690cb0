"""What the source says about a block, as the comments of its Verilog module."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import PurePath

from amaranth.hdl import Shape
from amaranth.lib import data, wiring

_WIDTH = 95
# Tools take a comment that begins with one of these words for an order.
_PRAGMA = re.compile(r"\s*(verilator|synopsys|synthesis|pragma|cadence|ambit|slang)", re.I)


def comment(lines: Iterable[str]) -> list[str]:
    """Text, as comments of Verilog."""
    return [f"// {'- ' * bool(_PRAGMA.match(line))}{line}".rstrip() for line in lines]


def snake_case(name: str) -> str:
    """``L2Cache`` as ``l2_cache``."""
    return re.sub(r"\W+|(?<=[a-z0-9])(?=[A-Z])", "_", name).lower().strip("_")


def kind_of(block: object) -> str:
    """What the module of a block is named after."""
    return snake_case(getattr(block, "module_name", type(block).__name__))


def _plain(docstring: str | None) -> list[str]:
    return inspect.cleandoc(docstring or "").replace("``", "`").splitlines()


def header(kind: type) -> list[str]:
    """The docstrings of a block's file and class, and where they are."""
    module = sys.modules.get(kind.__module__)
    file = PurePath(getattr(module, "__file__", None) or kind.__module__).name
    if kind.__module__.startswith("warploom."):
        file = kind.__module__.removeprefix("warploom.").replace(".", "/") + ".py"
    texts = [_plain(getattr(module, "__doc__", None)), _plain(vars(kind).get("__doc__"))]
    lines = [line for text in texts if text for line in [*text, ""]]
    return comment([*lines, f"Generated from {kind.__name__} in {file}."])


@cache
def _classes(module: str) -> dict[str, dict[str, str]]:
    try:
        lines = inspect.getsource(sys.modules[module]).splitlines()
        tree = ast.parse("\n".join(lines))
    except (KeyError, OSError, TypeError, SyntaxError):  # A block that was typed at a prompt.
        return {}
    found: dict[str, dict[str, str]] = {}
    for kind in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for node in kind.body:
            if isinstance(node, ast.AnnAssign | ast.Assign):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                text = "".join(lines[node.lineno - 1 : node.end_lineno]).partition("  # ")[2]
                found.setdefault(kind.name, {})[ast.unparse(target)] = text.replace("``", "`")
    return found


def meanings(kind: type) -> dict[str, str]:
    """The comment beside each attribute of a class or of its bases; empty if it has none."""
    bases = (_classes(base.__module__).get(base.__name__, {}) for base in reversed(kind.mro()))
    return {name: text for base in bases for name, text in base.items()}


def _bit_ranges(shape: object, low: int = 0, prefix: str = "") -> Iterator[str]:
    for name, field in shape if isinstance(shape, data.StructLayout) else ():
        start, width = low + field.offset, Shape.cast(field.shape).width
        if isinstance(field.shape, data.StructLayout):
            yield from _bit_ranges(field.shape, start, f"{prefix}{name}.")
        elif width:
            yield f"{prefix}{name}[{f'{start + width - 1}:' * (width > 1)}{start}]"


def port_comments(block: wiring.Component) -> dict[str, list[str]]:
    """What stands above a port: the meaning of the member that it begins, and a struct's bits."""
    unsaid, found = meanings(type(block)), {}
    for path, member, _ in block.signature.flatten(block):
        if Shape.cast(member.shape).width:
            meaning = unsaid.pop(str(path[0]), "")
            texts = [meaning and f"{path[0]}: {meaning}", " ".join(_bit_ranges(member.shape))]
            lines = [line for text in texts for line in textwrap.wrap(text, _WIDTH)]
            found["__".join(map(str, path))] = comment(lines)
    return found
