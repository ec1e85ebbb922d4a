"""What can be shown of the CUDA back end without a GPU."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import test_convolution
import test_learning
import torch
from commands import dbn
from stub import build_stub

from dbn import RBM
from dbn.backends import get_backend
from dbn.backends.interface import (
    CDSettings,
    CDState,
    Layer,
    Machine,
    MinibatchSettings,
    RBMParameters,
    RpropSettings,
    TableStep,
    Targets,
)
from dbn.backends.rows import Rows
from dbn.errors import InputError
from dbn.units import BERNOULLI, UnitLayer

TESTS = Path(__file__).parent

pytestmark = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda")


def test_parity_in_the_simulator():
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--noconftest",
            "-p",
            "no:cacheprovider",
            "cuda/parity.py",
        ],
        cwd=TESTS,
        env={**os.environ, "NUMBA_ENABLE_CUDASIM": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def launches(monkeypatch):
    """Each kernel with the types of the arguments that the back end really gives it."""
    from simulated_gpu import simulate

    seen = set()
    simulate(
        monkeypatch,
        lambda kernel, views: seen.add((kernel, tuple(map(kernel.typeof_pyval, views)))),
    )
    backend, X, zeros = get_backend("cuda"), np.zeros((5, 3), np.float32), np.zeros(3, np.float32)
    parameters = RBMParameters(X[:3], zeros, zeros)
    settings = CDSettings(0.1, 0.5, 0, 2, 2, True, 0, 1, binarise=True, restart=0.1)
    trainer = backend.cd_trainer(CDState(parameters, parameters, X[:2]), Rows(X), settings)
    trainer.epoch(np.arange(5, dtype=np.int32), 0)
    trainer = backend.autoencoder_trainer(CDState(parameters, parameters, X[:2]), Rows(X), settings)
    trainer.epoch(np.arange(5, dtype=np.int32), 0)
    machine = Machine(parameters, UnitLayer.of(BERNOULLI, 3), BERNOULLI, 1.0, (zeros, zeros))
    (chains := backend.sampler(machine).chains(X)).gibbs(np.zeros((2, 1)), 0)
    chains.moments()
    step = TableStep(np.arange(2), np.ones(2), np.ones((2, 2)), (0, 0), 0.1)
    backend.table_trainer(*test_learning.table_of((3, 2), 3, 4, 0.5), 2).step(step)
    layers, rule = [Layer(X[:3], zeros)] * 2, MinibatchSettings("cross_entropy", dropout=0.1)
    backend.forward(layers, Rows(X))
    backend.minibatch_trainer(layers, Rows(X), rule).epoch(np.arange(5), Targets(X), np.ones(1))
    targets = Targets(np.zeros(5, np.int32))
    backend.rprop_trainer(
        [Layer(X[:3], zeros)], Rows(X), targets, RpropSettings("squared_error", input_dropout=0.1)
    ).epoch()
    backend.convolve(*test_convolution.problem(*test_convolution.PROBLEMS[0]))
    return seen


def test_every_kernel_compiles_for_sm_90_without_double_precision(monkeypatch):
    from dbn.backends.cuda import kernels

    found = launches(monkeypatch)
    # Numba asks the current GPU what to compile device functions for.
    h100 = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: h100)
    public = {
        name
        for name, value in vars(kernels).items()
        if hasattr(value, "py_func") and name[0] != "_"
    }
    assert sorted(kernel.py_func.__name__ for kernel, _ in found) == sorted(public)
    for kernel, types in found:
        ptx, _ = kernels.cuda.compile_ptx(kernel.py_func, types, cc=(9, 0))
        assert ".target sm_90" in ptx
        assert ".f32" in ptx or kernel is kernels.gather
        assert ".f64" not in ptx, kernel


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
def test_eight_threads_launch_from_a_warm_cache(tmp_path):
    environment = {**os.environ, **build_stub(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path)}
    for n_hits in (0, 1):
        command = [sys.executable, TESTS / "cuda" / "launch_on_stub.py"]
        found = json.loads(subprocess.check_output(command, env=environment))
        assert (found["cache_hits"], found["loads"], found["launches"]) == (n_hits, 1, 24)
        assert found["seen"] == found["meant"]
        assert len({stream for thread in found["seen"] for stream, _, _ in thread}) == 8


def test_numba_cuda_loads_without_row_stack():
    """As under NumPy 2.5. Other libraries go by its version, and so are loaded before."""
    program = (
        "import numpy, numba.np.arrayobj, dbn.backends; vars(numpy).pop('row_stack', None); "
        "from dbn.backends.cuda.compiler import cuda; "
        "print(cuda.compile_ptx(lambda x: x + 1, (numba.float32,), device=True, cc=(9, 0))[0]); "
        "assert not hasattr(numpy, 'row_stack')"
    )
    assert ".target sm_90" in subprocess.check_output([sys.executable, "-c", program], text=True)


@pytest.mark.parametrize(("version", "library"), [("13.0", "torch"), ("12.6", "numba-cuda")])
def test_an_old_card_is_refused(monkeypatch, version, library):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (3, 7))
    monkeypatch.setattr(torch.version, "cuda", version)
    monkeypatch.setattr("dbn.backends.cuda.compiler.cuda.is_available", lambda: True)
    with pytest.raises(InputError, match=f"capability 3.7, and this build of {library} needs"):
        get_backend("cuda")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_no_gpu_is_an_error_and_no_fallback(tmp_path):
    with pytest.raises(InputError, match="no CUDA GPU"):
        RBM(2, device="cuda").fit(np.eye(2))
    (tmp_path / "a.csv").write_text("a,b\n1,x\n2,y\n")
    for result in (
        dbn("run penbased --device cuda"),
        dbn("reproduce 1 --device cuda"),
        dbn("sample --device cuda", tmp_path / "a.csv"),
        dbn("fit --device cuda --out", tmp_path / "a.dbn", tmp_path / "a.csv"),
    ):
        (message,) = result.stderr.splitlines()
        assert (result.exit_code, "no CUDA GPU" in message) == (2, True)


@pytest.mark.parametrize(("version", "remedy"), [(None, "Install a build"), ("13.0", "driver")])
def test_a_torch_without_cuda_is_told_from_a_missing_driver(monkeypatch, version, remedy):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", version)
    with pytest.raises(InputError, match=remedy):
        get_backend("cuda")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("dbn.backends.find_spec", lambda name: None)
    assert "dbn-toolkit[cuda]" in dbn("run penbased --device cuda").stderr


def test_an_extra_that_does_not_import_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "dbn.backends.cuda.backend", None)
    (message,) = dbn("run penbased --device cuda").stderr.splitlines()
    assert "do not load" in message and "dbn-toolkit[cuda]" in message
