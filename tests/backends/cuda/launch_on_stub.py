"""Launch a kernel from eight threads at once, through the real numba-cuda on `stub_driver.c`."""

import ctypes
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from simulated_torch import SimulatedTorch

from dbn.backends.cuda import kernels
from dbn.backends.cuda.gpu import GPU

N_THREADS = 8


def stub_driver():
    monkeypatch = pytest.MonkeyPatch()
    SimulatedTorch(monkeypatch)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    interface = property(lambda tensor: tensor.numpy().__array_interface__)
    monkeypatch.setattr(torch.Tensor, "__cuda_array_interface__", interface)
    driver = ctypes.CDLL("libcuda.so.1")
    driver.stub_last_stream.restype = ctypes.c_void_p
    return driver


def launch(driver, together):
    """The stream that the driver saw, and torch's."""
    gpu, arrays = GPU(), (torch.zeros(4), torch.zeros(4), torch.zeros(2, 4))
    with gpu.own_stream():
        together.wait(60)
        gpu.launch(kernels.rprop_step, 4, *arrays, (np.float32(1),) * 4)
        return driver.stub_last_stream(), torch.cuda.current_stream().cuda_stream


if __name__ == "__main__":
    driver, together = stub_driver(), threading.Barrier(N_THREADS)
    with ThreadPoolExecutor(N_THREADS) as pool:
        streams = list(pool.map(lambda _: launch(driver, together), range(N_THREADS)))
    counts = {n: ctypes.c_int.in_dll(driver, f"stub_{n}").value for n in ("loads", "launches")}
    hits = sum(kernels.rprop_step.stats.cache_hits.values())
    print(json.dumps({**counts, "cache_hits": hits, "streams": streams}))
