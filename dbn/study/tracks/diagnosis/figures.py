"""The figure of `dbn diagnose`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dbn.study.report.style import COLOURS, Named
from dbn.study.report.summaries import Runs, grouped
from dbn.study.store import Store, View

from .tables import mean_of, measures, start_of

_STYLES = ["-", "--", ":", "-."]


def figures_of(view: View, store: Store) -> Iterator[Named]:
    yield "diagnosis", "What fine-tuning does, with and without pretraining", _figure(view, store)


def _figure(view: View, store: Store) -> Figure | None:
    if not any(run.get("accuracy") is not None for run in view.records):
        return None
    figure, keys = Figure((12, 7), layout="constrained"), measures(view.records)
    *panels, spectrum, instability = figure.subplots(2, 3).flat
    shown = {
        "residual_": "linear residual ‖ε‖/‖x‖",
        "own_residual_": "residual with the stack's own decoder",
        "moved_share_": "distance moved, as a share of the layer's norm",
        "rank_": "effective rank of the Tikhonov matrix",
        "instability_": "output weights' move when a row is replaced",
    }
    starts = list(grouped(view.records, start_of).items())
    for axes, (prefix, title) in zip([*panels, instability], shown.items(), strict=True):
        for (start, runs), colour in zip(starts, COLOURS, strict=False):
            for index, key in enumerate(key for key in keys if key.startswith(prefix)):
                name = key.removeprefix(prefix)
                label = f"{start}, {'layer ' * name.isdigit()}{name}"
                style = {"color": colour, "linestyle": _STYLES[index % len(_STYLES)]}
                _against_labels(axes, runs, key, label=label, **style)
        axes.set(title=title, xlabel="labelled rows")
    panels[0].set_yscale("log")
    instability.set_yscale("log")

    for (start, runs), colour in zip(starts, COLOURS, strict=False):
        curves = store.run(runs[-1]["id"]).get("curves", {})
        for dashes, (name, values) in zip(_STYLES, curves.items(), strict=False):
            label = f"{start}, {name.removeprefix('spectrum_')}"
            ranks = np.arange(1, len(values) + 1)
            spectrum.semilogy(ranks, values, dashes, color=colour, label=label)
    title = f"Tikhonov singular values, {view.records[-1]['n_supervised']} labels"
    spectrum.set(title=title, xlabel="rank")
    for axes in figure.axes:
        axes.legend(frameon=False, fontsize="small")
        axes.title.set_fontsize(10)
        axes.grid(alpha=0.3)
    return figure


def _against_labels(axes: Any, runs: Runs, key: str, **style: Any) -> None:
    cells = dict(sorted(grouped(runs, lambda run: run["n_supervised"]).items()))
    means = np.array([mean_of(cell, key) for cell in cells.values()], float)
    axes.semilogx(list(cells), means, marker="o", markersize=4, **style)
    axes.set_xticks(list(cells), map(str, cells))
    axes.set_xticks([], minor=True)
