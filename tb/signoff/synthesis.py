"""The exported Verilog synthesises cleanly, and no block's longest path stands out."""

import re
from collections import Counter
from statistics import median

from warploom.arch.config import Config
from warploom.external import toolchain
from warploom.hw.chip import Chip
from warploom.hw.memory.l1_cache import L1Cache
from warploom.tb.signoff.part import Findings, Run
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style
from warploom.verilog.gates import Instance, Netlist
from warploom.verilog.synthesis import synthesise

#: A block's longest path stands out if it is this many times that of the median block.
OUTLYING = 1.5

#: The end of an instance's path, and the block that it and all inside it count as.
_BLOCKS = {
    "top": "wiring",
    "dispatcher": "dispatcher",
    "host_port": "dispatcher",
    "core": "rest of the core",
    "warp_slots": "warp slots",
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
