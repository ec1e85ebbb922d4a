"""Run the CUDA parity tests and benchmark on a GPU, and write benchmarks/results/gpu.json.

    python benchmarks/gpu_check.py

It needs the dependencies of the `cuda` extra and pytest, but not the package to be installed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIGURES = ROOT / "benchmarks" / "results" / "gpu.json"
PACKAGES = {"dbn": "dbn", "dbn_cli": "cli", "dbn_datasets": "datasets"}


def parity() -> dict:
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", "cuda/parity.py"]
    return {
        "passed": subprocess.run(command, cwd=ROOT / "tests" / "backends", timeout=200).returncode
        == 0
    }


def cd_epoch() -> dict:
    """60,000 × 784 × 500 at batch 100, with the data on the device: the median of five epochs."""
    import inputs
    import numpy as np
    import plain_torch
    import torch

    from dbn import RBM, progress

    def median_ms(ends: list[float]) -> float:
        return 1000 * statistics.median(np.diff(ends)[-5:].tolist())

    X, ours, theirs = inputs.mnist_784(60_000)[0], [], []
    with progress.listening(lambda work: ours.append(time.perf_counter())):
        RBM(500, batch_size=100, n_iter=8, **inputs.CD_1, device="cuda").fit(X)
    with torch.device("cuda"):
        data = torch.tensor(X)
        for _ in range(8):
            plain_torch.cd(data, 500, 100, 1)
            torch.cuda.synchronize()
            theirs.append(time.perf_counter())
    return {
        "dbn_ms": median_ms(ours),
        "torch_ms": median_ms(theirs),
        "speedup": median_ms(theirs) / median_ms(ours),
    }


def table_6() -> dict:
    line = "reproduce 6 --repeats 1 --device cuda --format json"
    command = [sys.executable, "-c", "from dbn_cli.entry import main; main()", *line.split()]
    start = time.perf_counter()
    runs = json.loads(subprocess.check_output(command, timeout=200))
    return {
        "seconds": time.perf_counter() - start,
        "mean_accuracy": statistics.mean(run["accuracy"] for run in runs),
    }


def main() -> int:
    from dbn.backends import get_backend
    from dbn.errors import InputError

    try:
        get_backend("cuda")
    except InputError as error:
        sys.exit(str(error))
    import numba
    import torch
    from resnet_gpu import resnet_epoch

    versions = f"torch {torch.__version__}, numba {numba.__version__}"
    figures: dict = {"machine": f"{torch.cuda.get_device_name()}; {versions}"}
    parts: list[Callable[[], dict]] = [parity, cd_epoch, table_6, resnet_epoch]
    for part in parts:
        figures[part.__name__] = part()
        print(part.__name__, figures[part.__name__], flush=True)
        FIGURES.write_text(json.dumps(figures, indent=1) + "\n")
    return 0 if figures["parity"]["passed"] and figures["resnet_epoch"]["learns"] else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as links:
        for name, folder in PACKAGES.items():
            Path(links, name).symlink_to(ROOT / folder)
        sys.path.insert(0, links)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [links, os.getenv("PYTHONPATH")]))
        sys.exit(main())
