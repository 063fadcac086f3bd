"""Draws the results of run.py: how many times faster Jacana is than the fastest peer."""

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure


def draw(results: list[dict[str, Any]], path: Path) -> None:
    rows = sorted(
        (1 / result["jacana_over_best_peer"]["steady_ms"], result["workload"], result["best_peer"])
        for result in results
        if result["jacana_over_best_peer"]
    )
    figure = Figure(figsize=(8, 1 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [name for _, name, _ in rows], [ratio - 1 for ratio, _, _ in rows], left=1, color="#2a7f74"
    )
    axes.bar_label(bars, [f"{ratio:.2g}x {peer}" for ratio, _, peer in rows], padding=3, fontsize=9)
    axes.set_xscale("log")
    axes.set_xlim(min(1, 0.4 * rows[0][0]) if rows[0][0] < 1 else 1, 3 * rows[-1][0])
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("Times faster than the fastest peer")
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "jacana"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)
