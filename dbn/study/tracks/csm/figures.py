"""The report's figures for the CSM study."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from dbn.data.named.catalogue import catalogue
from dbn.study.record import RunRecord, Runs
from dbn.study.report import style
from dbn.study.report.style import COLOURS, ONE_COLUMN, Named
from dbn.study.report.summaries import grouped, shown_scores
from dbn.study.store import Store, View

from . import FEATURES
from .report import row_of, row_words

_MOST_EMBEDDINGS = 3  # settings; t-SNE takes seconds for each picture
_MOST_NAMED_CLASSES = 10  # more colours cannot be told apart
_DASHES = {"training": "--", "validation": ":", "test": "-"}


def figures_of(view: View, store: Store, width: float) -> Iterator[Named]:
    runs = view.records
    yield "lambda", "Test accuracy against CSM's weight", against_lambda(runs, width)
    caption = "Training, validation and test accuracy"
    if any(run["noise"] != "none" for run in runs):
        caption += ", of which only the last is against true labels"
    yield "curves", caption, accuracy_curves(runs, store, width)
    caption = "t-SNE of the first seed's test features, by class, at λ = 0 and the λ nearest to 1"
    yield "tsne", caption, embeddings(runs, store, width)


def against_lambda(records: Runs, width: float) -> Figure | None:
    if len(weights := sorted({run["lambda"] for run in records})) < 2:
        return None
    figure, panels = _panels(records, width)
    for axes, runs in panels:
        scores = {weight: shown_scores(cell) for weight, cell in _by_lambda(runs).items()}
        if done := [weight for weight in scores if scores[weight]]:
            places = [weights.index(weight) for weight in done]
            _band(axes, places, np.array([scores[w] for w in done]).T, COLOURS[0], marker="o")
        axes.set_xticks(range(len(weights)), [f"{weight:g}" for weight in weights])
        axes.tick_params("x", rotation=90 * (len(weights) > 5))
    style.label_edges(figure.axes, "CSM's weight λ", "test accuracy (%)")
    return figure


def accuracy_curves(records: Runs, store: Store, width: float) -> Figure | None:
    (figure, panels), lines = _panels(records, width), {}
    weights = sorted({run["lambda"] for run in records})
    for axes, runs in panels:
        for weight, cell in _by_lambda(runs).items():
            if not all(curves := [store.run(run["id"]).get("curves") for run in cell]):
                continue
            colour = COLOURS[weights.index(weight) % len(COLOURS)]
            lines[f"λ = {weight:g}"] = Patch(color=colour)
            for name, dashes in _DASHES.items():
                values = 100 * np.array([curve[name] for curve in curves if curve])
                epochs = range(1, values.shape[1] + 1)
                _band(axes, epochs, values, colour, linestyle=dashes)
        style.whole_numbers(axes)
    if not lines:
        return None
    style.label_edges(figure.axes, "epoch", "accuracy (%)")
    kinds = {name: Line2D([], [], color="black", ls=dashes) for name, dashes in _DASHES.items()}
    style.add_legend(figure, {**lines, **kinds})
    return figure


def embeddings(records: Runs, store: Store, width: float) -> Figure | None:
    """The first seed, without CSM and with the λ nearest to 1."""
    rows = []
    for runs in list(grouped(records, row_of).values())[:_MOST_EMBEDDINGS]:
        firsts = {weight: cell[0] for weight, cell in _by_lambda(runs).items()}
        nearest = sorted(filter(None, firsts), key=lambda weight: abs(math.log(weight)))[:1]
        pair = [(firsts[w], _features(store, firsts[w])) for w in [0, *nearest] if w in firsts]
        if found := [(run, arrays) for run, arrays in pair if arrays and len(arrays[1]) > 5]:
            rows.append(found)
    if not rows:
        return None
    across = 2 if width > ONE_COLUMN or len(rows) > 1 else 1
    down = math.ceil(2 * len(rows) / across)
    figure = Figure((width, (0.85 * width / across + 0.3) * down), layout="constrained")
    classes: dict[str, list[str]] = {}
    for number, found in enumerate(rows):
        for place, (run, (features, labels)) in enumerate(found, 2 * number + 1):
            axes = figure.add_subplot(down, across, place, xticks=[], yticks=[])
            xs, ys = _embedded(features.tobytes(), features.dtype, len(features))
            classes[run["dataset"]] = names = run.get("classes") or [
                *map(str, range(labels.max() + 1))
            ]
            axes.scatter(xs, ys, c=_class_colours(len(names))[labels], s=5)
            title = f"{row_words(row_of(run))}, λ = {run['lambda']:g}"
            axes.set_title(style.wrapped(title, width / across))
    if names := _legend_names(classes):
        dots = [
            Line2D([], [], color=c, marker="o", linestyle="") for c in _class_colours(len(names))
        ]
        style.add_legend(figure, dict(zip(names, dots, strict=True)))
    return figure


def _legend_names(classes: dict[str, list[str]]) -> list[str]:
    """From each data set's classes. Several sets share a legend only if their labels agree."""
    (dataset, names), *others = classes.items()
    if len(names) > _MOST_NAMED_CLASSES or any(other != names for _, other in others):
        return []
    entry = None if others else catalogue().get(dataset)
    return (entry and entry.class_titles) or names


def _class_colours(n_classes: int) -> np.ndarray:
    if n_classes <= _MOST_NAMED_CLASSES:
        return colormaps["tab10"](np.arange(n_classes))
    return colormaps["turbo"](np.linspace(0, 1, n_classes))


@lru_cache(2 * _MOST_EMBEDDINGS)  # for the figure's second width
def _embedded(content: bytes, dtype: np.dtype, n_rows: int) -> np.ndarray:
    tsne = TSNE(perplexity=min(30, (n_rows - 1) / 3), init="random", max_iter=500, random_state=0)
    with threadpool_limits(1):  # for so few points, threads mostly wait for each other
        return tsne.fit_transform(np.frombuffer(content, dtype).reshape(n_rows, -1)).T


def _features(store: Store, run: RunRecord) -> list[np.ndarray] | None:
    return store.arrays(FEATURES, run["id"], "features", "labels")


def _by_lambda(runs: Runs) -> dict[float, list[RunRecord]]:
    return dict(sorted(grouped(runs, lambda run: run["lambda"]).items()))


def _panels(records: Runs, width: float) -> tuple[Figure, list[tuple[Any, Runs]]]:
    rows = grouped(records, row_of)
    figure, panels = style.panel_grid(list(map(row_words, rows)), width)
    return figure, list(zip(panels, rows.values(), strict=True))


def _band(axes: Any, xs: Any, by_seed: np.ndarray, colour: str, **look: Any) -> None:
    """The mean over the seeds, within one standard deviation."""
    mean = by_seed.mean(axis=0)
    deviation = by_seed.std(axis=0, ddof=1) if len(by_seed) > 1 else 0
    axes.fill_between(xs, mean - deviation, mean + deviation, color=colour, alpha=0.15, linewidth=0)
    axes.plot(xs, mean, color=colour, **look)
