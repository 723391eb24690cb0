"""Which cases run at which sizes, and on which variations of the GPU."""

import re
from dataclasses import dataclass

from warploom.arch.errors import InputError
from warploom.bench.cases import CASES, LADDERS
from warploom.bench.problem import Size


@dataclass(frozen=True)
class Point:
    """One measurement. ``change`` is a field of the config and its value, if it differs."""

    case: str
    size: Size
    change: tuple[str, int | bool] | None = None

    @property
    def key(self) -> str:
        """Its name in records and tables."""
        change = f" {self.change[0]}={self.change[1]}".lower() if self.change else ""
        return f"{self.case} {'x'.join(map(str, self.size))}{change}"


def usual(case: str) -> Point:
    """A case at its usual size."""
    return Point(case, CASES[case].family.usual)


MATMULS = ["matmul_fp16", "matmul_int8"]
OTHER_SHAPES = [
    (256, 320, 448),
    (320, 256, 256),
    (320, 320, 320),
    (448, 256, 320),
    (256, 1024, 256),
]
LIFE = Point("life/bands", (1024, 1024, 64))
#: Its generations all cost the same, and 64 would take half an hour.
LIFE_BASELINE = Point("baseline_life", (1024, 1024, 2))
#: Each kernel in Triton, and the operation that it is held against.
TRITON = {
    usual("triton_matmul"): Point("matmul_fp16", (512, 512, 512)),
    usual("triton_add"): usual("add"),
    usual("triton_attention"): usual("attention_full"),
}

SCALED = [
    usual("matmul_fp16"),
    usual("attention_full"),
    Point("life/bands", (1024, 512, 16)),
    usual("sum"),
]
TENFOLD = [(256, 256, 2560), (20, 512, 64), (1024, 512, 160), (10 * 2**20,)]
CORE_COUNTS = [1, 4]
SWITCHES = [("l1_bytes", 0), ("l2_bytes", 0), ("dram_reorder", False), ("dram_batch_writes", False)]
SWITCHED = [*SCALED, usual("add"), usual("transpose/padded"), Point("attention/naive", (128, 64))]

SUITES = {
    "targets": [
        *(
            Point(c, s)
            for s in [(256,) * 3, (512,) * 3, (250,) * 3, *OTHER_SHAPES]
            for c in MATMULS
        ),
        *map(usual, ["attention_full", "attention_causal", "attention/double_buffered"]),
        *map(usual, ["baseline_attention", "baseline_sgemm", "sum", "add", "gemm/register_tiles"]),
        *map(usual, ["baseline_wmma", "baseline_ptx", "hgemm/pipeline", "attention_flash"]),
        *[LIFE, LIFE_BASELINE, *TRITON],
    ],
    "triton": [point for pair in TRITON.items() for point in pair],
    "ladders": [usual(rung) for rungs in LADDERS.values() for rung in rungs],
    "scaling": [
        *SCALED,
        *(Point(p.case, size) for p, size in zip(SCALED, TENFOLD, strict=True)),
        *(Point(p.case, p.size, ("cores", cores)) for cores in CORE_COUNTS for p in SCALED),
    ],
    "switches": [
        *SWITCHED,
        *(Point(p.case, p.size, change) for change in SWITCHES for p in SWITCHED),
    ],
    "models": [
        *map(usual, ["minilm", "gpt2_fp16", "gpt2_q8_0", "gpt2_q4_0"]),
        *map(usual, ["smollm2_fp16", "smollm2_q4_0"]),
    ],
    "pytorch": [usual(name) for name in CASES if name.startswith("torch_")],
    "small": [
        Point(name, case.family.small)
        for name, case in CASES.items()
        if case.family.small and "baseline" not in name
    ],
}
HOST = "host"
DEFAULT, EVERYTHING = (
    ["targets", "ladders", "models", HOST],
    ["targets", "ladders", "scaling", "switches", "models", "pytorch", HOST],
)


def select(names: list[str], size: str | None) -> list[Point]:
    """The points of some suites, ladders and cases, each once. ``size`` replaces the usual one."""
    points = []
    for name in names:
        if name in SUITES or name == HOST:
            if size:
                raise InputError(f"--size goes with a case or a ladder, not with the suite {name}")
            points += SUITES.get(name, [])
        elif name in CASES or name in LADDERS:
            cases = LADDERS.get(name, [name])
            points += [Point(case, _parse(case, size)) if size else usual(case) for case in cases]
        else:
            raise InputError(f"there is no benchmark named {name!r}: see warploom bench --list")
    return list(dict.fromkeys(points))


def _parse(case: str, text: str) -> Size:
    family = CASES[case].family
    if not re.fullmatch("x".join([r"[1-9][0-9]{0,8}"] * len(family.usual)), text.lower()):
        raise InputError(f"--size for {case} is {family.form}, each from 1 up; got {text!r}")
    return tuple(map(int, text.lower().split("x")))
