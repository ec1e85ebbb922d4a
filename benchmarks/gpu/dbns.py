"""The DBNs' parts of check.py. On the device cpu, each is a tiny rehearsal."""

import gc
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import commands, inputs
from benchmarks.peers import plain_torch
from dbn import DBN, RBM, DBNClassifier, TableRBM, progress
from dbn.backends import get_backend
from dbn.backends.interface import Machine, RBMParameters
from dbn.errors import InputError
from dbn.rbm.inference import partition
from dbn.units import BERNOULLI, UnitLayer

MOST_GROWTH_MIB = 256  # a pool that stayed for each graph would be several thousand


def machine(device: str) -> dict:
    has_gpu = device == "cuda" and torch.cuda.is_available()
    versions = ", ".join(f"{p} {version(p)}" for p in ("torch", "numba", "numba-cuda", "numpy"))
    name = f"{torch.cuda.get_device_name() if has_gpu else 'no GPU'}; {versions}"
    try:
        get_backend(device)
    except InputError as error:
        return {"passed": False, "name": name, "has_gpu": has_gpu, "error": str(error)}
    return {"name": name}


def parity(device: str) -> dict:
    options = ["-v", "--noconftest", "-p", "no:cacheprovider", "--tb=short"]
    command = [sys.executable, "-u", "-m", "pytest", *options, "cuda/parity.py"]
    folder = Path(__file__).parents[2] / "tests" / "backends"
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": str(int(device == "cpu"))}
    return {"passed": not subprocess.run(command, cwd=folder, env=environment).returncode}


def second_grid(device: str) -> dict:
    """Eight threads start at once, and in the second process all kernels are in Numba's cache."""
    line = "run penbased --split S08-U25-T25 --layers 30-20 --cd-epochs 5 --epochs 5 --repeats 16"
    first, second = ([run["accuracy"] for run in runs_of(line, device)] for _ in range(2))
    return {"passed": first == second and len(set(first)) > 1, "runs": len(second)}


def memory(device: str) -> dict:
    """After every 50 of 200 runs on eight threads, with no help from Python's collector."""
    X, y = (array[:2000] for array in inputs.named("penbased"))
    brief = {"cd_epochs": 3, "top_epochs": 3, "epochs": 3, "device": device}

    def fit(seed: int) -> None:
        optimizer = "adam" if seed % 4 == 0 else "rprop"
        DBNClassifier((40 + seed % 50, 30), optimizer=optimizer, random_state=seed, **brief).fit(
            X, y
        )

    gc.disable()
    reserved, n_runs = [], 50 if device == "cuda" else 2
    with ThreadPoolExecutor(8) as pool:
        for start in range(0, 4 * n_runs, n_runs):
            list(pool.map(fit, range(start, start + n_runs)))
            reserved.append(torch.cuda.memory_reserved() / 2**20)
    return {"passed": reserved[-1] - reserved[0] < MOST_GROWTH_MIB, "reserved_mib": reserved}


def cd_epoch(device: str) -> dict:
    """60,000 × 784 × 500 at batch 100, with the data on the device: the median of five epochs."""
    X, ends = inputs.mnist_784(60_000 if device == "cuda" else 200)[0], []
    with progress.listening(lambda work: ends.append(time.perf_counter())):
        RBM(500, batch_size=100, n_iter=8, **inputs.CD_1, device=device).fit(X)
    with torch.device(device):
        data = torch.tensor(X)
        theirs = median_ms(lambda: plain_torch.cd(data, 500, 100, 1)[1].sum().item())
    return side_by_side(1000 * statistics.median(np.diff(ends)[-5:].tolist()), theirs)


def gibbs(device: str) -> dict:
    """500 steps of 1,000 chains in a 784 × 500 RBM. Both must reach the same means."""
    n_steps, rbm = 500 if device == "cuda" else 2, random_rbm()
    start = np.zeros((1000, 784), np.float32)
    chains = get_backend(device).sampler(rbm).chains(start)
    W, b, c, v = (torch.tensor(a, device=device) for a in (*vars(rbm.parameters).values(), start))

    def replayed() -> object:
        chains.gibbs(np.ones((n_steps + 1, 1)), 0)
        return chains.free_energy()  # which waits for the device

    def plain() -> float:
        for _ in range(n_steps):
            h = torch.addmm(c, v, W).sigmoid_().bernoulli()
            torch.bernoulli(torch.addmm(b, h, W.T).sigmoid_(), out=v)
        return v[0, 0].item()

    ours, theirs = median_ms(replayed), median_ms(plain)
    # A unit's two means differ by 0.022 as a standard deviation, or less.
    gap = float(np.abs(chains.visible().mean(0) - v.mean(0).cpu().numpy()).max())
    return {"passed": gap < 0.12, "largest_gap": gap, **side_by_side(ours, theirs)}


def annealing(device: str) -> dict:
    """AIS with 100 chains and 1,000 steps in a 784 × 500 RBM, beside the CPU's."""
    rbm, n_steps = random_rbm(), 1000 if device == "cuda" else 5

    def estimate(where: str) -> partition.Estimate:
        return partition.annealed(get_backend(where), rbm, 100, n_steps, np.random.default_rng(0))

    (ours, our_error), (theirs, their_error), times = on_both(estimate, device)
    gap = abs(ours - theirs)
    return {"passed": gap < 4 * (our_error + their_error), "gap_in_nats": gap, **times}


def table_rbm(device: str) -> dict:
    """A fit to 5,000 rows of 20 columns, beside the CPU's. Both must fill a tenth as well."""
    whole = inputs.mixed_table(5000 if device == "cuda" else 100)
    table = whole.mask(np.random.default_rng(0).random(whole.shape) < 0.1)
    settings = {"n_updates": 1000 if device == "cuda" else 5, "random_state": 0}
    *models, times = on_both(lambda where: TableRBM(device=where, **settings).fit(table), device)
    numbers = whole.select_dtypes("number")
    misses = ((model.impute(table)[numbers.columns] - numbers) / numbers.std() for model in models)
    ours, theirs = (float(miss.abs().to_numpy().mean()) for miss in misses)
    return {"passed": ours < 1.025 * theirs, "relative_error": ours / theirs, **times}


def convolution(device: str) -> dict:
    """10,000 digits through the layers c32-c128, beside the CPU."""
    X = inputs.mnist_784(10_000 if device == "cuda" else 20)[0].reshape(-1, 28, 28)
    model = DBN("c32-c128", cd_epochs=1, device=device, random_state=0).fit(X[:200])
    ours, theirs, times = on_both(lambda where: model.set_params(device=where).transform(X), device)
    gap = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    return {"passed": gap < 0.01, "largest_relative_gap": gap, **times}


def table_6(device: str) -> dict:
    rehearsal = "run mnist10k --recipe paper --split S03-U03-T25 --layers 10 --cd-epochs 1"
    line = "reproduce 6 --repeats 1" if device == "cuda" else rehearsal
    start = time.perf_counter()
    accuracy = statistics.mean(run["accuracy"] for run in runs_of(line, device))
    return {"seconds": time.perf_counter() - start, "mean_accuracy": accuracy}


def random_rbm() -> Machine:
    rng = np.random.default_rng(0)
    W, b, c = (0.05 * rng.standard_normal(s, np.float32) for s in [(784, 500), 784, 500])
    return Machine(RBMParameters(W, b, c), UnitLayer.of(BERNOULLI, 784), BERNOULLI, 1.0, (b, c))


def on_both(work: Callable[[str], Any], device: str) -> tuple[Any, Any, dict]:
    """Its results on the device and on the CPU, and the times of a second call on each."""
    results, seconds = [], []
    for where in (device, "cpu"):
        work(where)
        start = time.perf_counter()
        results.append(work(where))
        seconds.append(time.perf_counter() - start)
    return *results, {"seconds": seconds[0], "cpu_seconds": seconds[1]}


def runs_of(line: str, device: str) -> list[dict]:
    command = [*commands.DBN, *line.split(), "--device", device, "--format", "json", "--traceback"]
    return json.loads(subprocess.check_output(command))


def median_ms(work: Callable[[], object]) -> float:
    """Of five, after two to warm up. The work must wait for the device."""
    ends = []
    for _ in range(7):
        work()
        ends.append(time.perf_counter())
    return 1000 * statistics.median(np.diff(ends)[-5:].tolist())


def side_by_side(ours: float, theirs: float) -> dict:
    return {"dbn_ms": ours, "torch_ms": theirs, "speedup": theirs / ours}
