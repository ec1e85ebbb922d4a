"""How long the command takes before and after its kernels are compiled."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import race

SMALL = "run penbased --split S08-U08-T25 --layers 20 --cd-epochs 5 --top-epochs 5 --epochs 5"
GRID = "run penbased --split S25-U75-T25,S25-L75-T25,S25-T25 --layers 60-45-30 --repeats 5"


def startup() -> Iterator[dict]:
    def timed(cache: str, command: list[str | Path], repeats: int) -> float:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        call = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
        return race({"call": call}, repeats)["call"]

    def dbn(line: str) -> list[str | Path]:
        return [Path(sys.executable).with_name("dbn"), *line.split()]

    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as empty_cache:
        first, small = timed(cache, dbn(SMALL), 1), timed(cache, dbn(SMALL), 5)
        imports = timed(cache, [sys.executable, "-c", "import sklearn.base, numba"], 5)
        for work, seconds in [
            ("`dbn --help`", timed(cache, dbn("--help"), 5)),
            ("a small `dbn run`, once compiled", small),
            ("importing scikit-learn and Numba, for comparison", imports),
            ("compiling, once", first - small),
            (
                "15 runs on Penbased, compiling included",
                timed(empty_cache, dbn(GRID), 1),
            ),
        ]:
            yield {"work": work, "seconds": seconds}
