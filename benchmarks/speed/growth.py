"""Time and memory of `DBNClassifier.fit` against the number of rows, for each kind of input."""

import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks import inputs
from benchmarks.timing import seconds
from dbn import DBNClassifier

N_HIDDEN = 64


def growth() -> Iterator[dict]:
    model = DBNClassifier((N_HIDDEN,), cd_epochs=1, top_epochs=1, epochs=1, l2=0.1, random_state=0)
    compressed = sparse.csr_array(inputs.mnist_784()[0])
    for n_rows in (6000, 60_000, 600_000):
        X, y = inputs.mnist_784(n_rows)
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "X.npy"), X)
            storages = {
                "float32": X,
                "memory-mapped": np.load(Path(folder, "X.npy"), mmap_mode="r"),
                "sparse": compressed[np.arange(n_rows) % 10_000],
            }
            for storage, stored in storages.items():
                tracemalloc.start()  # it sees all of the memory, since kernels allocate none
                elapsed = seconds(partial(model.fit, stored, y))
                _, peak = tracemalloc.get_traced_memory()
                tracemalloc.stop()
                yield {
                    "storage": storage,
                    "rows": n_rows,
                    "seconds": elapsed,
                    "peak_bytes": peak,
                    "output_bytes": 4 * n_rows * N_HIDDEN,
                }
