"""Ends a run of pytest with the functional coverage of its block tests, against the test plan."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pytest

from warploom.tb.lib import coverage
from warploom.tb.plan import PLAN

_PROPERTY = "functional coverage"


@pytest.fixture(autouse=True)
def attach_coverage(request: pytest.FixtureRequest) -> Iterator[None]:
    """Puts a test's hits into its report, which also comes back from a parallel worker."""
    coverage.measured.clear()
    yield
    request.node.user_properties += [(_PROPERTY, each) for each in coverage.measured]


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Lists the hits of each case; with ``-q`` it gives only the total."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for report in terminalreporter.getreports(""):  # Those of the fixtures.
        for name, value in report.user_properties:
            if name == _PROPERTY:
                title, hits = value
                groups[title].update(hits)
    if not groups:
        return
    terminalreporter.section(_PROPERTY)
    for title, hits in groups.items() if terminalreporter.verbosity >= 0 else []:
        terminalreporter.line(title)
        for case, count in hits.items():
            terminalreporter.line(f"{count:10,}  {case}", red=not count)
    planned = [(group.title, case) for group in PLAN.values() for case in group.cases]
    if hit := sum(groups[title][case] > 0 for title, case in planned):
        terminalreporter.line(f"These tests hit {hit} of the {len(planned)} cases in tb/plan.py.")
