"""The data that ``warploom sim`` runs on: the user's files, or seeded random numbers."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.bench.catalogue import ENTRIES
from warploom.bench.problem import Problem
from warploom.bench.random_data import RandomData
from warploom.bench.workloads import attention, gemm, life, life_frames, matadd
from warploom.cli.console import note
from warploom.files.arrays import read_as
from warploom.files.patterns import check_size, read_pattern
from warploom.files.pictures import check_gif_size

#: For each workload: how its size is written, and its sizes for a full and for a brief run.
SIZES = {
    "gemm": ("MxNxK", (256, 256, 256), (32, 32, 32)),
    "attention": ("HEADSxNxD", (2, 512, 64), (1, 32, 16)),
    "life": ("WxH", (256, 256), (64, 32)),
    "matadd": ("MxN", (512, 512), (16, 16)),
} | {name: (entry.form, entry.usual, entry.small or entry.usual) for name, entry in ENTRIES.items()}
_SQUARE = {"MxNxK", "MxN", "WxH", "ROWSxCOLUMNS"}  # One number stands for all sides.
_GENERATIONS, _BRIEF_GENERATIONS = 64, 4
_FULL_SIZE_MACS = 256


class Inputs:
    """Poses problems. A small GPU, or a ``brief`` run for a waveform, gets small sizes.

    The emulator runs the problems. The RTL runs the ``testbenches`` of ``tb/workloads``, whose
    ``settings`` make them use the same data.
    """

    def __init__(self, config: Config, size: str | None, seed: int, *, brief: bool) -> None:
        self._size, self._new_data = size, partial(RandomData, seed, config.dram_bytes)
        self.testbenches: list[str] = []
        self.settings: dict[str, Any] = {"seed": seed}
        self._brief = brief or config.macs_per_cycle < _FULL_SIZE_MACS

    def _sides(self, workload: str) -> tuple[int, ...]:
        form, full, brief = SIZES[workload]
        if self._size is None:
            return brief if self._brief else full
        parts = re.split(r"\s*[xX×*,]\s*", self._size.strip())  # noqa: RUF001
        if form == "HEADSxNxD" and len(parts) == 2:
            parts = ["1", *parts]
        elif form in _SQUARE and len(parts) == 1:
            parts *= len(full)
        if len(parts) != len(full) or not all(
            re.fullmatch(r"0*[1-9][0-9]{0,17}", p) for p in parts
        ):
            raise InputError(f"--size for {workload} is {form}, each from 1 up; got {self._size!r}")
        return tuple(map(int, parts))

    def _ask(self, testbench: str, **settings: object) -> None:
        if (module := f"test_{testbench}") not in self.testbenches:
            self.testbenches.append(module)
        self.settings |= settings

    def _random(self, dtype: type[np.generic], *shapes: tuple[int, ...]) -> list[np.ndarray]:
        data = self._new_data()
        if dtype is np.int8:
            return [data.whole(-128, 127, *shape, dtype=np.int8) for shape in shapes]
        return [data.normal(*shape, dtype=dtype) for shape in shapes]

    def _read(self, dtypes: tuple[type[np.generic], ...], **paths: Path | None) -> list[np.ndarray]:
        """All of the files, or none."""
        given = [path for path in paths.values() if path]
        options = " and ".join(f"--{name}" for name in paths)
        if given and len(given) < len(paths):
            raise InputError(f"{options} go together")
        if given and self._size:
            raise InputError(f"--size is for random data: {options} bring their own")
        arrays = [read_as(path, dtypes, note) for path in given]
        self.settings.update(zip(paths, arrays, strict=False))
        return arrays

    def gemm(self, a: Path | None, b: Path | None, int8: bool) -> Problem:
        """FP16 or INT8 GEMM."""
        if int8 and a:
            raise InputError("--int8 is for random data: a file brings its own dtype")
        if not (operands := self._read((np.float16, np.int8), a=a, b=b)):
            m, n, k = self._sides("gemm")
            operands = self._random(np.int8 if int8 else np.float16, (m, k), (k, n))
        problem = gemm(*operands)
        (m, k), (_, n) = (operand.shape for operand in operands)
        formats = [*self.settings.get("formats", []), problem.name.removeprefix("gemm ")]
        self._ask("gemm", formats=formats, gemm_sizes=[(m, n, k)])
        return problem

    def attention(self, q: Path | None, k: Path | None, v: Path | None, causal: bool) -> Problem:
        """Attention."""
        given = self._read((np.float16,), q=q, k=k, v=v)
        queries, keys, values = given or self._random(np.float16, *[self._sides("attention")] * 3)
        self._ask("attention", causal=[causal], attention_sizes=[queries.shape])
        return attention(queries, keys, values, causal)

    def life(
        self, pattern: Path | None, generations: int | None, *, animate: bool
    ) -> list[Problem]:
        """Life, from a pattern or from a random board. With ``animate``, also its frames."""
        width, height = self._sides("life")
        if pattern:
            board = read_pattern(pattern).on_board((width, height) if self._size else None)
            self.settings["board"] = board
        else:
            check_size(width, height, "the board")
            board = self._new_data().whole(0, 1, height, width, dtype=np.uint8)
        if animate:
            check_gif_size(board)
        if generations is None:
            generations = _BRIEF_GENERATIONS if self._brief else _GENERATIONS
        self._ask("life", life_sizes=[board.shape[::-1]], generations=generations, frames=animate)
        return [life(board, generations), *([life_frames(board, generations)] if animate else [])]

    def matadd(self, a: Path | None, b: Path | None) -> Problem:
        """Matrix addition."""
        given = self._read((np.float32,), a=a, b=b)
        operands = given or self._random(np.float32, *[self._sides("matadd")] * 2)
        self._ask("matadd", matadd_sizes=[operands[0].shape])
        return matadd(*operands)

    def kernel(self, name: str) -> Problem:
        """An entry of the catalogue."""
        self._ask("library", kernel=name, kernel_sizes=[self._sides(name)])
        return ENTRIES[name].pose(self._new_data(), *self._sides(name))

    def showcase(self) -> list[Problem]:
        """GEMM in both formats, attention and Life."""
        products = [self.gemm(None, None, int8) for int8 in (False, True)]
        heads = self.attention(None, None, None, causal=False)
        return [*products, heads, *self.life(None, None, animate=False)]
