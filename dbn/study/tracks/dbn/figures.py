"""The report's figures. Each function returns None if the runs have nothing for it to show."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from dbn.config.settings import SETTINGS, Phase
from dbn.study.metrics import METRICS
from dbn.study.record import RunRecord, Runs
from dbn.study.report import style
from dbn.study.report.style import COLOURS, ONE_COLUMN, Named
from dbn.study.report.summaries import grouped
from dbn.study.store import Store, View

from .axes import axes_of, cells_of, dbn_runs
from .classes import examined
from .columns import Importance, importance_of
from .course import prediction_over_truth
from .lines import against_depth, against_labels, against_noise, against_setting
from .maps import confusion_map, gain_map
from .words import cell_words, setting_words, words_for

_MOST_SHEETS = 6


def figures_of(view: View, store: Store, width: float) -> Iterator[Named]:
    runs, metric = view.records, view.metric
    against = f"Test {METRICS[metric].name} against"
    best, whose = examined(view, "seconds")
    yield "course", f"Predictions{whose} and the truth", prediction_over_truth(best, store, width)
    yield "labels", f"{against} the number of labels", against_labels(runs, metric, width)
    for key in axes_of(runs):
        if key == "layers":
            yield "depth", f"{against} the network", against_depth(runs, metric, width)
        elif key == "label_noise":
            yield key, f"{against} label noise", against_noise(runs, metric, width)
        else:
            yield key, f"{against} {setting_words(key)}", against_setting(runs, metric, key, width)
    yield "gain", "Gain from pretraining", gain_map(view, width)
    yield "curves", "Training curves", training_curves(runs, store, width)
    yield "filters", "First-layer filters after pretraining", learned_filters(runs, store, width)
    best, whose = examined(view, "confusion_matrix")
    yield "confusion", f"Confusion matrix{whose}", confusion_map(best, width)
    if found := importance_of(view):
        yield "importance", "Which columns matter", importance_bars(found, width)


def importance_bars(found: Importance, width: float) -> Figure:
    shown = found.rises
    figure = Figure((width, 0.7 + 0.19 * len(shown)), layout="constrained")
    axes = figure.add_subplot(xlabel=style.wrapped(found.title, 0.6 * width))
    rises = np.array(list(shown.values()))  # (columns, runs)
    deviations = rises.std(axis=1, ddof=1) if rises.shape[1] > 1 else None
    axes.barh(range(len(shown)), rises.mean(axis=1), xerr=deviations, color=COLOURS[0])
    axes.set_yticks(range(len(shown)), [style.shortened(name, int(5 * width)) for name in shown])
    axes.set_ylim(len(shown) - 0.5, -0.5)
    if found.n_columns > len(shown):
        axes.set_title(f"The first {len(shown)} of {found.n_columns} columns")
    return figure


def training_curves(records: Runs, store: Store, width: float) -> Figure | None:
    """Of the last column's first seed, which in a depth sweep is the deepest network."""
    by_noise = grouped(dbn_runs(records), lambda run: run.label_noise).values()
    firsts = [list(row.values())[-1][0] for runs in by_noise for row in cells_of(runs).values()]
    keys = ["label_noise"] * (len(by_noise) > 1)
    curves = {cell_words(r, firsts, keys): store.run(r["id"]).get("curves", {}) for r in firsts}
    if not any(curves.values()):
        return None
    row, deepest = max(curves.items(), key=lambda item: len(item[1]))
    errors = {name[3:]: values for name, values in deepest.items() if name.startswith("cd_")}
    titles = [f"Pretraining{f' ({row})' * bool(row)}"] * bool(errors) + ["Fine-tuning"]
    figure, panels = style.panel_grid(titles, width, is_shared=False)
    example = max(firsts, key=lambda run: run.n_pretrained)
    shared = [key for key in dict.fromkeys(["layers", *axes_of(records)]) if key not in keys]
    settings = cell_words(example, [example], shared)
    figure.suptitle(style.wrapped(f"With {settings}", width))
    style.heighten(figure, 0.2)
    shades = colormaps["copper"](np.linspace(0, 0.9, len(errors)))
    for (layer, values), colour in zip(errors.items(), shades, strict=True):
        panels[0].plot(range(1, len(values) + 1), values, label=f"layer {layer}", color=colour)
        panels[0].set(xlabel="epoch", ylabel="reconstruction error")
    if len(errors) > 1:
        panels[0].legend(ncols=math.ceil(len(errors) / 4))
    many = colormaps["turbo"](np.linspace(0.05, 0.95, len(curves)))
    palette, lines = COLOURS if len(curves) <= len(COLOURS) else list(many), {}
    for (row, run), colour in zip(curves.items(), palette, strict=False):
        top, whole = run.get("top", []), run.get("fine_tuning", [])
        (lines[row],) = panels[-1].plot(range(1 - len(top), len(whole) + 1), top + whole, c=colour)
    has_top = any("top" in run for run in curves.values())
    panels[-1].set(xlabel="epoch" + " (up to 0: output layer alone)" * has_top)
    panels[-1].set(ylabel="training loss")
    for axes in panels:
        style.whole_numbers(axes)
        if axes.dataLim.y1 > 10 * axes.dataLim.minposy:
            style.log_scale(axes)
    if len(lines) > 1:
        style.add_legend(figure, lines)
    return figure


def learned_filters(records: Runs, store: Store, width: float) -> Figure | None:
    def title(run: RunRecord) -> str:
        units = " units" * isinstance(run.layers[0], int)
        size = f"{run.layers[0]}{units} on {float(run.split.unsupervised):g}%"
        return f"{size} of the rows, {words_for(run, keys)}".removesuffix(", ")

    pretraining = [s.key for s in SETTINGS.values() if s.phase != Phase.FINE_TUNING] + ["recipe"]
    keys = [key for key in axes_of(records) if key in pretraining]

    kinds = grouped((run for run in records if run.n_pretrained), title)
    stored = {name: store.filters(runs[0]["id"]) for name, runs in kinds.items()}
    sheets = [(name, sheet) for name, sheet in stored.items() if sheet is not None][:_MOST_SHEETS]
    if not sheets:
        return None
    across = min(2 if width > ONE_COLUMN else 1, len(sheets))
    down, inches = math.ceil(len(sheets) / across), width / across
    tallest = max(len(sheet) / sheet.shape[1] for _, sheet in sheets)
    figure = Figure((width, (0.35 + inches * tallest) * down), layout="constrained")
    for index, (name, sheet) in enumerate(sheets, 1):
        axes = figure.add_subplot(down, across, index, title=style.wrapped(name, inches))
        axes.imshow(sheet, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        axes.set_axis_off()
    return figure
