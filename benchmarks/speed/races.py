"""The work that users run, each beside its peers, in a process for each number of threads.

    python -m benchmarks.speed.races THREADS [a part of a work's name …]

JAX reads its threads from NPROC when it starts. `flops` counts only the products' non-zero terms.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import pairwise, product
from typing import NamedTuple

import jax
import numpy as np
import torch
from sklearn.neural_network import BernoulliRBM

from benchmarks import inputs
from benchmarks.peers import plain_jax, plain_torch
from benchmarks.timing import THREAD_COUNTS, limited_to, race
from dbn import RBM, DBNClassifier, RBMImputer
from dbn.backends import get_backend
from dbn.rbm.inference import partition
from dbn.tabular import training as joint


class Race(NamedTuple):
    rivals: dict[str, Callable[[], object]]
    flops: Callable[[], float]  # once the rivals have run


def _peers(name: str, arrays: list[np.ndarray], *settings: object) -> dict[str, Callable]:
    in_jax = partial(getattr(plain_jax, name), *map(jax.numpy.asarray, arrays), *settings)
    return {
        "torch": partial(getattr(plain_torch, name), *map(torch.tensor, arrays), *settings),
        "JAX": lambda: jax.block_until_ready(in_jax()),
    }


def _density(values: np.ndarray) -> float:
    return np.count_nonzero(values) / values.size


def cd(X: np.ndarray, n_hidden: int, batch: int, epochs: int, kind: str, n: int) -> Race:
    """Plain is the algorithm of BernoulliRBM, and centred that of the recipe standard."""
    centred = {**inputs.CD_1, "persistent": True, "centred": True, "sparse_initialisation": True}
    settings = {"batch_size": batch, "n_iter": epochs, "random_state": 0}
    own = {"CD-1": inputs.CD_1, "plain": {}, "centred": centred}[kind]
    rbm = RBM(n_hidden, n_threads=n, **own, **settings)
    rivals = {"dbn": partial(rbm.fit, X)}
    rivals |= _peers(
        "cd", [X], n_hidden, batch, epochs, rbm.persistent, rbm.centred, rbm.weight_decay
    )
    if kind != "centred":
        rivals["scikit-learn"] = partial(BernoulliRBM(n_hidden, **settings).fit, X)

    def flops() -> float:
        of_model = _density(rbm.gibbs(X[:200])) if rbm.persistent else 1
        densities = 2 * _density(X) + rbm.transform(X[:200]).mean(dtype=float) + 2 * of_model
        return 2 * densities * X.size * n_hidden * epochs

    return Race(rivals, flops)


@cache
def _trained() -> RBM:
    quick = {"n_updates": 2000, "cd_steps": 1, "tempering": 0, "random_state": 0}
    return RBM.generative(500, **quick).fit(inputs.mnist_784()[0])


def chains(n_chains: int, n_steps: int, is_annealed: bool, n: int) -> Race:
    rbm, rng = _trained().set_params(n_threads=n), np.random.default_rng(0)
    v, machine = rbm.sample(n_chains, n_steps=50), rbm.trained().annealable(rng)
    ours = partial(rbm.sample, start=v, n_steps=n_steps)
    if is_annealed:
        ours = partial(partition.annealed, get_backend("cpu", n), machine, n_chains, n_steps, rng)
    peers = _peers("chains", [v, *vars(machine.parameters).values()], n_steps, is_annealed)
    densities = _density(v) + rbm.transform(v).mean(dtype=float)
    return Race({"dbn": ours, **peers}, lambda: 2 * densities * v.size * 500 * n_steps)


def table(epochs: int, n: int) -> Race:
    frame, (n_rows, batch, n_hidden) = inputs.mixed_table(3000), (3000, 100, 192)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    imputer = RBMImputer(n_updates=300, random_state=0).fit(frame)
    model = imputer.model_.model
    layout, codes = model.layout, model.layout.encode(imputer._read(frame))
    schedule = joint.Schedule(n_hidden, epochs * n_rows // batch, 0.02, 3.0)
    rng = np.random.default_rng(0)
    ours = partial(joint.train, get_backend("cpu", n), layout, codes, schedule, rng)
    own = [column.basis() for column in layout.columns]
    bases = np.zeros((len(own), *np.max([basis.shape for basis in own], axis=0)), np.float32)
    for padded, basis in zip(bases, own, strict=True):
        padded[: len(basis), : basis.shape[1]] = basis
    biases = np.where(bases.any(axis=2), 0, -50).astype(np.float32)
    peers = _peers("table", [codes.astype(int), bases, biases], n_hidden, batch, epochs)
    per_row = 7 * len(own) * n_hidden + 3 * model.typical.sum(axis=1).mean() * len(layout.shares)
    per_batch = 2 * n_hidden * sum(map(np.count_nonzero, own))
    return Race({"dbn": ours, **peers}, lambda: 2 * (per_row + per_batch / batch) * n_rows * epochs)


def _network_flops(X: np.ndarray, sizes: tuple[int, ...], densities: list[float]) -> float:
    """Of an epoch: up, the gradient and, above the first layer, down."""
    shares = [2 * _density(X), *(3 * density for density in densities)]
    return 2 * len(X) * sum(s * a * b for s, (a, b) in zip(shares, pairwise(sizes), strict=True))


def rprop(name: str, hidden: tuple[int, ...], epochs: int, n: int) -> Race:
    X, y = (array[: len(array) * 3 // 4] for array in inputs.named(name))
    sizes, plain = (X.shape[1], *hidden, 10), {"pretrain_layers": 0, "scale": False}
    ours = DBNClassifier(hidden, recipe="paper", epochs=epochs, n_threads=n, **plain)
    rivals = {"dbn": partial(ours.fit, X, y), **_peers("rprop", [X, y], sizes, epochs)}
    return Race(rivals, lambda: epochs * _network_flops(X, sizes, [1] * len(hidden)))


def adam(epochs: int, n: int) -> Race:
    (X, y), sizes, dropout = inputs.mnist_784(), (784, 500, 500, 10), 0.2
    settings = {"optimizer": "adam", "fine_tuning_batch_size": 128, "fine_tuning_rate": 0.001}
    settings |= {"hidden_units": "relu", "dropout": dropout, "input_dropout": 0, "l2": 0}
    ours = DBNClassifier(sizes[1:-1], pretrain_layers=0, epochs=epochs, n_threads=n, **settings)
    rivals = {"dbn": partial(ours.fit, X, y), **_peers("adam", [X, y], sizes, 128, epochs, dropout)}

    def flops() -> float:
        density = (1 - dropout) * _density(ours.transform(X[:200]))
        return epochs * _network_flops(X, sizes, [density] * 2)

    return Race(rivals, flops)


def works() -> Iterator[tuple[str, Callable[[int], Race]]]:
    mnist = inputs.mnist_784()[0]
    for kind, batch in product(("plain", "centred"), (20, 100)):
        yield f"PCD 784×500, {kind}, batch {batch}", partial(cd, mnist, 500, batch, 3, kind)
    yield "Gibbs 784×500, 200 chains", partial(chains, 200, 300, False)
    yield "AIS 784×500, 100 chains", partial(chains, 100, 500, True)
    for name, X, n_hidden, batch, epochs in [
        ("Penbased", inputs.named("penbased")[0][:10_900], 100, 100, 20),
        ("activations", inputs.activations()[:10_900], 100, 100, 10),
        ("MNIST", mnist, 500, 100, 3),
        ("MNIST", mnist, 256, 10, 2),
    ]:
        work = f"CD-1 {X.shape[1]}×{n_hidden}, {name}, batch {batch}"
        yield work, partial(cd, X, n_hidden, batch, epochs, "CD-1")
    yield "TableRBM, 20 mixed columns", partial(table, 20)
    yield "Rprop 100-100-100, Penbased", partial(rprop, "penbased", (100, 100, 100), 30)
    yield "Rprop 1000-700-500, MNIST-10k", partial(rprop, "mnist10k", (1000, 700, 500), 5)
    yield "Adam and dropout 500-500, batch 128", partial(adam, 4)


def timed(work: str, prepare: Callable[[int], Race], n: int) -> dict:
    with limited_to(n):
        rivals, flops = prepare(n)
        race(rivals, 1)  # compiles
        return {"work": work, "threads": n, "seconds": race(rivals), "flops": flops()}


def training() -> Iterator[dict]:
    return in_processes(__spec__.name)


def in_processes(module: str) -> Iterator[dict]:
    rows = []
    for n in map(str, THREAD_COUNTS):
        found = subprocess.check_output(
            [sys.executable, "-m", module, n], env=os.environ | {"NPROC": n}
        )
        rows.append(map(json.loads, found.splitlines()))
    return (row for alike in zip(*rows, strict=True) for row in alike)


if __name__ == "__main__":
    n, wanted = int(sys.argv[1]), sys.argv[2:] or [""]
    for work, prepare in works():
        if any(part in work for part in wanted):
            print(json.dumps(timed(work, prepare, n)), flush=True)
