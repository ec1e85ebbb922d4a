"""A score against the labels, the depth or a setting, with the baselines on the same axes."""

import math
import statistics
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from dbn.data.label_noise import Noise
from dbn.study.metrics import METRICS
from dbn.study.record import RunRecord, Runs
from dbn.study.report import style
from dbn.study.report.style import COLOURS, MARKERS, TWO_COLUMNS
from dbn.study.report.summaries import grouped, shown_scores

from .axes import axes_of, dbn_runs
from .words import kind_namer, labels_words, setting_words, value_words, words_for

Namer = Callable[[RunRecord], str]

_DASHES = [":", "--", "-.", (0, (5, 1, 1, 1, 1, 1))]
_WIDEST_STEP = 0.03  # between the bars of one place, as a share of the axis


class Axis(NamedTuple):
    title: str
    tick_of: Namer
    places: Mapping[str, float]  # by tick
    is_ordered: bool = True  # so that a line between its ticks means something

    @property
    def gap(self) -> float:
        return min(b - a for a, b in pairwise(sorted(self.places.values())))

    @property
    def length(self) -> float:
        """With half a gap at each end."""
        return max(self.places.values()) - min(self.places.values()) + self.gap


def against_labels(records: Runs, metric: str, width: float = TWO_COLUMNS) -> Figure | None:
    # Folds and groups vary the count a little.
    counts = {
        name: round(statistics.mean(run["n_supervised"] for run in runs))
        for name, runs in grouped(records, labels_words).items()
    }
    places = {f"{count:,}": math.log(count) for count in counts.values()}
    axis = Axis("labelled rows", lambda run: f"{counts[labels_words(run)]:,}", places)
    return _figure(records, metric, width, axis, None)


def against_depth(records: Runs, metric: str, width: float = TWO_COLUMNS) -> Figure | None:
    depths = {run["layers"]: len(run.layers) for run in dbn_runs(records)}
    if len(set(depths.values())) == len(depths):
        places = {str(depth): depth for depth in depths.values()}
        axis = Axis("hidden layers", lambda run: str(depths[run["layers"]]), places)
    else:
        places = {name: n for n, name in enumerate(sorted(depths, key=depths.__getitem__))}
        axis = Axis("network", lambda run: run["layers"], places)
    return _figure(records, metric, width, axis, "layers")


def against_setting(
    records: Runs, metric: str, key: str, width: float = TWO_COLUMNS
) -> Figure | None:
    values = {value_words(run, key): run.settings[key] for run in dbn_runs(records)}
    numbers = [name for name, value in values.items() if type(value) in (int, float)]
    names = dict.fromkeys([*sorted(numbers, key=values.__getitem__), *values])
    is_logarithmic = key == "alpha" and len(numbers) == len(names)
    places = {name: math.log(values[name]) if is_logarithmic else n for n, name in enumerate(names)}
    axis = Axis(setting_words(key), lambda run: value_words(run, key), places, len(numbers) > 1)
    return _figure(records, metric, width, axis, key)


def against_noise(records: Runs, metric: str, width: float = TWO_COLUMNS) -> Figure | None:
    """Lines join the rates of one kind of noise. Several kinds stand in the table's order."""
    noises = [Noise.parse(name) for name in grouped(records, lambda run: run.label_noise)]
    is_one_kind = len({noise.kind for noise in noises if noise.percent}) == 1
    places = {str(noise): noise.percent if is_one_kind else n for n, noise in enumerate(noises)}
    axis = Axis("label noise", lambda run: run.label_noise, places, is_one_kind)
    return _figure(records, metric, width, axis, "label_noise")


def _figure(records: Runs, metric: str, width: float, axis: Axis, key: str | None) -> Figure | None:
    """`key` is the setting on the axis, or None for the labels."""
    if len(axis.places) < 2:
        return None
    runs, baselines = dbn_runs(records), _baselines(records)
    panel_of, line_of = _namers(runs, key)
    figure, panels = style.panel_grid(list(of_panels := grouped(runs, panel_of)), width)
    names = list(dict.fromkeys([*map(line_of, runs), *baselines]))
    handles: dict[str, Any] = {}
    for axes, of_panel in zip(panels, of_panels.values(), strict=True):
        beside = _on_the_same_labels(baselines, of_panel)
        do_vary = key in (None, "label_noise")  # the baselines, along this axis
        lines = grouped(of_panel, line_of) | (beside if do_vary else {})
        for number, (name, line) in enumerate(lines.items()):
            look = _look(names.index(name), name, name in baselines, axis.is_ordered)
            step = min(0.6 * axis.gap / len(lines), _WIDEST_STEP * axis.length)
            shift = step * (number - (len(lines) - 1) / 2)
            handles[name] = _draw(axes, line, metric, axis, shift, look)
        for name, line in () if do_vary else beside.items():
            if values := shown_scores(line, metric):
                look = _look(names.index(name), name, True, True) | {"marker": "", "zorder": 1.5}
                handles[name] = axes.axhline(statistics.mean(values), **look)
    _mark(figure, panels, axis)
    style.label_edges(panels, axis.title, f"test {METRICS[metric].title}")
    if len(handles) > 1:
        style.add_legend(figure, {name: handles[name] for name in names if name in handles})
    return figure


def _namers(runs: Runs, key: str | None) -> tuple[Namer, Namer]:
    """Of panels and of lines. The lines are kinds of pretraining or, failing that, a setting."""
    others, kind_of = [other for other in axes_of(runs) if other != key], kind_namer(runs)
    has_kinds = len({*map(kind_of, runs)}) > 1
    of_lines = [] if has_kinds else [other for other in others[-1:] if other != "label_noise"]
    of_panels = [other for other in others if other not in of_lines]
    has_shares = bool(key) and len({*map(labels_words, runs)}) > 1

    def panel_of(run: RunRecord) -> str:
        return ", ".join(filter(None, [labels_words(run) * has_shares, words_for(run, of_panels)]))

    return panel_of, kind_of if has_kinds else lambda run: words_for(run, of_lines) or "DBN"


def _baselines(records: Runs) -> dict[str, list[RunRecord]]:
    """Codes that differ only in U or L give one line, except to the model that learns from them."""

    def name_of(run: RunRecord) -> str:
        name, unlabelled = run["model"], float(run.split.unsupervised)
        if name == "label spreading":
            name += f" on {unlabelled:g}%" if unlabelled else " on the labelled rows"
        return name + (f", tested on {float(run.split.test):g}%" if len(tests) > 1 else "")

    lines, tests = {}, {run.split.test for run in records}
    for name, line in grouped((run for run in records if not run.is_dbn), name_of).items():
        first = {labels_words(run): run["split"] for run in line[::-1]}
        lines[name] = [run for run in line if run["split"] == first[labels_words(run)]]
    return lines


def _on_the_same_labels(lines: Mapping[str, Runs], runs: Runs) -> dict[str, list[RunRecord]]:
    labels = {(labels_words(run), run.label_noise) for run in runs}
    return {
        name: [run for run in line if (labels_words(run), run.label_noise) in labels]
        for name, line in lines.items()
    }


def _look(number: int, name: str, is_baseline: bool, is_joined: bool) -> dict[str, Any]:
    is_plain = name == "no pretraining"
    dashes = _DASHES[number % len(_DASHES)] if is_baseline else "-"
    return {
        "color": "black" if is_plain else COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "markerfacecolor": "white" if is_baseline else None,
        "linestyle": dashes if is_joined else "",
    }


def _draw(axes: Any, runs: Runs, metric: str, axis: Axis, shift: float, look: Any) -> Any:
    cells = grouped(runs, lambda run: axis.places[axis.tick_of(run)])
    points = {x: ys for x in sorted(cells) if (ys := shown_scores(cells[x], metric))}
    return axes.errorbar(
        [x + shift for x in points],
        [statistics.mean(ys) for ys in points.values()],
        [statistics.stdev(ys) if len(ys) > 1 else 0 for ys in points.values()],
        elinewidth=0.8,
        **look,
    )


def _mark(figure: Figure, panels: list[Any], axis: Axis) -> None:
    """Ticks that would run into each other are slanted."""
    names = sorted(axis.places, key=axis.places.__getitem__)
    places, longest = [axis.places[name] for name in names], max(map(len, names))
    inches = (figure.get_figwidth() - 0.7) / panels[0].get_gridspec().ncols
    room = style.CHARACTERS_PER_INCH * inches * axis.gap / axis.length
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if longest > room else {}
    for axes in panels:
        axes.set_xticks(places, names, **slant)
        axes.set_xlim(places[0] - axis.gap / 2, places[-1] + axis.gap / 2)
        axes.grid(False, axis="x")
    style.heighten(figure, 0.7 * longest / style.CHARACTERS_PER_INCH if slant else 0)
