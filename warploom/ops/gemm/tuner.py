"""Finds a product's best schedule: a calibrated model ranks them, and the RTL runs the best few.

The calibration and each choice are kept in the build cache, under the configuration and everything
that turns a schedule into cycles: the hardware, the compiler and the kernel.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from functools import cache
from pathlib import Path

import numpy as np

from warploom.arch.config import Config
from warploom.arch.errors import Error
from warploom.arch.hashing import digest, sources_hash
from warploom.compiler.toolchain import fingerprint
from warploom.external.build_cache import cached
from warploom.external.toolchain import Progress, quiet
from warploom.ops.gemm.cost_model import CostModel, calibrated
from warploom.ops.gemm.launch import gemm
from warploom.ops.gemm.problem import Problem, Product
from warploom.ops.gemm.schedule import Schedule, Tiling, candidates
from warploom.ops.gemm.steps import Work, count, joined
from warploom.ops.layout import Layout, View, end_of, transposed
from warploom.ops.library import KERNELS, run
from warploom.runtime import Device
from warploom.sim.chip_build import build_chip, hardware_hash

_MOST_TRIALS = 12
_RUNS_OF_A_SHAPE = 8

#: m, n, k, and what else `example` takes.
CALIBRATION = [
    *[(64, 64, 64), (128, 128, 128), (96, 200, 72), (256, 64, 160), (40, 40, 600), (150, 150, 40)],
    *[(1, 1024, 256), (8, 384, 512), (200, 24, 300), (192, 256, 96), (20, 700, 100)],
    *[(128, 160, 256, "int8"), (70, 300, 130, "int8"), (32, 512, 256, "float16", True)],
    *[(32, 256, 384, "float16", True, "none"), (1, 768, 384, "float16", False, "none")],
    *[(48, 512, 128, "float16", True, "gelu"), (100, 100, 100, "float16", False, "gelu")],
    *[(1, 256, 1024, "float16", True), (32, 128, 1024, "float16", True, "none")],
]


def example(
    m: int, n: int, k: int, dtype: str = "float16", turned: bool = False, then: str | None = None
) -> Product:
    """A product that lies nowhere. ``turned`` is for b; ``then`` is an activation after a bias."""
    b = transposed(Layout((n, k))) if turned else Layout((k, n))
    sums = np.dtype(np.int32 if dtype == "int8" and not then else np.float32)
    return Product(
        a=View(0, np.dtype(dtype), Layout((m, k))),
        b=View(0, np.dtype(dtype), b),
        d=View(0, sums, Layout((m, n))),
        bias=View(0, sums, Layout((n,))) if then else None,
        activation=None if then == "none" else then,
    )


def _views(product: Product) -> dict[str, View]:
    values = {field.name: getattr(product, field.name) for field in fields(product)}
    return {name: value for name, value in values.items() if isinstance(value, View)}


@dataclass(frozen=True)
class Trial:
    """A tiling that was run."""

    tiling: Tiling
    predicted: float
    cycles: int


@dataclass(frozen=True)
class Tuner:
    """Times products on a simulator of its own, so that no measurement of the caller's sees it."""

    config: Config
    progress: Progress = quiet

    def measure(self, product: Product, tilings: Sequence[Tiling]) -> list[int]:
        """The cycles of each tiling on random operands. All must give the same bits."""
        with self._device() as gpu:
            return _measure(gpu, product, tilings, self.progress)

    def model(self) -> CostModel:
        """The cost model of this GPU."""

        def calibrate(folder: Path) -> None:
            (folder / "model.json").write_text(json.dumps(asdict(calibrated(*self.samples()))))

        folder = cached(f"costs-{digest(self.config, _toolchain())}", calibrate, self.progress)
        return CostModel(**json.loads((folder / "model.json").read_text()))

    def samples(self) -> tuple[Work, np.ndarray]:
        """The runs of the calibration: a seeded draw of tilings for each of its shapes."""
        works, cycles, random = [], [], np.random.default_rng(0)
        with self._device() as gpu:
            for done, shape in enumerate(CALIBRATION):
                self.progress(f"calibrating the cost model: {done} of {len(CALIBRATION)} shapes")
                problem = Problem.of(product := example(*shape))
                every = candidates(self.config, problem, Schedule())
                drawn = [every[n] for n in random.permutation(len(every))[:_RUNS_OF_A_SHAPE]]
                works.append(count(self.config, problem, drawn))
                cycles += _measure(gpu, product, drawn, quiet)
        return joined(works), np.array(cycles)

    def trials(self, product: Product) -> list[Trial]:
        """The candidates that the model ranks first, a tenth at most, with the fastest first."""

        def search(folder: Path) -> None:
            problem = Problem.of(product)
            every = candidates(self.config, problem, Schedule())
            predicted = self.model().cycles(self.config, problem, every)
            best = predicted.argsort(kind="stable")[: np.clip(len(every) // 10, 1, _MOST_TRIALS)]
            measured = self.measure(product, [every[n] for n in best])
            rows = [(every[n], predicted[n], x) for n, x in zip(best, measured, strict=True)]
            (folder / "trials.json").write_text(json.dumps(sorted(rows, key=lambda row: row[2])))

        nowhere = {name: view._replace(base=0) for name, view in _views(product).items()}
        name = f"tuned-{digest(self.config, _toolchain(), replace(product, **nowhere))}"
        rows = json.loads((cached(name, search, self.progress) / "trials.json").read_text())
        return [Trial(Tiling(*tiling), predicted, cycles) for tiling, predicted, cycles in rows]

    def best(self, product: Product) -> Schedule:
        """The schedule that was fastest."""
        return Schedule(**self.trials(product)[0].tiling._asdict())

    @contextmanager
    def _device(self) -> Iterator[Device]:
        build_chip(self.config, progress=self.progress)
        with Device("rtl", self.config) as gpu:
            yield gpu


def _measure(
    gpu: Device, product: Product, tilings: Sequence[Tiling], progress: Progress
) -> list[int]:
    random, views = np.random.default_rng(0), _views(product)
    data = {
        name: random.uniform(-2, 2, end_of(view.layout)).astype(view.dtype)
        for name, view in views.items()
    }
    arrays = {name: gpu.asarray(values) for name, values in data.items()}
    placed = replace(product, **{n: views[n]._replace(base=x.ptr) for n, x in arrays.items()})
    cycles, answer = [], None
    for tiling in tilings:
        progress(f"measuring schedules: {len(cycles)} of {len(tilings)}")
        gpu._memory.upload(arrays["d"].ptr, data["d"].view(np.uint8))
        with gpu.measure() as measured:
            run(*gemm(gpu, placed, Schedule(**tiling._asdict())))
        cycles.append(measured.cycles)
        result = arrays["d"].get().tobytes()
        if result != (answer := answer or result):
            raise Error(f"matmul: {tiling} and {tilings[0]} give different results")
    return cycles


@cache
def _toolchain() -> str:
    return digest(hardware_hash(), fingerprint(), sources_hash(KERNELS, Path(__file__).parent))
