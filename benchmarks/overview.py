"""Draw the README's picture, from the bundled MNIST-10k.

python -m benchmarks.overview
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

from benchmarks.inputs import mnist_784
from benchmarks.pages import DOCS
from dbn import DBN, DBNAutoencoder, sweep
from dbn.pictures import pixels_for, sheet
from dbn.study.report.style import COLOURS

LABELS = [30, 100, 300, 1000]


def draw_gains(axes: Axes) -> None:
    runs = sweep("mnist10k", labels=LABELS, layers="500", pretrain_layers=["all", 0], repeats=3)
    means = 100 * runs.groupby(["pretrain_layers", "n_supervised"]).accuracy.mean()
    for depth, name, colour in zip((1, 0), ("pretrained", "random start"), COLOURS, strict=False):
        axes.semilogx(means[depth], marker="o", label=name, color=colour)
    axes.set(title="Test whether pretraining helps", xlabel="labels", ylabel="accuracy (%)")
    axes.set_xticks(LABELS, map(str, LABELS))
    axes.set_xticks([], minor=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")


def draw_map(axes: Axes, X: np.ndarray, X_test: np.ndarray, y_test: np.ndarray) -> None:
    codes = DBNAutoencoder((500, 250, 2), random_state=0).fit(X).transform(X_test)
    axes.scatter(*codes.T, c=y_test, cmap="tab10", s=4, linewidths=0)
    axes.set_title("Map data without its labels")
    axes.set_axis_off()


def draw_samples(axes: Axes, X: np.ndarray, y: np.ndarray) -> None:
    model = DBN((500, 500), recipe="generative", n_updates=10_000, random_state=0).fit(X, y)
    rows = [row for digit in range(10) for row in model.sample(10, label=digit, means=True)]
    axes.imshow(sheet(np.array(rows), pixels_for(784, None), 10), cmap="gray")
    axes.set_title("Draw new rows")
    axes.set_axis_off()


if __name__ == "__main__":
    X, X_test, y, y_test = train_test_split(*mnist_784(), random_state=0)
    figure = Figure((10, 3.3), layout="constrained")
    gains, plane, samples = figure.subplots(1, 3)
    draw_gains(gains)
    draw_map(plane, X, X_test, y_test)
    draw_samples(samples, X, y)
    figure.savefig(DOCS / "figures" / "overview.png", dpi=120)
