"""The profile as one HTML file. Jinja escapes every value, so the user's text stays text."""

import math
from itertools import count
from pathlib import Path

import jinja2

from warploom.arch.config import PRODUCTS_PER_CELL, Config
from warploom.tools.profile import summary
from warploom.tools.profile.report import Data

_DETAILED_KERNELS = 24
_CONTEXT_LINES = 2
_PLOT = {"left": 50, "right": 400, "top": 12, "bottom": 220}
_LABEL_ROOM = 14
_LEAST, _MOST_INTENSITY = 1 / 64, 256


def _listing(kernel: Data) -> list[Data]:
    """The lines that ran, and a few around them, each with its IR and assembly."""
    rows, triton = [], kernel.get("triton", {}).get("ir", [])
    listings = {"instructions": kernel["instructions"], "ir": kernel["ir"], "triton": triton}
    for file, texts in kernel["sources"].items():
        ran = {line["line"]: line for line in kernel["lines"] if line["file"] == file}
        near = {n + step for n in ran for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
        near |= {row["line"] for row in triton if row["file"] == file}
        for number in sorted(ran.keys() | near & set(range(1, len(texts) + 1))):
            here = {
                name: [row for row in listing if (row["file"], row["line"]) == (file, number)]
                for name, listing in listings.items()
            }
            text = texts[number - 1] if 0 < number <= len(texts) else ""
            rows.append({"file": file, "line": number, "text": text, **ran.get(number, {}), **here})
    return rows


def _label_places(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """For each point, the nearest place for its number that is clear of the points and numbers."""
    taken = list(points)
    for x, y in points:
        around = (
            (x + reach * math.cos(turn * math.pi / 4), y + reach * math.sin(turn * math.pi / 4))
            for reach in count(_LABEL_ROOM + 1, _LABEL_ROOM)
            for turn in (2, 0, 4, 1, 3, 5, 7, 6)
        )
        clear = (at for at in around if all(math.dist(at, other) >= _LABEL_ROOM for other in taken))
        taken.append(next(clear))
    return [(round(x, 1), round(y, 1)) for x, y in taken[len(points) :]]


def _roofline(report: Data) -> Data:
    config = Config.from_fields(report["config"])
    roofs = {"array": config.macs_per_cycle, "FP32 lanes": config.cores * config.lanes}
    top, bandwidth = 2 * max(roofs.values()), config.dram_bytes_per_cycle

    def along(value: float, most: float, start: int, end: int) -> float:
        part = math.log(min(max(value, _LEAST), most) / _LEAST, most / _LEAST)
        return round(start + part * (end - start), 1)

    def x(intensity: float) -> float:
        return along(intensity, _MOST_INTENSITY, _PLOT["left"], _PLOT["right"])

    def y(rate: float) -> float:
        return along(rate, top, _PLOT["bottom"], _PLOT["top"])

    corners = {
        name: [(_LEAST, _LEAST * bandwidth), (p / bandwidth, p), (_MOST_INTENSITY, p)]
        for name, p in roofs.items()
    }
    shown = enumerate(report["kernels"][:_DETAILED_KERNELS], 1)
    placed = {n: k["metrics"] for n, k in shown if k["metrics"]["macs_per_cycle"]}
    points = [(x(m["macs_per_byte"] or math.inf), y(m["macs_per_cycle"])) for m in placed.values()]
    return _PLOT | {
        "roofs": [
            (f"{name}: {roofs[name]}", [(x(i), y(r)) for i, r in path])
            for name, path in corners.items()
        ],
        "x_ticks": [(f"{10.0**n:g}", x(10.0**n)) for n in range(-1, 3)],
        "y_ticks": [(f"{10.0**n:g}", y(10.0**n)) for n in range(-1, int(math.log10(top)) + 1)],
        "points": list(zip(placed, points, _label_places(points), strict=True)),
    }


def render(report: Data, earlier: Data | None = None) -> str:
    """The page."""
    folder = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    templates = jinja2.Environment(
        loader=folder, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"n": "{:,}".format, "percent": summary.percent}
    templates.filters["file_name"] = lambda file: Path(file).name
    templates.filters["look_up"] = lambda name, values: values[name]
    return templates.get_template("page.html").render(
        report=report,
        config=report["config"],
        products=PRODUCTS_PER_CELL[report["config"]["numerics"]],
        detailed=report["kernels"][:_DETAILED_KERNELS],
        roofline=_roofline(report),
        comparison=earlier and summary.comparison(earlier, report),
        listing=_listing,
        summary=summary,
        slots=summary.ACTIVITIES,
    )
