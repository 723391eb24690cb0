"""Verilog for the RAMs of a netlist."""

from itertools import groupby
from typing import Any

from warploom.verilog import cells
from warploom.verilog.constants import constant
from warploom.verilog.expressions import Expressions, select
from warploom.verilog.scope import Scope, bits, indent


class Memories:
    """Writes RAMs and their ports.

    With ``whole_rows``, for Verilator, a write with byte enables is one test when idle and one
    store when not. Otherwise it has the form that synthesis tools recognise, a store for each byte,
    and RAMs start as zeros in simulators that know of unknown values.
    """

    def __init__(self, writer: Expressions, whole_rows: bool) -> None:
        self._writer, self._whole_rows = writer, whole_rows
        self._names: dict[int, str] = {}
        self._written = [
            cell.memory for cell in writer.graph.cells if type(cell) is cells.SyncWritePort
        ]

    def declare(self, scope: Scope, index: int, cell: cells.Memory, name: str) -> None:
        """Declare a RAM, with its initial contents."""
        name = self._names[index] = scope.claim_inner(name)
        scope.declared[name] = f"reg {bits(cell.width)}{name} [0:{max(cell.depth, 1) - 1}]"
        if any(cell.init) or index not in self._written:
            rows = [
                f"{name}[{n}] = {constant(row, cell.width)};" for n, row in enumerate(cell.init)
            ]
            scope.body += ["initial begin", *indent(rows), "end"]
        elif not self._whole_rows:
            n = scope.claim("n")
            loop = f"for ({n} = 0; {n} < {cell.depth}; {n} = {n} + 1) {name}[{n}] = 0;"
            scope.body += ["`ifndef SYNTHESIS", f"integer {n};", f"initial {loop}", "`endif"]

    def row(self, scope: Scope, port: Any) -> str:  # noqa: ANN401
        """The row that a port addresses."""
        return f"{self._names[port.memory]}[{self._writer.value(scope, port.addr)}]"

    def _write(
        self, scope: Scope, port: cells.SyncWritePort, target: str, also: str = ""
    ) -> list[str]:
        value, total = self._writer.value, len(port.data)
        lanes, low = [], 0
        for enable, group in groupby(self._writer.graph.resolve(port.en)):
            lanes.append((enable, low, width := len(list(group))))
            low += width
        if self._whole_rows and len(lanes) > 1 and self._written.count(port.memory) == 1:
            enables, new = value(scope, [lane[0] for lane in lanes]), scope.claim_inner("merged")
            scope.declared[new] = f"reg {bits(total)}{new}"
            old, mask = self.row(scope, port), value(scope, port.en)
            blend = f"if (!(&{enables})) {new} = {old} ^ (({old} ^ {new}) & {mask});"
            steps = [f"{new} = {value(scope, port.data)};", blend, f"{target} <= {new};"]
            return [f"if (|{enables}) begin", *indent(steps), "end"]
        return [
            f"if ({value(scope, [enable])}{also}) {select(target, total, low, width)}"
            f" <= {value(scope, port.data[low : low + width])};"
            for enable, low, width in lanes
        ]

    def write_port(self, scope: Scope, port: cells.SyncWritePort) -> None:
        """Add a write port."""
        if port.data:
            self._writer.always(scope, port, self._write(scope, port, self.row(scope, port)))

    def read_port(self, scope: Scope, port: cells.SyncReadPort, name: str) -> None:
        """Add a clocked read port, whose output is the register ``name``."""
        writer, lines = self._writer, [f"{name} <= {self.row(scope, port)};"]
        if not self._whole_rows:
            scope.body += ["`ifndef SYNTHESIS", f"initial {name} = 0;", "`endif"]
        for other in (writer.graph.cells[index] for index in port.transparent_for):
            same = f"{writer.value(scope, port.addr)} == {writer.value(scope, other.addr)}"
            if self._whole_rows:
                lines += [f"if ({same}) begin", *indent(self._write(scope, other, name)), "end"]
            else:  # Nested, these would hide the clocked read from Yosys, and so cost the RAM.
                lines += self._write(scope, other, name, f" && {same}")
        enable = writer.value(scope, [port.en])
        writer.always(scope, port, [f"if ({enable}) begin", *indent(lines), "end"])
