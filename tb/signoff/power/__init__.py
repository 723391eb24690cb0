"""Power and heat: the worst kernels on the worst data, with a heat sink and with the throttle.

``stress.cu`` keeps the lanes, the array and DRAM busy. Logic is charged for each bit of a named
signal that changes in 200 cycles of the waveform, and RAMs and DRAM for each access that the
counters show in 2,000. The throttle is then turned down until the bare package keeps its margin.
"""

import math
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from warploom import ops
from warploom.arch.config import PRESETS, Config
from warploom.arch.registers import THROTTLE_COST
from warploom.bench.workloads import attention, gemm, life
from warploom.runtime import Device
from warploom.sim.rtl import RtlPort
from warploom.tb.signoff.part import Findings, Run
from warploom.tb.signoff.power import model
from warploom.tb.signoff.power.activity import Activity, Throttled, measure

Launch = Callable[[Device], object]

_STRESS = Path(__file__).with_name("stress.cu")
_PARTS = {"lanes": 1, "array": 2, "DRAM": 4, "all three": 7}
_DATA = ["zeros", "normal", "random bits", "stripes"]
_ROWS, _ROW_BYTES, _SUM_BYTES = 16384, 128, 4 * 48 * 48
_STEP_DOWN = 0.9


def _numbers(data: str, dtype: type[np.floating[Any]], seed: int) -> np.ndarray:
    """Rows of 128 bytes. In ``stripes`` every bit differs from the one in the next row."""
    rng, shape = np.random.default_rng(seed), (_ROWS, _ROW_BYTES // np.dtype(dtype).itemsize)
    if data in ("zeros", "normal"):
        return (rng.standard_normal(shape) if data == "normal" else np.zeros(shape)).astype(dtype)
    raw = rng.integers(0, 256, (_ROWS, _ROW_BYTES), np.uint8)
    if data == "stripes":
        raw[0::2], raw[1::2] = raw[0], ~raw[0]
    return np.nan_to_num(raw.view(dtype))


def _stress(parts: str, data: str, seed: int) -> Launch:
    def launch(gpu: Device) -> None:
        arrays = [gpu.asarray(_numbers(data, dtype, seed)) for dtype in (np.float32, np.float16)]
        shape = gpu.config.cores, min(gpu.config.max_block_threads, 320)
        kernel = gpu.compile(_STRESS).kernel("stress")
        kernel(*shape, (*arrays, _ROWS, _PARTS[parts]), accumulator_mem=_SUM_BYTES)

    return launch


def _scenarios(run: Run) -> dict[str, Launch]:
    """The first sets the energy of a toggle."""
    pairs = [(parts, "normal") for parts in ["lanes", "array", "DRAM"][: 1 if run.quick else 3]]
    pairs += [("all three", data) for data in (_DATA[::2] if run.quick else _DATA)]
    scenarios = {f"{parts}, {data}": _stress(parts, data, run.seed) for parts, data in pairs}
    x = np.random.default_rng(run.seed).standard_normal((512, 256)).astype(np.float16)
    if not run.quick:
        scenarios["GEMM, normal"] = lambda gpu: ops.matmul(gpu.asarray(x), gpu.asarray(x.T))
        scenarios["attention, normal"] = lambda gpu: ops.attention(
            q := gpu.asarray(x[:, :64]), q, q
        )
    return scenarios


def _stays_right(run: Run, config: Config, rates: list[int], findings: Findings) -> None:
    rng = np.random.default_rng(run.seed)
    q, k, v = rng.standard_normal((3, 24, 24)).astype(np.float16)
    workloads = [
        gemm(q, k),
        attention(q, k, v, causal=True),
        life(rng.integers(0, 2, (20, 40), np.uint8), 2),
    ]
    with closing(RtlPort(config, progress=run.progress)) as rtl:
        outcomes = []
        for rate in [0, *rates]:
            port: Any = Throttled(rtl, rate)
            with Device(port, config) as gpu:
                outcomes.append([workload.run(gpu) for workload in workloads])
    pairs = [pair for slowed in outcomes[1:] for pair in zip(outcomes[0], slowed, strict=True)]
    same = sum(b.passed and a.output.tobytes() == b.output.tobytes() for a, b in pairs)
    slowest = max(b.cycles / a.cycles for a, b in pairs)
    findings.figure(
        "throttled workloads with the same bits", same, f"{len(pairs)}", met=same == len(pairs)
    )
    findings.figure("the most that one was slowed", f"{slowest:.1f}x", "over 1x", met=slowest > 1)


def check(run: Run) -> Findings:
    """The quick slice is on ``tiny``, which the throttle holds to two thirds of its power."""
    findings, config = Findings(), PRESETS["tiny" if run.quick else "default"]
    scenarios = _scenarios(run)

    def activity(name: str, rate: int = 0) -> Activity:
        run.progress(f"watching {name}")
        return measure(config, scenarios[name], rate, run.folder, run.progress)

    activities = {name: activity(name) for name in scenarios}
    per_toggle = model.picojoules_per_toggle(next(iter(activities.values())))
    powers = {name: model.watts(each, per_toggle, config) for name, each in activities.items()}
    worst = max(powers, key=lambda name: model.chip_watts(powers[name]))
    most = power = model.chip_watts(powers[worst])

    # As a governor would: turn it down until the package is cool enough.
    allowed, events = (
        most * 2 / 3 if run.quick else model.BARE.most_watts(),
        activities[worst].events,
    )
    rate = round((events["issued"] + events["array_cycles"]) / config.cores * THROTTLE_COST)
    while power > allowed and rate > 1:
        rate = max(1, int(rate * allowed / power * _STEP_DOWN))
        powers[f"{worst}, throttled"] = model.watts(activity(worst, rate), per_toggle, config)
        power = model.chip_watts(powers[f"{worst}, throttled"])

    hottest = model.LIMIT_CELSIUS - model.MARGIN_KELVIN
    sunk, bare = model.HEAT_SINK.celsius(most), model.BARE.celsius(power)
    findings.figure("energy of a toggle", f"{1000 * per_toggle:.1f} fJ")
    findings.figure("the worst case", f"{worst}: {most:.2f} W")
    findings.figure(
        "the die, with a heat sink", f"{sunk:.0f} °C", f"{hottest:.0f} °C", met=sunk <= hottest
    )
    seconds = model.BARE.seconds_to_margin(most)
    findings.figure(
        "time to reach that limit without a heat sink",
        "never" if math.isinf(seconds) else f"after {seconds:.0f} s",
    )
    findings.figure(
        f"with the throttle at {rate}", f"{power:.2f} W", f"{allowed:.2f} W", met=power <= allowed
    )
    findings.figure(
        "the die then, without a heat sink",
        f"{bare:.0f} °C",
        f"{hottest:.0f} °C",
        met=bare <= hottest,
    )
    _stays_right(run, config, [rate, 16], findings)

    blocks = list(powers[worst])
    rows = [
        [name, *(f"{1000 * w:,.0f}" for w in [*by_block.values(), model.chip_watts(by_block)])]
        for name, by_block in powers.items()
    ]
    findings.table("blocks", ["mW", *(f">{block}" for block in blocks), ">all but DRAM"], rows)
    return findings
