"""Does CSM help under label noise? An experiment that suits a CPU, for docs/results/csm.md.

    python -m benchmarks.quality.csm FOLDER [TABLE ...]

The tables are choice, fashion, runner_up, cifar, joined, dense, targets and overhead. FOLDER keeps
the runs, so that a part resumes where it stopped.

The design was fixed before its runs:
- Each seed draws 4,000 training and 2,000 test images into a file, which every model reads.
- The ResNet's settings were chosen by time, and by training accuracy without CSM at seed 1000.
- λ is the one of WEIGHTS with the best mean validation accuracy, against the noisy labels, over
  both noises and CHOOSING_SEEDS on Fashion-MNIST. CIFAR-10 takes the same λ.
- The primary measure is test accuracy at the best validation epoch on Fashion-MNIST, paired by seed
  with λ = 0, with Holm's correction over the two noises. The last epoch and CIFAR-10 are secondary.
- The λ that came second is run on the same seeds, as a secondary result: the two are close enough
  for another CPU's rounding to swap them.
- The DBNs have their defaults, and the first JOINED_SEEDS of the same files and noisy labels.
- Every run counts, and no seed is added or left out for its result.
"""

import statistics
import sys
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks.commands import dbn, measure_into
from benchmarks.pages import DOCS
from dbn.csm import ResNet, csm_loss
from dbn.csm.batches import Images
from dbn.csm.trainer import Settings, Trainer
from dbn.data.images import images_of
from dbn.data.named.loader import load_named
from dbn.study.record import RunRecord
from dbn.study.report.rendering import Table
from dbn.study.report.style import TWO_COLUMNS, for_print
from dbn.study.report.summaries import describe_gain, grouped, shown_scores, summarise
from dbn.study.report.verdicts import judged
from dbn.study.store import Store
from dbn.study.tracks.csm.figures import accuracy_curves, embeddings
from dbn.study.tracks.csm.report import gains, row_of

SMALL = "--model resnet18 --width 0.25 --repeats 3"
RESNET = "--model resnet18 --width 0.25 --no-crop --no-flip --learning-rate 0.01 --epochs 28"
N_TRAINING, N_TEST = 4000, 2000
NOISES, WEIGHTS = ["sym-50", "pair-45"], (1, 4, 16, 64)
CHOOSING_SEEDS, SEEDS, JOINED_SEEDS = range(1000, 1003), range(100, 115), range(100, 105)
FASHION, CIFAR = "fashion-mnist", "cifar10"

MEASURES = {"test, best epoch": "accuracy", "test, last epoch": "last_accuracy"}
MEASURES |= {"noisy labels fitted": "last_training_accuracy"}
MODELS = ["ResNet", "ResNet with CSM", "DBN, random filters", "DBN, pretrained"]
CONTRASTS = {"gain from pretraining": (3, 2), "pretrained DBN over ResNet with CSM": (3, 1)}


def drawn(name: str, seed: int, part: str = "") -> Path:
    """`dbn csm run` finds the test images in the same file, and `dbn run` in the part "-test"."""
    folder = Path(sys.argv[1], "drawn")
    if not (path := folder / f"{name}-{seed}{part}.npz").exists():
        data, rng = load_named(name), np.random.default_rng(seed)
        n_pool = len(data.y) - data.n_separate_test
        train = rng.choice(n_pool, N_TRAINING, replace=False)
        test = n_pool + rng.choice(data.n_separate_test, N_TEST, replace=False)
        x, y, x_test, y_test = (a for r in (train, test) for a in (images_of(data, r), data.y[r]))
        folder.mkdir(exist_ok=True)
        np.savez(folder / f"{name}-{seed}.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
        np.savez(folder / f"{name}-{seed}-test.npz", x=x_test, y=y_test)
    return path


def under_noise(line: str, name: str, seed: int, *options: str | Path) -> list[RunRecord]:
    runs = dbn(f"{line} --noise {','.join(NOISES)} --seed {seed}", drawn(name, seed), *options)
    return [RunRecord(run, dataset=name) for run in runs]


@cache
def resnets(name: str, weights: tuple[float, ...], seeds: range) -> list[RunRecord]:
    line = f"csm run {RESNET} --lambda {','.join(map(str, weights))}"
    return [run for seed in seeds for run in under_noise(line, name, seed)]


def dbns(name: str, seed: int) -> list[RunRecord]:
    runs = under_noise(
        "run --pretrain-layers all,0", name, seed, "--test", drawn(name, seed, "-test")
    )
    # Test images that copy a training image would be left out, and change the noisy labels.
    assert {(run["n_supervised"], run["n_test"]) for run in runs} == {(N_TRAINING, N_TEST)}
    return runs


def contest() -> dict[float, list[RunRecord]]:
    return grouped(resnets(FASHION, WEIGHTS, CHOOSING_SEEDS), lambda run: run["lambda"])


def chosen_weight(place: int = 0) -> float:
    means = {w: np.mean([run["validation_accuracy"] for run in contest()[w]]) for w in WEIGHTS}
    return sorted(WEIGHTS, key=lambda weight: -means[weight])[place]


def choice() -> Table:
    rows = []
    for weight, runs in contest().items():
        runs = scored_by("validation_accuracy", runs)
        cells = grouped(runs, lambda run: run["noise"]).values()
        both = 100 * np.mean([run["accuracy"] for run in runs])
        rows.append(
            [f"{weight:g}", *(summarise(cell, "accuracy") for cell in cells), f"{both:.2f}"]
        )
    return Table(["λ", *NOISES, "mean"], rows)


def fashion() -> Table:
    runs = resnets(FASHION, (0, chosen_weight()), SEEDS)
    draw(runs, accuracy_curves, "csm-curves.png")
    draw(runs, embeddings, "csm-tsne.png")
    return comparison(runs)


def runner_up() -> Table:
    return comparison(resnets(FASHION, (0, chosen_weight(1)), SEEDS))


def cifar() -> Table:
    runs = resnets(CIFAR, (0, chosen_weight()), JOINED_SEEDS)
    draw(runs, accuracy_curves, "csm-curves-cifar.png")
    return comparison(runs)


def comparison(runs: list[RunRecord]) -> Table:
    rows, weight = [], max(run["lambda"] for run in runs)
    for measure, key in MEASURES.items():
        found = gains(scored := scored_by(key, runs))
        for row, of_row in grouped(scored, row_of).items():
            cells = grouped(of_row, lambda run: run["lambda"]).values()
            gain = describe_gain(found[row, weight]) * (key != "last_training_accuracy")
            rows.append([measure, row[-1], *(summarise(c, "accuracy") for c in cells), gain])
    return Table(["measure", "noise", "λ = 0", f"λ = {weight:g}", "gain"], rows, n_keys=2)


def joined() -> Table:
    """Each gain is paired by seed, with Holm's correction over its row of the table."""
    cells: dict[tuple[str, str], dict[str, list[RunRecord]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for name in (FASHION, CIFAR):
        for run in resnets(name, (0, chosen_weight()), JOINED_SEEDS):
            cells[name, run["noise"]][MODELS[bool(run["lambda"])]].append(run)
        for run in (run for seed in JOINED_SEEDS for run in dbns(name, seed)):
            cells[name, run.label_noise][MODELS[2 + bool(run.n_pretrained)]].append(run)
    rows = [[model, *(summarise(c[model], "accuracy") for c in cells.values())] for model in MODELS]
    for title, (ours, theirs) in CONTRASTS.items():
        differences = {
            key: np.subtract(
                shown_scores(c[MODELS[ours]]), shown_scores(c[MODELS[theirs]])
            ).tolist()
            for key, c in cells.items()
        }
        found = judged(differences, dict.fromkeys(cells, 100 / N_TEST))
        rows.append([title, *map(describe_gain, found.values())])
    return Table(["", *map(", ".join, cells)], rows)


def dense() -> Table:
    line = (
        "sweep mnist10k --labels 1000 --noise sym-10,sym-50,pair-45 --l2 auto,0.1 --baselines svc"
    )
    by_noise = grouped(dbn(line), lambda run: run.label_noise).items()
    rows = [[noise, *(summarise([run], "accuracy") for run in runs)] for noise, runs in by_noise]
    return Table(["noise", "DBN", "DBN with `--l2 0.1`", "SVC"], rows)


def scored_by(key: str, runs: list[RunRecord]) -> list[RunRecord]:
    return [RunRecord(run, accuracy=run.get(key)) for run in runs]


def draw(runs: list[RunRecord], plot: Callable[..., Figure], name: str) -> None:
    with for_print():
        figure = plot(runs, Store(Path(sys.argv[1])), TWO_COLUMNS)
        for axes in figure.axes:  # that would be 100% of the drawn images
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
    measure_into("csm.md", choice, fashion, runner_up, cifar, joined, dense, targets, overhead)
