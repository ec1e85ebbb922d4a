"""The figure of `dbn diagnose`."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dbn.study.record import Runs
from dbn.study.report import style
from dbn.study.report.style import COLOURS, Named
from dbn.study.report.summaries import grouped
from dbn.study.store import Store, View

from .report import mean_of, measures, start_of

_STYLES = ["-", "--", ":", "-."]


def figures_of(view: View, store: Store, width: float) -> Iterator[Named]:
    title = "What fine-tuning does, with and without pretraining"
    yield "diagnosis", title, _figure(view, store, width)


def _figure(view: View, store: Store, width: float) -> Figure | None:
    if not any(run.get("accuracy") is not None for run in view.records):
        return None
    shown = {
        "residual_": "linear residual ‖ε‖/‖x‖",
        "own_residual_": "residual with the stack's own decoder",
        "moved_share_": "distance moved, as a share of the layer's norm",
        "rank_": "effective rank of the Tikhonov matrix",
        "instability_": "output weights' move when a row is replaced",
    }
    spectra = f"Tikhonov singular values, {view.records[-1]['n_supervised']} labels"
    figure, (*panels, spectrum) = style.panel_grid([*shown.values(), spectra], width, False)
    keys, handles = measures(view.records), {}
    starts = list(grouped(view.records, start_of).items())
    for axes, prefix in zip(panels, shown, strict=True):
        for (start, runs), colour in zip(starts, COLOURS, strict=False):
            handles[f"{start} start"] = Line2D([], [], color=colour)
            for dashes, key in zip(cycle(_STYLES), (k for k in keys if k.startswith(prefix))):
                name = key.removeprefix(prefix)
                label = f"{'layer ' * name.isdigit()}{name}"
                _against_labels(axes, runs, key, label=label, color=colour, linestyle=dashes)
        axes.set_xlabel("labelled rows")

    for (_, runs), colour in zip(starts, COLOURS, strict=False):
        curves = store.run(runs[-1]["id"]).get("curves", {})
        for dashes, (name, values) in zip(_STYLES, curves.items(), strict=False):
            ranks, label = np.arange(1, len(values) + 1), name.removeprefix("spectrum_")
            spectrum.plot(ranks, values, dashes, color=colour, label=label)
    for axes in (panels[0], panels[-1], spectrum):
        style.log_scale(axes)
    spectrum.set_xlabel("rank")
    style.whole_numbers(spectrum)
    for axes in figure.axes:  # colours tell the starts apart, and dashes the rest
        kinds = {str(line.get_label()): line.get_linestyle() for line in axes.lines}
        samples = [Line2D([], [], color="grey", linestyle=kind) for kind in kinds.values()]
        axes.legend(samples, kinds, fontsize=6, handlelength=1.6)
    style.add_legend(figure, handles)
    return figure


def _against_labels(axes: Any, runs: Runs, key: str, **look: Any) -> None:
    cells = dict(sorted(grouped(runs, lambda run: run["n_supervised"]).items()))
    means = np.array([mean_of(cell, key) for cell in cells.values()], float)
    axes.semilogx(list(cells), means, marker="o", **look)
    axes.set_xticks(list(cells), map(str, cells))
    axes.set_xticks([], minor=True)
