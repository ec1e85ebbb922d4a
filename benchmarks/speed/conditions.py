"""Speed when LLVM tunes for other CPUs, and when other programs hold the cores."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from numba.core.codegen import get_host_cpu_features

from benchmarks import inputs
from benchmarks.timing import THREAD_COUNTS, limited_to, race, seconds
from dbn import RBM, DBNClassifier
from dbn.backends.cpu import CPUBackend
from dbn.backends.interface import Layer
from dbn.backends.rows import Rows
from dbn.units import LINEAR


def tunings() -> Iterator[dict]:
    """Each in a process of its own, with the host's instruction set and an empty cache."""
    for cpu in ("znver1", "znver3", "znver5", "skylake", "sapphirerapids"):
        with tempfile.TemporaryDirectory() as cache:
            tuning = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": get_host_cpu_features()}
            environment = os.environ | tuning | {"NUMBA_CACHE_DIR": cache}
            rates = json.loads(
                subprocess.check_output([sys.executable, "-m", __spec__.name], env=environment)
            )
        share = f"{rates['dbn'] / rates['sgemm']:.0%}"
        yield {"tuned for": cpu, **{k: round(v) for k, v in rates.items()}, "share": share}


def _dense_rates() -> dict[str, float]:
    X, W = inputs.uniform(20_000, 784), inputs.uniform(784, 512)
    ours = partial(CPUBackend(1).forward, [Layer(W, W[0], LINEAR)], Rows(X))
    rivals = {"dbn": ours, "sgemm": partial(np.matmul, X, W)}
    with limited_to(1):
        return {name: 2 * X.size * 512 / time / 1e9 for name, time in race(rivals, 7).items()}


def limit() -> Iterator[dict]:
    """The best rate that a dense product reaches, here or in BLAS."""
    X, W = inputs.uniform(24_000, 512), inputs.uniform(512, 512)
    for n in THREAD_COUNTS:
        ours = partial(CPUBackend(n).forward, [Layer(W / 256, W[0], LINEAR)] * 4, Rows(X))
        blas = partial(np.matmul, np.vstack([X] * 4), W)
        with limited_to(n):
            best = min(seconds(work) for work in [ours, blas] * 7)
        yield {"threads": n, "gflops": 4 * 2 * X.size * 512 / best / 1e9}


def crowded() -> Iterator[dict]:
    X, y = inputs.mnist_784()
    tuning = partial(DBNClassifier, (256, 128), pretrain_layers=0, l2=0.1)
    models = {
        "CD-1 784×256, batch 20": partial(RBM, 256, batch_size=20, n_iter=5, **inputs.CD_1),
        "CD-1 784×500, batch 100": partial(RBM, 500, batch_size=100, n_iter=4, **inputs.CD_1),
        "Adam 784-256-128-10": partial(tuning, optimizer="adam", epochs=5),
        "Rprop 784-256-128-10": partial(tuning, epochs=15),
    }
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        for work, model in models.items():
            times = race({str(n): partial(model(n_threads=n).fit, X, y) for n in (1, None)}, 5)
            yield {
                "work": work,
                "one thread (s)": f"{times['1']:.2f}",
                "default (s)": f"{times['None']:.2f}",
                "ratio": f"{times['None'] / times['1']:.2f}",
            }
    finally:
        for process in busy:
            process.kill()


if __name__ == "__main__":
    print(json.dumps(_dense_rates()))
