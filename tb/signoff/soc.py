"""``examples/soc``: a VexRiscv launches a GEMM, over a bus that it shares with the GPU.

The assertions of both AXI ports are switched on. The quick slice only generates the SoC and
compiles the firmware.
"""

import re
import sys
from importlib import metadata

from warploom.external import processes
from warploom.tb.signoff.part import Findings, Run, checkout


def check(run: Run) -> Findings:
    """The quick slice generates the SoC and compiles its firmware, but does not simulate them."""
    findings = Findings(tools={name: metadata.version(name) for name in ("litex", "litedram")})
    command = [sys.executable, checkout() / "examples" / "soc" / "soc.py", "--out", "soc"]
    run.progress("building and running the SoC")
    status, log = processes.logged([*command, *["--no-run"] * run.quick], run.folder, "soc.log")
    verdict = re.search("^(PASS|FAIL).*", log, re.M)
    if status:
        cause = verdict[0] if verdict else log.strip().rpartition("\n")[2]
        findings.failures.append(f"{cause}; see {run.folder / 'soc.log'}")
    elif run.quick:
        findings.figure("bytes of firmware", (run.folder / "soc" / "firmware.elf").stat().st_size)
    else:
        said = verdict[0] if verdict else "nothing"
        findings.figure("the firmware's verdict", said, "PASS", met=said.startswith("PASS"))
    return findings
