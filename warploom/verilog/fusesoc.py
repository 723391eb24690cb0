"""A FuseSoC core file for an exported folder."""

import json
from collections.abc import Iterable
from importlib import metadata
from typing import Any

from warploom.verilog.bench import BENCH_FILES, SCRIPT_FILE
from warploom.verilog.c_header import DRIVER, HEADER


def _yaml(table: dict[str, Any], depth: int = 0) -> Iterable[str]:
    """JSON is YAML too, so only the outer levels are spelled out."""
    pad = "  " * depth
    for key, value in table.items():
        if isinstance(value, dict):
            yield from [f"{pad}{key}:", *_yaml(value, depth + 1)]
        elif key == "files":
            yield from [f"{pad}{key}:", *(f"{pad}  - {json.dumps(item)}" for item in value)]
        else:
            yield f"{pad}{key}: {json.dumps(value)}"


def core_file(top: str, sources: Iterable[str], waivers: str, *, whole_gpu: bool) -> str:
    """It has the targets ``default`` and ``lint``, and for a whole GPU ``sim`` and the driver."""
    kinds = {"sv": {"file_type": "systemVerilogSource"}}
    kinds |= {"vh": {"is_include_file": True}, "svh": kinds["sv"] | {"is_include_file": True}}
    rtl = [{n: kinds[end]} if (end := n.rpartition(".")[2]) in kinds else n for n in sources]
    filesets: dict[str, Any] = {
        "rtl": {"file_type": "verilogSource", "files": rtl},
        "waivers": {"file_type": "vlt", "files": [waivers]},
    }
    lint = {"tool": "verilator", "verilator_options": ["-Wall"]}
    targets: dict[str, Any] = {
        "default": {"filesets": ["tool_verilator? (waivers)", "rtl"], "toplevel": top},
        "lint": {"filesets": ["waivers", "rtl"], "toplevel": top, "flow": "lint"},
    }
    targets["lint"]["flow_options"] = lint
    if whole_gpu:
        script = {SCRIPT_FILE: {"file_type": "user", "copyto": SCRIPT_FILE}}
        filesets["bench"] = {"file_type": "verilogSource", "files": [*BENCH_FILES, script]}
        filesets["driver"] = {"file_type": "user", "files": [HEADER, *DRIVER]}
        targets["default"]["filesets"].append("driver")
        targets["sim"] = {"filesets": ["rtl", "bench"], "toplevel": "bench", "flow": "sim"}
        targets["sim"]["flow_options"] = {"tool": "icarus"}
    core = {
        "name": f"::{top}:{metadata.version('warploom')}",
        "description": f"{top}, exported by warploom",
        "filesets": filesets,
        "targets": targets,
    }
    return "\n".join(["CAPI=2:", *_yaml(core), ""])
