"""The bench of the whole GPU, for use inside a cocotb test.

    the test --> runtime --> AXI4-Lite driver --> chip --> DRAM model
                    '------------ code, arguments and data ---^

The runtime is the one that ``wl.Device`` gives to any program. It blocks while a kernel runs, so it
gets a thread beside the simulator. ``gpu_run.simulate_gpu`` builds the chip and starts the tests.
"""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.task import bridge

from warploom.arch.config import Config
from warploom.bench.problem import (
    SAME_BITS,
    Check,
    Outcome,
    Peak,
    Problem,
    peak_rates,
    size_text,
)
from warploom.bench.random_data import RandomData
from warploom.runtime import Array, Device
from warploom.runtime.measurement import DeviceInfo
from warploom.sim.dram import inherited_descriptor, map_contents
from warploom.sim.driver import AsyncDriver, BlockingPort
from warploom.sim.launch import CYCLE_PS
from warploom.tb.lib import gpu_settings
from warploom.tb.lib.dram_model import DramModel
from warploom.tb.lib.gpu_settings import setting

Result = TypeVar("Result")

_MAX_CYCLES = 2_000_000  # Of a launch, unless the settings say otherwise.
_SECONDS_BETWEEN_REPORTS = 10


class GpuBench:
    """A GPU that is out of reset, with a host on its registers and a DRAM on its pins."""

    def __init__(self, dut: Any, config: Config, dram: np.ndarray) -> None:  # noqa: ANN401
        self.config = config
        self.host = AsyncDriver(dut, self._waiting)
        """Reads and writes the GPU's registers, and waits for its interrupt."""
        self.dram = dram
        """The bytes of DRAM. Byte 0 has the address ``GLOBAL_BASE``."""
        self.data = RandomData(setting("seed", cocotb.RANDOM_SEED), config.dram_bytes)
        self.counters: dict[str, int] = {}
        """The hardware's counters, after `run` or `solve`."""
        self._running, self._reported = "", 0.0

    @classmethod
    async def start(cls, dut: Any, config: Config | str | None = None) -> "GpuBench":  # noqa: ANN401
        """Reset the GPU, and wait until it is ready.

        An exported ``warploom_chip`` gets a clock and a DRAM here, and the test has to name the
        ``config`` that it was exported with. The simulator of ``simulate_gpu`` has all three.
        """
        config = Config.load(config) if config else gpu_settings.config()
        if hasattr(dut, "dram__read_data") or hasattr(dut, "dram__0__read_data"):
            Clock(dut.clk, CYCLE_PS, "ps").start(start_high=False)
            dram = DramModel(dut, config).contents
        else:
            dram = map_contents(inherited_descriptor())
        bench = cls(dut, config, dram)
        await bench.host.start()
        return bench

    def random(self, shape: Sequence[int], dtype: type) -> np.ndarray:
        """Normally distributed floats, integers of the type's whole range, or booleans as bytes."""
        if dtype is bool:
            return self.data.whole(0, 1, *shape, dtype=np.uint8)
        if np.issubdtype(dtype, np.integer):
            return self.data.whole(np.iinfo(dtype).min, np.iinfo(dtype).max, *shape, dtype=dtype)
        return self.data.normal(*shape, dtype=dtype)

    def input(self, name: str, shape: Sequence[int], dtype: type) -> np.ndarray:
        """The user's array of this name, as in ``warploom sim --a FILE``, or else a random one."""
        given = gpu_settings.array(name)
        return self.random(shape, dtype) if given is None else given

    async def call(self, program: Callable[[Device], Result], name: str = "") -> Result:
        """Run ordinary host code, which gets this GPU as a ``wl.Device``."""

        def on_device() -> Result:
            port = BlockingPort(self.host, self.dram)
            with Device(port, self.config, setting("max_cycles", _MAX_CYCLES)) as gpu:
                return program(gpu)

        self._running, self._reported = name or "the host's code", 0.0
        self._waiting("compiling")
        return await bridge(on_device)()

    async def run(self, operation: Callable[..., Array], *inputs: Any, **options: Any) -> Any:  # noqa: ANN401
        """Copy the arrays among ``inputs`` to DRAM, launch ``operation`` and fetch its result."""

        def measured(gpu: Device) -> np.ndarray:
            operands = [gpu.asarray(x) if isinstance(x, np.ndarray) else x for x in inputs]
            with gpu.measure() as run:
                result = operation(*operands, **options)
            self.counters = run.counters
            return result.get()

        return await self.call(measured, getattr(operation, "__name__", ""))

    async def solve(self, problem: Problem) -> Outcome:
        """Run and report a problem, which brings its own data, model and check."""
        outcome = await self.call(problem.run, problem.name)
        self.counters = outcome.counters
        gpu_settings.report(outcome)
        return outcome

    def report(
        self,
        name: str,
        size: Sequence[int] | str,
        got: np.ndarray,
        expected: np.ndarray,
        work: tuple[float, Peak],
    ) -> None:
        """Give the last `run` a row in the table of ``make sim``. Its verdict is the test's."""
        error, _ = SAME_BITS.judge(got, expected)
        outcome = Outcome(
            name=name,
            size=size if isinstance(size, str) else size_text(*size) or "1",
            cycles=self.counters["cycles"],
            counters=self.counters,
            work=work[0],
            peak=work[1],
            peak_rate=peak_rates(DeviceInfo.of(self.config))[work[1]],
            error=error,
            passed=False,  # Until cocotb says that the test has passed.
            output=got,
        )
        gpu_settings.report(outcome)

    def _waiting(self, step: str) -> None:
        if self._running and time.time() > self._reported + _SECONDS_BETWEEN_REPORTS:
            print(f"running {self._running}: {step}", file=sys.stderr, flush=True)
            self._reported = time.time()


def assert_same_bits(got: np.ndarray, expected: np.ndarray) -> None:
    """Fail unless the arrays are equal. The sign of a zero counts, and a NaN's payload does not."""
    _assert_passes(SAME_BITS, got, expected)


def assert_close(got: np.ndarray, expected: np.ndarray, tolerance: float) -> None:
    """Fail if an element is off by more than ``tolerance``."""
    _assert_passes(Check(tolerance), got, expected)


def _assert_passes(check: Check, got: np.ndarray, expected: np.ndarray) -> None:
    error, passed = check.judge(got, expected)
    if not passed:
        raise AssertionError(f"off by up to {error:g}; the GPU has\n{got}\nand NumPy\n{expected}")
