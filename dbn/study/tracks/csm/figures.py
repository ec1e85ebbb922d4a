"""The report's figures for the CSM study."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from dbn.study.report.style import COLOURS, Named
from dbn.study.report.summaries import Runs, grouped, shown_scores
from dbn.study.run import Record
from dbn.study.store import Store, View

from .stored import FEATURES
from .tables import Row, row_of

_MOST_EMBEDDINGS = 3  # settings; t-SNE takes seconds for each picture


def figures_of(view: View, store: Store) -> Iterator[Named]:
    yield "lambda", "Accuracy against λ", against_lambda(view.records)
    yield "curves", "Training and test accuracy", accuracy_curves(view.records, store)
    yield "tsne", "t-SNE of test images' features, by class", embeddings(view.records, store)


def against_lambda(records: Runs) -> Figure | None:
    if len(weights := sorted({run["lambda"] for run in records})) < 2:
        return None
    figure, panels = _panels(records)
    for axes, runs in panels:
        scores = {weight: shown_scores(cell) for weight, cell in _by_lambda(runs).items()}
        if done := [weight for weight in scores if scores[weight]]:
            places = [weights.index(weight) for weight in done]
            _band(axes, places, np.array([scores[w] for w in done]).T, COLOURS[0], marker="o")
        axes.set_xticks(range(len(weights)), [f"{weight:g}" for weight in weights], size=8)
        axes.set(xlabel="λ", ylabel="test accuracy (%)")
    return figure


def accuracy_curves(records: Runs, store: Store) -> Figure | None:
    (figure, panels), lines = _panels(records), {}
    weights = sorted({run["lambda"] for run in records})
    for axes, runs in panels:
        for weight, cell in _by_lambda(runs).items():
            if not all(curves := [store.run(run["id"]).get("curves") for run in cell]):
                continue
            colour = COLOURS[weights.index(weight) % len(COLOURS)]
            for name, style in [("training", "--"), ("test", "-")]:
                values = 100 * np.array([curve[name] for curve in curves if curve])
                epochs = range(1, values.shape[1] + 1)
                lines[f"λ={weight:g}, {name}"] = _band(
                    axes, epochs, values, colour, linestyle=style
                )
        axes.set(xlabel="epoch", ylabel="accuracy (%)")
    if not lines:
        return None
    figure.legend(lines.values(), lines, loc="outside right upper", frameon=False, fontsize="small")
    return figure


def embeddings(records: Runs, store: Store) -> Figure | None:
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
    figure = Figure((9, 4.2 * len(rows)), layout="constrained")
    for down, found in enumerate(rows):
        for across, (run, (features, labels)) in enumerate(found, 1):
            perplexity = min(30, (len(labels) - 1) / 3)
            tsne = TSNE(perplexity=perplexity, init="random", max_iter=500, random_state=0)
            axes = figure.add_subplot(len(rows), 2, 2 * down + across, xticks=[], yticks=[])
            palette = "tab10" if labels.max() < 10 else "turbo"
            with threadpool_limits(1):  # for so few points, threads mostly wait for each other
                xs, ys = tsne.fit_transform(features).T
            axes.scatter(xs, ys, c=labels, s=8, cmap=palette)
            axes.set_title(f"{_title(row_of(run))}, λ={run['lambda']:g}", size=10, parse_math=False)
    return figure


def _features(store: Store, run: Record) -> list[np.ndarray] | None:
    return store.arrays(FEATURES, run["id"], "features", "labels")


def _by_lambda(runs: Runs) -> dict[float, list[Record]]:
    return dict(sorted(grouped(runs, lambda run: run["lambda"]).items()))


def _title(row: Row) -> str:
    dataset, model, percent, noise = row
    return f"{dataset}, {model}, {percent:g}%" + f", {noise}" * (noise != "none")


def _panels(records: Runs) -> tuple[Figure, list[tuple[Any, Runs]]]:
    rows = grouped(records, row_of)
    across = 2 if len(rows) == 4 else min(3, len(rows))
    down = math.ceil(len(rows) / across)
    figure = Figure((1.6 + 3.6 * across, 3.2 * down), layout="constrained")
    panels: list[tuple[Any, Runs]] = []
    for index, (row, runs) in enumerate(rows.items(), 1):
        axes = figure.add_subplot(down, across, index)
        axes.set_title(_title(row), size=10, parse_math=False)
        axes.grid(alpha=0.3)
        panels.append((axes, runs))
    return figure, panels


def _band(axes: Any, xs: Any, by_seed: np.ndarray, colour: str, **style: Any) -> Any:
    """The mean over the seeds, within one standard deviation."""
    mean = by_seed.mean(axis=0)
    spread = by_seed.std(axis=0, ddof=1) if len(by_seed) > 1 else 0
    axes.fill_between(xs, mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0)
    return axes.plot(xs, mean, color=colour, **style)[0]
