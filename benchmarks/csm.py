"""Run the CSM track at a size that suits a CPU, and update docs/results/csm.md.

    python benchmarks/csm.py FOLDER [targets] [reduced] [overhead]

FOLDER keeps the runs, so that the script resumes.
"""

import statistics
import time
import timeit
from collections.abc import Callable

import numpy as np
import torch
from commands import dbn, measure_into

from dbn.csm import ResNet, csm_loss
from dbn.csm.batches import Images
from dbn.csm.trainer import Settings, Trainer
from dbn.study.report.rendering import Table
from dbn.study.report.summaries import grouped, summarise
from dbn.study.store import View
from dbn.study.tracks.csm.tables import tables_of

SMALL = "--model resnet18 --width 0.25 --repeats 3"

# Fixed on the training accuracy of λ = 0 at seed 1000, before any test figure was seen.
MEMORISING = (
    "--model resnet18 --width 0.25 --images 5000 --test-images 2000 --no-crop --no-flip "
    "--learning-rate 0.01"
)
FASHION = f"csm run fashion-mnist {MEMORISING} --epochs 56 --repeats 5"
CIFAR = f"csm run cifar10 {MEMORISING} --epochs 42 --repeats 3"
SWEEP = f"{FASHION} --noise sym-50 --lambda 0,0.125,0.25,0.5,1,2,4,8,16"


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


def reduced() -> Table:
    line = f"{SMALL} --noise none,sym-50,pair-45 --epochs 8 --images 1500 --test-images 1000"
    runs = [run for name in ("fashion-mnist", "cifar10") for run in dbn(f"csm run {name} {line}")]
    accuracies, gains = tables_of(View(runs))
    pairs = zip(accuracies.rows, gains.rows, strict=True)
    rows = [[row[0], *row[3:], gain[-1]] for row, gain in pairs]
    return Table(["data", "noise", "λ = 0", "λ = 1", "gain"], rows)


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
    measure_into("csm.md", targets, reduced, overhead)
