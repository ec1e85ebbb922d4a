"""Rectified units, dropout and the pull of anchors, against torch's autograd."""

from dataclasses import replace

import numpy as np
import pytest
import reference
import torch
from test_rprop import problem, tensors

from dbn.backends import get_backend
from dbn.backends.interface import MinibatchSettings, RpropSettings, Targets
from dbn.backends.rows import Rows
from dbn.units import BERNOULLI, RECTIFIED

HIDDEN = [BERNOULLI, RECTIFIED]
OBJECTIVE = {"l2": 0.02, "anchor": 0.7, "dropout": 0.3, "input_dropout": 0.2, "seed": 11}


def objective(parameters, anchors, X, labels, units, step, per_row):
    values = torch.tensor(X, dtype=float)
    for depth, (weights, bias) in enumerate(zip(parameters[::2], parameters[1::2], strict=True)):
        keep = 1 - OBJECTIVE["dropout" if depth else "input_dropout"]
        key = reference.draw_key(reference.draw_key(OBJECTIVE["seed"], step), depth)
        mask = torch.tensor(reference.uniform(key, values.shape) < np.float32(keep))
        sums = (values * mask / keep) @ weights + bias
        values = sums.relu() if units == RECTIFIED else sums.sigmoid()
    loss = torch.nn.functional.cross_entropy(sums, torch.tensor(labels).long(), reduction="sum")
    moved = sum((a - b).square().sum() for a, b in zip(parameters[:-2], anchors, strict=False))
    size = sum(weights.square().sum() for weights in parameters[::2])
    return per_row * loss + OBJECTIVE["anchor"] / 2 * moved + OBJECTIVE["l2"] / 2 * size


def assert_steps_follow_autograd(units, sizes, n_rows, device="cpu"):
    layers, X, labels = problem(n_rows, sizes)
    layers = [layer._replace(units=units) for layer in layers]
    anchors = [layer._replace(weights=-2 * layer.weights, bias=-layer.bias) for layer in layers]
    backend, targets = get_backend(device, 1), Targets(np.eye(sizes[-1])[labels])
    rule = MinibatchSettings("cross_entropy", **OBJECTIVE, optimizer="sgd", batch_size=n_rows)
    sgd = backend.minibatch_trainer(layers, Rows(X), rule)
    rule = RpropSettings("cross_entropy", **OBJECTIVE)
    rprop = backend.rprop_trainer(layers, Rows(X), Targets(labels), rule)
    cases = [
        (sgd, lambda: sgd.epoch(np.arange(n_rows), targets, [0.1]), 1 / n_rows),
        (rprop, rprop.epoch, 1),
    ]
    for trainer, epoch, per_row in cases:
        trainer.set_anchors(anchors)
        parameters = tensors(layers)
        optimiser = torch.optim.Rprop(parameters, 0.0125)
        optimiser = torch.optim.SGD(parameters, 0.1, 0.9) if trainer is sgd else optimiser
        for step in range(4):
            optimiser.zero_grad()
            objective(parameters, tensors(anchors), X, labels, units, step, per_row).backward()
            optimiser.step()
            epoch()
        for ours, theirs in zip(tensors(trainer.layers()), parameters, strict=True):
            torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("sizes", "n_rows"), [((5, 2), 9), ((21, 37, 18, 3), 530)])
@pytest.mark.parametrize("units", HIDDEN, ids=repr)
def test_steps_follow_autograd(units, sizes, n_rows):
    assert_steps_follow_autograd(units, sizes, n_rows)


def test_masks_do_not_depend_on_the_chunks(monkeypatch):
    monkeypatch.setattr("dbn.backends.rows.CHUNK_VALUES", 100)
    assert_steps_follow_autograd(RECTIFIED, (6, 9, 3), 700)


def test_threads_change_no_bit(eager_threads):
    layers, X, labels = problem(1100, (40, 70, 30, 4))
    rule = MinibatchSettings("cross_entropy", **OBJECTIVE, batch_size=100)

    def outcome(backend):
        adam = backend.minibatch_trainer(layers, Rows(X), replace(rule, adversarial_length=0.1))
        adam.epoch(np.arange(1100), Targets(np.eye(4)[labels]), np.full(11, 0.01))
        rprop = RpropSettings("cross_entropy", **OBJECTIVE)
        rprop = backend.rprop_trainer(adam.layers(), Rows(X), Targets(labels), rprop)
        return [rprop.epoch() for _ in range(3)], [layer.arrays for layer in rprop.layers()]

    np.testing.assert_equal(outcome(get_backend("cpu", 3)), outcome(get_backend("cpu", 1)))
