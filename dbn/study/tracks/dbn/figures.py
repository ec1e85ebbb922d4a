"""The report's figures. Each function returns None if the runs have nothing for it to show."""

import math
import statistics
from collections.abc import Callable, Iterator
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from dbn.settings import SETTINGS, Phase
from dbn.study.metrics import METRICS
from dbn.study.report.style import COLOURS, Named
from dbn.study.report.summaries import Runs, grouped, shown_scores
from dbn.study.run import Record
from dbn.study.store import Store, View

from .axes import axes_of, cell_of, cells_of, dbn_runs, name_of, row_of, text_of, title_of, value_of
from .gains import gains

_PANELS_ACROSS = 3
_MOST_SHEETS = 6


def figures_of(view: View, store: Store) -> Iterator[Named]:
    runs, metric = view.records, view.metric
    yield "labels", "Accuracy against the number of labels", against_labels(runs, metric)
    yield "depth", "Accuracy against depth", against_depth(runs, metric)
    for key in axes_of(runs):
        if key != "layers":
            yield key, f"Accuracy against {title_of(key)}", against_setting(runs, metric, key)
    yield "gain", "Gain from pretraining", gain_map(runs, metric)
    yield "curves", "Training curves", training_curves(runs, store)
    yield "filters", "First-layer filters after pretraining", learned_filters(runs, store)


def against_labels(records: Runs, metric: str) -> Figure | None:
    panels = grouped(records, _column_namer(records))
    return _lines(
        panels, metric, lambda run: run["n_supervised"], "labelled rows", is_logarithmic=True
    )


def against_depth(records: Runs, metric: str) -> Figure | None:
    runs = dbn_runs(records)
    networks = sorted(dict.fromkeys(run["layers"] for run in runs), key=lambda n: n.count("-"))
    depths = [network.count("-") + 1 for network in networks]
    panels = grouped(runs, _panel_namer(runs, "layers"))
    if len(set(depths)) == len(depths):
        return _lines(panels, metric, lambda run: run["layers"].count("-") + 1, "hidden layers")
    return _lines(
        panels, metric, lambda run: networks.index(run["layers"]), "network", names=networks
    )


def against_setting(records: Runs, metric: str, key: str) -> Figure | None:
    runs = dbn_runs(records)
    panels = grouped(runs, _panel_namer(runs, key))
    if key == "alpha":
        return _lines(panels, metric, lambda run: run["alpha"], "α", is_logarithmic=True)
    values = list(dict.fromkeys(value_of(run, key) for run in runs))
    numbers = sorted(value for value in values if isinstance(value, int | float))
    names = [text_of(value) for value in dict.fromkeys([*numbers, *values])]
    return _lines(
        panels,
        metric,
        lambda run: names.index(text_of(value_of(run, key))),
        title_of(key),
        names=names,
    )


def gain_map(records: Runs, metric: str) -> Figure | None:
    if not (found := gains(records, metric)):
        return None
    grid = {
        split: {
            name: found[key] for name, runs in row.items() if (key := cell_of(runs[0])) in found
        }
        for split, row in cells_of(records).items()
    }
    splits = [split for split, row in grid.items() if row]
    columns = list(dict.fromkeys(name for row in grid.values() for name in row))
    means = np.full((len(splits), len(columns)), np.nan)
    figure = Figure((3.2 + 0.9 * len(columns), 2 + 0.35 * len(splits)), layout="constrained")
    axes = figure.subplots()
    # The intervals set the scale, so that a gain that is small beside its own stays pale.
    limit = max(abs(end or 0) for g in found.values() for end in (g.mean, g.low, g.high)) or 1
    for y, split in enumerate(splits):
        for name, gain in grid[split].items():
            means[y, columns.index(name)] = gain.mean
            text = f"{gain.mean:+{METRICS[metric].number_format}}"
            text += "*" * (gain.verdict in ("helps", "hurts"))
            colour = "white" if abs(gain.mean) > 0.6 * limit else "black"
            axes.text(columns.index(name), y, text, ha="center", va="center", color=colour)
    picture = axes.imshow(means, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto")
    axes.set_xticks(range(len(columns)), columns, rotation=30, ha="right")
    axes.set_yticks(range(len(splits)), splits)
    figure.colorbar(picture)
    figure.suptitle(f"{METRICS[metric].gain_title} from pretraining\n* is a clear verdict", size=10)
    return figure


def training_curves(records: Runs, store: Store) -> Figure | None:
    """Of the last column's first seed, which in a depth sweep is the deepest network."""
    last_cells = [list(row.values())[-1] for row in cells_of(dbn_runs(records)).values()]
    curves = {row_of(runs[0]): store.run(runs[0]["id"]).get("curves", {}) for runs in last_cells}
    if not any(curves.values()):
        return None
    figure = Figure((11, 4.2), layout="constrained")
    pretraining, fine_tuning = figure.subplots(1, 2)
    keys = list(dict.fromkeys(["layers", "alpha", *axes_of(records)]))
    figure.suptitle(f"layers {name_of(last_cells[0][0], keys)}")
    split, deepest = max(curves.items(), key=lambda item: len(item[1]))
    for name, errors in deepest.items():
        if name.startswith("cd_"):
            pretraining.plot(range(1, len(errors) + 1), errors, label=f"layer {name[3:]}")
    pretraining.set(title=f"Pretraining, {split}", xlabel="epoch", ylabel="reconstruction error")
    if pretraining.lines:
        pretraining.set_yscale("log")
        pretraining.legend(frameon=False)
    else:
        pretraining.remove()
    palette = colormaps["turbo"](np.linspace(0.05, 0.95, len(curves)))
    for (split, run), colour in zip(curves.items(), palette, strict=True):
        top, whole = run.get("top", []), run.get("fine_tuning", [])
        fine_tuning.plot(range(-len(top), len(whole)), top + whole, label=split, color=colour)
    fine_tuning.set(
        title="Fine-tuning", xlabel="epoch (below 0: output layer alone)", ylabel="training loss"
    )
    fine_tuning.set_yscale("log", nonpositive="mask")
    figure.legend(
        handles=fine_tuning.lines, loc="outside right upper", frameon=False, fontsize="x-small"
    )
    return figure


def learned_filters(records: Runs, store: Store) -> Figure | None:
    def title(run: Record) -> str:
        width = run["layers"].split("-")[0]
        return f"{width} units, {run['n_unsupervised']:,} rows, {name_of(run, keys)}"

    pretraining = [s.key for s in SETTINGS.values() if s.phase != Phase.FINE_TUNING] + ["recipe"]
    keys = list(dict.fromkeys(["alpha", *(key for key in axes_of(records) if key in pretraining)]))

    kinds = grouped((run for run in records if run.get("pretrain_layers")), title)
    stored = {name: store.filters(runs[0]["id"]) for name, runs in kinds.items()}
    sheets = [(name, sheet) for name, sheet in stored.items() if sheet is not None][:_MOST_SHEETS]
    if not sheets:
        return None
    across = min(2, len(sheets))
    down = math.ceil(len(sheets) / across)
    figure = Figure((5.5 * across, 2.2 * down), layout="constrained")
    for index, (name, sheet) in enumerate(sheets, 1):
        axes = figure.add_subplot(down, across, index, title=name)
        axes.imshow(sheet, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        axes.set_axis_off()
    return figure


def _column_namer(records: Runs) -> Callable[[Record], str]:
    columns = (item for row in cells_of(records).values() for item in row.items())
    names = {run["id"]: fill(name, 36) for name, runs in columns for run in runs}
    return lambda run: names[run["id"]]


def _panel_namer(runs: Runs, along: str) -> Callable[[Record], str]:
    """By the labelled share, and by every axis but the one that the lines run along."""
    others = [key for key in axes_of(runs) if key != along]
    return lambda run: fill(
        f"{run['split'].split('-')[0]}, {name_of(run, others)}".rstrip(", "), 36
    )


def _lines(
    panels: dict[str, list[Record]],
    metric: str,
    x_of: Callable[[Record], Any],
    label: str,
    is_logarithmic: bool = False,
    names: list[str] | None = None,
) -> Figure | None:
    """A panel per group, with a line for each kind of pretraining."""
    ticks = sorted({x_of(run) for runs in panels.values() for run in runs})
    if len(ticks) < 2:
        return None
    across = 2 if len(panels) == 4 else min(_PANELS_ACROSS, len(panels))
    down = math.ceil(len(panels) / across)
    figure = Figure((1.6 + 3.4 * across, (3.6 if names else 3) * down), layout="constrained")
    handles: dict[str, Any] = {}
    kinds = list(dict.fromkeys(_without_s(run) for runs in panels.values() for run in runs))
    for index, (title, runs) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(
            down, across, index, title=title, xlabel=label, sharey=next(iter(figure.axes), None)
        )
        for kind, line in grouped(runs, _without_s).items():
            points = {
                x: ys
                for x, cell in grouped(line, x_of).items()
                if (ys := shown_scores(cell, metric))
            }
            xs, is_plain = sorted(points), kind.startswith("no ")
            handles[kind] = axes.errorbar(
                xs,
                [statistics.mean(points[x]) for x in xs],
                [statistics.stdev(points[x]) if len(points[x]) > 1 else 0 for x in xs],
                fmt="o--" if is_plain else "o-",
                color="black" if is_plain else COLOURS[kinds.index(kind) % len(COLOURS)],
                markersize=4,
                capsize=2,
            )
        axes.set(
            xscale="log" if is_logarithmic else "linear", ylabel=f"test {METRICS[metric].title}"
        )
        slanted: dict[str, Any] = {"rotation": 30, "ha": "right", "size": 8} if names else {}
        axes.set_xticks(ticks, names or [f"{tick:g}" for tick in ticks], **slanted)
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.legend(handles.values(), handles, loc="outside right upper", frameon=False)
    return figure


def _without_s(run: Record) -> str:
    rest = row_of(run).partition("-")[2]
    return rest if run["n_unsupervised"] else f"no pretraining, {rest}".rstrip(", ")
