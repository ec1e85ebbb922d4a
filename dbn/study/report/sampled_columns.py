"""The columns of a real table beside those of samples from its model."""

import io
import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dbn.backends.interface import Doubles
from dbn.data.columns.kinds import CategoryColumn, Column
from dbn.data.columns.schema import Schema
from dbn.data.columns.time_kinds import DAY, ClockColumn, DurationColumn, TimeColumn
from dbn.tabular.strays import Strays

from .style import COLOURS, TWO_COLUMNS, add_legend, for_print, panel_grid, shortened

MOST_PANELS = 48
_BINS, _MOST_BARS, _MOST_DATES, _FEW_VALUES = 20, 7, 3, 25
_REAL: dict[str, Any] = {"color": "0.75"}
_SAMPLED: dict[str, Any] = {"edgecolor": COLOURS[0], "fill": False, "linewidth": 1.1}
_SECONDS = {TimeColumn: DAY, ClockColumn: 3600, DurationColumn: DAY}


def columns_png(schema: Schema, real: pd.DataFrame, samples: pd.DataFrame) -> bytes:
    """A panel for each column, with shares of all rows, so that empty cells show as a lack."""
    columns = schema.columns[:MOST_PANELS]
    of_real, of_samples = (
        np.column_stack([column.read(cells) / column.unit for column, cells in own.match(table)])
        for own, table in [(schema, real), (Schema(schema.columns), samples)]
    )
    of_real = Strays.find(of_real, schema.columns).cleaned  # which would squeeze the rest
    pairs = list(zip(columns, of_real.T, of_samples.T, strict=False))
    with for_print():
        figure, panels = panel_grid([_title(*pair) for pair in pairs], TWO_COLUMNS, is_shared=False)
        for axes, (column, *both) in zip(panels, pairs, strict=True):
            axes.grid(False)
            draw = _bars if isinstance(column, CategoryColumn) else _histograms
            draw(axes, column, *both)
        handles = {
            f"{len(real):,} real rows": Patch(color=_REAL["color"]),
            f"{len(samples):,} samples": Patch(edgecolor=COLOURS[0], fill=False),
        }
        add_legend(figure, handles)
        figure.savefig(content := io.BytesIO(), format="png", dpi=170)
    return content.getvalue()


def _title(column: Column, real: Doubles, samples: Doubles) -> str:
    unit = {ClockColumn: " (hours)", DurationColumn: " (days)"}.get(type(column), "")
    title = shortened(str(column.name), 18) + unit
    empty = [f"{np.isnan(values).mean():.0%}" for values in (real, samples)]
    return title if empty == ["0%", "0%"] else f"{title}, empty: {' and '.join(empty)}"


def _bars(axes: Any, column: Any, real: Doubles, samples: Doubles) -> None:
    """Of the commonest categories, and of all others together."""
    names = [shortened(str(category), 14) for category in column.categories[:_MOST_BARS]]
    codes = [np.where((v < 0) | (v >= len(names)), len(names), v) for v in (real, samples)]
    names += ["others"] * any((own == len(names)).any() for own in codes)
    for own, style in zip(codes, (_REAL, _SAMPLED), strict=True):
        shares = np.bincount(own[own >= 0].astype(int), minlength=len(names)) / len(own)
        axes.barh(range(len(names)), shares, tick_label=names, **style)
    axes.invert_yaxis()
    _as_shares(axes.xaxis)


def _histograms(axes: Any, column: Any, real: Doubles, samples: Doubles) -> None:
    real, samples = (v * column.unit / _SECONDS.get(type(column), 1) for v in (real, samples))
    both = np.concatenate([real, samples])
    if not len(both := both[~np.isnan(both)]):
        return
    edges = np.histogram_bin_edges(both, _BINS)
    if not (both % 1).any():  # each bin holds equally many whole numbers
        step = 1 if np.ptp(both) < _FEW_VALUES else np.ceil(np.ptp(both) / _BINS)
        edges = both.min() - 0.5 + step * np.arange(np.ptp(both) // step + 2)
    for own, style in [(real, _REAL | {"fill": True, "linewidth": 0}), (samples, _SAMPLED)]:
        axes.stairs(np.histogram(own[~np.isnan(own)], edges)[0] / len(own), edges, **style)
    _as_shares(axes.yaxis)
    if isinstance(column, TimeColumn):
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        ticks = axes.get_xticks()
        axes.set_xticks(ticks[:: max(1, math.ceil(len(ticks) / _MOST_DATES))])
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=not (both % 1).any()))
        if origin := getattr(column, "origin", 0):
            axes.set_xlabel(f"above {origin}", fontsize=6)


def _as_shares(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(PercentFormatter(1, decimals=0))
