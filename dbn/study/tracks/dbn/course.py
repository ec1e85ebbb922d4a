"""The figure of predictions over the truth, for test rows that have an order in time."""

from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from numpy.typing import NDArray

from dbn.study.record import Runs
from dbn.study.report import style
from dbn.study.store import Store
from dbn.study.testing import COURSE

_CLOSE_UP = 150  # rows


def prediction_over_truth(runs: Runs, store: Store, width: float) -> Figure | None:
    """Of the first seed, and its last fold. One long series also gets a close-up of its end."""
    if not runs:
        return None
    run = max(runs, key=lambda run: (-run["seed"], run.get("fold", 0)))
    if not (arrays := store.arrays(COURSE, run["id"], "series", "times", "truth", "predicted")):
        return None
    series, times, truth, predicted = arrays
    panels = {
        f"{run['group']} {style.shortened(name, 30)}" * bool(name): np.flatnonzero(series == name)
        for name in dict.fromkeys(series.tolist())
    }
    if len(panels) == 1:
        ((name, rows),) = panels.items()
        of, latest = f" of {name}" * bool(name), f"The latest {len(rows):,} test rows"
        panels = {("The test rows" if len(rows) == run["n_test"] else latest) + of: rows}
        if len(rows) > 2 * _CLOSE_UP:
            panels[f"The latest {_CLOSE_UP}"] = rows[-_CLOSE_UP:]
    figure = Figure((width, 0.3 + (2.2 if len(panels) == 1 else 1.5) * len(panels)))
    figure.set_layout_engine("constrained")
    for number, (title, rows) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(len(panels), 1, number, title=title)
        axes.set_ylabel(style.shortened(run["target"], 22))
        lines = _draw(axes, times[rows], truth[rows], predicted[rows], run.get("classes"))
    if times.dtype.kind != "M":
        axes.set_xlabel(style.shortened(run.get("time") or "row", 40))
    ahead = f", {run['horizon']:,} ahead" if "horizon" in run else ""
    style.add_legend(figure, dict(zip(["truth", f"prediction{ahead}"], lines, strict=True)))
    return figure


def _draw(
    axes: Any, times: NDArray[Any], truth: NDArray[Any], predicted: NDArray[Any], classes: Any
) -> list[Any]:
    are_apart = classes or len(np.unique(times)) < len(times) or len(times) == 1
    look = {"linestyle": "", "marker": "o"} if are_apart else {}
    thin = 0.6 if len(times) > 2 * _CLOSE_UP else 1.0
    lines = axes.plot(times, truth, color="#999999", lw=1.4 * thin, markersize=4, **look)
    lines += axes.plot(times, predicted, color=style.COLOURS[0], lw=thin, markersize=1.5, **look)
    if classes:
        shown = np.union1d(truth, predicted)
        shown = shown[:: 1 + len(shown) // 9]
        axes.set_yticks(shown, [style.shortened(classes[number], 14) for number in shown])
        axes.margins(y=0.15)
    if times.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.grid()
    return lines
