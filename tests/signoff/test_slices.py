"""The quick slices. The other parts' are made of tests that the suite has anyway."""

import json
from pathlib import Path

import pytest

from warploom.arch.config import PRESETS
from warploom.arch.errors import InputError
from warploom.bench.record import Record
from warploom.tb.signoff import performance, power
from warploom.tb.signoff.mutations.sites import Site
from warploom.tb.signoff.mutations.trial import ladder
from warploom.tb.signoff.part import Run
from warploom.tb.signoff.power import model

RECORDS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.parametrize("part", ["lockstep", "mutations", "stability", "performance", "soc"])
def test_the_slice_passes(warploom, part):
    status, out, err = warploom(f"signoff --quick {part}")
    assert status == 0, out + err


def test_only_a_margin_that_is_broken_fails_the_slice_of_power(tmp_path, monkeypatch):
    monkeypatch.setattr(model, "HEAT_SINK", model.Cooling(1000, 1))
    (problem,) = power.check(Run(folder=tmp_path, quick=True)).problems
    assert problem.startswith("the die, with a heat sink")


def test_the_die_settles_where_its_heat_is_lost():
    cooling = model.Cooling(10, 1)
    assert cooling.celsius(cooling.most_watts()) == pytest.approx(95, abs=0.01)
    assert cooling.most_watts() == pytest.approx(50 / 10.246 - 0.2, abs=0.001)
    assert cooling.seconds_to_margin(1000) == pytest.approx(0.05, rel=0.02)
    assert (cooling.seconds_to_margin(1), cooling.celsius(20)) == (float("inf"),) * 2


def test_a_slower_or_stale_record_fails(tmp_path):
    fields = json.loads((RECORDS / "small.json").read_text())
    for result in fields["results"].values():
        result["cycles"] += result["cycles"] // 20
    (path := tmp_path / "slower.json").write_text(json.dumps(fields))
    stale, slower = performance.check(Run(folder=tmp_path, quick=True, bench_record=path)).problems
    assert "not a fresh record" in stale
    assert "slower than the last record" in slower


def test_the_last_record_is_not_held_against_itself(tmp_path):
    with pytest.raises(InputError, match="against itself"):
        performance.check(Run(folder=tmp_path, bench_record=RECORDS / "default.json"))


def test_every_file_of_the_hardware_has_a_whole_ladder_of_tests():
    root = RECORDS.parent
    files = [path.relative_to(root).as_posix() for path in root.glob("hw/**/*.py")]
    assert len({len(ladder(root, Site(file, 1, "a & b", "& as |", 0))) for file in files}) == 1


def test_a_gap_is_put_down_to_the_right_unit():
    results = Record.load(RECORDS / "default.json").results
    for key, unit in [
        ("matmul_fp16 256x256x256", "array"),
        ("gemm/naive 256x256x256", "lanes"),
        ("sum 1048576", "DRAM"),
    ]:
        name, other, idle, _ = performance.gap(results[key], PRESETS["default"])
        assert (name, results[key].share + other + idle) == (unit, pytest.approx(1))
