"""Maps one module to gates, with its children and its RAMs left as boxes. The result is cached."""

import gzip
import re
from collections.abc import Mapping
from pathlib import Path

from warploom.arch.hashing import digest
from warploom.external import toolchain
from warploom.external.build_cache import cached
from warploom.external.toolchain import Progress
from warploom.verilog.synthesis.library import Library
from warploom.verilog.yosys import run_yosys

NETLIST, LOG, NAME = "netlist.json.gz", "yosys.log", "mapped"

_ABC_SCRIPT = "strash; &get -n; &b; &put; map -G 250; topo; buffer -p -N 4; upsize; dnsize"

# A chip's registers have no value at power-up. Each is named after its wire before ABC loses those.
_SCRIPT = f"""\
hierarchy -check -top {NAME}
proc
check
setattr -unset init w:*
opt -fast
wreduce
peepopt
alumacc
opt_clean
memory_dff
memory_collect
memory_map -rom-only
opt -fast
techmap -map +/choices/sklansky.v -map +/techmap.v
opt_expr
opt_dff -nodffe -nosdff
opt_clean
rename -wire -suffix _reg t:$_*DFF*
dfflibmap -liberty cells.lib
abc -liberty cells.lib -constr abc.constraints -script abc.script
opt_clean -purge
setattr -unset src
write_json netlist.json
"""


def children_of(text: str, modules: Mapping[str, str]) -> list[str]:
    """The modules of which a module has instances."""
    named = re.findall(r"(\w+)\s+(?:\\\S+|\w+)\s*\(\s*\.", text)
    return [name for name in dict.fromkeys(named) if name in modules]


def _as_box(text: str) -> str:
    header = re.search(r"^module\b.*?\);", text, re.M | re.S)
    assert header
    return f"(* blackbox *) {header[0]}\nendmodule\n"


def prepare_abc(folder: Path, library: Library) -> None:
    """Gives ABC the cells, and what drives a module's inputs and loads its outputs."""
    (folder / "cells.lib").symlink_to(library.path)
    limits = f"set_driving_cell {library.buffer.name}\nset_load {library.unit_load}\n"
    (folder / "abc.constraints").write_text(limits)


def map_module(name: str, modules: Mapping[str, str], library: Library, progress: Progress) -> Path:
    """The folder with a module's NETLIST and LOG. Modules that differ only in name share one."""
    own = re.sub(rf"^module {name}\b", f"module {NAME}", modules[name], flags=re.M)
    verilog = "".join(_as_box(modules[child]) for child in children_of(own, modules)) + own
    verilog = re.sub(r"\s*//.*", "", verilog)

    def make(folder: Path) -> None:
        progress(f"mapping {name}")
        prepare_abc(folder, library)
        (folder / "abc.script").write_text(_ABC_SCRIPT.replace("; ", "\n") + "\n")
        run_yosys(verilog, _SCRIPT, folder)
        (folder / NETLIST).write_bytes(gzip.compress((folder / "netlist.json").read_bytes(), 1))
        for spent in ("netlist.json", "cells.lib"):
            (folder / spent).unlink()

    version = toolchain.version_of(toolchain.yosys(progress))
    key = digest(verilog, library.key, _ABC_SCRIPT, _SCRIPT, version)
    return cached(f"gates-{key}", make, progress)
