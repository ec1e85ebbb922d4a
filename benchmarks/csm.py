"""Run the CSM track at a size that suits a CPU, and update docs/results/csm.md.

    python benchmarks/csm.py FOLDER [train] [best] [last] [sweep] [figures] [targets] [overhead]

FOLDER keeps the runs, so that `train` resumes. The next four show as much as it has finished.
"""

import statistics
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import torch
from commands import dbn, measure_into
from pages import DOCS

from dbn.csm import ResNet, csm_loss
from dbn.csm.batches import Images
from dbn.csm.trainer import Settings, Trainer
from dbn.study.report.rendering import Table
from dbn.study.report.style import TWO_COLUMNS, for_print
from dbn.study.report.summaries import describe_gain, grouped, summarise
from dbn.study.store import Store
from dbn.study.tracks.csm.figures import accuracy_curves, embeddings
from dbn.study.tracks.csm.tables import cell_of, gains

SMALL = "--model resnet18 --width 0.25 --repeats 3"

# Fixed on the training accuracy of λ = 0 at seed 1000, before any test figure was seen.
MEMORISING = (
    "--model resnet18 --width 0.25 --images 5000 --test-images 2000 --no-crop --no-flip "
    "--learning-rate 0.01"
)
EPOCHS, REPEATS = {"fashion-mnist": 56, "cifar10": 42}, {"fashion-mnist": 5, "cifar10": 3}
MAIN = list(product(EPOCHS, ["none", "sym-50", "pair-45"], [0, 1]))
SWEEP = [("fashion-mnist", "sym-50", weight) for weight in (0, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16)]

Cell = tuple[str, str, float]  # data, noise and λ


def train() -> None:
    for name, noise, weight in dict.fromkeys([*MAIN, *SWEEP]):
        length = f"--epochs {EPOCHS[name]} --repeats {REPEATS[name]}"
        dbn(f"csm run {name} {MEMORISING} {length} --noise {noise} --lambda {weight}")


def finished(cells: Sequence[Cell], key: str = "accuracy") -> list[dict]:
    """The runs of those cells that have all their seeds, failed or not, scored by `key`."""
    views = Store(Path(sys.argv[1])).views()
    runs = {run["id"]: run for view in views for run in view.records if "accuracy" in run}
    ours = sorted((run for run in runs.values() if "crop" in run), key=lambda run: run["seed"])
    found = grouped(ours, lambda run: (run["dataset"], run["noise"], run["lambda"]))
    whole = [found[cell] for cell in cells if len(found.get(cell, ())) == REPEATS[cell[0]]]
    return [run | {"accuracy": run.get(key)} for cell in whole for run in cell]


def by_cell(cells: Sequence[Cell], key: str) -> tuple[dict[Cell, str], dict[Cell, str]]:
    """The scores, and the gains over λ = 0."""
    records = finished(cells, key)
    found, scores, gained = (
        gains(records),
        dict.fromkeys(cells, "not run"),
        dict.fromkeys(cells, ""),
    )
    for (row, weight), runs in grouped(records, cell_of).items():
        scores[row[0], row[3], weight] = summarise(runs, "accuracy")
        gained[row[0], row[3], weight] = describe_gain(found.get((row, weight)))
    return scores, gained


def comparison(key: str) -> Table:
    scores, gained = by_cell(MAIN, key)
    pairs = zip(MAIN[::2], MAIN[1::2], strict=True)
    rows = [[*plain[:2], scores[plain], scores[csm], gained[csm]] for plain, csm in pairs]
    return Table(["data", "noise", "λ = 0", "λ = 1", "gain"], rows, n_keys=2)


def best() -> Table:
    return comparison("accuracy")


def last() -> Table:
    table, fitted = comparison("last_accuracy"), by_cell(MAIN, "last_training_accuracy")[0]
    rows = [[*row, fitted[row[0], row[1], 0]] for row in table.rows]
    return Table([*table.header, "training, λ = 0"], rows, n_keys=2)


def sweep() -> Table:
    columns = [*by_cell(SWEEP, "accuracy"), *by_cell(SWEEP, "last_accuracy")]
    rows = [[f"{cell[2]:g}", *(column[cell] for column in columns)] for cell in SWEEP]
    return Table(["λ", "best epoch", "gain", "last epoch", "gain"], rows)


def figures() -> None:
    store = Store(Path(sys.argv[1]))
    fashion = finished([cell for cell in MAIN if cell[0] == "fashion-mnist"])
    with for_print():
        for name, figure in [
            ("curves", accuracy_curves(finished(MAIN), store, TWO_COLUMNS)),
            ("tsne", embeddings(fashion, store, TWO_COLUMNS)),
        ]:
            for axes in figure.axes:  # that would be 100% of the 4,000
                axes.set_title(" ".join(axes.get_title().split()).partition("100% of ")[2])
            figure.savefig(DOCS / "figures" / f"csm-{name}.png", dpi=110)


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
    for step in (train, figures):
        if step.__name__ in sys.argv[2:] or not sys.argv[2:]:
            step()
    measure_into("csm.md", best, last, sweep, targets, overhead)
