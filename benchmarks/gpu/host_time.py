"""The host's CPU time for a step on a GPU, measured without one. It needs Linux and cc.

    python -m benchmarks.gpu.host_time

The real numba-cuda launches on a stub of the driver, which runs nothing. torch works on the CPU,
on tensors so small that its arithmetic takes no time, and a graph's replay is one call of the stub.
What the real driver and torch's CUDA calls take is therefore not in the figures.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tabulate import tabulate

from benchmarks.timing import machine
from dbn import progress
from dbn.backends import get_backend, interface
from dbn.backends.interface import Layer, RBMParameters, Targets
from dbn.backends.rows import Rows
from dbn.finetuning import optimizers
from dbn.finetuning.held_out import Examples
from dbn.finetuning.loop import train_network
from dbn.rbm.inference.gibbs import run_chains
from dbn.rbm.pretraining import at_rest
from dbn.tabular.training import Schedule, train
from dbn.tabular.visible_layer import Layout
from dbn.units import BERNOULLI, UnitLayer

sys.path.append(str(Path(__file__).parents[2] / "tests" / "backends" / "cuda"))
from stub import build_stub, load_stub

STEPS, REPEATS = 1000, 5
X, BIAS = np.zeros((2 * STEPS, 4), np.float32), np.zeros(4, np.float32)
PARAMETERS, LAYERS = RBMParameters(X[:4], BIAS, BIAS), [Layer(X[:4], BIAS)] * 2
ORDER, RNG = np.arange(len(X)), np.random.default_rng(0)
WORK_OF_A_CHAIN = progress.gibbs_work(1, 784, 500)

Steps = Callable[[], object]  # a call takes STEPS of them


def chains(n_chains: int, first_beta: float) -> Steps:
    """The steps come in calls as long as those for so many chains of a 784 × 500 RBM."""
    rbm = interface.Machine(PARAMETERS, UnitLayer.of(BERNOULLI, 4), BERNOULLI, 1.0, (BIAS, BIAS))
    tiny = get_backend("cuda").sampler(rbm).chains(X[:4])
    progress.gibbs_work = lambda *_: WORK_OF_A_CHAIN * n_chains
    return lambda: run_chains(tiny, rbm, 4, np.linspace(first_beta, 1, STEPS + 1), RNG)


def cd(persistent: bool) -> Steps:
    settings = interface.CDSettings(0.1, 0.5, 0, batch_size=2, persistent=persistent)
    trainer = get_backend("cuda").cd_trainer(at_rest(PARAMETERS, 2), Rows(X), settings)
    return lambda: trainer.epoch(ORDER, 0)


def table() -> Steps:
    """Each call is a whole fit."""
    layout = Layout([SimpleNamespace(counts=np.ones(2), basis=lambda: np.eye(2))] * 2)
    codes, schedule = np.zeros((200, 2), np.int16), Schedule(4, STEPS, 0.1, 1)
    return lambda: train(get_backend("cuda"), layout, codes, schedule, RNG)


def rprop(easy_loss: float) -> Steps:
    examples = Examples(Rows(X[:4]), Targets(np.arange(4)))
    settings = interface.RpropSettings("cross_entropy")
    descent = optimizers.rprop(get_backend("cuda"), LAYERS, examples, settings, easy_loss)
    return lambda: train_network(descent, STEPS)


def adam() -> Steps:
    settings = interface.MinibatchSettings("cross_entropy", batch_size=2)
    trainer = get_backend("cuda").minibatch_trainer(LAYERS, Rows(X), settings)
    return lambda: trainer.epoch(ORDER, Targets(X), np.zeros(STEPS))


CASES: dict[str, Callable[[], Steps]] = {
    "Gibbs, 100 chains": partial(chains, 100, 1),
    "Gibbs, 1,000 chains": partial(chains, 1000, 1),
    "Gibbs, 10,000 chains": partial(chains, 10_000, 1),
    "AIS, 100 chains": partial(chains, 100, 0),
    "AIS, 1,000 chains": partial(chains, 1000, 0),
    "CD-1": partial(cd, False),
    "persistent CD": partial(cd, True),
    "TableRBM": table,
    "Rprop": partial(rprop, 0),
    "Rprop that skips easy rows": partial(rprop, 0.01),
    "Adam": adam,
}


def microseconds(prepare: Callable[[], Steps]) -> tuple[float, float]:
    """For each of the first steps, with the set-up and the capture, and for each of the next."""
    start = time.process_time()
    (steps := prepare())()
    middle = time.process_time()
    steps()
    return 1e6 * (middle - start) / STEPS, 1e6 * (time.process_time() - middle) / STEPS


def measure() -> None:
    driver = load_stub(monkeypatch := pytest.MonkeyPatch())
    graph = dict.fromkeys(("capture_begin", "capture_end", "pool"), lambda **_: None)
    replay = partial(driver.cuGraphLaunch, None, None)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", partial(SimpleNamespace, replay=replay, **graph))
    torch.set_num_threads(1)
    rows = []
    for name, prepare in CASES.items():
        _compiling, *rounds = (microseconds(prepare) for _ in range(1 + REPEATS))
        rows.append([name, *map(statistics.median, zip(*rounds, strict=True))])
    headers = "µs for a step", f"the first {STEPS:,}", "later ones"
    print(machine(), tabulate(rows, headers, "pipe", ".1f"), sep="\n\n")


if __name__ == "__main__":
    if sys.argv[1:] == ["--on-stub"]:
        measure()
    else:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", __spec__.name, "--on-stub"]
            sys.exit(subprocess.call(command, env=os.environ | build_stub(folder)))
