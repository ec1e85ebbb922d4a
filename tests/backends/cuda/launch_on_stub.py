"""Launch a kernel from eight threads at once, through the real numba-cuda on `stub_driver.c`."""

import ctypes
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from stub import load_stub

from dbn.backends.cuda import kernels
from dbn.backends.cuda.gpu import GPU

N_THREADS = 8


def launch(driver, together):
    """Each launch's stream, and its first array's address and length: as seen, and as meant."""
    gpu, values, others = GPU(), torch.zeros(4), (torch.zeros(4), torch.zeros(2, 4))
    seen, meant = [], []
    with gpu.own_stream():
        together.wait(60)
        for view in (values, values[:3], values[1:]):
            gpu.launch(kernels.rprop_step, 4, view, *others, (np.float32(1),) * 4)
            driver.stub_last_launch(last := (ctypes.c_size_t * 3)())
            seen.append(list(last))
            meant.append([torch.cuda.current_stream().cuda_stream, view.data_ptr(), len(view)])
    return seen, meant


if __name__ == "__main__":
    driver, together = load_stub(pytest.MonkeyPatch()), threading.Barrier(N_THREADS)
    with ThreadPoolExecutor(N_THREADS) as pool:
        results = pool.map(lambda _: launch(driver, together), range(N_THREADS))
    found = dict(zip(("seen", "meant"), zip(*results, strict=True), strict=True))
    found |= {n: ctypes.c_int.in_dll(driver, f"stub_{n}").value for n in ("loads", "launches")}
    print(json.dumps(found | {"cache_hits": sum(kernels.rprop_step.stats.cache_hits.values())}))
