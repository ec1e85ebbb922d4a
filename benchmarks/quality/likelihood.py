"""Generative models of binarised MNIST, for docs/results/likelihood.md.

python -m benchmarks.quality.likelihood [stack|sheets|long]
"""

import sys
import time

import numpy as np
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.pages import DOCS, fill
from dbn import DBN, RBM, check_samples
from dbn.data.named.loader import load_named
from dbn.pictures import pixels_for, sheet
from dbn.study.report.rendering import Table

HEADER = ["model", "AIS", "reverse AIS", "training"]
COMMON = {"recipe": "generative", "random_state": 0, "n_threads": 1}


def measured(name: str, model: RBM | DBN, seconds: float) -> list[str]:
    estimates = (
        model.log_likelihood(BITS, method=method, n_steps=20_000, return_error=True)
        for method in ("ais", "reverse_ais")
    )
    cells = [f"{values.mean():.2f} ± {error:.2f}" for values, error in estimates]
    print(row := [name, *cells, f"{seconds:.0f} s"], flush=True)
    return row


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
    start = time.process_time()
    first = DBN((500,), **COMMON).fit(GREY)
    rows = [measured("one RBM, 500 units", first, seconds := time.process_time() - start)]
    start = time.process_time()
    both = DBN((500, 2000), pretrained=first, **COMMON).fit(GREY)
    rows += [measured("500-2000, lower bound", both, seconds + time.process_time() - start)]
    fill("likelihood.md", "mnist", Table(HEADER, rows).render("markup"))

    judge, shares = KNeighborsClassifier(3).fit(GREY[:20_000], LABELS[:20_000]), []
    for name, model in [("one RBM", first), ("500-2000", both)]:
        samples = model.sample(1000, means=True)
        counts = np.bincount(judge.predict(samples), minlength=10)
        shares.append([name, *(f"{count / 10:.0f}" for count in counts)])
    print(text := Table(["% of samples", *"0123456789"], shares).render("markup"), flush=True)
    fill("likelihood.md", "digits", text)
    print(check_samples(samples > 0.5, GREY > 0.5, TEST > 0.5))


def long() -> None:
    """Less decay and plain persistent chains: the best by AIS, which is not to say the best."""
    changes = {"cd_steps": 3, "weight_decay": 1e-5, "restart": 0, "tempering": 0}
    start, rbm = time.process_time(), RBM.generative(500, **changes, random_state=0, n_threads=1)
    rbm.set_params(learning_rate_decay=False, sparse_initialisation=False)
    for epoch in range(75):
        rbm.set_params(learning_rate=0.025 * (1 + np.cos(np.pi * epoch / 75))).partial_fit(GREY)
    row = measured("one RBM, 500 units", rbm, time.process_time() - start)
    fill("likelihood.md", "long", Table(HEADER, [row]).render("markup"))


if __name__ == "__main__":
    MNIST = load_named("mnist")
    (GREY, TEST), LABELS = np.split(MNIST.X / np.float32(255), [60_000]), MNIST.y[:60_000]
    BITS = (np.random.default_rng(0).random(TEST.shape) < TEST).astype(np.float32)
    RBM(2, n_iter=1).fit(BITS[:10])  # compiles
    for part in sys.argv[1:] or ["stack", "sheets", "long"]:
        {"stack": stack, "sheets": sheets, "long": long}[part]()
