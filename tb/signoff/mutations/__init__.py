"""Tests that can fail: mutations of the hardware, drawn afresh, and which test catches each.

A mutant changes one expression of ``hw/``: an operator for its neighbour, a ``~`` left out, the
arms of a ``Mux`` swapped, an ``If`` always or never taken, or an assignment stuck at 0 (at 1, if it
is 0). They are drawn from all such places that make logic in ``tiny`` or ``default``. A mutant
meets random programs, tests of the chip, its block's test and recorded cycle counts, until one
fails or hangs. Each of those must pass with no mutation on, before the mutants and after them.

The draw depends on the hash of all sources and tests. So a test that is written for a survivor
leads to other mutants, and no score comes from tests that were written for its own sample.
"""

import tomllib
from collections import Counter
from contextlib import closing
from pathlib import Path

from warploom.arch.hashing import digest
from warploom.tb.signoff.mutations.sites import Site, draw, live_sites, write_copy
from warploom.tb.signoff.mutations.trial import HUNG, Trial, block_tests, ladder
from warploom.tb.signoff.part import Findings, Run, checkout
from warploom.tb.signoff.result import checked_hash

MUTANTS, SHARE = 200, 0.95

#: The slice has few mutants of one block, drawn by the seed alone, and only that block's test.
_QUICK_MUTANTS, _QUICK_SHARE, _QUICK_FILE = 4, 0.5, "hw/parts/queue.py"
_EXPLANATIONS = Path("benchmarks/signoff/survivors.toml")
_LONGEST_TEXT = 70


def _shown(site: Site) -> list[str]:
    text = site.text if len(site.text) <= _LONGEST_TEXT else site.text[:_LONGEST_TEXT] + "..."
    return [f"`{site.file.removeprefix('hw/')}`", f"`{text}`", site.kind]


def fresh_seed(seed: int) -> str:
    """It changes with every edit of the sources or the tests."""
    return digest(seed, checked_hash(with_tests=True))


def check(run: Run) -> Findings:
    """A mutant that no test catches counts against the share, whether it is explained or not."""
    root, copy = checkout(), run.folder / "copy"
    run.progress("finding the places to mutate")
    sites = [s for s in live_sites(root, copy) if s.file == _QUICK_FILE or not run.quick]
    count, seed = (_QUICK_MUTANTS, run.seed) if run.quick else (MUTANTS, fresh_seed(run.seed))
    mutants = draw(sites, count, seed)
    write_copy(root, copy, mutants)
    kept = run.folder / "verdicts.json"
    with closing(Trial(copy, mutants, kept, run.progress)) as trial:
        catchers = trial.catchers(
            {s: block_tests(root, s)[:1] if run.quick else ladder(root, s) for s in mutants}
        )

    findings, survivors = Findings(), [site for site in mutants if site not in catchers]
    caught, share = len(mutants) - len(survivors), _QUICK_SHARE if run.quick else SHARE
    findings.figure("places that can be mutated", len(sites))
    findings.figure("mutants", f"{len(mutants)}, in {len({site.file for site in mutants})} files")
    met = caught >= share * len(mutants)
    name = "caught" if run.quick else "caught, of a fresh draw"
    findings.figure(name, f"{caught} ({caught / len(mutants):.1%})", f"{share:.0%}", met=met)
    findings.figure("of those, by a hang", sum(how == HUNG for _, how in catchers.values()))
    why = tomllib.loads((root / _EXPLANATIONS).read_text("utf-8"))
    rows = [[site.name, *_shown(site), why.get(site.name, "")] for site in survivors]
    header = ["name", "file", "expression", "mutation"]
    findings.table("survivors", [*header, "why no test fails, if that is known"], rows)
    firsts = Counter(test for test, _ in catchers.values()).most_common()
    findings.table("catchers", ["first test to fail", ">mutants"], firsts)
    rows = [[site.name, *_shown(site), " ".join(catchers.get(site, ["none"]))] for site in mutants]
    findings.table("mutants", [*header, "caught by"], rows)
    return findings
