"""Run the CSM track at a size that suits a CPU, and update docs/results/csm.md.

    python -m benchmarks.quality.csm FOLDER [fashion] [cifar] [sweep] [targets] [overhead]

FOLDER keeps the runs, so that a part resumes where it stopped.
"""

import statistics
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks.commands import dbn, measure_into
from benchmarks.pages import DOCS
from dbn.csm import ResNet, csm_loss
from dbn.csm.batches import Images
from dbn.csm.trainer import Settings, Trainer
from dbn.study.report.rendering import Table
from dbn.study.report.style import TWO_COLUMNS, for_print
from dbn.study.report.summaries import describe_gain, grouped, summarise
from dbn.study.store import Store
from dbn.study.tracks.csm.figures import accuracy_curves, embeddings
from dbn.study.tracks.csm.report import cell_of, gains

SMALL = "--model resnet18 --width 0.25 --repeats 3"

# Fixed on the training accuracy of λ = 0 at seed 1000, before any test figure was seen.
MEMORISING = (
    "--model resnet18 --width 0.25 --images 5000 --test-images 2000 --no-crop --no-flip "
    "--learning-rate 0.01"
)
FASHION = f"csm run fashion-mnist {MEMORISING} --epochs 56 --repeats 5"
CIFAR = f"csm run cifar10 {MEMORISING} --epochs 42 --repeats 3"
NOISES, WEIGHTS = ["none", "sym-50", "pair-45"], [0, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16]

Cell = tuple[str, float]  # noise and λ


def fashion() -> Table:
    runs = dbn(f"{FASHION} --noise {','.join(NOISES)} --lambda 0,1")
    draw(runs, accuracy_curves, "csm-curves.png")
    draw(runs, embeddings, "csm-tsne.png")
    return comparison(runs)


def cifar() -> Table:
    runs = dbn(f"{CIFAR} --noise {','.join(NOISES)} --lambda 0,1")
    draw(runs, accuracy_curves, "csm-curves-cifar.png")
    return comparison(runs)


def sweep() -> Table:
    runs = dbn(f"{FASHION} --noise sym-50 --lambda {','.join(map(str, WEIGHTS))}")
    columns = [*by_cell(runs, "accuracy"), *by_cell(runs, "last_accuracy")]
    columns.append(by_cell(runs, "last_training_accuracy")[0])
    rows = [[f"{weight:g}", *(of["sym-50", weight] for of in columns)] for weight in WEIGHTS]
    return Table(["λ", "best epoch", "gain", "last epoch", "gain", "training"], rows)


def comparison(runs: list[dict]) -> Table:
    rows, fitted = [], by_cell(runs, "last_training_accuracy")[0]
    for epoch, key in [("best", "accuracy"), ("last", "last_accuracy")]:
        scores, gained = by_cell(runs, key)
        for noise in NOISES:
            cells = scores[noise, 0], scores[noise, 1], gained[noise, 1]
            rows.append([epoch, noise, *cells, fitted[noise, 0] * (epoch == "last")])
    return Table(["epoch", "noise", "λ = 0", "λ = 1", "gain", "training, λ = 0"], rows, n_keys=2)


def by_cell(runs: list[dict], key: str) -> tuple[dict[Cell, str], dict[Cell, str]]:
    """The scores by `key`, and the gains over λ = 0."""
    records = [run | {"accuracy": run.get(key)} for run in runs]
    found, scores, gained = gains(records), {}, {}
    for (row, weight), cell in grouped(records, cell_of).items():
        scores[cell[0]["noise"], weight] = summarise(cell, "accuracy")
        gained[cell[0]["noise"], weight] = describe_gain(found.get((row, weight)))
    return scores, gained


def draw(runs: list[dict], plot: Callable[..., Figure], name: str) -> None:
    with for_print():
        figure = plot(runs, Store(Path(sys.argv[1])), TWO_COLUMNS)
        for axes in figure.axes:  # that would be 100% of the 4,000
            axes.set_title(" ".join(axes.get_title().split()).partition("100% of ")[2])
        figure.savefig(DOCS / "figures" / name, dpi=110)


def targets() -> Table:
    """Chooses the default on validation accuracy, with seeds and data that are not reported."""
    line = f"csm run mnist10k {SMALL} --seed 1000 --lambda 1 --noise sym-50,pair-45 --epochs 8"
    rows = []
    for kind in ("predictions", "detached"):
        runs = dbn(f"{line} --images 1500 --test-images 10 --csm-targets {kind}")
        runs = [run | {"accuracy": run["validation_accuracy"]} for run in runs]
        cells = grouped(runs, lambda run: run["noise"]).values()
        rows.append([f"`{kind}`", *(summarise(cell, "accuracy") for cell in [*cells, runs])])
    return Table(["`--csm-targets`", "sym-50", "pair-45", "both"], rows)


def overhead() -> Table:
    """CSM's own time is too small to show as a difference between steps, so it is timed alone."""
    torch.set_num_threads(1)
    rng, rows = np.random.default_rng(0), []
    images = Images(rng.integers(256, size=(128, 3, 32, 32), dtype=np.uint8), np.arange(128) % 10)
    for model, width in [("resnet18", 0.25), ("resnet18", 1), ("preact18", 1)]:
        trainer = Trainer(ResNet(model, width=width), images, Settings(weight=0))
        features = torch.rand(128, trainer.network.head.in_features, requires_grad=True)
        labels = torch.tensor(images.labels)
        step = median_ms(lambda t=trainer: t.epoch(0.01, rng), 3)
        term = median_ms(lambda f=features, y=labels: csm_loss(f, y).backward(), 101)
        rows.append([f"{model}, width {width}", f"{step:.0f}", f"{term:.2f}", f"{term / step:.2%}"])
    return Table(["network", "step (ms)", "CSM and its gradient (ms)", "share"], rows)


def median_ms(work: Callable[[], object], repeats: int) -> float:
    return 1000 * statistics.median(
        timeit.repeat(work, timer=time.thread_time, repeat=repeats, number=1)
    )


if __name__ == "__main__":
    measure_into("csm.md", fashion, cifar, sweep, targets, overhead)
