"""Autoencoder pretraining against torch's autograd."""

from dataclasses import replace

import numpy as np
import pytest
import reference
import torch
from test_cd import CD_1, order_of, problem

from dbn.backends import get_backend
from dbn.backends.rows import Rows
from dbn.units import GAUSSIAN, RECTIFIED

VARIANTS = [
    {},
    {"corruption": 0.3},
    {"corruption": 0.3, "visible": GAUSSIAN},
    {"hidden": RECTIFIED},
]


def train(X, state, settings, device="cpu", n_threads=1):
    state = replace(state, chain=0 * state.chain)
    trainer = get_backend(device, n_threads).autoencoder_trainer(state, Rows(X), settings)
    return trainer.epoch(order_of(X, 0), seed=7), trainer.state().parameters


def assert_follows_autograd(settings, shape, device="cpu"):
    X, state = problem(*shape, settings)
    parameters = W, b, c = [
        torch.tensor(a, dtype=float, requires_grad=True) for a in vars(state.parameters).values()
    ]
    velocities = [torch.tensor(a, dtype=float) for a in vars(state.velocity).values()]
    squared_error = 0
    for index, v in enumerate(torch.tensor(X[order_of(X, 0)]).double().split(settings.batch_size)):
        draws = reference.uniform(reference.draw_key(reference.draw_key(7, index), 0), v.shape)
        activation = torch.relu if settings.hidden == RECTIFIED else torch.sigmoid
        sums = activation((v * torch.tensor(draws >= settings.corruption)) @ W + c) @ W.T + b
        if settings.visible == GAUSSIAN:
            loss = (sums - v).square().sum() / 2
        else:
            loss = torch.nn.functional.binary_cross_entropy_with_logits(sums, v, reduction="sum")
        squared_error += (
            ((sums if settings.visible == GAUSSIAN else sums.sigmoid()) - v).square().sum().item()
        )
        gradients = torch.autograd.grad(loss / len(v), parameters)
        with torch.no_grad():
            W *= 1 - settings.learning_rate * settings.weight_decay
            for value, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
                value += velocity.mul_(settings.momentum).sub_(settings.learning_rate * gradient)
    error, trained = train(X, state, settings, device)
    assert error == pytest.approx(squared_error / X.size, rel=1e-4)
    for ours, theirs in zip(vars(trained).values(), parameters, strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-5)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
@pytest.mark.parametrize("shape", [(47, 21, 35), (43, 70, 1), (9, 1, 17)], ids=str)
def test_an_epoch_follows_autograd(changes, shape):
    assert_follows_autograd(replace(CD_1, **changes), shape)


def test_threads_change_no_bit(eager_threads):
    settings = replace(CD_1, corruption=0.3)
    X, state = problem(170, 75, 210, settings, density=0.2)
    one, many = (train(X, state, settings, n_threads=n)[1] for n in (1, 3))
    np.testing.assert_equal(vars(one), vars(many))
