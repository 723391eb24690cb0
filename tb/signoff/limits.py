"""What is too large is refused in little memory, and what breaks gives an error or heals.

- A killed simulator gives an error that names the signal, and the next device works.
- A full disk gives an error that names the file or the cache, and an earlier file is kept.
- A killed build is made again, and rival builds make one for both.
- A damaged kernel, host program, library or simulator in the cache fails its checksum, and is made
  again.
"""

import re

from warploom.arch.config import PRESETS
from warploom.files import arrays, documents, patterns, text
from warploom.runtime.launch import MAX_GRID
from warploom.tb.signoff.part import Findings, Run, run_counting
from warploom.tools.captures.file import LARGEST_BYTES

_HEALING = ["tests/test_healing.py", "tests/sim/test_build_cache.py"]


def _limits() -> list[list[str]]:
    stacks = PRESETS["default"].total_stack_bytes >> 20
    document = f"{documents.MAX_DOCUMENT_BYTES >> 20} MiB"
    return [
        ["grid", " x ".join(f"{side:,}" for side in MAX_GRID) + " blocks"],
        [
            "allocation",
            f"`dram_bytes`, less the stacks ({stacks} MiB on `default`) and under 128 KiB",
        ],
        [
            "Life pattern",
            f"{patterns.MAX_CELLS:,} cells, in {patterns.MAX_FILE_BYTES >> 20} MiB"
            f" and {patterns.MAX_LINES:,} lines of text",
        ],
        ["`.npy` file", f"{arrays.MAX_NUMBERS:,} numbers"],
        ["source file, debugger script", f"{text.MAX_TEXT_BYTES >> 20} MiB"],
        ["capture", f"{LARGEST_BYTES >> 30} GiB unpacked, of which {document} of steps"],
        ["benchmark record, profile", document],
    ]


def check(run: Run) -> Findings:
    """The slice is all of it."""
    findings = Findings()
    counts = run_counting(run, ["tests/test_limits.py"], findings)
    megabytes = [int(n) for name in counts for n in re.findall(r"in (\d+) MB", name)]
    findings.figure("inputs beyond a limit that are refused", counts["refusals"])
    findings.figure("the most memory that such a process took", f"{max(megabytes, default=0)} MB")
    findings.figure(
        "tests of failure and healing that pass", run_counting(run, _HEALING, findings)["tests"]
    )
    findings.table("largest", ["the largest", "is"], _limits())
    return findings
