"""The tables of the manual that come from the code, and from the records in ``benchmarks/``.

A page marks a table with ``<!-- table: NAME -->`` and ``<!-- end -->``. To renew them all, run
``python -m warploom.cli.reference_tables``. With arguments it renews the pages that they name, and
prints the tables that they name, among them some that are too long for any page.
"""

import re
import sys
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path

from warploom.arch import isa
from warploom.arch.config import KIB, PRESETS, DramTiming
from warploom.arch.counters import COUNTERS
from warploom.arch.operations import Unit
from warploom.arch.registers import Register
from warploom.bench import tables, tuning_study
from warploom.bench.record import Record
from warploom.files.markdown import markdown_table
from warploom.tb.plan import PLAN
from warploom.tb.signoff.report import Report

_ROOT = Path(__file__).parents[2]
_RECORD = _ROOT / "benchmarks" / "default.json"
_SIGNOFF = _RECORD.with_name("signoff")
_STUDY = _ROOT / "docs" / "tuning.json"
PAGES = [_ROOT / "README.md", *sorted(_ROOT.glob("docs/*.md")), _RECORD.with_name("README.md")]
_MARKED = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _code(names: Iterable[str]) -> str:
    return " ".join(f"`{name}`" for name in names)


def _standard() -> str:
    plain = [row for row in isa.INSTRUCTIONS if not row.doc]
    rows = [(u.name.lower(), _code(row.name for row in plain if row.unit is u)) for u in Unit]
    return markdown_table(["unit", "instructions"], [row for row in rows if row[1]])


def _custom() -> str:
    rows = [
        (
            _code([f"{row.name} {row.operands}".strip()]),
            f"`{row.match:08x}`",
            f"`{row.mask:08x}`",
            row.doc,
        )
        for row in isa.INSTRUCTIONS
        if row.doc
    ]
    key = (
        "`xd` and `fs1` name a field and its registers. `fd*4` is four consecutive registers.\n"
        "A word is the instruction if `word & mask == match`.\n\n"
    )
    return key + markdown_table(["instruction", "match", "mask", "meaning"], rows)


def _numbered(members: Iterable[isa.Csr | Register], step: int) -> str:
    groups = [list(group) for _, group in groupby(members, lambda member: member // step)]
    rows = [(f"`{group[0]:#05x}`", _code(m.name.lower() for m in group)) for group in groups]
    return markdown_table(["from", "in order"], rows)


def _presets() -> str:
    def show(name: str, value: object) -> object:
        if isinstance(value, int) and name.endswith("_bytes") and value >= KIB:
            return f"{value // KIB**2} MiB" if value >= KIB**2 else f"{value // KIB} KiB"
        return str(value).lower()

    columns = [vars(config) for config in PRESETS.values()]
    names = [name for name, value in columns[0].items() if not isinstance(value, DramTiming)]
    rows = [(f"`{name}`", *(show(name, column[name]) for column in columns)) for name in names]
    return markdown_table(["field", *(f"`{name}`" for name in PRESETS)], rows)


def _test_plan() -> str:
    return "".join(
        f"- [{group.title}](../{test}): {_code(group.cases)}\n" for test, group in PLAN.items()
    )


def _headlines() -> str:
    titles, rows = tables.headlines(Record.load(_RECORD))
    report = Report.load(_SIGNOFF)
    for title, part in [
        ("random warp instructions on which RTL and emulator agree", "lockstep"),
        ("clock of a folded GPU on an ECP5-85F", "fpga"),
    ]:
        rows += [[title, figure.value] for figure in report.main_figures(part)]
    return markdown_table(titles, rows)


def _measured(table: Callable[[Record], tables.Table]) -> Callable[[], str]:
    return lambda: markdown_table(*table(Record.load(_RECORD)))


TABLES: dict[str, Callable[[], str]] = {
    "standard_instructions": _standard,
    "custom_instructions": _custom,
    "csrs": lambda: _numbered(isa.Csr, 4),
    "registers": lambda: _numbered(Register, 0x20),
    "presets": _presets,
    "test_plan": _test_plan,
    "headlines": _headlines,
    "workloads": _measured(tables.headlines),
    "tuning": lambda: markdown_table(*tuning_study.table(tuning_study.load(_STUDY))),
    **{
        table.__name__: _measured(table)
        for table in [
            tables.goals,
            tables.ordinary,
            tables.ladders,
            tables.models,
            tables.scaling,
            tables.switches,
            tables.cycles_spent,
        ]
    },
    "counters": lambda: markdown_table(
        ["counter", "unit", "counts when"],
        [(f"`{c.name}`", c.unit, c.definition) for c in COUNTERS],
    ),
}


def _table(name: str) -> str:
    if name.startswith("signoff_"):
        return Report.load(_SIGNOFF).for_docs(name.removeprefix("signoff_"))
    return TABLES[name]()


def renewed(page: str) -> str:
    """The page with each marked table made anew."""
    return _MARKED.sub(lambda found: found[1] + _table(found[2]) + found[3], page)


def main() -> None:
    """Renew the pages and print the tables that the command line names, or renew every page."""
    for name in sys.argv[1:] or PAGES:
        if name in TABLES:
            print(_table(str(name)))
        elif (page := Path(name)).is_file():
            page.write_text(renewed(page.read_text("utf-8")), "utf-8")
        else:
            sys.exit(f"{name} is neither a file nor one of the tables {', '.join(TABLES)}")


if __name__ == "__main__":
    main()
