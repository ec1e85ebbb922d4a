"""The back end's forward pass, gradients and Rprop steps against NumPy and torch."""

from itertools import pairwise

import numpy as np
import pytest
import reference
import torch

from dbn.backends import get_backend
from dbn.backends.cpu import CPUBackend
from dbn.backends.interface import Layer, RpropSettings, Targets
from dbn.backends.rows import Rows
from dbn.units import BERNOULLI, LINEAR

LOSSES = ["squared_error", "cross_entropy"]
SIZES = [(1, 1, 1), (5, 2), (16, 100, 10), (33, 17, 70, 41), (301, 139, 7), (9, *[11] * 6, 3)]


def problem(n_rows, sizes, density=1.0, deviation=0.3):
    rng = np.random.default_rng(n_rows)
    X = rng.random((n_rows, sizes[0]), np.float32) * (rng.random((n_rows, sizes[0])) < density)
    X[1::7] = 0
    layers = [
        Layer(*(deviation * rng.standard_normal(shape, np.float32) for shape in [(a, b), b]))
        for a, b in pairwise(sizes)
    ]
    return layers, X, rng.integers(sizes[-1], size=n_rows, dtype=np.int32)


def tensors(layers):
    return [
        torch.tensor(a, dtype=float, requires_grad=True) for layer in layers for a in layer.arrays
    ]


def summed_loss(parameters, X, y, loss, row_weights=None):
    values, y = torch.tensor(X, dtype=float), torch.tensor(y)
    for weights, bias in zip(parameters[::2], parameters[1::2], strict=True):
        sums = values @ weights + bias
        values = sums.sigmoid()
    if loss == "cross_entropy":
        losses = torch.nn.functional.cross_entropy(sums, y.long(), reduction="none")
    else:
        errors = sums - y if loss == "regression" else values - torch.eye(len(bias))[y.long()]
        losses = (errors**2).sum(1) / 2
    return losses.sum() if row_weights is None else losses @ torch.tensor(row_weights, dtype=float)


def assert_gradients_match(layers, X, labels, loss, tolerance=2e-5, weights=None, factors=None):
    targets = Targets(labels, weights)
    trainer = CPUBackend(1).rprop_trainer(layers, Rows(X), targets, RpropSettings(loss))
    trainer._accumulate_gradients(*targets.visited(factors), trainer._shards)
    if factors is not None:
        weights = weights * factors
    parameters = tensors(layers)
    expected = summed_loss(parameters, X, labels, loss, weights)
    expected.backward()
    mean_loss = Targets(labels, weights).mean(trainer.row_losses())
    assert mean_loss == pytest.approx(expected.item() / len(X), rel=1e-5, abs=1e-7)
    gradients = [
        sum(trainer._arena.unpack(shard[name]) for shard in shards)
        for shards in trainer._shards
        for name in ("weights", "bias")
    ]
    for actual, parameter in zip(gradients, parameters, strict=True):
        exact = np.atleast_2d(parameter.grad.numpy())
        np.testing.assert_allclose(actual, exact, atol=tolerance * np.abs(exact).max() + 1e-9)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize(("n_rows", "density"), [(1, 1.0), (263, 0.1), (2001, 1.0)])
def test_gradients_match_autograd(loss, sizes, n_rows, density):
    assert_gradients_match(*problem(n_rows, sizes, density), loss)


@pytest.mark.parametrize("loss", LOSSES)
def test_gradients_with_saturated_units(loss):
    assert_gradients_match(*problem(300, (20, 40, 30, 5), deviation=10), loss, tolerance=1e-3)


@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize("loss", [*LOSSES, "regression"])
def test_weighted_gradients_match_autograd(rng, loss, sizes):
    layers, X, y = problem(700, sizes)
    y = rng.standard_normal((700, sizes[-1]), np.float32) if loss == "regression" else y
    assert_gradients_match(layers, X, y, loss, weights=3 * rng.random(700, np.float32))


def test_skipped_rows_add_nothing_and_the_others_their_factor(rng, monkeypatch):
    monkeypatch.setattr("dbn.backends.rows.CHUNK_VALUES", 1000)
    weights, factors = 3 * rng.random((2, 2777), np.float32)
    factors *= rng.random(2777) < 0.7
    assert_gradients_match(*problem(2777, (20, 30, 5)), "cross_entropy", 2e-5, weights, factors)


def test_gradients_over_several_chunks(monkeypatch):
    monkeypatch.setattr("dbn.backends.rows.CHUNK_VALUES", 1000)
    assert_gradients_match(*problem(777, (20, 30, 5)), "cross_entropy")


RULES = [
    RpropSettings("squared_error"),
    RpropSettings("cross_entropy", l2=0.5, max_step=0.02, min_step=0.005),
]


@pytest.mark.parametrize("settings", RULES, ids=lambda settings: settings.loss)
def test_rprop_follows_torch_step_for_step(settings):
    assert_follows_torch(settings, "cpu", n_steps=25)


def assert_follows_torch(settings, device, n_steps):
    layers, X, labels = problem(60, (6, 9, 5, 3))
    trainer = get_backend(device, 1).rprop_trainer(layers, Rows(X), Targets(labels), settings)
    parameters = tensors(layers)
    optimiser = torch.optim.Rprop(
        parameters, lr=0.0125, etas=(0.5, 1.2), step_sizes=(settings.min_step, settings.max_step)
    )
    for step in range(n_steps):
        factors = np.float32(np.arange(60) % 3 * (np.arange(60) < 9 * step)) if step % 2 else None
        optimiser.zero_grad()
        penalty = settings.l2 / 2 * sum((weights**2).sum() for weights in parameters[::2])
        (summed_loss(parameters, X, labels, settings.loss, factors) + penalty).backward()
        optimiser.step()
        trainer.epoch(factors)
        for ours, theirs in zip(tensors(trainer.layers()), parameters, strict=True):
            torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("output", [BERNOULLI, LINEAR])
@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_forward_matches_reference_and_single_rows(sizes, output):
    layers, X, _ = problem(251, sizes, density=0.3)
    backend, layers[-1] = get_backend("cpu", 1), layers[-1]._replace(units=output)
    actual = backend.forward(layers, Rows(X))
    np.testing.assert_allclose(actual, reference.forward(layers, X), atol=1e-5)
    np.testing.assert_array_equal(backend.forward(layers, Rows(X[:3])), actual[:3])


@pytest.mark.parametrize("n_threads", [2, 3, 7])
def test_threads_change_no_bit(eager_threads, n_threads):
    layers, X, labels = problem(2100, (40, 70, 30, 4), density=0.3)

    def outcome(backend):
        trainer = backend.rprop_trainer(
            layers, Rows(X), Targets(labels), RpropSettings("cross_entropy")
        )
        losses = [trainer.epoch(np.arange(2100) % n == 0) for n in range(1, 11)]
        return losses, trainer.layers(), backend.forward(layers, Rows(X))

    np.testing.assert_equal(outcome(get_backend("cpu", n_threads)), outcome(get_backend("cpu", 1)))
