"""The quick slices of the proofs, Icarus and synthesis; and that each of them can fail."""

from dataclasses import replace

import pytest

from warploom.tb.formal import suite
from warploom.tb.formal.proof import Monitor
from warploom.tb.signoff import formal, icarus, synthesis
from warploom.tb.signoff.part import Run
from warploom.verilog.bench import Script
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style

PROOFS = {proof.name: proof for proof in suite.PROOFS}


@pytest.mark.parametrize("part", [formal, synthesis])
def test_the_quick_slice_passes(part, tmp_path):
    (folder := tmp_path / "a folder").mkdir()
    assert part.check(Run(folder=folder, quick=True)).problems == []


def test_only_the_fault_of_a_bug_refutes_a_claim_and_not_its_planting():
    real = PROOFS["turns5"].bugs[0]
    harmless = replace(real, does="is wired as it was", fault=lambda outside, inside: None)
    outcome = suite.attempt(replace(PROOFS["turns5"], bugs=(real, harmless)))
    assert outcome.missed_bugs == [str(harmless)]


@pytest.mark.parametrize("name", ["ports", "in_turn8", "hazards1", "window4"])
def test_the_bugs_outside_the_quick_slice_fit_their_blocks(name):
    def verilog():
        return convert(Monitor(PROOFS[name].describe), style=Style.EXPORT).modules

    sound = verilog()
    assert verilog() == sound
    for bug in PROOFS[name].bugs:
        with bug.planted():
            assert verilog() != sound


def test_every_proof_has_a_bug_to_find():
    assert [name for name, proof in PROOFS.items() if not proof.bugs] == []


def test_an_empty_proof_is_found_out():
    def with_no_input(monitor: Monitor):
        PROOFS["queue5"].describe(monitor)
        monitor.assume("nothing_is_put", ~monitor.m.submodules.block.put.valid)

    outcome = suite.attempt(replace(PROOFS["queue5"], describe=with_no_input))
    assert (outcome.proved, outcome.reached, len(outcome.missed_bugs)) == (True, 0, 2)


def test_icarus_agrees_and_would_notice(tmp_path):
    assert icarus.check(Run(folder=tmp_path, quick=True)).problems == []
    script = Script()
    script.add("read", 0, 1)
    assert icarus.replay(tmp_path, "wrong", script).startswith("FAIL: register 000")
    spoiler = "module spoiler; initial #20 force bench.chip.irq = 1'bx; endmodule\n"
    icarus.build(tmp_path, icarus.no_unknowns(tmp_path) + spoiler)
    assert icarus.replay(tmp_path, "unknown", script) == "FAIL: irq is unknown"
