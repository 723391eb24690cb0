"""Yosys maps the exported Verilog to four-input gates, flip-flops and RAMs."""

import json
import re
from collections import Counter
from pathlib import Path
from statistics import median

from warploom.arch.config import Config
from warploom.hw.chip import Chip
from warploom.hw.memory.l1_cache import L1Cache
from warploom.sim import toolchain
from warploom.sim.emitter import Style
from warploom.sim.toolchain import Progress, quiet
from warploom.sim.verilog import convert
from warploom.tools.signoff.part import Findings, Run
from warploom.tools.signoff.synthesis.gates import Instance, Netlist
from warploom.tools.yosys import run_yosys

#: A block's longest path stands out if it is this many times that of the median block.
OUTLYING = 1.5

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

#: The end of an instance's path, and the block that it and all inside it count as.
_BLOCKS = {
    "top": "wiring",
    "dispatcher": "dispatcher",
    "host_port": "dispatcher",
    "core": "rest of the core",
    "residents": "residents",
    "fetch": "fetch",
    "issue": "issue",
    "registers": "register file",
    "control": "control unit",
    "int_": "integer lanes",
    "fma": "multiply-add lanes",
    "convert": "convert lanes",
    "index": "index unit",
    "special": "special lanes",
    "divide": "divide lanes",
    "load_store": "load/store unit",
    "l1": "L1",
    "tensor": "matrix and copy engines",
    "array": "systolic array",
    "shared_memory": "shared memory",
    "accumulator_memory": "accumulator memory",
    "arbiter": "memory arbiter",
    "l2": "L2, atomics",
    "dram_controller": "DRAM controller",
}
_WHOLE = ("dispatcher", "l1", "l2", "dram_controller")  # Their parts have names of other blocks.


def _block(instance: Instance) -> str:
    block = "top"
    for name in instance.path:
        name = re.sub(r"(?<=core)\d+", "", name)
        block = name if name in _BLOCKS and block not in _WHOLE else block
    return _BLOCKS[block]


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


def _by_block(netlist: Netlist) -> list[list[object]]:
    sizes: dict[str, Counter[str]] = {block: Counter() for block in _BLOCKS.values()}
    depths: Counter[str] = Counter()
    for instance in netlist.instances:
        sizes[block := _block(instance)].update(instance.size)
        depths[block] = max(depths[block], instance.depth)
    sizes["all"], depths["all"] = sum(sizes.values(), Counter()), max(depths.values())
    return [
        [block, size["luts"], size["flip_flops"], size["ram_bits"], depths[block]]
        for block, size in sizes.items()
        if size.total()
    ]


def check(run: Run) -> Findings:
    """Synthesise ``tiny`` and ``default``. The quick slice takes one cache."""
    findings = Findings(tools={"yosys": toolchain.version_of(toolchain.yosys(run.progress))})
    for name in ["l1"] if run.quick else ["tiny", "default"]:
        run.progress(f"elaborating {name}")
        block = L1Cache(Config.load("tiny")) if run.quick else Chip(Config.load(name))
        verilog = "\n".join(convert(block, "top", Style.EXPORT).modules.values())
        netlist, faults = synthesise(verilog, run.folder / name, run.progress)
        found = ", ".join(f"{count} {fault}" for fault, count in faults.items() if count)
        what = f"`{name}`: latches, loops, undriven nets, RAMs not inferred"
        findings.figure(what, found or "none", "none", met=not found)
        rows = _by_block(netlist)
        findings.table(name, ["block", ">gates", ">flip-flops", ">RAM bits", ">depth"], rows)
        if not run.quick:
            depths = {str(row[0]): int(str(row[-1])) for row in rows[:-1]}
            deepest, most = max(depths, key=depths.__getitem__), median(depths.values()) * OUTLYING
            value, target = f"{depths[deepest]}, in the {deepest}", f"at most {int(most)}"
            findings.figure(f"`{name}`: depth", value, target, met=depths[deepest] <= most)
    return findings
