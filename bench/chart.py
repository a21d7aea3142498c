"""Draws each case's times relative to Ingot's.

python bench/chart.py results.json speed.svg
"""

import statistics
import sys
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from results import INGOT, CaseResult, Results

# Colour and shape both tell the peers apart, for readers who see few colours.
STYLES = {
    "XLA": ("#0072b2", "o"),
    "TFLite": ("#e69f00", "s"),
    "LiteRT": ("#d55e00", "D"),
    "ONNX Runtime": ("#009e73", "^"),
    "OpenVINO": ("#cc79a7", "v"),
    "IREE": ("#56b4e9", "P"),
    "SOFIE": ("#000000", "X"),
}
# Slower peers are drawn at the edge.
EDGE = 32
# Text stays text, and the file changes only when the figures do.
SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "ingot", "font.size": 9}


def draw_cases(axes: Any, cases: list[tuple[CaseResult, float]], peers: list[str]) -> None:
    rows = range(len(cases))
    axes.barh(
        rows, [ratio - 1 for _, ratio in cases], left=1, height=0.7, color="#d5dbe3", label="Lead over the fastest"
    )
    for peer in peers:
        points = [
            (min(case.figures[peer].microseconds / case.figures[INGOT].microseconds, EDGE), row)
            for row, (case, _) in enumerate(cases)
            if peer in case.figures
        ]
        colour, marker = STYLES[peer]
        if points:
            axes.scatter(*zip(*points, strict=True), s=24, color=colour, marker=marker, label=peer, zorder=3)
    axes.axvline(1, color="black", linewidth=1.2)
    axes.set_yticks(rows, [f"{case.name}, batch {case.batch}" for case, _ in cases])
    axes.set_ylim(-0.7, len(cases) - 0.3)
    ratios = axes.secondary_yaxis("right")
    ratios.set_yticks(rows, [f"{ratio:.2f}" for _, ratio in cases])
    ratios.set_ylabel("Fastest peer's time over Ingot's")
    for side in (axes, ratios):
        side.tick_params(length=0, which="both")
        side.spines[:].set_visible(False)


def draw_scale(axes: Any, least: float) -> None:
    ticks = {2.0**power: f"{2.0**power:g}" for power in range(-4, 6)} | {1: "Ingot", EDGE: f"≥{EDGE}"}
    axes.set_xscale("log", base=2)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xlim(min(least, 1) / 1.15, EDGE * 1.15)
    axes.set_xlabel("Time of a call, as a multiple of Ingot's (further right is slower)")
    axes.grid(axis="x", color="#e6e6e6")
    axes.set_axisbelow(True)


def draw(results: Results, path: Path) -> None:
    cases = sorted(((case, ratio) for case in results.cases if (ratio := case.ratio())), key=lambda pair: pair[1])
    if not cases:
        path.unlink(missing_ok=True)
        return
    mean = statistics.geometric_mean(ratio for _, ratio in cases)
    with rc_context(SVG_SETTINGS):
        figure = Figure(figsize=(8.5, 1.7 + 0.2 * len(cases)), layout="constrained")
        axes = figure.subplots()
        draw_cases(axes, cases, list(results.peer_versions))
        draw_scale(axes, cases[0][1])
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
        figure.suptitle(
            f"Ingot is {mean:.2f} times as fast as the fastest peer, in geometric mean\nOn {results.machine()}"
        )
        figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    draw(Results.load(Path(sys.argv[1])), Path(sys.argv[2]))
