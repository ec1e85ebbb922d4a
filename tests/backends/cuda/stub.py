"""The real numba-cuda on `stub_driver.c`, with CPU tensors for memory."""

import ctypes
import os
import subprocess
from pathlib import Path

import torch
from simulated_torch import SimulatedTorch


def build_stub(folder):
    """The environment for a process that is to load it."""
    stub, source = Path(folder, "libcuda.so.1"), Path(__file__).with_name("stub_driver.c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-Wl,-soname,{stub.name}", "-o", stub, source], check=True
    )
    Path(folder, "libcuda.so").symlink_to(stub)
    folders = filter(None, [str(folder), os.getenv("LD_LIBRARY_PATH")])
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders)}


def load_stub(monkeypatch):
    SimulatedTorch(monkeypatch)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    monkeypatch.setattr("dbn.backends.cuda.gpu.GPU.device", "cpu")
    return ctypes.CDLL("libcuda.so.1")
