"""``hw/`` stays readable, and refuses to elaborate what it has no logic for."""

import ast
import gc
import re
import warnings
from enum import Enum
from importlib import import_module
from pathlib import Path

import pytest
from amaranth.hdl import Fragment
from amaranth.lib import wiring

import warploom as wl
from warploom.hw.arith.convert_lane import ConvertLane
from warploom.hw.arith.divide_lane import DivideLane
from warploom.hw.arith.fma_lane import FmaLane
from warploom.hw.arith.int_lane import IntLane
from warploom.hw.arith.special_lane import SpecialLane
from warploom.hw.chip import Chip
from warploom.hw.core.execute.execute import Execute
from warploom.hw.core.execute.index_unit import IndexUnit
from warploom.hw.core.issue.warp_scheduler import WarpScheduler
from warploom.hw.core.load_store.address_decoder import MemoryMap
from warploom.hw.core.load_store.load_store import LoadStore
from warploom.hw.core.simt.control_unit import ControlUnit
from warploom.hw.fpga.serial_control import SerialControl
from warploom.hw.fpga.top import FpgaTop
from warploom.hw.gpu import Gpu
from warploom.hw.memory.atomics import AtomicAlu
from warploom.hw.parts.choices import MissingHardware
from warploom.hw.parts.sharing import Target
from warploom.hw.tensor.systolic_array import SystolicArray

pytestmark = pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")

ROOT = Path(__file__).parents[1]
SOURCES = {path: path.read_text("utf-8") for path in sorted((ROOT / "hw").rglob("*.py"))}
FOLDED = wl.Config.load("fpga")


@pytest.fixture(autouse=True, scope="module")
def half_built_blocks_are_collected_here():
    """Or else Amaranth warns of them during some later test."""
    yield
    with warnings.catch_warnings(action="ignore"):
        gc.collect()


def test_the_tour_follows_a_short_list_of_files():
    tour = (ROOT / "docs" / "tour.md").read_text("utf-8")
    listed = re.findall(r"^\| \[`\w+\.py`\]\(\.\./(hw/.*?)\)", tour, re.M)
    assert 6 <= len(listed) <= 12
    assert sum(len(SOURCES[ROOT / file].splitlines()) for file in listed) <= 1500
    assert re.findall(r"\*\*\[[^]]+\]\(\.\./(hw/.*?)\)\*\*", tour) == listed


def described_ports():
    """For each class, its attributes that have a comment, and a type other than Any."""
    described = {}
    for text in SOURCES.values():
        lines = text.splitlines()
        for kind in (node for node in ast.parse(text).body if isinstance(node, ast.ClassDef)):
            described.setdefault(kind.name, set()).update(
                node.target.id
                for node in kind.body
                if isinstance(node, ast.AnnAssign)
                and "  # " in lines[node.end_lineno - 1]
                and "Any" not in ast.unparse(node.annotation)
            )
    return described


def test_every_port_has_a_type_and_a_meaning(monkeypatch):
    ports, construct, elaborated = {}, wiring.Component.__init__, set()

    def record(block, *args, **kwargs):
        construct(block, *args, **kwargs)
        ports[type(block)] = set(block.signature.members)

    def define(block):
        if type(block) not in elaborated:
            elaborated.add(type(block))
            ports[type(block)] = set(block.signature.members)
            Fragment.get(block, Target(define, gate_clocks=True))
        return "block", []

    monkeypatch.setattr(wiring.Component, "__init__", record)
    define(Chip(wl.Config.load("tiny")))
    define(FpgaTop(Gpu(FOLDED)))
    described = described_ports()
    blocks = [kind for kind in ports if kind.__module__.startswith("warploom.hw")]
    bare = {
        kind.__name__: ports[kind].difference(*(described.get(k.__name__, ()) for k in kind.mro()))
        for kind in blocks
        if kind.__name__ != "_Copy"  # It stands for a shared block.
    }
    assert len(bare) > 70
    assert {name: names for name, names in bare.items() if names} == {}


def test_a_stopped_clock_says_why():
    users = [path.name for path, text in SOURCES.items() if re.search(r"\bgated\(", text)]
    assert users == ["clock_gate.py"]


class Extended:
    """An enum of ``arch`` as it would be with one more member, NEW."""

    def __init__(self, names):
        self._names = [*names, Enum(names.__name__, ["NEW"]).NEW]
        vars(self).update(names.__members__)

    def __iter__(self):
        return iter(self._names)

    def __len__(self):
        return len(self._names)


@pytest.mark.parametrize(
    ("make", "module", "names"),
    [
        (IntLane, "arith.int_lane", "IntOp"),
        (FmaLane, "arith.fma_lane", "FmaOp"),
        (ConvertLane, "arith.convert_lane", "ConvertOp"),
        (SpecialLane, "arith.special_lane", "SpecialOp"),
        (DivideLane, "arith.divide_lane", "DivideOp"),
        (AtomicAlu, "memory.atomics", "AtomicOp"),
        (lambda: IndexUnit(4), "core.execute.index_unit", "IndexOp"),
        (lambda: IndexUnit(4), "core.execute.index_unit", "Csr"),
        (lambda: Execute(FOLDED), "core.execute.execute", "Unit"),
        (lambda: ControlUnit(2, 4), "core.simt.control_unit", "Op"),
        (lambda: SerialControl(2), "core.simt.control_unit", "Op"),
        (lambda: LoadStore(4, 2, MemoryMap.of(FOLDED)), "core.load_store.load_store", "MemoryOp"),
        (lambda: SystolicArray(4, 4, "v100"), "tensor.operand", "MmaFormat"),
    ],
)
def test_an_operation_without_hardware_is_refused(make, module, names, monkeypatch):
    block, home = make(), import_module(f"warploom.hw.{module}")
    known = getattr(home, names)
    monkeypatch.setattr(home, names, Extended(known))
    with pytest.raises(MissingHardware, match=rf"has no hardware for {known.__name__}\.NEW$"):
        Fragment.get(block, None)


def test_a_policy_without_hardware_is_refused():
    with pytest.raises(MissingHardware, match="policy 'youngest' has no hardware; there is round"):
        Fragment.get(WarpScheduler(4, "youngest"), None)
