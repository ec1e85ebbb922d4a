"""Timing rivals side by side, and describing the machine."""

import platform
import re
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import distributions, version
from pathlib import Path

import joblib
import torch
from llvmlite import binding
from threadpoolctl import threadpool_limits

CORES = joblib.cpu_count()
THREAD_COUNTS = sorted({1, CORES})
REPEATS = 3


@contextmanager
def limited_to(n_threads: int) -> Iterator[None]:
    torch.set_num_threads(n_threads)
    with threadpool_limits(n_threads):
        yield


def seconds(work: Callable[[], object]) -> float:
    time.sleep(0.15)  # until the last rival's threads have stopped spinning
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(rivals: Mapping[str, Callable[[], object]], repeats: int = REPEATS) -> dict[str, float]:
    """Each rival's median time. They take turns, so that a slow moment hits them all."""
    rounds = [{name: seconds(work) for name, work in rivals.items()} for _ in range(repeats)]
    return {name: statistics.median(times[name] for times in rounds) for name in rivals}


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    packages = ("numba", "numpy", "scikit-learn", "torch", "jax")
    return (
        f"{names[0] if names else platform.processor()} ({binding.get_host_cpu_name()}), "
        f"{CORES} cores, {platform.system()}; Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in packages if any(distributions(name=name)))
    )
