"""Generative models of binarised MNIST, for docs/results/likelihood.md.

    python -m benchmarks.quality.likelihood FOLDER [record] [stack] [sheets]

FOLDER keeps the models that are measured, so that the script resumes.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.pages import DOCS, fill
from dbn import DBN, RBM, check_samples, load
from dbn.data.named.loader import load_named
from dbn.pictures import pixels_for, sheet
from dbn.study.report.rendering import Table

HEADER = ["model", "AIS", "reverse AIS", "training"]
STEPS = 20_000  # of each chain of AIS
COMMON = {"recipe": "generative", "random_state": 0, "n_threads": 1}


def kept(name: str, train: Callable[[], Any]) -> tuple[Any, float]:
    """A model and the seconds that it took, from the folder if it is there."""
    path, timing = FOLDER / f"{name}.dbn", FOLDER / f"{name}.seconds"
    if not timing.exists():
        start = time.process_time()
        train().save(path)
        timing.write_text(str(time.process_time() - start))
    return load(path), float(timing.read_text())


def estimates(model: RBM | DBN) -> list[tuple[float, float]]:
    """The test images' mean and its error, by AIS and by reverse AIS."""
    found = (
        model.log_likelihood(BITS, method=method, n_steps=STEPS, return_error=True)
        for method in ("ais", "reverse_ais")
    )
    return [(values.mean(), error) for values, error in found]


def row_of(name: str, found: list[tuple[float, float]], seconds: float, gain: float = 0) -> list:
    return [
        name,
        *(f"{mean + gain:.2f} ± {error:.2f}" for mean, error in found),
        f"{seconds:.0f} s",
    ]


def show(name: str, table: Table) -> None:
    print(text := table.render("markup"), flush=True)
    fill("likelihood.md", name, text)


def sheets() -> None:
    stack = DBN((500, 1000), **COMMON).fit(GREY, LABELS)
    pixels, halves = pixels_for(784, None), BITS[:50].copy()
    halves[:, 392:] = np.nan
    filled = stack.sample(given=halves, means=True)
    pairs = zip(np.split(np.nan_to_num(halves, nan=0.5), 5), np.split(filled, 5), strict=True)
    panels = {
        "samples": stack.sample(100, means=True),
        "samples of each class": np.vstack(
            [stack.sample(10, label=d, means=True) for d in range(10)]
        ),
        "test rows, completed by the first RBM": np.vstack([r for pair in pairs for r in pair]),
    }
    figure = Figure((11, 4), layout="constrained")
    for axes, (title, rows) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.imshow(sheet(rows, pixels, 10), cmap="gray", vmin=0, vmax=255)
        axes.set(title=title)
        axes.set_axis_off()
    figure.savefig(DOCS / "figures" / "samples.png", dpi=100)


def stack() -> None:
    first, seconds = kept("first", lambda: DBN((500,), **COMMON).fit(GREY))
    rows = [row_of("one RBM, 500 units", estimates(first), seconds)]
    both, more = kept("both", lambda: DBN((500, 1000), pretrained=first, **COMMON).fit(GREY))
    rows += [row_of("500-1000, variational bound", found := estimates(both), seconds + more)]
    # The bounds share their log Z, so the gain is the same by either estimate of that.
    tighter = both.log_likelihood(BITS, n_steps=STEPS, bound="importance", n_draws=100).mean()
    rows += [row_of("… by importance sampling", found, seconds + more, tighter - found[0][0])]
    show("mnist", Table(HEADER, rows))

    judge, shares = KNeighborsClassifier(3).fit(GREY[:20_000], LABELS[:20_000]), []
    for name, model in [("one RBM", first), ("500-1000", both)]:
        samples = model.sample(1000, means=True)
        counts = np.bincount(judge.predict(samples), minlength=10)
        shares.append([name, *(f"{count / 10:.0f}" for count in counts)])
    show("digits", Table(["% of samples", *"0123456789"], shares))
    print(check_samples(samples > 0.5, GREY > 0.5, TEST > 0.5))


def record() -> None:
    """Its settings were chosen on the last 2,000 training images, which it does not learn."""

    def train() -> RBM:
        changes = {"weight_decay": 3e-5, "restart": 0, "tempering": 0, "learning_rate_decay": False}
        rbm = RBM.generative(1000, **changes, random_state=0, n_threads=1)
        for rate in 0.15 * np.linspace(1, 0, 90, endpoint=False) ** 2:
            rbm.set_params(learning_rate=rate).partial_fit(GREY[:58_000])
        return rbm

    rbm, seconds = kept("record", train)
    show("record", Table(HEADER, [row_of("one RBM, 1,000 units", estimates(rbm), seconds)]))


if __name__ == "__main__":
    (FOLDER := Path(sys.argv[1])).mkdir(exist_ok=True)
    MNIST = load_named("mnist")
    (GREY, TEST), LABELS = np.split(MNIST.X / np.float32(255), [60_000]), MNIST.y[:60_000]
    BITS = (np.random.default_rng(0).random(TEST.shape) < TEST).astype(np.float32)
    RBM.generative(200, n_iter=1, tempering=0).fit(BITS[:100])  # compiles
    for part in sys.argv[2:] or ["record", "stack", "sheets"]:
        {"record": record, "stack": stack, "sheets": sheets}[part]()
