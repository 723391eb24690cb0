"""Stored files of version 1 still load and run, and the public interface is all there.

``tests/golden`` has a kernel binary with its trace and counters, a capture and a benchmark record.
They must give the same bits on every later version, and a newer version of each is refused. Only
their cycle counts may be renewed. ``interface.txt`` there pins the public names, the order and
defaults of their parameters, the flags and the make targets. One may be added, but none changed.
"""

from warploom.tb.signoff.part import Findings, Run, run_counting


def check(run: Run) -> Findings:
    """These tests are quick, so the slice is all of them."""
    findings = Findings()
    files = run_counting(run, ["tests/test_stability.py"], findings)
    findings.figure("tests of the golden files that pass", files["tests"])
    names = run_counting(run, ["tests/test_interface.py"], findings)
    findings.figure("pinned names, parameters and flags", names["promises"])
    return findings
