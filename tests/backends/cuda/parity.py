"""The CUDA back end against the CPU's references. `test_cuda.py` runs this file in the simulator,
which must be chosen before Numba is imported, and `make gpu-check` runs it on a GPU.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import reference
import test_autoencoder
import test_cd
import test_chains
import test_convolution
import test_dropout
import test_learning
import test_minibatch
import test_rprop
from simulated_gpu import simulate

from dbn import DBN, RBM, DBNAutoencoder, DBNClassifier, DBNRegressor, TableRBM, load
from dbn.backends import get_backend
from dbn.backends.cuda.layout import parted
from dbn.backends.interface import RpropSettings, Targets
from dbn.backends.rows import Rows
from dbn.errors import DivergenceError, InputError
from dbn.rbm.inference import partition
from dbn.units import BERNOULLI, LINEAR

IS_SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
QUICK = {
    "cd_epochs": 2,
    "top_epochs": 3,
    "epochs": 3,
    "l2": 0.1,
    "batch_size": 8,
    "random_state": 0,
}

pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")


@pytest.fixture(autouse=True)
def backend(monkeypatch):
    if IS_SIMULATED:
        simulate(monkeypatch)
        sys.setswitchinterval(1e-4)  # the simulator spins while it waits for its threads
    # Small enough that these problems take several graphs and blocks.
    monkeypatch.setattr("dbn.backends.cuda.cd._BATCHES_PER_GRAPH", 2)
    monkeypatch.setattr("dbn.backends.cuda.chains._STEPS_PER_GRAPH", 2)
    monkeypatch.setattr("dbn.backends.cuda.rprop._STEPS_UNSEEN", 2)
    for module in ("forward", "rprop"):
        monkeypatch.setattr(import_module(f"dbn.backends.cuda.{module}"), "BLOCK_ROWS", 16)
    return get_backend("cuda").device


@pytest.mark.parametrize("changes", test_cd.VARIANTS, ids=str)
def test_cd_matches_the_reference(changes):
    settings = replace(test_cd.CD_1, **{"batch_size": 4, **changes})
    shape = (19, 7, 8) if IS_SIMULATED else (47, 21, 35)
    test_cd.assert_matches_reference(*test_cd.problem(*shape, settings), settings, device="cuda")


def test_cd_with_saturated_units():
    problem = test_cd.problem(23, 5, 9, test_cd.CD_1, deviation=30)
    test_cd.assert_matches_reference(*problem, test_cd.CD_1, atol=1e-4, device="cuda")


@pytest.mark.parametrize("loss", [*test_rprop.LOSSES, "regression"])
def test_gradients_match_autograd(backend, loss):
    rng = np.random.default_rng(0)
    layers, X, y = test_rprop.problem(37, (7, 8, 5, 3))
    y = rng.standard_normal((37, 3), np.float32) if loss == "regression" else y
    weights = rng.random(37, np.float32)
    trainer = backend.rprop_trainer(layers, Rows(X), Targets(y, weights), RpropSettings(loss))
    parameters = test_rprop.tensors(layers)
    (expected := test_rprop.summed_loss(parameters, X, y, loss, weights)).backward()
    with backend.gpu.own_stream():
        trainer._accumulate_gradients(trainer._visit(*Targets(y, weights).visited(None)))
        loss = (trainer._losses * trainer._weights).sum()
        assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
        gradients = [
            parted(g, *layer.weights.shape).arrays
            for g, layer in zip(trainer._gradients, layers, strict=True)
        ]
    for actual, parameter in zip(sum(gradients, ()), parameters, strict=True):
        np.testing.assert_allclose(actual, parameter.grad, atol=1e-5)


@pytest.mark.parametrize("settings", test_rprop.RULES, ids=lambda settings: settings.loss)
def test_rprop_follows_torch(settings):
    test_rprop.assert_follows_torch(settings, "cuda", n_steps=8 if IS_SIMULATED else 25)


def test_rprop_gives_the_same_losses_singly_and_in_a_row(backend):
    layers, X, y = test_rprop.problem(19, (3, 4, 3))
    problem = layers, Rows(X), Targets(y, np.linspace(0, 2, 19, dtype=np.float32))
    gpu, cpu = (
        device.rprop_trainer(*problem, RpropSettings("cross_entropy"))
        for device in (backend, get_backend("cpu"))
    )
    for trainer in (gpu, cpu):
        trainer.epoch(np.float32(np.arange(19) % 2))
    losses = [*gpu.epochs(5), *gpu.epochs(1)]
    np.testing.assert_allclose(losses, [cpu.epoch() for _ in range(3)], rtol=1e-5)
    np.testing.assert_allclose(gpu.row_losses(), cpu.row_losses(), rtol=1e-5)


@pytest.mark.parametrize("changes", test_autoencoder.VARIANTS, ids=str)
def test_the_autoencoder_follows_autograd(changes):
    settings = replace(test_cd.CD_1, batch_size=4, **changes)
    test_autoencoder.assert_follows_autograd(settings, (27, 7, 8), "cuda")


@pytest.mark.parametrize("changes", test_minibatch.VARIANTS, ids=str)
def test_minibatch_steps_follow_torch(changes):
    settings = replace(test_minibatch.ADAM, **changes)
    test_minibatch.assert_follows_torch(settings, (6, 7, 5, 3), "cuda")


@pytest.mark.parametrize("loss", ["squared_error", "regression"])
def test_steps_through_a_linear_code_follow_torch(loss):
    settings = replace(test_minibatch.ADAM, loss=loss)
    test_minibatch.assert_follows_torch(settings, (6, 5, 2, 5, 6), "cuda", linear=1)


@pytest.mark.parametrize("units", test_dropout.HIDDEN, ids=repr)
def test_dropout_and_anchors_follow_autograd(units):
    test_dropout.assert_steps_follow_autograd(units, (4, 5, 3, 3), 19, "cuda")


def test_csm_gradient_matches_autograd(monkeypatch):
    # Like the real blocks, these hold whole groups of rows.
    monkeypatch.setattr(import_module("dbn.backends.cuda.rprop"), "BLOCK_ROWS", 64)
    test_minibatch.assert_csm_gradient_matches_autograd((6, 7, 3), "cuda")


def test_rprop_stays_in_the_ball():
    test_minibatch.assert_rprop_stays_in_the_ball(0.1, (4, 5, 4, 3), "cuda")


@pytest.mark.parametrize("visible", test_chains.LAYERS, ids=str)
def test_chains_match_the_reference(visible):
    test_chains.assert_matches_reference(visible, (5, 4), "cuda")


def test_replayed_steps_follow_new_temperatures_seeds_clamps_and_weights():
    machine = test_chains.machine_of("mixed", (5, 9))
    ladders = np.ones((8, 1)), np.linspace(0, 1, 8)[:, None], np.linspace([1, 0.5], 0.2, 6)

    def course(device):
        sampler, start = get_backend(device).sampler(machine), np.eye(2, 5)
        chains = sampler.chains(start, start > 0)
        for seed, betas in enumerate(ladders):
            yield from (chains.gibbs(betas, seed), chains.visible(), chains.hidden())
            chains.set_visible(start)
            sampler.set_parameters(replace(machine.parameters, hidden_bias=np.full(9, seed)))

    for ours, theirs in zip(course("cuda"), course("cpu"), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("missing", [0, 0.3])
def test_a_table_is_trained_as_by_a_plain_loop(missing):
    sizes = ((3, 1, 4), 3, 4) if IS_SIMULATED else ((3, 1, 9, 2, 22), 21, 17)
    test_learning.assert_trains_a_table_like_a_plain_loop("cuda", missing, *sizes)


def test_both_devices_sample_alike():
    cpu = RBM(3, n_iter=2, random_state=0).fit(np.eye(4))
    gpu = copy(cpu).set_params(device="cuda")
    np.testing.assert_array_equal(gpu.sample(4, n_steps=3), cpu.sample(4, n_steps=3))
    np.testing.assert_allclose(gpu.free_energy(np.eye(4)), cpu.free_energy(np.eye(4)), atol=1e-5)


@pytest.mark.parametrize(
    ("anneal", "chains"), [(partition.annealed, 3), (partition.reverse_annealed, np.eye(3, 4))]
)
def test_both_devices_anneal_alike(anneal, chains):
    machine = test_chains.machine_of("bernoulli", (4, 3))
    cpu, gpu = (
        anneal(get_backend(device), machine, chains, 5, np.random.default_rng(0))
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu, cpu, atol=1e-4)


def test_both_devices_anneal_rounded_weights_alike(monkeypatch):
    monkeypatch.setattr("dbn.backends.rounding.FEWEST_WEIGHTS", 1)
    test_both_devices_anneal_alike(partition.annealed, 3)


def test_both_devices_fill_gaps_alike():
    cpu = RBM(3, n_iter=2, random_state=0).fit(np.eye(4))
    gpu, given = copy(cpu).set_params(device="cuda"), np.where(np.eye(4), 1, np.nan)
    np.testing.assert_array_equal(*(rbm.sample(given=given, n_steps=3) for rbm in (gpu, cpu)))


def test_both_devices_temper_balance_and_bound_a_stack_alike(monkeypatch):
    monkeypatch.setattr("dbn.rbm.inference.balancing._REVERSALS", 1)
    monkeypatch.setattr("dbn.rbm.inference.balancing._ROUNDS", 1)
    monkeypatch.setattr("dbn.rbm.inference.balancing._FEWEST_CHAINS", 10)
    settings = {"recipe": "generative", "cd_epochs": 2, "tempering": 3, "random_state": 0}
    cpu, gpu = (DBN((3, 2), device=device, **settings).fit(np.eye(4)) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(*(m.log_likelihood(np.eye(4)) for m in (gpu, cpu)), atol=1e-4)


def test_both_devices_model_a_table_alike(monkeypatch):
    for name in ("model._FEWEST_STATES", "filling._MOST_CHAINS", "filling._STARTS"):
        monkeypatch.setattr(f"dbn.tabular.{name}", 2)
    frame = pd.DataFrame({"kind": ["cat", "dog"] * 3, "kg": [4, 30, 5, None, 4, 31]})
    cpu, gpu = (
        TableRBM(3, n_bins=2, n_updates=3, device=device, random_state=0).fit(frame)
        for device in ("cpu", "cuda")
    )
    pd.testing.assert_frame_equal(gpu.impute(frame), cpu.impute(frame), atol=1e-3)
    pd.testing.assert_frame_equal(gpu.sample(3), cpu.sample(3), atol=1e-3)
    np.testing.assert_allclose(gpu.score_samples(frame), cpu.score_samples(frame), atol=1e-3)


def test_both_devices_decay_the_learning_rate_alike():
    X, settings = np.eye(6), {"n_iter": 4, "learning_rate_decay": True, "random_state": 0}
    cpu, gpu = (RBM(3, device=device, **settings).fit(X) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.components_, cpu.components_, atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "sgd", "csm": 1, "radius": 0.05, "fine_tuning_batch_size": 5},
        {"hidden_units": "relu", "dropout": 0.2, "early_stopping": True},
        {"easy_loss": 2.0, "input_dropout": 0.2},
    ],
    ids=str,
)
def test_both_devices_regularise_alike(settings):
    X = np.random.default_rng(0).normal(size=(21, 3))
    cpu, gpu = (
        DBNClassifier((4,), device=device, **QUICK, **settings).fit(X, X[:, 0] > 0)
        for device in ("cpu", "cuda")
    )
    for ours, theirs in zip(gpu.coefs_, cpu.coefs_, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("are_bits", [True, False])
def test_both_devices_train_the_same_autoencoder(are_bits):
    X = np.random.default_rng(0).normal(size=(21, 4))
    X = X > 0 if are_bits else X
    settings = {"cd_epochs": 1, "epochs": 3, "l2": 0.1, "input_dropout": 0.2, "random_state": 0}
    cpu, gpu = (DBNAutoencoder((5, 2), device=d, **settings).fit(X) for d in ("cpu", "cuda"))
    assert not gpu.is_linear_
    np.testing.assert_allclose(gpu.loss_curve_, cpu.loss_curve_, rtol=1e-3)
    np.testing.assert_allclose(gpu.reconstruct(X), cpu.reconstruct(X), atol=1e-3)


def test_both_devices_self_train_alike():
    clusters = np.arange(18) % 2
    X = np.random.default_rng(0).normal(size=(18, 3)) + 9 * clusters[:, None]
    y = np.where(np.arange(18) < 10, clusters, -1)
    settings = {"recipe": "semi", "unlabeled": -1, "cd_epochs": 1, "epochs": 2, "random_state": 0}
    cpu, gpu = (DBNClassifier((4,), device=d, **settings).fit(X, y) for d in ("cpu", "cuda"))
    assert cpu.self_trained_
    assert gpu.self_trained_
    assert np.abs(cpu.coefs_[0] - cpu.rbms_[0].components_.T).max() > 0.05
    np.testing.assert_allclose(gpu.coefs_[0], cpu.coefs_[0], atol=1e-3)


@pytest.mark.parametrize("output", [BERNOULLI, LINEAR])
def test_forward_matches_the_reference(backend, output):
    layers, X, _ = test_rprop.problem(35, (9, 8, 1, 7))
    layers[-1] = layers[-1]._replace(units=output)
    expected = reference.forward(layers, X)
    np.testing.assert_allclose(backend.forward(layers, Rows(X)), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "recipe"),
    [(DBNClassifier, "paper"), (DBNClassifier, "standard"), (DBNRegressor, "standard")],
)
def test_both_devices_train_the_same_model_and_load_each_others(kind, recipe, tmp_path):
    X = np.random.default_rng(0).normal(size=(21, 4))
    y = X.argmax(axis=1)
    cpu, gpu = (kind((6, 5), recipe=recipe, device=d, **QUICK).fit(X, y) for d in ("cpu", "cuda"))
    for ours, theirs in zip(gpu.coefs_, cpu.coefs_, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    for model, other in [(gpu, "cpu"), (cpu, "cuda")]:
        model.save(tmp_path / "model.dbn")
        moved = load(tmp_path / "model.dbn").set_params(device=other)
        np.testing.assert_allclose(moved.predict(X), model.predict(X), atol=1e-5)


@pytest.mark.parametrize("case", test_convolution.PROBLEMS, ids=str)
def test_convolutions_match_conv2d(case, monkeypatch):
    monkeypatch.setattr("dbn.backends.cuda.convolution.BLOCK_VALUES", 2000)
    test_convolution.assert_matches_conv2d(*case, "cuda")


def test_both_devices_learn_the_same_filters(monkeypatch):
    for name in ("_PATCHES", "_FEWEST_PATCHES"):
        monkeypatch.setattr(f"dbn.convolution.patches.{name}", 24)
    X = np.random.default_rng(0).random((6, 4, 5))
    cpu, gpu = (
        DBN(("c3k2", "c2"), cd_epochs=1, batch_size=8, device=device, random_state=0).fit(X)
        for device in ("cpu", "cuda")
    )
    for ours, theirs in zip(gpu.convolutions, cpu.convolutions, strict=True):
        np.testing.assert_allclose(ours.filters_.weights, theirs.filters_.weights, atol=1e-3)


def test_divergence_is_noticed():
    with pytest.raises(DivergenceError):
        RBM(3, learning_rate=1e30, weight_decay=0.001, batch_size=2, device="cuda").fit(np.eye(4))


def test_what_does_not_fit_is_refused_with_the_sizes(backend, monkeypatch):
    monkeypatch.setattr(type(backend.gpu), "free_bytes", lambda gpu, wanted: 2**20)
    with pytest.raises(InputError, match=r"data \(3 MiB\).*free 1 MiB"):
        RBM(3, device="cuda").fit(np.zeros((1000, 784)))


@pytest.mark.skipif(IS_SIMULATED, reason="the simulator runs one kernel at a time")
def test_runs_side_by_side_equal_runs_alone():
    X = np.random.default_rng(0).random((500, 30))

    def fit(seed):
        settings = {**QUICK, "cd_epochs": 5, "epochs": 20, "random_state": seed}
        return (
            DBNClassifier((40, 20), device="cuda", **settings)
            .fit(X, X[:, :3].argmax(axis=1))
            .coefs_
        )

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(fit, range(16)))
    np.testing.assert_equal(together, list(map(fit, range(16))))
