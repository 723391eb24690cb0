"""Says what the stalls of each instruction wait for, and which instruction is their cause.

The hardware names the instruction that could not issue, and a reason. Its operands lead back to
the instruction that owes them, and that one's requests show which memory it went to.
"""

from collections import Counter

from warploom.arch import isa
from warploom.arch.operations import ControlOp, Engine, Unit
from warploom.tools.profile.dataflow import Dataflow, Row

_UNITS = {
    Unit.INT: "the integer lanes",
    Unit.FMA: "the floating-point lanes",
    Unit.CONVERT: "the conversion lanes",
    Unit.INDEX: "the index unit",
    Unit.SPECIAL: "the special-function unit",
    Unit.DIVIDE: "the divider",
    Unit.MEMORY: "the load/store unit",
    Unit.CONTROL: "the branch and shuffle unit",
}
_ENGINES = {
    Engine.TENSOR.value: "the tensor core",
    Engine.LOAD.value: "copies from global memory",
    Engine.STORE.value: "copies to global memory",
}
#: By the count that shows an access to it; the slowest comes first.
_MEMORIES = {
    "stack_requests": "the stack",
    "global_requests": "global memory",
    "shared_accesses": "shared memory",
}
GLOBAL_LOADS = "loads from global memory"


def add_waits(code: list[Row]) -> None:
    """Give each instruction its ``waits``, by slot and cause, and the stalls that it ``caused``."""
    flow = Dataflow(code)
    for row in code:
        row["waits"], row["caused"] = {}, 0
    queueing = 0  # Behind other accesses, in the load/store unit.
    for row in code:
        counts, decoded = row["counts"], isa.decode(row["word"])
        if decoded is None:
            continue
        owing = list(flow.owing(row)) if _waits_for_registers(counts) else []
        loads = sorted((each for each in owing if _memory(each)), key=_slowness)
        others = [each for each in owing if not _memory(each)]
        engine = isa.immediate(decoded.immediate, row["word"]) // 16
        causes = {
            "stall_unit": f"room in the queue of {_unit(row)}",
            "stall_memory": f"loads from {_memory(loads[0])}" if loads else "accesses to finish",
            "stall_dependency": f"results of {_unit(others[0])}" if others else "earlier results",
            "stall_fetch": "branches and instruction fetches",
            "stall_engine": _ENGINES.get(engine, "") if decoded.op is ControlOp.WAIT else "",
            "stall_drain": "a barrier" if decoded.op is ControlOp.BARRIER else "their block to end",
        }
        row["waits"] = {slot: causes[slot] or "a command" for slot in causes if counts[slot]}
        queueing += counts["stall_unit"] * (decoded.unit is Unit.MEMORY)
        if loads:
            loads[0]["caused"] += counts["stall_memory"]
        else:
            queueing += counts["stall_memory"]
    accesses = sum(map(_accesses, code))
    for row in code if accesses else []:
        row["caused"] += queueing * _accesses(row) // accesses


def totals(code: list[Row]) -> list[Row]:
    """The core cycles that some instructions waited for each cause, the most first."""
    found: Counter[tuple[str, str]] = Counter()
    for row in code:
        for slot, cause in row["waits"].items():
            found[slot, cause] += row["counts"][slot]
    return [{"slot": slot, "for": cause, "count": n} for (slot, cause), n in found.most_common()]


def _waits_for_registers(counts: dict[str, int]) -> bool:
    return bool(counts["stall_memory"] or counts["stall_dependency"])


def _unit(row: Row) -> str:
    decoded = isa.decode(row["word"])
    assert decoded
    return _UNITS.get(decoded.unit, f"the {decoded.unit.name.lower()} unit")


def _memory(row: Row) -> str | None:
    return next((name for count, name in _MEMORIES.items() if row["counts"][count]), None)


def _slowness(row: Row) -> int:
    return list(_MEMORIES.values()).index(_memory(row) or "")


def _accesses(row: Row) -> int:
    return row["counts"]["global_requests"] + row["counts"]["shared_accesses"]
