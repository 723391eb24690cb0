"""Random programs in lock step: every arithmetic instruction, under tangled control flow."""

import math
import random

import numpy as np
import pytest

from warploom.arch.config import PRESETS
from warploom.arch.isa import INSTRUCTIONS, Immediate
from warploom.arch.operations import Unit
from warploom.sim.lockstep import LockStep
from warploom.tb.random.cases import Case
from warploom.tb.random.kernels import KernelWriter, registers_for

UNITS = (Unit.INT, Unit.FMA, Unit.CONVERT, Unit.SPECIAL, Unit.DIVIDE)
ARITHMETIC = [row for row in INSTRUCTIONS if row.unit in UNITS]
VARIABLES = 6

# Threads share only what they reach by atomics and volatile loads, whose order the trace gives.
FRAME = """
__global__ void program(const unsigned* in, unsigned* out, unsigned* common) {
    __shared__ unsigned staged[128], counter;
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    unsigned x[6], own[8];
    float f[6];
    for (int n = 0; n < 8; ++n) own[n] = in[8 * i + n];
    for (int n = 0; n < 6; ++n) x[n] = own[n], f[n] = __uint_as_float(own[n + 2]);
    staged[t] = t, counter = 0;
    __syncthreads();
    BODY
    for (int n = 0; n < 6; ++n) out[8 * i + n] = x[n] ^ __float_as_uint(f[n]);
}
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.unused = self.random.sample(ARITHMETIC, len(ARITHMETIC))

    def variable(self, is_float=False):
        return f"{'f' if is_float else 'x'}[{self.random.randrange(VARIABLES)}]"

    def instruction(self):
        row = self.unused.pop() if self.unused else self.random.choice(ARITHMETIC)
        registers = [*row.results, *row.sources]
        operands = [f"%{n}" for n in range(len(registers))]
        limits = {Immediate.I: (-2048, 2048), Immediate.SHIFT: (0, 32), Immediate.U: (0, 2**20)}
        if row.immediate in limits:
            operands.append(str(self.random.randrange(*limits[row.immediate])))
        if row.has_rounding:
            operands.append(self.random.choice(["rne", "rtz", "rdn", "rup", "rmm", "dyn"]))
        text = f"{row.name} {', '.join(operands)}"
        bound = [f'{"f" if r.is_float else "r"}"({self.variable(r.is_float)})' for r in registers]
        inputs = ", ".join(f'"{operand}' for operand in bound[1:])
        # Results drift towards 0 and NaN, unless fresh bits are stirred in.
        fresh = f"in[(i + {self.random.randrange(999)}) % 1024]"
        stir = f"{self.variable()} ^= {fresh}; {self.variable(True)} = __uint_as_float({fresh});"
        return f'asm volatile("{text}" : "={bound[0]} : {inputs}); {stir}'

    def block(self, depth):
        return "{\n" + "\n".join(self.statement(depth) for _ in range(3)) + "\n}"

    def statement(self, depth):
        a, b, c = (self.variable() for _ in range(3))
        if depth and self.random.random() < 0.6:
            first, second = self.block(depth - 1), self.block(depth - 1)
            return self.random.choice(
                [
                    f"if (({a} + t) & 4) {first} else {second}",
                    f"for (int n = ({a} ^ t) % 3; n > 0; --n) {{ {first} if ({b} & 8) break; }}",
                    f"if ({a} % 29 == 1) return; {first}",
                ]
            )
        effect = self.random.choice(
            [
                f"{a} += __shfl_xor_sync(__activemask(), {b}, {c});",
                f"{a} ^= __ballot_sync(__activemask(), {b} & 1);",
                f"{a} += atomicAdd(common + {b} % 40, {c});",
                f"{a} += atomicMax(&counter, {b} % 1000);",
                f"for (int n = 0; n < 9; ++n) {a} += ((volatile unsigned*)common)[({b} + n) % 40];",
                f"own[{a} % 8] = {b}; {c} += own[{b} % 8];",
                f"((char*)(staged + t))[{a} % 4] = {b}; {c} ^= staged[t];",
                f"((short*)(out + 8 * i))[{a} % 16] = {b}; {c} += out[8 * i + {b} % 8];",
            ]
        )
        return f"{self.instruction()} {self.instruction()} {effect}"

    def program(self):
        parts = []
        while self.unused:
            parts += [self.statement(3), self.random.choice(["", "__syncthreads();"])]
        return FRAME.replace("BODY", "\n".join(parts))


def operands(rng, size):
    """Random words, edge cases of integers and floats, and FP16 values boxed as loads box them."""
    edges = [0, 1, 31, 2**31, 2**32 - 1, 0x3F80_0000, 0x7F80_0000, 0x7FC0_0000, 0x4F00_0000]
    words = rng.integers(0, 2**32, size, np.uint32)
    kinds = [words, words, words | 0xFFFF_0000, rng.choice(np.uint32(edges), size)]
    return np.choose(rng.integers(0, len(kinds), size), kinds)


@pytest.mark.parametrize("preset", ["tiny", "default"])
@pytest.mark.parametrize("seed", range(2))
def test_the_rtl_and_the_emulator_agree(device_named, rng, preset, seed):
    with device_named(f"lockstep-{preset}") as gpu:
        out, common = gpu.zeros((3, 40, 8), np.uint32), gpu.zeros(40, np.uint32)
        kernel = gpu.compile(Writer(seed).program()).kernel("program")
        kernel(3, 40, (gpu.asarray(operands(rng, 1024)), out, common))
        assert out.get().any()


#: The statements of a program, its grid and block, and the queue of each launch.
LAUNCHES = [
    (40, (2, 1, 1), (7, 3, 2), (0,)),
    (150, (1, 1, 1), (40, 1, 1), (0,)),
    (150, (1, 1, 1), (32, 1, 1), (0,)),
    (150, (1, 1, 1), (29, 1, 1), (0,)),
    (15, (2, 2, 2), (33, 1, 1), (0,)),
    (15, (1, 1, 1), (130, 1, 1), (0, 1)),
]


@pytest.mark.parametrize("preset", ["tiny", "default"])
def test_machine_code_from_a_random_start(preset):
    config = PRESETS[preset]
    with LockStep(config, random_start=1) as port:
        for seed, (size, grid, block, queues) in enumerate(LAUNCHES):
            body = KernelWriter(seed, config, math.prod(block)).body(size, 1)
            queues = tuple(queue % config.queues for queue in queues)
            Case(
                seed=seed,
                body=body,
                grid=grid,
                block=block,
                queues=queues,
                max_cycles=60_000,
                registers=registers_for(config, math.prod(block)),
            ).run(port, config)
        assert port.checked > 5000
