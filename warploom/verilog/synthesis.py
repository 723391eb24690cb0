"""Yosys maps the exported Verilog to four-input gates, flip-flops and RAMs."""

import json
import re
from pathlib import Path

from warploom.external.toolchain import Progress, quiet
from warploom.verilog.gates import Netlist
from warploom.verilog.yosys import run_yosys

_SCRIPT = """\
hierarchy -check -top top
proc
opt_expr
opt_clean
check
opt_dff
wreduce
alumacc
opt_clean
memory_dff
memory_collect
techmap
abc -lut 4 -script +strash;&get,-n;&b;&if,-K,4;&put
opt_clean -purge
setattr -unset src
write_json netlist.json
"""
_FAULTS = {
    "undriven nets": "is used but has no driver",
    "nets with two drivers": "multiple conflicting drivers",
}


def synthesise(
    verilog: str, folder: Path, progress: Progress = quiet
) -> tuple[Netlist, dict[str, int]]:
    """The mapped design, and how many faults of each kind it has."""
    log = run_yosys(verilog, _SCRIPT, folder, progress)
    progress("timing the netlist")
    modules = json.loads((path := folder / "netlist.json").read_text())["modules"]
    path.unlink()  # It can take a gigabyte.
    netlist = Netlist(modules, "top")
    faults = {name: log.count(warning) for name, warning in _FAULTS.items()}
    faults["loops"] = max(log.count("found logic loop"), netlist.has_loop)
    faults["latches"] = sum(instance.size["latches"] for instance in netlist.instances)
    faults["unmapped cells"] = sum(instance.size["unmapped"] for instance in netlist.instances)
    faults["RAMs not inferred"] = _lost_rams(verilog, netlist)
    return netlist, faults


def _lost_rams(verilog: str, netlist: Netlist) -> int:
    """Arrays of the Verilog that are no RAM any more, or whose clocked reads have come apart."""
    rams = {(i.module, ram.name): ram for i in netlist.instances for ram in i.rams}
    lost = 0
    for module, text in re.findall(r"^module (\w+)(.*?)^endmodule", verilog, re.M | re.S):
        for name in re.findall(r"reg (?:\[\d+:0\] )?(\w+) \[0:[1-9]", text):
            ram = rams.get((module, name))
            clocked = len(re.findall(rf"^ *\w+ <= {name}\[", text, re.M))
            is_read = re.search(rf"= {name}\[", text)
            lost += bool(is_read) and (ram is None or ram.clocked_reads < clocked)
    return lost
