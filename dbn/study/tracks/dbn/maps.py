"""Heat maps: of the gain from pretraining, and of the confusion between classes."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from dbn.study.metrics import METRICS
from dbn.study.record import Runs
from dbn.study.report import style
from dbn.study.report.style import CHARACTERS_PER_INCH, LINE_HEIGHT, TWO_COLUMNS
from dbn.study.report.typesetting import with_minus_signs
from dbn.study.store import View

from .axes import axes_of, cell_of, column_of, dbn_runs
from .classes import confusion_of
from .gains import gains
from .words import cell_words, words_for

_LEAST_SCALE = 0.05  # of the score, so that a small gain stays pale where it is the largest
_GAIN_WIDTH = 0.42  # inches that a cell's text needs
_MOST_NAMED_CLASSES = 30


def gain_map(view: View, width: float = TWO_COLUMNS) -> Figure | None:
    runs, metric, column = dbn_runs(view.records), METRICS[view.metric], column_of(view)
    if not (found := gains(runs, view.metric)):
        return None
    runs = [run for run in runs if cell_of(run) in found]
    others = [key for key in axes_of(view.records) if key != column]
    cells = {
        (cell_words(run, runs, others), words_for(run, [column])): found[cell_of(run)]
        for run in {cell_of(run): run for run in runs}.values()
    }
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    if len(columns) > len(rows) and len(columns) * _GAIN_WIDTH > 0.6 * width:
        rows, columns, cells = columns, rows, {(b, a): gain for (a, b), gain in cells.items()}
    typical = metric.factor * abs(statistics.mean(run[view.metric] for run in runs))
    limit = max(_LEAST_SCALE * typical, *(abs(gain.mean) for gain in found.values())) or 1
    means = np.full((len(rows), len(columns)), np.nan)
    figure, axes, inches = _frame(rows, columns, width)
    size = min(8, 8 * inches / _GAIN_WIDTH * 0.85)
    for (row, name), gain in cells.items():
        y, x = rows.index(row), columns.index(name)
        means[y, x] = np.nan if gain.verdict == "unclear" else gain.mean
        text = with_minus_signs(metric.text(gain.mean, "+z"))
        colour = "white" if abs(means[y, x]) > 0.6 * limit else "black"
        axes.text(x, y, text, ha="center", va="center", color=colour, size=size)
    colours = colormaps["RdBu"].with_extremes(bad="#e2e2e2")
    picture = axes.imshow(means, cmap=colours, vmin=-limit, vmax=limit, aspect="auto")
    verdicts = {gain.verdict for gain in found.values()}
    label = f"{metric.gain_title} from pretraining"
    label += ". Grey is unclear" * ("unclear" in verdicts) + ". No verdicts" * (None in verdicts)
    label, pad = style.wrapped(label, inches * len(columns)), 0.1 / figure.get_figheight()
    figure.colorbar(
        picture, location="bottom", label=label, aspect=7 * width, fraction=0.5, pad=pad
    )
    style.heighten(figure, 0.45 + LINE_HEIGHT * len(label.splitlines()))
    return figure


def confusion_map(runs: Runs, width: float = TWO_COLUMNS) -> Figure | None:
    """Shaded by the share of the true class, and written as counts."""
    if not runs:
        return None
    counts = confusion_of(runs)
    names = [style.shortened(name, 14) for name in runs[0]["classes"]]
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
    side = min(width - 0.8, 1.2 + 0.18 * len(names))
    figure = Figure((width, side + 0.5), layout="compressed")
    axes = figure.add_subplot(xlabel="predicted class", ylabel="true class", title="Test rows")
    picture = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(picture, label="shade: % of the true class")
    longest = max(map(len, names)) / CHARACTERS_PER_INCH
    inches = min(side, width - 1.2 - longest) / len(names)
    if len(names) > _MOST_NAMED_CLASSES:
        axes.set(xticks=[], yticks=[])
        return figure
    ticks: dict[str, Any] = {"size": min(7, 70 * inches)}
    axes.set_xticks(range(len(names)), names, rotation=90 * (longest > inches), **ticks)
    axes.set_yticks(range(len(names)), names, **ticks)
    figure.set_figheight(inches * len(names) + 0.55 + longest * (longest > inches))
    size = min(7, 105 * inches / len(str(counts.max())))
    for y, x in np.argwhere(counts) if size >= 4 else ():
        colour = "white" if shares[y, x] > 55 else "black"
        axes.text(x, y, counts[y, x], ha="center", va="center", color=colour, size=size)
    return figure


def _frame(rows: Sequence[str], columns: Sequence[str], width: float) -> tuple[Figure, Any, float]:
    """With the inches that a cell gets."""
    rows = [style.wrapped(row, 0.45 * width) for row in rows]
    margin = max(len(line) for row in rows for line in row.split("\n")) / CHARACTERS_PER_INCH
    inches = (width - 0.9 * margin - 0.2) / len(columns)
    longest = max(len(word) for name in columns for word in name.split()) / CHARACTERS_PER_INCH
    is_upright = 0.9 * longest > inches or inches < 0.5
    columns = [style.wrapped(name, 1.6 if is_upright else inches) for name in columns]
    lines = [name.split("\n") for name in columns]
    below = LINE_HEIGHT * max(map(len, lines))
    if is_upright:
        below = max(len(line) for name in lines for line in name) / CHARACTERS_PER_INCH
    row_height = 0.1 + 0.8 * LINE_HEIGHT * max(row.count("\n") + 1 for row in rows)
    figure = Figure((width, 0.2 + below + row_height * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.set_xticks(range(len(columns)), columns, rotation=90 * is_upright)
    axes.set_yticks(range(len(rows)), rows)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure, axes, inches
