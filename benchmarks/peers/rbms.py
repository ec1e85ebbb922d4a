"""Held-out likelihood for the time spent, beside the package `rbms` (pip install rbms).

    python -m benchmarks.peers.rbms FOLDER

The folder is as for density.py. Both train 100 hidden units on one thread, and both models are
scored by this package's reverse AIS. The peer's rate is the best on the validation rows.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from rbms.bernoulli_bernoulli.classes import BBRBM
from rbms.dataset.dataset_class import RBMDataset
from rbms.training.pcd import fit_batch_pcd

from benchmarks.pages import fill
from benchmarks.timing import limited_to
from dbn import RBM
from dbn.study.report.rendering import Table

N_HIDDEN, BATCH, STEPS, UPDATES = 100, 100, 5, 20_000
RATES = 0.01, 0.03, 0.1  # the first is its default
OUR_UPDATES = 5000, 20_000


def theirs(X: np.ndarray, rate: float) -> RBM:
    """Its own training loop, without the checkpoints and logs."""
    torch.manual_seed(0)
    ones = np.ones(len(X))
    data = RBMDataset(X, ones, ones, ones, "rows", is_binary=True, device="cpu")
    model = BBRBM.init_parameters(N_HIDDEN, data, "cpu", torch.float32)
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimiser = torch.optim.SGD(model.parameters(), lr=rate, maximize=True)
    chains = model.init_chains(BATCH)
    with torch.no_grad():
        for rows in torch.randint(len(X), (UPDATES, BATCH)):
            batch = data.data[rows], data.weights[rows]
            chains, _ = fit_batch_pcd(batch, chains, model, STEPS, beta=1.0)
            optimiser.step()
    rbm = RBM(N_HIDDEN, random_state=0, n_threads=1)
    rbm.components_, rbm.h_samples_ = model.weight_matrix.T.numpy(), chains["hidden"].numpy()
    rbm.intercept_visible_, rbm.intercept_hidden_ = model.vbias.numpy(), model.hbias.numpy()
    return rbm


def ours(X: np.ndarray, n_updates: int) -> RBM:
    return RBM.generative(N_HIDDEN, n_updates=n_updates, random_state=0, n_threads=1).fit(X)


def timed(train: Callable[[], RBM]) -> tuple[RBM, float]:
    start = time.process_time()
    return train(), time.process_time() - start


def compared(path: Path) -> list[str]:
    train, valid, test = (np.load(path)[p].astype(np.float32) for p in ("train", "valid", "test"))
    rivals = [timed(partial(theirs, train, rate)) for rate in RATES]
    chosen = [max(rivals, key=lambda pair: pair[0].score(valid))]
    chosen += [timed(partial(ours, train, n_updates)) for n_updates in OUR_UPDATES]
    row = [path.stem, *(f"{rbm.score(test):.2f} in {seconds:.1f} s" for rbm, seconds in chosen)]
    print(row, flush=True)
    return row


if __name__ == "__main__":
    ours(np.eye(2), 1)  # compiles
    with limited_to(1):
        rows = [compared(Path(sys.argv[1]) / f"{name}.npz") for name in ("plants", "baudio")]
    header = ["set", f"rbms, {UPDATES:,} updates", *(f"dbn, {n:,}" for n in OUR_UPDATES)]
    fill("likelihood.md", "rbms", Table(header, rows).render("markup"))
