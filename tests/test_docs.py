"""The docs say what the code says, and point at what exists."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from warploom.arch.isa import INSTRUCTIONS
from warploom.cli.reference_tables import PAGES, main, renewed

ROOT = Path(__file__).parents[1]
LAB_PAGES = sorted((ROOT / "labs").rglob("README.md"))


def headings(page):
    """As GitHub spells them in a link."""
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES + LAB_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert renewed(text) == text, "run: python -m warploom.cli.reference_tables"
    prose = re.sub(r"(?s)```.*?```", "", text)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", prose):
        assert heading in headings(page.parent / (file or page.name)), f"{file}#{heading}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    pages = [page.name for page in ROOT.glob("docs/*.md")]
    assert [name for name in pages if f"docs/{name}" not in readme] == []


def test_the_tables_that_no_page_shows_are_printed(monkeypatch, capsys):
    page = (ROOT / "docs" / "isa.md").read_text("utf-8")
    (names,) = re.findall(r"python -m warploom.cli.reference_tables (.*)", page)
    monkeypatch.setattr(sys, "argv", ["", *names.split()])
    main()
    printed = re.findall(r"`([\w.]+)", capsys.readouterr().out)
    assert {row.name for row in INSTRUCTIONS} <= set(printed)

    monkeypatch.setattr(sys, "argv", ["", "instructions"])
    with pytest.raises(SystemExit, match="neither a file nor one of the tables"):
        main()


def test_sim_ends_with_the_readmes_table(warploom):
    (table,) = re.findall(r"```\n(workload .*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    status, out, _ = warploom("sim")
    printed = [line.rstrip() for line in out.splitlines() if line.strip("─")]
    assert (status, printed[-table.count("\n") :]) == (0, table.splitlines())


def test_the_readme_example_runs(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    exec(example, {})
    assert capsys.readouterr().out.startswith("[0. 2. 4. 6.]")


@pytest.mark.parametrize("runner", ["simulate_gpu", "simulate"])
def test_the_example_of_a_testbench_runs(tmp_path, runner):
    page = (ROOT / "docs" / "simulation.md").read_text("utf-8")
    (example,) = [x for x in re.findall(r"(?s)```python\n(.*?)```", page) if f" {runner}(" in x]
    (tmp_path / "test_sum.py").write_text(example)
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, check=True)
