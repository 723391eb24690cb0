"""All the proofs, and attempting one."""

from pathlib import Path
from typing import NamedTuple

from warploom.tb.formal import dram, streams, warps
from warploom.tb.formal.proof import Monitor, Proof
from warploom.tb.formal.solver import Solver

PROOFS = [*streams.PROOFS, *warps.PROOFS, *dram.PROOFS]


class Outcome(NamedTuple):
    """What became of one proof."""

    claims: int
    proved: bool
    covers: int
    reached: int
    missed_bugs: list[str]
    folder: Path


def attempt(proof: Proof) -> Outcome:
    """Prove the claims, reach the covers, and see each planted bug refute its claim."""
    monitor = Monitor(proof.describe)
    solver = Solver(monitor, proof.depth)
    claims, covers = monitor.statements("claim"), monitor.statements("cover")
    reached, missed = solver.reached(covers), []
    proved = (
        all(map(solver.always, proof.groups(claims)))
        and all(solver.always([f"claim_{c}"], thorough=True) for c in proof.thorough)
        and all(solver.for_cycles(f"claim_{c}", n) for c, n in proof.bounded)
    )
    for bug in proof.bugs:
        with bug.planted():
            broken = Solver(Monitor(proof.describe), proof.depth)
        if not broken.refuted(f"claim_{bug.claim}"):
            missed.append(str(bug))
    return Outcome(len(claims), proved, len(covers), reached, missed, solver.folder)
