"""Benchmarks: every rung is right, cycles stay as recorded, and records compare as they should."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import warploom as wl
from warploom.bench import baselines, plots, suites
from warploom.bench.cases import CASES, LADDERS
from warploom.bench.measure import measure
from warploom.bench.record import Record

RECORDS = Path(__file__).parents[1] / "benchmarks"
RENEW = "if that is meant: warploom bench small --out benchmarks/small.json"


@pytest.mark.parametrize("point", suites.SUITES["small"], ids=lambda point: point.case)
def test_small_cases_take_their_recorded_cycles(rtl, point):
    recorded, result = Record.load(RECORDS / "small.json").results[point.key], measure(rtl, point)
    assert (result.cycles, result.launches) == (recorded.cycles, recorded.launches), RENEW


@pytest.mark.parametrize("name", ["baseline_attention", "baseline_life"])
def test_baselines_give_the_answer(emu, name):
    assert measure(emu, suites.Point(name, CASES[name].family.small)).cycles > 0


def test_a_wrong_answer_is_no_result(emu, monkeypatch):
    monkeypatch.setitem(CASES, "add", replace(CASES["add"], solve=lambda a, b: wl.ops.add(a, a)))
    with pytest.raises(wl.Error, match="add 100 gave a wrong answer"):
        measure(emu, suites.Point("add", (100,)))


def test_an_absent_baseline_is_skipped_with_its_reason(warploom, monkeypatch):
    monkeypatch.setenv(baselines.VARIABLE, "nowhere")
    status, out, err = warploom("bench baseline_life life/bytes --size 8x8x1 --config tiny")
    assert status == 0
    assert "life/bytes 8x8x1" in out
    assert "skipped baseline_life 8x8x1: life_naive.cu is not in" in err


def test_compare_flags_a_regression_and_minds_the_toolchain(warploom):
    assert warploom("bench add --size 999 --config tiny --out new.json")[0] == 0
    record = json.loads(Path("new.json").read_text())
    (result,) = record["results"].values()
    assert (record["config"]["lanes"], result["launches"][0]["kernel"]) == (8, "add")
    assert warploom("bench add --size 999 --config tiny --compare new.json --tolerance 0")[0] == 0

    result["cycles"] -= 100
    Path("old.json").write_text(json.dumps(record), "utf-8-sig")
    status, out, _ = warploom("bench --load new.json --compare old.json")
    assert (status, "REGRESSION" in out) == (1, True)
    assert warploom("bench --load old.json --compare new.json")[0] == 0

    record["tools"]["ziglang"] = "0.1"
    Path("old.json").write_text(json.dumps(record))
    status, out, err = warploom("bench --load old.json --compare new.json")
    assert (status, out, "ziglang" in err) == (1, "", True)
    assert warploom("bench --load old.json --compare new.json --any-toolchain")[0] == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "format version 2"),
        ({"format": "other"}, "is not a warploom benchmark record"),
        ({"results": {"x": {"cycles": "many"}}}, "damaged at results.x.cycles"),
    ],
)
def test_a_bad_record_is_refused(tmp_path, change, cause):
    fields = json.loads((RECORDS / "small.json").read_text()) | change
    (path := tmp_path / "bad.json").write_text(json.dumps(fields))
    with pytest.raises(wl.InputError, match=cause):
        Record.load(path)


def test_the_roofline_shows_every_rung():
    from matplotlib.figure import Figure

    plots._roofline(figure := Figure(), Record.load(RECORDS / "default.json"))
    for axes in figure.axes:
        points, _ = axes.get_legend_handles_labels()
        assert len({point.get_marker() for point in points}) == len(LADDERS[axes.get_title()])


def test_the_plots_are_drawn(tmp_path):
    from PIL import Image

    for path in plots.write_plots(Record.load(RECORDS / "default.json"), tmp_path):
        with Image.open(path) as image:
            assert (np.asarray(image.convert("RGB")) == (0xE6, 0x91, 0x38)).all(axis=2).any()
