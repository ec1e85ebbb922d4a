"""Train a 500-unit RBM on binarised MNIST, for docs/results/likelihood.md.

python benchmarks/likelihood.py
"""

import time

import numpy as np
from matplotlib.figure import Figure
from pages import DOCS, fill
from threadpoolctl import threadpool_limits

from dbn import RBM
from dbn.data.named.loader import load_named
from dbn.pictures import filter_sheet, pixels_for, sheet
from dbn.study.report.rendering import Table

SETTINGS = {
    "persistent": True,
    "centred": True,
    "cd_steps": 3,
    "momentum": 0.5,
    "batch_size": 100,
    "weight_decay": 1e-5,
}
EPOCHS, FIRST_RATE = 75, 0.05


def binarised(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(255, size=grey.shape, dtype=np.uint8) < grey


def draw(rbm: RBM, rows: np.ndarray) -> None:
    pixels = pixels_for(784, None)
    pairs = [part for ten in np.split(rows, 5) for part in (ten, rbm.reconstruct(ten))]
    sheets = {
        "samples, after 1,000 steps": sheet(rbm.sample(100, means=True), pixels, 10),
        "filters": filter_sheet(rbm.components_[:100], pixels, 10),
        "test rows, above their reconstructions": sheet(np.vstack(pairs), pixels, 10),
    }
    figure = Figure((11, 4), layout="constrained")
    for axes, (title, picture) in zip(figure.subplots(1, 3), sheets.items(), strict=True):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255)
        axes.set(title=title)
        axes.set_axis_off()
    figure.savefig(DOCS / "figures" / "samples.png", dpi=100)


if __name__ == "__main__":
    threadpool_limits(1)
    rng, (training, test) = np.random.default_rng(0), np.split(load_named("mnist").X, [60_000])
    bits = binarised(test, rng).astype(np.float32)
    RBM(2, n_iter=1).fit(bits[:10])  # compiles
    start, rbm = time.process_time(), RBM(500, **SETTINGS, random_state=0, n_threads=1)
    for epoch in range(EPOCHS):
        rbm.set_params(learning_rate=FIRST_RATE * (1 + np.cos(np.pi * epoch / EPOCHS)) / 2)
        rbm.partial_fit(binarised(training, rng))
    trained = time.process_time()
    values, error = rbm.log_likelihood(bits, return_error=True)
    row = [f"{values.mean():.2f} ± {error:.2f}"]
    row += [f"{trained - start:.0f} s", f"{time.process_time() - trained:.0f} s"]
    header = ["test log-likelihood", "training", "AIS"]
    print(text := Table(header, [row]).render("markup"))
    fill("likelihood.md", "likelihood", text)
    draw(rbm, bits[:50])
