"""Views: signals that exist only in a waveform, and say in plain terms what the GPU is doing.

On a wire, a payload keeps its last value while ``valid`` is low, and a float is a pattern of bits.
The module ``views`` reads such wires through the hierarchy, and drives nothing. Its signals are
blank while they mean nothing, and show states by name and operands as numbers.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from warploom.arch.config import DRAM_BANKS, PRODUCTS_PER_CELL, SUM_CYCLES, Config
from warploom.arch.counters import ISSUE_SLOTS
from warploom.arch.operations import MmaFormat
from warploom.hw.tensor.operand import POINT, Operands
from warploom.sim.hierarchy import Hierarchy
from warploom.sim.wave_layout import BLANK, REAL
from warploom.verilog import TOP
from warploom.verilog.scope import bits

_SEQUENCER, _WARP_ENGINE = "tensor.tensor.engine.sequencer", "tensor.warp_engine"
_ISSUES, _READY = "?DarkGreen?issues", "?DarkBlue?ready"  # GTKWave colours their cycles.

_NUMBERS = f"""
function automatic real rounded(input real x);  // To three digits, which fit in a cycle.
  real scale;
  if (x == 0) return 0;
  scale = 10.0 ** (2 - $floor($log10(x < 0 ? -x : x)));
  return scale < 1 ? $floor(x + 0.5) : $floor(x * scale + 0.5) / scale;
endfunction

function automatic real sum_value(input [31:0] x, input int format);
  int exponent = x[30:23] == 0 ? 1 : x[30:23], significand = {{x[30:23] != 0, x[22:0]}};
  if (format == {MmaFormat.INT8.value}) return $signed(x);
  if (&x[30:23]) return $bitstoreal({{x[31], 11'h7ff, x[22:0], 29'd0}});
  return rounded((x[31] ? -1.0 : 1.0) * significand * 2.0 ** (exponent - 150));
endfunction

function automatic real operand_value(input int x, input int bias, input int format);
  int significand = x % {2 << POINT}, rest = x / {2 << POINT};
  real sign = rest / (2 * bias) % 2 ? -1.0 : 1.0;
  if (format == {MmaFormat.INT8.value}) return sign * significand + 0.0;
  if (rest >= 4 * bias) return sign * $bitstoreal({{12'h7ff, significand == 0, 51'd0}});
  return rounded(sign * significand * 2.0 ** (rest % (2 * bias) - bias - {POINT}));
endfunction
"""


@dataclass
class _View:
    """A module of signals, in the order in which they are shown."""

    widths_and_names: dict[str, tuple[int, dict[int, str]]]  # Of the design's wires, by path.
    wires: dict[str, tuple[int, dict[int, str]]] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    def path(self, wire: str) -> str:
        """Raises KeyError if the design has no such wire."""
        if wire not in self.widths_and_names:
            raise KeyError(wire)
        return f"{TOP}.{wire}"

    def add(self, name: str, width: int, value: str, names: dict[int, str] | None = None) -> None:
        self.wires[name] = width, names or {}
        self.lines.append(f"wire {bits(width)}{name} = {value};")

    def copy(self, name: str, wire: str, blank_if_zero: bool = False) -> None:
        width, names = self.widths_and_names[wire]
        self.add(name, width, self.path(wire), names | {0: BLANK} if blank_if_zero else names)

    def while_valid(self, name: str, valid: str, value: str, width: int) -> None:
        """A number that is blank in other cycles."""
        self.add(name, width + 1, f"{valid} ? {value} : '1", {(2 << width) - 1: BLANK})

    def real(self, name: str, valid: str, value: str) -> None:
        self.wires[name] = REAL, {}
        self.lines.append(f"real {name}; always_comb {name} = {valid} ? {value} : 0.0;")


def _issue(view: _View, core: str, prefix: str) -> None:
    """What issues in this cycle, or else why nothing does."""
    issued = f"{core}.monitor.issued"
    valid, inserted = view.path(f"{issued}_valid"), view.path(f"{issued}_payload_synthetic")
    width, names = view.widths_and_names[f"{core}.stalls.cause"]
    names = {n: _ISSUES if name == "issued" else name for n, name in names.items()}
    view.add(f"{prefix}issue_or_stall", width, view.path(f"{core}.stalls.cause"), names)

    def part(name: str) -> tuple[str, int]:
        wire = f"{issued}_payload_{name}"
        return view.path(wire), view.widths_and_names[wire][0]

    view.while_valid(f"{prefix}chosen_warp", valid, *part("instruction_warp"))
    word, width = part("word")
    names = {0: BLANK, (1 << width) - 1: "inserted by fetch"}
    view.add(f"{prefix}instruction", width, f"!{valid} ? '0 : {inserted} ? '1 : {word}", names)
    for name in ("pc", "threads"):
        value, width = part(f"instruction_{name}")
        view.add(prefix + name, width, f"{valid} ? {value} : 0", {0: BLANK})


def _overview(view: _View, config: Config) -> None:
    view.copy("cycles", "dispatcher.counters.cycles")
    for core in range(config.cores):
        _issue(view, f"core{core}", f"core{core}_")
    _dram_commands(view, "dram_")


def _scheduler(view: _View, config: Config) -> None:
    view.copy("ready_warps", "core0.issue.scheduler.ready")
    _issue(view, "core0", "")
    stalls = [slot.name for slot in ISSUE_SLOTS if slot.name.startswith("stall_")]
    states = {  # A warp is in the first that applies.
        _ISSUES: "stalls.issued",
        _READY: "issue.scheduler.ready",
        "barrier": "stalls.states_at_barrier",
        **{
            name.removeprefix("stall_"): f"stalls.{name}"
            for name in stalls
            if name not in ("stall_passes", "stall_drain", "stall_no_warps")
        },
        "exited": "stalls.states_resident",
    }
    names = dict(enumerate([BLANK, *states]))
    for warp in range(config.warps):
        masks = enumerate((view.path(f"core0.{wire}") for wire in states.values()), 1)
        choices = "".join(f"{mask} >> {warp} & 1 ? {n} : " for n, mask in masks)
        view.add(f"warp{warp}", 4, f"{choices}0", names)


def _array(view: _View, config: Config) -> None:
    """The first operands of the cells on the top and left edges, and the sums at the bottom."""
    sequencer, bias = f"core0.{_SEQUENCER}", Operands(config.bf16).bias
    array = "core0.tensor.shared_array.array"
    products, columns = PRODUCTS_PER_CELL[config.numerics], range(config.array_columns)
    rows = range(config.array_depth // products)

    def holds_a_row(stage: int) -> str:
        tickets = [f"{sequencer}.ticket_{stage}_end"]
        tickets += [f"core0.{_WARP_ENGINE}.sequencer.ticket_{stage}_valid"] * (not config.serial)
        return " || ".join(f"{view.path(ticket)} != 0" for ticket in tickets)

    def operand(name: str, row: int, column: int, source: str) -> None:
        cell = f"{array}.cell_{row}_{column}"
        source, kind = source.format(f"{TOP}.{cell}"), view.path(f"{cell}.mode_in_format")
        is_valid = holds_a_row(SUM_CYCLES * row + column)
        view.real(name, is_valid, f"operand_value({source}, {bias}, {kind})")

    view.copy("row_of_a_enters", "core0.tensor.array_active")
    for column in columns:
        operand(f"weight_0_{column}", 0, column, "{0}._weights[{0}.mode_in_weight_set]")
    for row, column in [*((row, 0) for row in reversed(rows)), *((0, n) for n in columns[1:])]:
        operand(f"activation_{row}_{column}", row, column, "{0}.activations_in__0")
    for column in columns:
        cell = f"{array}.cell_{rows[-1]}_{column}"
        # A sum leaves a cell two cycles after its format has.
        kind, sooner, clock = f"_format{column}", f"_next_format{column}", f"{TOP}.{cell}.clk"
        passed_on = view.path(f"{cell}.mode_out_format")
        delay = f"begin {sooner} <= {passed_on}; {kind} <= {sooner}; end"
        view.lines.append(f"int {kind}, {sooner}; always @(posedge {clock}) {delay}")
        total = f"sum_value({view.path(f'{cell}.sum_out')}, {kind})"
        view.real(
            f"sum_{rows[-1]}_{column}", holds_a_row(SUM_CYCLES * len(rows) + column + 1), total
        )


def _warp_products(view: _View, config: Config) -> None:
    """A product's way from its issue to its registers, and the loads and copies that feed it."""
    _issue(view, "core0", "")
    if config.serial:
        return
    engine, load_store = f"core0.{_WARP_ENGINE}", "core0.load_store"

    def show(name: str, block: str, valid: str, value: str) -> None:
        width = view.widths_and_names[f"{block}.{value}"][0]
        view.while_valid(name, view.path(f"{block}.{valid}"), view.path(f"{block}.{value}"), width)

    show("copy_lands_for_warp", f"{load_store}.async_copies", "stores_valid", "closed_payload")
    show("group_closes_for_warp", f"{load_store}.async_copies", "closed_valid", "closed_payload")
    gather = f"{load_store}.bank_scheduler.port.matrix_gather"
    show("ldmatrix_writes_register", gather, "results_valid", "results_payload_register")
    show(
        "fragments_of_warp", f"{engine}.fragments", "beats_valid", "beats_payload_instruction_warp"
    )
    show(
        "a_loads_from_slot",
        f"{engine}.sequencer",
        "array_weight_row_valid",
        "array_weight_row_slot",
    )
    show("column_of_b_enters", f"{engine}.sequencer", "column_starts", "column")
    show(
        "column_of_d_leaves",
        f"{engine}.results",
        "finished_valid",
        "finished_payload_position_column",
    )
    show("d_for_warp", f"{engine}.results", "results_valid", "results_payload_warp")
    show("d_writes_register", f"{engine}.results", "results_valid", "results_payload_register")


def _dram_commands(view: _View, prefix: str) -> None:
    for kind in ("row", "column"):
        command, bank = (f"dram_controller.dram_{kind}_{pin}" for pin in ("command", "bank"))
        view.copy(f"{prefix}{kind}_command", command, blank_if_zero=True)
        has_bank = f"{view.path(command)} inside {{1, 2}}"  # Not PRECHARGE_ALL or REFRESH.
        view.while_valid(f"{prefix}{kind}_bank", has_bank, view.path(bank), 4)


def _dram(view: _View, config: Config) -> None:
    _dram_commands(view, "")
    for bank in range(DRAM_BANKS):
        view.copy(f"bank{bank}_state", f"dram_controller.scheduler.bank_{bank}.state")
        is_open, row = f"{TOP}.dram.open[{bank}]", f"{TOP}.dram.open_row[{bank}]"
        view.while_valid(f"bank{bank}_row", is_open, row, 16)


def _moments(view: _View, config: Config) -> None:
    """Tells the layout of the times for its markers, and of the banks that it should show."""
    busy = view.path("dispatcher.busy")
    products = (view.path(f"core{n}.tensor.array_active") for n in range(config.cores))
    view.lines += [
        'import "DPI-C" function void note_moment(input string name);',
        "bit _was_busy = 0, _multiplied = 0;",
        f"bit {bits(DRAM_BANKS)}_used = 0;",
        f"always @(posedge {TOP}.clk) if (!{TOP}.rst) begin",
        f'  if ({busy} && !_was_busy) note_moment("launch");',
        f'  if (!{busy} && _was_busy) note_moment("end");',
        f'  if (({" || ".join(products)}) && !_multiplied) begin note_moment("product");',
        "    _multiplied <= 1; end",
        f"  _was_busy <= {busy};",
        f"  for (int n = 0; n < {DRAM_BANKS}; n++) if ({TOP}.dram.open[n] && !_used[n])",
        '    note_moment($sformatf("bank%0d", n));',
        f"  _used <= _used | {TOP}.dram.open;",
        "end",
    ]


_VIEWS = {
    "overview": _overview,
    "scheduler": _scheduler,
    "array": _array,
    "mma": _warp_products,
    "dram": _dram,
    "moments": _moments,
}


def _views(modules: dict[str, Any], config: Config) -> Iterator[tuple[str, _View]]:
    blocks = Hierarchy(modules).blocks
    wires = {f"{b.name}.{wire}": facts for b in blocks for wire, facts in b.wires.items()}
    for name, fill in _VIEWS.items():
        try:
            fill(view := _View(wires), config)
        except KeyError as missing:  # Someone has changed hw/, and still wants the other waves.
            print(f"waveforms lack the view '{name}': the GPU has no {missing}", file=sys.stderr)
        else:
            yield name, view


def add_views(modules: dict[str, Any], config: Config) -> str:
    """The SystemVerilog of ``views``, whose modules are also added to the design's ``modules``."""
    texts, instances = [_NUMBERS], {}
    for name, view in _views(modules, config):
        module = instances[name] = f"{name}_view"
        modules[module] = {"instances": {}, "wires": view.wires}
        texts.append("\n  ".join([f"module {module};", *view.lines]) + "\nendmodule\n")
    modules["views"] = {"instances": instances, "wires": {}}
    held = (f"{module} {name} ();" for name, module in instances.items())
    return "\n".join([*texts, "module views;", *held, "endmodule", ""])
