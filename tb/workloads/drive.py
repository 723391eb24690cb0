"""Drives GEMM, attention, Life and matrix addition through the whole GPU: one cocotb test each.

``warploom sim`` hands cocotb this module. The tests use the ordinary runtime, in a thread beside
the simulator; the workloads and their checks are in ``warploom.bench.workloads``.
"""

import cocotb
from cocotb.task import bridge

from warploom.arch.errors import Error
from warploom.bench.problem import Outcome
from warploom.runtime import Device
from warploom.sim.driver import ChipDriver
from warploom.tb.harness import Dut
from warploom.tb.workloads.job_folder import JobFolder

FOLDER = JobFolder()
WORKLOADS, CONFIG, MAX_CYCLES = FOLDER.get("job")


def run(dut: Dut, number: int) -> Outcome | Error:
    """Reset the chip, and run one workload on it."""
    workload = WORKLOADS[number]

    def progress(step: str) -> None:
        FOLDER.put("progress", f"running {workload.name}: {step}")

    progress("compiling")
    try:
        with Device(ChipDriver(dut, progress), CONFIG, MAX_CYCLES) as gpu:
            return workload.run(gpu)
    except Error as error:
        return error


@cocotb.test(timeout_time=3600, timeout_unit="sec")
@cocotb.parametrize(number=range(len(WORKLOADS)))
async def matches_numpy(dut: Dut, number: int) -> None:
    """The GPU's answer is NumPy's."""
    result = await bridge(run)(dut, number)
    FOLDER.put(f"result{number}", result)
    if isinstance(result, Error):
        raise result
    assert result.passed, f"{result.name} is off by {result.error:g}"
