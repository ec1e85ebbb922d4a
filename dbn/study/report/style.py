"""What the figures of all tracks share: their widths, their type, and grids of panels."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from textwrap import fill
from typing import Any
from warnings import catch_warnings, filterwarnings

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from dbn.text import printable

Named = tuple[str, str, Figure | None]  # a file name, a title, and the figure

ONE_COLUMN, TWO_COLUMNS = 3.3, 6.9  # inches
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c564b", "#999933"]
MARKERS = "osD^vP<>X"  # for print without colour

CHARACTERS_PER_INCH = 15
LINE_HEIGHT = 0.15

_PRINT: Any = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "pdf.fonttype": 42,  # TrueType, since publishers refuse Type 3
    **dict.fromkeys(["font.size", "axes.titlesize", "figure.titlesize"], 8),
    **dict.fromkeys(["legend.fontsize", "xtick.labelsize", "ytick.labelsize"], 7),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.6,
    "grid.alpha": 0.3,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
}


@contextmanager
def for_print() -> Iterator[None]:
    """Draw and save figures within this."""
    with rc_context(_PRINT), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")  # the tables have such a name in full
        yield


def wrapped(text: str, inches: float) -> str:
    """After a comma, where that takes no more lines."""
    room = max(8, int(inches * CHARACTERS_PER_INCH))
    plain = fill(text, room, break_on_hyphens=False)
    # textwrap does not break at a no-break space.
    phrases = fill(re.sub("(?<!,) ", "\xa0", text), room, break_on_hyphens=False)
    is_as_good = phrases.count("\n") == phrases.count(",\n") == plain.count("\n")
    return phrases.replace("\xa0", " ") if is_as_good else plain


def shortened(name: str, most: int) -> str:
    name, end = printable(name), most // 3 + 1
    return name if len(name) <= most else f"{name[: most - end - 1]}…{name[-end:]}"


def panel_grid(
    titles: Sequence[str], width: float, is_shared: bool = True
) -> tuple[Figure, list[Any]]:
    """A panel for each title. Shared axes have their ticks at the grid's edge."""
    n = len(titles)
    if width > ONE_COLUMN:
        across = 2 if n == 4 else 4 if n > 9 else min(n, 3)
    else:
        across = 2 if n > 3 else 1
    down, inches = math.ceil(n / across), (width - 0.6) / across - 0.15 * (not is_shared)
    titles = [wrapped(title, inches) for title in titles]
    title_height = LINE_HEIGHT * max(len(title.splitlines()) for title in titles)
    height = min(max(0.6 * inches, 1.1), 2.2 if down == 1 else 1.5) + 0.4 * (not is_shared)
    figure = Figure((width, 0.45 + down * (height + title_height)), layout="constrained")
    grid = figure.subplots(down, across, sharex=is_shared, sharey=is_shared, squeeze=False)
    for axes, title in zip(grid.flat, titles, strict=False):
        axes.set_title(title)
        axes.grid()
    for index in range(n, grid.size):
        grid.flat[index].remove()
        grid.flat[index - across].tick_params(labelbottom=True)
    return figure, list(grid.flat[:n])


def label_edges(panels: Sequence[Any], x: str, y: str) -> None:
    across = panels[0].get_gridspec().ncols
    for axes in panels[-across:]:
        axes.set_xlabel(wrapped(x, (axes.figure.get_figwidth() - 0.6) / across))
    for axes in panels[::across]:
        axes.set_ylabel(wrapped(y, 1.3) if len(panels) > across else y)


def add_legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    """Below the panels, so that it takes none of their width."""
    names = [wrapped(name, figure.get_figwidth() - 0.5) for name in handles]
    longest = max(len(line) for name in names for line in name.splitlines())
    across = max(1, int(figure.get_figwidth() / (0.5 + 0.9 * longest / CHARACTERS_PER_INCH)))
    figure.legend(handles.values(), names, loc="outside lower center", ncols=across)
    heighten(figure, LINE_HEIGHT * math.ceil(sum(n.count("\n") + 1 for n in names) / across) + 0.1)


def heighten(figure: Figure, inches: float) -> None:
    figure.set_figheight(figure.get_figheight() + inches)


def log_scale(axes: Any) -> None:
    """With plain ticks, since matplotlib's own are formulas, which `for_print` turns off."""
    axes.set_yscale("log", nonpositive="mask")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def whole_numbers(axes: Any) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
