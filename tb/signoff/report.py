"""One report from the kept results of all parts, and the tables of it that the docs show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from warploom.arch.errors import InputError
from warploom.files.markdown import markdown_table
from warploom.tb.signoff.part import Figure
from warploom.tb.signoff.result import Result
from warploom.tb.signoff.runner import PARTS

Sources = dict[str, str] | None

#: The names of the figures that the manual quotes, as patterns. Other parts show only a verdict.
_MAIN_FIGURES = {
    "lockstep": "warp instructions that agree",
    "judges": "hard FP32 cases",
    "formal": "claims proved|planted bugs",
    "coverage": "lines of",
    "mutations": "caught, of a fresh draw",
    "synthesis": ".*: clock",
    "fpga": "clock",
    "power": "the worst case|leakage",
    "performance": "goals met",
}


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return markdown_table(header, [[_as_text(cell) for cell in row] for row in rows])


def _as_text(cell: str) -> str:
    """A cell may mark code with backticks. Nothing else in it is taken for markup."""
    pieces = " ".join(cell.split()).replace("|", "\\|").split("`")
    pieces[::2] = [re.sub(r"[<*\[]", r"\\\g<0>", piece) for piece in pieces[::2]]
    return "`".join(pieces)


@dataclass(frozen=True)
class Report:
    """The result of each part, or None. ``damaged`` says why a part's file could not be read."""

    results: dict[str, Result | None]
    damaged: dict[str, str]

    @staticmethod
    def load(folder: Path) -> "Report":
        """Put together what separate runs have kept in a folder."""
        report = Report(dict.fromkeys(PARTS), {})
        for name in PARTS:
            try:
                report.results[name] = Result.load(folder, name)
            except InputError as error:
                report.damaged[name] = str(error)
        return report

    def verdict(self, name: str, sources: Sources = None, *, quick: bool = False) -> str:
        """``PASS``, or why not. With ``sources``, a result from other ones does not count."""
        if (result := self.results[name]) is None:
            return "DAMAGED" if name in self.damaged else "MISSING"
        if sources and sources[name] != result.sources:
            return "STALE"
        if result.findings.problems:
            return "FAIL"
        return "ONLY QUICK" if result.quick and not quick else "PASS"

    def summary(self, sources: Sources = None, *, quick: bool = False) -> str:
        """A row for each part."""
        rows = [
            [f"`{name}`", self.verdict(name, sources, quick=quick)]
            + ([str(result.seed), f"`{result.sources}`"] if result else ["", ""])
            for name, result in self.results.items()
        ]
        return _table(["part", "verdict", ">seed", "sources"], rows)

    def tools(self) -> str:
        """Each tool, with every version of it that was used."""
        versions: dict[str, set[str]] = {}
        for result in filter(None, self.results.values()):
            for tool, version in result.findings.tools.items():
                versions.setdefault(tool, set()).add(version)
        return ", ".join(f"{t} {' and '.join(sorted(v))}" for t, v in versions.items()) + ".\n"

    def figures(self, name: str) -> str:
        """The figures of a part, and its failures."""
        if (result := self.results[name]) is None:
            return _as_text(self.damaged.get(name, "This part has not been run.")) + "\n"
        found = result.findings
        rows = [[f.name, f.value, f.target + " (missed)" * (not f.met)] for f in found.figures]
        rows += [["failure", text, "none"] for text in found.failures]
        return _table(["figure", "measured", "target"], rows)

    def main_figures(self, name: str) -> list[Figure]:
        """The figures of a part that the manual quotes."""
        if (result := self.results[name]) is None or name not in _MAIN_FIGURES:
            return []
        return [f for f in result.findings.figures if re.match(_MAIN_FIGURES[name], f.name)]

    def overview(self) -> str:
        """A row for each part, with its main figures."""
        rows = [
            [
                f"`{name}`",
                self.verdict(name),
                "; ".join(f"{f.name}: {f.value}" for f in self.main_figures(name)),
                f"`{result.sources}`" if result else "",
            ]
            for name, result in self.results.items()
        ]
        return _table(["part", "verdict", "main figures", "sources"], rows)

    def for_docs(self, key: str) -> str:
        """What ``<!-- table: signoff_KEY -->`` shows: overview, PART, or PART_TABLE."""
        if key == "overview":
            return self.overview()
        name, _, detail = key.partition("_")
        if not detail or (result := self.results[name]) is None:
            return self.figures(name)
        table = result.findings.tables[detail]
        return _table(table.header, table.rows)

    def markdown(self, sources: Sources, *, quick: bool) -> str:
        """The whole report."""
        title = "# Sign-off, the quick slice\n" if quick else "# Sign-off\n"
        parts = [title, self.summary(sources, quick=quick), f"Tools: {self.tools()}"]
        for name, result in self.results.items():
            parts += [f"## {PARTS[name]}\n", self.figures(name)]
            for detail, table in result.findings.tables.items() if result else []:
                parts += [f"### {detail.replace('_', ' ')}\n", _table(table.header, table.rows)]
        return "\n".join(parts)
