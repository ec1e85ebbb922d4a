"""Does CSM help under label noise? An experiment that suits a CPU, for docs/results/csm.md.

    python -m benchmarks.quality.csm FOLDER [choice] [fashion] [cifar] [targets] [overhead]

FOLDER keeps the runs, so that a part resumes where it stopped.

The design was fixed before its runs:
- Each seed draws 4,000 training and 2,000 test images into a file, which every model reads.
- The ResNet's settings were chosen by time, and by training accuracy without CSM at seed 1000.
- λ is the one of WEIGHTS with the best mean validation accuracy, against the noisy labels, over
  both noises and CHOOSING_SEEDS on Fashion-MNIST. CIFAR-10 takes the same λ.
- The primary measure is test accuracy at the best validation epoch on Fashion-MNIST, paired by seed
  with λ = 0, with Holm's correction over the two noises. The last epoch and CIFAR-10 are secondary.
- The DBNs have their defaults, and the first JOINED_SEEDS of the same files and noisy labels.
- Every run counts, and no seed is added or left out for its result.
"""

import statistics
import sys
import time
import timeit
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import torch

from benchmarks.commands import dbn, measure_into
from dbn.csm import ResNet, csm_loss
from dbn.csm.batches import Images
from dbn.csm.trainer import Settings, Trainer
from dbn.data.images import images_of
from dbn.data.named.loader import load_named
from dbn.study.record import RunRecord
from dbn.study.report.rendering import Table
from dbn.study.report.summaries import grouped, summarise

SMALL = "--model resnet18 --width 0.25 --repeats 3"
RESNET = "--model resnet18 --width 0.25 --no-crop --no-flip --learning-rate 0.01 --epochs 28"
N_TRAINING, N_TEST = 4000, 2000
NOISES, WEIGHTS = ["sym-50", "pair-45"], [1, 4, 16, 64]
CHOOSING_SEEDS, SEEDS, JOINED_SEEDS = range(1000, 1003), range(100, 115), range(100, 105)


def drawn(name: str, seed: int) -> Path:
    if not (path := Path(sys.argv[1], "drawn", f"{name}-{seed}.npz")).exists():
        data, rng = load_named(name), np.random.default_rng(seed)
        n_pool = len(data.y) - data.n_separate_test
        train = rng.choice(n_pool, N_TRAINING, replace=False)
        test = n_pool + rng.choice(data.n_separate_test, N_TEST, replace=False)
        arrays = {"x_train": images_of(data, train), "y_train": data.y[train]}
        path.parent.mkdir(exist_ok=True)
        np.savez(path, **arrays, x_test=images_of(data, test), y_test=data.y[test])
    return path


def on_each_seed(line: str, name: str, seeds: range) -> list[RunRecord]:
    runs = [
        run
        for seed in seeds
        for run in dbn(f"{line} --noise {','.join(NOISES)} --seed {seed}", drawn(name, seed))
    ]
    return [RunRecord(run, dataset=name) for run in runs]


def resnets(name: str, weights: list[float], seeds: range) -> list[RunRecord]:
    return on_each_seed(f"csm run {RESNET} --lambda {','.join(map(str, weights))}", name, seeds)


@cache
def chosen_weight() -> float:
    cells = grouped(resnets("fashion-mnist", WEIGHTS, CHOOSING_SEEDS), lambda run: run["lambda"])
    return max(cells, key=lambda w: np.mean([run["validation_accuracy"] for run in cells[w]]))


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
    measure_into("csm.md", targets, overhead)
