"""The docs say what the code says, and point at what exists."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from warploom.cli.reference_tables import renewed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAB_PAGES = sorted((ROOT / "labs").rglob("README.md"))


@pytest.mark.parametrize("page", PAGES + LAB_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert renewed(text) == text, "run: python -m warploom.cli.reference_tables docs/*.md"
    prose = re.sub(r"(?s)```.*?```", "", text)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_readme_example_runs(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    exec(example, {})
    assert capsys.readouterr().out.startswith("[0. 2. 4. 6.]")


@pytest.mark.parametrize("name", ["testbenches.md", "test-plan.md"])
def test_the_example_of_a_testbench_runs(tmp_path, name):
    page = (ROOT / "docs" / name).read_text("utf-8")
    (tmp_path / "test_sum.py").write_text(re.findall(r"(?s)```python\n(.*?)```", page)[0])
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, check=True)
