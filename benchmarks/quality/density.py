"""Likelihoods on five of the "twenty datasets" (Lowd & Davis 2010; Van Haaren & Davis 2012).

    python -m benchmarks.quality.density FOLDER

The folder has nltcs.npz and so on, each with the arrays train, valid and test.
"""

import sys
import time
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.pages import fill
from dbn import RBM
from dbn.study.report.rendering import Table

# LearnRP-F, and the best of any model in R. L. Geh's dissertation (2022) or arXiv 2608.12869.
PUBLISHED = {
    "nltcs": (-6.01, -5.99),
    "plants": (-12.81, -12.67),
    "jester": (-52.80, -51.29),
    "baudio": (-39.80, -39.62),
    "dna": (-84.45, -81.28),
}
CANDIDATES = [(200, "auto"), *product((50, 200), (0.001, 0.005))]  # the default comes first
HEADER = ["set", "untuned", "tuned", "by AIS", "LearnRP-F", "best", "units, decay", "seconds"]


def measured(name: str, parts: list[np.ndarray], published: tuple, **units: str) -> list[str]:
    (train, valid, test), start = parts, time.process_time()
    models = [
        RBM.generative(n, weight_decay=decay, random_state=0, n_threads=1, **units).fit(train)
        for n, decay in CANDIDATES
    ]
    best = max(models, key=lambda rbm: rbm.score(valid))
    figures = models[0].score(test), best.score(test), best.log_likelihood(test).mean(), *published
    choice = f"{best.n_components}, {best.weight_decay}"
    row = [name, *(f"{f:.2f}" for f in figures), choice, f"{time.process_time() - start:.0f}"]
    print(row, flush=True)
    return row


def bases(bits: np.ndarray) -> np.ndarray:
    """Three bits of dna spell one of four bases. That is one to one, so likelihoods compare."""
    triples = bits.reshape(len(bits), -1, 3)
    if triples.sum(axis=2).max() > 1:
        raise ValueError("These bits do not spell bases.")
    return triples @ [1, 2, 3]


if __name__ == "__main__":
    RBM.generative(2, n_updates=1).fit([[0, 1], [1, 0]])  # compiles
    sets = {name: np.load(Path(sys.argv[1]) / f"{name}.npz") for name in PUBLISHED}
    sets = {name: [s[part] for part in ("train", "valid", "test")] for name, s in sets.items()}
    rows = [measured(name, parts, PUBLISHED[name]) for name, parts in sets.items()]
    coded = list(map(bases, sets["dna"]))
    rows += [measured("dna, as 60 bases", coded, PUBLISHED["dna"], visible_units="categorical")]
    fill("likelihood.md", "density", Table(HEADER, rows).render("markup"))
