"""``warploom signoff``: separate runs make one report, which fails when any part does."""

import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from warploom.arch.errors import SimulatorError
from warploom.tb.signoff import runner
from warploom.tb.signoff.part import Findings, Run, run_pytest


@pytest.fixture
def parts(monkeypatch):
    """Puts stand-ins in the place of all parts. ``checks`` may replace one; ``ran`` lists runs."""
    state = SimpleNamespace(ran=[], checks={})

    def stand_in(name):
        def check(run):
            state.ran.append(name)
            findings = Findings(tools={"judge": "4.2"})
            findings.figure("cases", 1000 * run.seed, "some")
            state.checks.get(name, lambda _: None)(findings)
            return findings

        return SimpleNamespace(check=check)

    for name in runner.PARTS:
        monkeypatch.setitem(sys.modules, f"warploom.tb.signoff.{name}", stand_in(name))
    monkeypatch.setattr(runner, "checked_hash", cache(runner.checked_hash))
    return state


def test_separate_runs_make_one_report(warploom, parts):
    assert warploom("signoff power --seed 3")[0] == 0
    status, out, _ = warploom("signoff --report")
    assert (status, out.count("MISSING")) == (1, len(runner.PARTS) - 1)
    assert warploom("signoff --seed 3")[0] == 0
    assert sorted(parts.ran) == sorted(runner.PARTS)
    report = Path("build/signoff/report.md").read_text()
    assert "| `power` | PASS | 3 |" in report
    assert all(text in report for text in ["| cases | 3,000 | some |", "judge 4.2", "verilator 5"])


def crash(_findings):
    raise SimulatorError("it <b>broke</b> | twice")


@pytest.mark.parametrize(
    ("check", "shown"),
    [
        (lambda found: found.figure("share", "94%", "95%", met=False), "95% (missed)"),
        (lambda found: found.failures.append("lane 3 differs"), "lane 3 differs"),
        (lambda found: found.figures.clear(), "| `judges` | FAIL"),
        (lambda _: {}["key"], "crashed with KeyError('key')"),
        (crash, r"it \<b>broke\</b> \| twice"),
    ],
)
def test_one_failing_part_fails_all_but_stops_no_other(warploom, parts, check, shown):
    parts.checks["judges"] = check
    status, out, _ = warploom("signoff")
    assert (status, out.count("FAIL"), out.count("PASS")) == (1, 1, len(runner.PARTS) - 1)
    assert shown in Path("build/signoff/report.md").read_text()


def test_neither_a_slice_nor_a_result_of_other_sources_counts(warploom, parts):
    assert warploom("signoff --quick")[0] == 0
    assert "MISSING" in warploom("signoff power --report")[1]
    warploom("signoff power")
    kept = Path("build/signoff/power.json")
    kept.write_text(kept.read_text().replace('"sources": "', '"sources": "0'))
    status, out, _ = warploom("signoff power --report")
    assert (status, "STALE" in out) == (1, True)


@pytest.mark.parametrize("damage", [lambda text: text[:50], lambda t: t.replace("power", "fpga")])
def test_a_damaged_result_is_named_and_made_anew(warploom, parts, damage):
    warploom("signoff power")
    kept = Path("build/signoff/power.json")
    kept.write_text(damage(kept.read_text()))
    status, out, err = warploom("signoff power --report")
    assert (status, "DAMAGED" in out, str(kept) in err) == (1, True, True)
    assert warploom("signoff")[0] == 0


def test_a_record_that_cannot_be_read_is_refused_before_any_part_runs(warploom, parts):
    status, _, err = warploom("signoff --bench-record none.json")
    assert (status, parts.ran, "none.json" in err) == (1, [], True)


def test_an_unknown_part_is_refused_before_any_runs(warploom, parts):
    status, _, err = warploom("signoff power heat")
    assert (status, parts.ran) == (1, [])
    assert "there is no part 'heat'" in err


def test_a_test_that_fails_or_is_skipped_is_a_failure(tmp_path):
    (file := tmp_path / "test_three.py").write_text(
        "import pytest\n"
        "def test_good(): pass\n"
        "def test_bad(): raise ValueError('wrong')\n"
        "def test_left_out(): pytest.skip('no tool')\n"
    )
    passed, failures = run_pytest(Run(folder=tmp_path), [str(file)])
    assert [name.split("::")[1] for name in passed] == ["test_good"]
    assert [text.split("::")[1] for text in failures] == [
        "test_bad: failure: ValueError: wrong",
        "test_left_out: skipped: no tool",
    ]
