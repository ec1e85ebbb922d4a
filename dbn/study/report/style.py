"""What the figures of all tracks share."""

from matplotlib.figure import Figure

Named = tuple[str, str, Figure | None]  # a file name, a title, and the figure

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c564b", "#999933"]
