"""Power and heat: the worst kernels on the worst data, with a heat sink and with the throttle.

``stress.cu`` keeps the lanes, the array and DRAM busy. Logic is charged for each bit of a named
signal that changes in 200 cycles of the waveform, and RAMs and DRAM for each access that the
counters show in 2,000. The worst kernel then runs once more, with the throttle at a quarter of the
rate at which the lanes can take instructions. It must do just so much work, on at most half of its
power. No claim is made for a package without a heat sink: a figure only shows what it could bear.
"""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from warploom import ops
from warploom.arch.config import PRESETS, Config
from warploom.arch.registers import THROTTLE_COST
from warploom.bench.workloads import attention, gemm, life
from warploom.hw.core.issue.throttle import BURST
from warploom.runtime import Device
from warploom.sim.rtl import RtlPort
from warploom.tb.signoff.part import Findings, Run
from warploom.tb.signoff.power import model
from warploom.tb.signoff.power.activity import COUNTED_CYCLES, Activity, Throttled, measure

Launch = Callable[[Device], object]

_STRESS = Path(__file__).with_name("stress.cu")
_PARTS = {"lanes": 1, "array": 2, "DRAM": 4, "all three": 7}
_DATA = ["zeros", "normal", "random bits", "stripes"]
_ROWS, _ROW_BYTES, _SUM_BYTES = 16384, 128, 4 * 48 * 48
_LANE_SHARE, _POWER_SHARE = 1 / 4, 1 / 2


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


def throttle_rate(config: Config) -> int:
    """That of the test. It depends on nothing that is measured."""
    return round(_LANE_SHARE * THROTTLE_COST / config.beats)


def judge_throttle(findings: Findings, config: Config, held: Activity, share: float) -> None:
    """``held`` is the worst kernel under the throttle, which draws ``share`` of its full power."""
    rate = throttle_rate(config)
    work = (held.events["issued"] + held.events["array_cycles"]) / config.cores * THROTTLE_COST
    # The count may begin or end with all the credit that can be saved, or with a debt of two.
    slack = (BURST + 2) * THROTTLE_COST / COUNTED_CYCLES
    name = f"throttled: a core's instructions and rows in {THROTTLE_COST} cycles"
    findings.figure(name, f"{work:.1f}", f"{rate} ± {slack:.1f}", met=abs(work - rate) <= slack)
    name, target = "throttled: share of the dynamic power", f"at most {_POWER_SHARE:.0%}"
    findings.figure(name, f"{share:.0%}", target, met=share <= _POWER_SHARE)


def check(run: Run) -> Findings:
    """The quick slice is on ``tiny``."""
    findings, config = Findings(), PRESETS["tiny" if run.quick else "default"]
    scenarios = _scenarios(run)

    def activity(name: str, rate: int = 0) -> Activity:
        run.progress(f"watching {name}")
        return measure(config, scenarios[name], rate, run.folder, run.progress)

    activities = {name: activity(name) for name in scenarios}
    per_toggle = model.picojoules_per_toggle(next(iter(activities.values())))
    powers = {name: model.watts(each, per_toggle, config) for name, each in activities.items()}
    worst = max(powers, key=lambda name: model.chip_watts(powers[name]))
    most, hottest = model.chip_watts(powers[worst]), model.LIMIT_CELSIUS - model.MARGIN_KELVIN
    sunk, bearable = model.HEAT_SINK.celsius(config, most), model.BARE.most_watts(config)
    findings.figure("energy of a toggle", f"{1000 * per_toggle:.1f} fJ")
    findings.figure("the worst case, without leakage", f"{worst}: {most:.2f} W")
    findings.figure(f"leakage at {hottest:.0f} °C", f"{model.leakage_watts(config, hottest):.2f} W")
    findings.figure(
        "the die, with a heat sink", f"{sunk:.0f} °C", f"{hottest:.0f} °C", met=sunk <= hottest
    )
    findings.figure(
        "dynamic power that a package without a heat sink bears",
        f"{bearable:.2f} W" if bearable > 0 else "none: leakage alone is too much",
    )

    held = activity(worst, rate := throttle_rate(config))
    powers[f"{worst}, throttled"] = slowed = model.watts(held, per_toggle, config)
    judge_throttle(findings, config, held, model.chip_watts(slowed) / most)
    _stays_right(run, config, sorted({rate, 16}), findings)

    blocks = list(powers[worst])
    rows = [
        [name, *(f"{1000 * w:,.0f}" for w in [*by_block.values(), model.chip_watts(by_block)])]
        for name, by_block in powers.items()
    ]
    findings.table("blocks", ["mW", *(f">{block}" for block in blocks), ">all but DRAM"], rows)
    return findings
