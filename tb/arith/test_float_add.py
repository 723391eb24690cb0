"""FloatAdd against NumPy's float32 addition."""

import cocotb
import numpy as np

from warploom.arch.operations import FmaOp, Rounding
from warploom.hw.arith.float_add import FloatAdd
from warploom.tb.arith.bench import LANES, LaneRow, compare, result
from warploom.tb.arith.operands import floats
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = LaneRow(FloatAdd)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def sums_match_numpy(dut):
    tb = Bench(dut, BLOCK)
    operands, sums = floats(3000 * LANES, half=False), []
    for a, b, _ in np.hsplit(operands, operands.shape[1] // LANES):
        tb.drive(a=a.tobytes(), b=b.tobytes())
        await tb.tick(FloatAdd.latency)
        await tb.settle()
        sums.append(result(tb))
    with np.errstate(all="ignore"):
        exact = operands[0].view(np.float32) + operands[1].view(np.float32)
    expected = np.where(np.isnan(exact), 0x7FC0_0000, exact.view(np.uint32))
    job = (FmaOp.ADD, False, Rounding.NEAREST_EVEN, operands)
    compare("RTL", job, np.concatenate(sums), expected)


def test_float_add():
    simulate(BLOCK, __name__)
