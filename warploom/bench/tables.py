"""A record as tables, for the terminal and for the manual.

A table has the rows whose points are in the record. A title that starts with ``>`` heads numbers.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from warploom.arch.config import Config
from warploom.arch.counters import ISSUE_SLOTS
from warploom.bench import suites
from warploom.bench.cases import CASES, LADDERS
from warploom.bench.record import Record, Result
from warploom.bench.suites import Point, usual

Table = tuple[list[str], list[list[str]]]
Lookup = Callable[[Point], Result]


@dataclass(frozen=True)
class Goal:
    """A figure, and the least that it should be on ``default``, or with ``at_most`` the most."""

    measure: str
    figure: Callable[[Lookup, dict[str, float]], float]
    bound: float
    form: str = "{:.1%}"
    at_most: bool = False


def _share(name: str, bound: float, *points: Point) -> Goal:
    return Goal(name, lambda of, _: min(of(point).share for point in points), bound)


def _ratio(of: Lookup, first: str, second: str) -> float:
    return of(usual(first)).cycles / of(usual(second)).cycles


def _host(measure: str, name: str, bound: float, form: str, *, at_most: bool = False) -> Goal:
    return Goal(measure, lambda _, host: host[name], bound, form, at_most)


def _gemm_goals(case: str) -> list[Goal]:
    kind = case[-4:].upper()
    cubes = [(256, 0.90), (512, 0.95), (250, 0.75)]
    others = [Point(case, shape) for shape in suites.OTHER_SHAPES]
    return [
        *(
            _share(f"{kind} GEMM {n}³, of peak MACs", bound, Point(case, (n, n, n)))
            for n, bound in cubes
        ),
        _share(f"{kind} GEMM, the worst of {len(others)} other shapes", 0.88, *others),
    ]


def _triton_goal(what: str, point: Point, bound: float) -> Goal:
    rival = suites.TRITON[point]
    name = f"Triton {what}, of the speed of ops.{point.case.removeprefix('triton_')}"
    return Goal(name, lambda of, _: of(rival).cycles / of(point).cycles, bound)


def _quantised_goal(kind: str, bound: float) -> Goal:
    name, case = f"the same in {kind}, of its cycles in FP16", f"gpt2_{kind.lower()}"
    return Goal(name, lambda of, _: _ratio(of, case, "gpt2_fp16"), bound, "{:.2f}", True)


_LANES = "attention/double_buffered"
GOALS = [
    *_gemm_goals("matmul_fp16"),
    *_gemm_goals("matmul_int8"),
    _share("attention 2x512x64, of peak MACs", 0.76, usual("attention_full")),
    Goal(
        "causal, of those cycles",
        lambda of, _: _ratio(of, "attention_causal", "attention_full"),
        0.65,
        "{:.2f}",
        True,
    ),
    Goal(
        "attention 256x64 on the lanes, cycles",
        lambda of, _: of(usual(_LANES)).cycles,
        330_000,
        "{:,}",
        True,
    ),
    Goal(
        "the same, over its baseline",
        lambda of, _: _ratio(of, "baseline_attention", _LANES),
        5.8,
        "{:.1f}x",
    ),
    Goal(
        "Life 1024x1024, 64 generations, cells a cycle",
        lambda of, _: of(suites.LIFE).rate,
        50,
        "{:.1f}",
    ),
    Goal(
        "the same, over its baseline",
        lambda of, _: of(suites.LIFE).rate / of(suites.LIFE_BASELINE).rate,
        53,
        "{:.1f}x",
    ),
    _share("sum of 4 MiB, of peak bandwidth", 0.89, usual("sum")),
    _share("add of 4 MiB and 4 MiB", 0.80, usual("add")),
    _share("FP32 matmul 256³ on the lanes, of peak FMAs", 0.70, usual("gemm/register_tiles")),
    _triton_goal("matmul 512³", usual("triton_matmul"), 0.70),
    _triton_goal("vector add", usual("triton_add"), 0.90),
    _triton_goal("attention 2x512x64", usual("triton_attention"), 0.50),
    Goal(
        "MiniLM on 32 tokens, cycles",
        lambda of, _: of(usual("minilm")).cycles,
        850_000,
        "{:,}",
        True,
    ),
    _share("a token of DistilGPT2 in FP16, of peak bandwidth", 0.75, usual("gpt2_fp16")),
    _quantised_goal("Q8_0", 0.65),
    _quantised_goal("Q4_0", 0.5),
    _share("a token of SmolLM2-135M in FP16, of peak bandwidth", 0.80, usual("smollm2_fp16")),
    _share("ResNet-18 through torch.compile, of peak MACs", 0.70, usual("torch_resnet18")),
    _host("`warploom embed` of 32 tokens", "embed_seconds", 120, "{:.0f} s", at_most=True),
    _host(
        "simulation of GEMM 256³, cycles a second", "default_cycles_per_second", 30_000, "{:,.0f}"
    ),
    _host("the same on tiny", "tiny_cycles_per_second", 100_000, "{:,.0f}"),
    _host("start with nothing built", "cold_start_seconds", 90, "{:.0f} s", at_most=True),
    _host("start with a warm cache", "warm_start_seconds", 2, "{:.1f} s", at_most=True),
    _host("emulator over RTL, on gemm/shared_tiles", "emulator_speedup", 10, "{:.0f}x"),
    _host("memory while simulating", "memory_mb", 1000, "{:,.0f} MB", at_most=True),
    _host("its growth over 1,000 launches", "growth_mb", 1, "{:.1f} MB", at_most=True),
    _host(
        "a small program on emu, compile included",
        "small_program_seconds",
        5,
        "{:.1f} s",
        at_most=True,
    ),
    _host("time with the profiler, over without", "profile_slowdown", 2, "{:.2f}x", at_most=True),
    _host(
        "the profiler's memory for 5 million cycles", "profile_mb", 1000, "{:,.0f} MB", at_most=True
    ),
]


def _rows(record: Record, items: list, row: Callable[..., list[str]]) -> list[list[str]]:
    rows = []
    for item in items:
        with suppress(KeyError):
            rows.append(row(lambda point: record.results[point.key], item))
    return rows


def _speed(result: Result) -> str:
    return (
        f"{result.share:.1%} of {result.peak} {result.unit}"
        if result.peak
        else f"{result.rate:.2f} {result.unit}"
    )


def goals(record: Record) -> Table:
    """Each figure beside its goal."""

    def row(of: Lookup, goal: Goal) -> list[str]:
        figure = goal.figure(of, record.host)
        met = figure <= goal.bound if goal.at_most else figure >= goal.bound
        return [
            goal.measure,
            goal.form.format(figure),
            goal.form.format(goal.bound),
            "met" if met else "MISSED",
        ]

    return ["measure", ">measured", ">goal", ""], _rows(record, GOALS, row)


def headlines(record: Record) -> Table:
    """The figures that the README shows."""
    macs, dram = "{0.share:.0%} of peak MACs", "{0.share:.0%} of DRAM bandwidth"
    fmas = "{0.share:.0%} of peak FMAs"
    shown = [
        ("FP16 GEMM 512³", Point("matmul_fp16", (512, 512, 512)), macs),
        ("FP16 GEMM 512³, in ordinary CUDA", usual("hgemm/pipeline"), macs),
        ("attention 2x512x64", usual("attention_full"), macs),
        ("attention 2x512x64, in ordinary CUDA", usual("attention_flash"), macs),
        ("FP32 GEMM 256³, in ordinary CUDA", usual("gemm/warp_tiles"), fmas),
        ("Life 1024², 64 generations", suites.LIFE, "{0.rate:.0f} cells a cycle"),
        ("sum of 4 MiB", usual("sum"), dram),
        ("all-MiniLM-L6-v2, 32 tokens", usual("minilm"), "{0.cycles:,} cycles"),
        ("ResNet-18, through `torch.compile`", usual("torch_resnet18"), macs),
        ("a token of DistilGPT2", usual("gpt2_fp16"), dram),
    ]
    rows = _rows(record, shown, lambda of, row: [row[0], row[2].format(of(row[1]))])
    return ["measure", "result"], rows


def ordinary(record: Record) -> Table:
    """The kernels that are written as for an NVIDIA card."""
    methods = {
        "baseline_sgemm": "FP32, 8 x 8 sums a thread",
        "gemm/warp_tiles": "FP32, with a tile for each warp",
        "baseline_wmma": "WMMA on padded tiles",
        "baseline_ptx": "`mma.sync`, `ldmatrix` and `cp.async`",
        "hgemm/pipeline": "three stages of swizzled tiles",
        "attention_flash": "FlashAttention-2",
    }

    def row(of: Lookup, case: str) -> list[str]:
        return [f"`{usual(case).key}`", methods[case], _speed(of(usual(case)))]

    return ["benchmark", "method", ">work in a cycle"], _rows(record, list(methods), row)


def results(record: Record) -> Table:
    """Every point."""
    rows = [[key, f"{result.cycles:,}", _speed(result)] for key, result in record.results.items()]
    return ["benchmark", ">cycles", ">work in a cycle"], rows


def models(record: Record) -> Table:
    """The points of whole models."""
    titles, rows = results(record)
    keys = {point.key for point in suites.select(["models", "pytorch"], None)}
    return titles, [row for row in rows if row[0] in keys]


def ladders(record: Record) -> Table:
    """Each rung, with its gain over the one below and the counter that explains it."""
    rows = []
    for key, result in record.results.items():
        name, _, rest = key.partition(" ")
        rungs = LADDERS.get(name.partition("/")[0], [])
        if name not in rungs or not any(
            f"{rung} {rest}" in record.results for rung in rungs if rung != name
        ):
            continue
        lower = (record.results.get(f"{rung} {rest}") for rung in rungs[: rungs.index(name)][::-1])
        below = next(filter(None, lower), None)  # An older record lacks the newer rungs.
        if counter := CASES[name].counter:
            before = f"{below.counters[counter]:,} to " if below else ""
            gain = f"{below.cycles / result.cycles:.2f}x" if below else ""
            why = [gain, f"{counter}: {before}{result.counters[counter]:,}"]
        else:
            why = ["", ""]
        rows.append([key, f"{result.cycles:,}", _speed(result), *why])
    rows.sort(key=lambda row: list(CASES).index(row[0].split()[0]))
    return ["rung", ">cycles", ">work in a cycle", ">gain", "because of"], rows


def scaling(record: Record) -> Table:
    """Cycles with other numbers of cores, and with ten times the work."""

    def row(of: Lookup, n: int) -> list[str]:
        point = suites.SCALED[n]
        one, four = (of(Point(point.case, point.size, ("cores", c))) for c in suites.CORE_COUNTS)
        speedups = [f"{one.cycles / result.cycles:.2f}x" for result in (of(point), four)]
        tenfold = of(Point(point.case, suites.TENFOLD[n])).cycles / of(point).cycles
        return [point.key, f"{one.cycles:,}", *speedups, f"{tenfold:.2f}x"]

    cores = record.config["cores"]
    titles = [
        "benchmark",
        ">cycles on 1 core",
        f">speed on {cores}",
        ">on 4",
        ">cycles for 10x the work",
    ]
    return titles, _rows(record, list(range(len(suites.SCALED))), row)


def switches(record: Record) -> Table:
    """By how much the cycles grow without each part of the memory system."""

    def row(of: Lookup, point: Point) -> list[str]:
        without = [of(Point(point.case, point.size, change)) for change in suites.SWITCHES]
        return [point.key, *(f"{result.cycles / of(point).cycles - 1:+z.0%}" for result in without)]

    titles = [f">{name} = {value}".lower() for name, value in suites.SWITCHES]
    return ["benchmark", *titles], _rows(record, suites.SWITCHED, row)


def cycles_spent(record: Record) -> Table:
    """Where the cycles of the cores go, and how busy the array and DRAM are."""
    points = [
        *map(usual, ["matmul_fp16", "attention_full", _LANES, "gemm/register_tiles"]),
        suites.LIFE,
    ]
    points += [usual("sum"), usual("add")]
    names = [*(counter.name for counter in ISSUE_SLOTS), "array_cycles"]
    channels = Config.from_fields(record.config).dram_channels

    def row(of: Lookup, point: Point) -> list[str]:
        counters = of(point).counters
        slots = sum(counters[counter.name] for counter in ISSUE_SLOTS)
        dram = (counters["dram_reads"] + counters["dram_writes"]) / counters["cycles"] / channels
        return [
            point.case,
            *(f"{100 * x:.0f}" for x in [*(counters[n] / slots for n in names), dram]),
        ]

    titles = [f">{name.removeprefix('stall_').removesuffix('_cycles')}" for name in names]
    return ["% of cycles", *titles, ">DRAM"], _rows(record, points, row)
