"""The places in ``hw/`` that can be mutated, and a copy of the checkout in which some are."""

import ast
import json
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from warploom.arch.errors import SimulatorError
from warploom.arch.hashing import digest
from warploom.tb.signoff.mutations import switch

_COPIED = ["warploom", "hw", "tb", "refmodels", "tests", "examples", "benchmarks", "docs"]
_SYMBOLS = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.Add: "+", ast.Sub: "-"}
_SYMBOLS |= {ast.Mult: "*", ast.LShift: "<<", ast.RShift: ">>", ast.Invert: "~", ast.Eq: "=="}
_SYMBOLS |= {ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_KIND_OF = {kind.split()[0]: kind for kind in switch.KINDS}
_AROUND_ARGUMENT = {"If": ["always true", "never true"], "eq": ["stuck"]}
_AROUND_ARGUMENT["Elif"] = _AROUND_ARGUMENT["If"]
_FILES_OF_CHECKS = ("hw/parts/invariants.py", "hw/memory/axi_rules.py")  # They make no logic.
_CHECKS = ("Assert", "Assume", "Cover")

_WIRING = """
from warploom.hw import _switch
_unwired = Design.verilator_files
Design.verilator_files = lambda design: _switch.wired(_unwired(design))
"""
_PROBE = """
import functools, json
from amaranth.hdl import Fragment
from warploom.arch.config import PRESETS
from warploom.hw import _switch
from warploom.hw.chip import Chip
from warploom.hw.parts.sharing import Target
from warploom.verilog.elaboration import quick_elaboration

@functools.cache
def define(block):
    Fragment.get(block, Target(define, gate_clocks=True))
    return "block", []

with quick_elaboration():
    for preset in ("tiny", "default"):
        define(Chip(PRESETS[preset]))
print(json.dumps(sorted(_switch.reached)))
"""


@dataclass(frozen=True)
class Site:
    """One mutation. ``twin`` counts the earlier ones of its file that read the same."""

    file: str
    line: int
    text: str
    kind: str
    twin: int

    @property
    def name(self) -> str:
        """The same for as long as this expression is, whatever else changes."""
        return digest(self.file, self.text, self.kind, self.twin)[:8]


def _operands(node: ast.AST) -> tuple[list[str], list[ast.expr]]:
    """The kinds of mutation that a node has, and their operands."""
    match node:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _SYMBOLS:
            return [_KIND_OF[_SYMBOLS[type(op)]]], [left, right]
        case ast.UnaryOp(ast.Invert(), operand):
            return [_KIND_OF["~"]], [operand]
        case ast.Call(ast.Attribute(operand, "any" | "all" as name), [], []):
            return [_KIND_OF[name]], [operand]
        case ast.Call(ast.Name("Mux"), [_, _, _] as operands, []):
            return ["arms swapped"], operands
        case ast.Call(ast.Attribute(_, name), [operand], []) if name in _AROUND_ARGUMENT:
            return _AROUND_ARGUMENT[name], [operand]
    return [], []


class _Rewriter(ast.NodeTransformer):
    """Finds the sites of a file. Those in ``numbers`` become calls of ``function``."""

    def __init__(self, file: str, numbers: dict[Site, int], function: str) -> None:
        self.sites: list[Site] = []
        self._file, self._numbers, self._function = file, numbers, function
        self._seen: Counter[tuple[str, str]] = Counter()

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _CHECKS:
            return node
        text = ast.unparse(node) if _operands(node)[0] else ""
        node = self.generic_visit(node)
        for kind in _operands(node)[0]:
            site = Site(self._file, getattr(node, "lineno", 0), text, kind, self._seen[text, kind])
            self._seen[text, kind] += 1
            self.sites.append(site)
            if site in self._numbers:
                head: list[ast.expr] = [ast.Constant(self._numbers[site]), ast.Constant(kind)]
                call = ast.Call(ast.Name(self._function), head + _operands(node)[1], [])
                if isinstance(node, ast.Call) and any(kind in k for k in _AROUND_ARGUMENT.values()):
                    node.args = [call]
                else:
                    node = call
        return node


def _rewritten(
    root: Path, numbers: dict[Site, int], function: str
) -> Iterator[tuple[str, str, list[Site]]]:
    for path in sorted((root / "hw").rglob("*.py")):
        rewriter = _Rewriter(file := path.relative_to(root).as_posix(), numbers, f"_{function}")
        text = ast.unparse(rewriter.visit(ast.parse(path.read_text("utf-8"))))
        if any(site in numbers for site in rewriter.sites):
            text = f"from warploom.hw._switch import {function} as _{function}\n{text}"
        yield file, text, rewriter.sites


def write_copy(root: Path, copy: Path, sites: list[Site], function: str = "mutate") -> None:
    """Copy the checkout, with the sites numbered from 1. Python run in it takes it for warploom."""
    shutil.rmtree(copy, ignore_errors=True)
    for folder in _COPIED:
        shutil.copytree(root / folder, copy / folder, symlinks=True)
    shutil.copy(root / "pyproject.toml", copy)
    shutil.copy(switch.__file__, copy / "hw" / "_switch.py")
    with (copy / "warploom" / "verilog" / "design.py").open("a") as file:
        file.write(_WIRING)
    for name, text, _ in _rewritten(root, {site: n for n, site in enumerate(sites, 1)}, function):
        (copy / name).write_text(text, "utf-8")


def live_sites(root: Path, copy: Path) -> list[Site]:
    """Every site that makes logic in ``tiny`` or ``default``."""
    sites = [site for _, _, found in _rewritten(root, {}, "probe") for site in found]
    sites = [site for site in sites if site.file not in _FILES_OF_CHECKS]
    write_copy(root, copy, sites, "probe")
    done = subprocess.run([sys.executable, "-c", _PROBE], cwd=copy, capture_output=True, text=True)
    if done.returncode:
        raise SimulatorError(f"cannot elaborate the copy of hw/: {done.stderr.splitlines()[-1]}")
    return [sites[number - 1] for number in json.loads(done.stdout)]


def draw(sites: list[Site], count: int, seed: int | str) -> list[Site]:
    """Some at random."""
    return sorted(sites, key=lambda site: digest(seed, site.name))[:count]
