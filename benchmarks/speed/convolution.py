"""Time convolutions beside torch's, and whole commands, for docs/results/images.md.

python -m benchmarks.speed.convolution
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from benchmarks.pages import fill
from benchmarks.speed.large_files import COMMAND
from benchmarks.timing import THREAD_COUNTS, limited_to, race
from dbn import DBN
from dbn.data.images import images_of
from dbn.data.named.loader import load_named
from dbn.study.report.rendering import Table

N_IMAGES = 2000
CASES = [("c32-c128", (1, 28, 28)), ("c128-c256", (3, 32, 32)), ("c32-c128", (1, 1, 1024))]


@torch.inference_mode()
def in_torch(model: DBN, X: np.ndarray) -> None:
    """Only the products, the ReLUs and the pooling between layers, in torch's quickest layout."""
    layers = [
        (
            torch.tensor(c.filters_.weights)
            .permute(3, 2, 0, 1)
            .contiguous(memory_format=torch.channels_last),
            torch.tensor(c.filters_.bias),
            c.geometry,
        )
        for c in model.convolutions
    ]
    for x in torch.from_numpy(X).split(32):
        x = x.contiguous(memory_format=torch.channels_last)
        for weights, bias, geometry in layers:
            x = functional.conv2d(x, weights, bias).relu_()
            if not geometry.is_top:
                x = functional.avg_pool2d(x, *zip(*geometry.pooling, strict=True))


def forward() -> Table:
    rows = []
    for layers, shape in CASES:
        X = np.random.default_rng(0).random((N_IMAGES, *shape), np.float32)
        model = DBN(layers, cd_epochs=1).fit(X[:200])
        for n_threads in THREAD_COUNTS:
            model.set_params(n_threads=n_threads)
            with limited_to(n_threads):
                ours, theirs = race(
                    {"dbn": partial(model.transform, X), "torch": partial(in_torch, model, X)}, 5
                ).values()
            times = (f"{1e6 * seconds / N_IMAGES:.0f}" for seconds in (ours, theirs))
            rows.append(
                [
                    layers,
                    "×".join(map(str, shape)),
                    str(n_threads),
                    *times,
                    f"**{theirs / ours:.2f}×**",
                ]
            )
    return Table(["layers", "input", "threads", "dbn (µs)", "torch (µs)", "speed-up"], rows)


def write_like_cifar(folder: Path) -> None:
    """Its six batches, of the images that are at hand, each shifted until there are 60,000."""
    data, rng = load_named("cifar10"), np.random.default_rng(0)
    for name in [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]:
        rows = rng.integers(len(data.y), size=10_000)
        images = [np.roll(x, rng.integers(-3, 4, 2), (1, 2)).ravel() for x in images_of(data, rows)]
        np.column_stack([data.y[rows], images]).astype(np.uint8).tofile(folder / f"{name}.bin")


def costs() -> Table:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        write_like_cifar(Path(folder))
        for line in (
            "run mnist10k --layers c32-c128 --split S03-U75-T25",
            "run cifar10 --test official",
        ):
            start, environment = time.perf_counter(), os.environ | {"DBN_DATA_DIR": folder}
            command = [sys.executable, "-c", COMMAND, *line.split()]
            kibibytes = int(subprocess.check_output(command, env=environment).split()[-2])
            seconds = time.perf_counter() - start
            rows.append([f"`dbn {line}`", f"{seconds:.1f}", f"{kibibytes * 1.024e-3:,.0f}"])
    return Table(["command", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    for measure in (forward, costs):
        print(text := measure().render("markup"), flush=True)
        fill("images.md", measure.__name__, text)
