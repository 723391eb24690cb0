"""Stored files of version 1 still load and run, and the public interface is all there."""

from warploom.tb.signoff.part import Findings, Run, run_counting


def check(run: Run) -> Findings:
    """These tests are quick, so the slice is all of them."""
    findings = Findings()
    files = run_counting(run, ["tests/test_stability.py"], findings)
    findings.figure("tests of the golden files that pass", files["tests"])
    names = run_counting(run, ["tests/test_interface.py"], findings)
    findings.figure("pinned names, parameters and flags", names["promises"])
    return findings
