"""The quick slices. The other parts' are made of tests that the suite has anyway."""

import json
from pathlib import Path

import pytest

from warploom.arch.config import PRESETS
from warploom.arch.errors import InputError
from warploom.bench.record import Record
from warploom.tb.signoff import mutations, performance, power
from warploom.tb.signoff.mutations.sites import Site, draw
from warploom.tb.signoff.mutations.trial import ladder
from warploom.tb.signoff.part import Findings, Run
from warploom.tb.signoff.power import model
from warploom.tb.signoff.power.activity import Activity

RECORDS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.parametrize("part", ["lockstep", "mutations", "stability", "performance", "soc"])
def test_the_slice_passes(warploom, part):
    status, out, err = warploom(f"signoff --quick {part}")
    assert status == 0, out + err


def test_only_a_margin_that_is_broken_fails_the_slice_of_power(tmp_path, monkeypatch):
    monkeypatch.setattr(model, "HEAT_SINK", model.Cooling(1000))
    (problem,) = power.check(Run(folder=tmp_path, quick=True)).problems
    assert problem.startswith("the die, with a heat sink")


@pytest.mark.parametrize(
    ("work", "share", "missed"), [(64, 0.5, 0), (68, 0.3, 1), (60, 0.3, 1), (64, 0.6, 1)]
)
def test_a_throttle_that_is_loose_tight_or_useless_fails(work, share, missed):
    held, findings = Activity({}, {"issued": work / 256, "array_cycles": work / 256}), Findings()
    power.judge_throttle(findings, PRESETS["default"], held, share)
    assert len(findings.problems) == missed


def test_the_die_settles_where_its_heat_is_lost():
    cooling, config = model.Cooling(10), PRESETS["default"]
    assert model.ram_bits(config) == 8 * 1024 * (2 * (256 + 128 + 64 + 16 + 32) + 256)
    leakage = model.ram_bits(config) * 0.2079 * 707.6e-9 + 0.2
    assert cooling.most_watts(config) == pytest.approx(50 / 10.246 - leakage, abs=0.001)
    assert cooling.celsius(config, cooling.most_watts(config)) == pytest.approx(95, abs=0.01)
    assert cooling.celsius(config, 20) == float("inf")


def test_a_new_test_leads_to_other_mutants(tmp_path, monkeypatch):
    for folder in ("tests", "examples/soc"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setattr("warploom.tb.signoff.result.ROOT", tmp_path)
    sites = [Site("hw/gpu.py", 1, f"a & b{n}", "& as |", 0) for n in range(1000)]
    first, again = (draw(sites, 20, mutations.fresh_seed(1)) for _ in range(2))
    (tmp_path / "tests" / "test_survivor.py").write_text("")
    assert first == again
    assert len(set(first) & set(draw(sites, 20, mutations.fresh_seed(1)))) < 10


def test_a_slower_or_stale_record_fails(tmp_path):
    fields = json.loads((RECORDS / "small.json").read_text())
    for result in fields["results"].values():
        result["cycles"] += result["cycles"] // 20
    (path := tmp_path / "slower.json").write_text(json.dumps(fields))
    stale, slower = performance.check(Run(folder=tmp_path, quick=True, bench_record=path)).problems
    assert "not a fresh record" in stale
    assert "slower than the last record" in slower


def test_a_point_that_the_last_record_lacks_fails(tmp_path):
    fields = json.loads((RECORDS / "small.json").read_text())
    fields["results"]["sum 1"] = next(iter(fields["results"].values()))
    (path := tmp_path / "longer.json").write_text(json.dumps(fields))
    (problem,) = performance.check(Run(folder=tmp_path, quick=True, bench_record=path)).problems
    assert problem.startswith("points that the last record lacks: 1")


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
