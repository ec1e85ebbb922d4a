"""The back end's SGD and Adam steps, adversarial moves and CSM against torch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from test_rprop import problem, summed_loss, tensors

from dbn.backends import get_backend
from dbn.backends.interface import CSM_ROWS, MinibatchSettings, RpropSettings, Targets
from dbn.backends.rows import Rows
from dbn.units import LINEAR

ADAM = MinibatchSettings("cross_entropy", batch_size=8)
VARIANTS = [
    {},
    {"optimizer": "sgd", "l2": 0.1, "output_l2": 0.3},
    {"optimizer": "sgd", "loss": "squared_error"},
    {"loss": "regression", "input_gain": 0.5, "l2": 0.1},
    {"adversarial_length": 0.3},
    {"adversarial_length": 0.3, "optimizer": "sgd"},
    {"csm": 2.0, "radius": 0.05},
    {"csm": 2.0, "radius": 0.05, "adversarial_length": 0.3, "optimizer": "sgd"},
]


def outputs_of(parameters, X, centres=None, linear=None):
    """Each layer's inputs, and the last one's sums. The layer at depth `linear` has no sigmoid."""
    inputs = [X]
    for depth, (weights, bias) in enumerate(zip(parameters[::2], parameters[1::2], strict=True)):
        sums = (inputs[-1] - (centres[depth] if centres else 0)) @ weights + bias
        inputs.append(sums if depth == linear else sums.sigmoid())
    return inputs[:-1], sums


def moved(parameters, X, labels, length):
    X = X.clone().requires_grad_()
    logits = outputs_of(parameters, X)[1]
    is_own = torch.eye(logits.shape[1], dtype=bool)[labels]
    log_odds = logits.masked_fill(is_own, -torch.inf).logsumexp(1) - logits[is_own]
    (gradient,) = torch.autograd.grad(log_odds.sum(), X)
    return (X + length * gradient / gradient.norm(dim=1, keepdim=True)).detach()


def summed_csm(features, labels):
    groups = zip(features.split(CSM_ROWS), labels.split(CSM_ROWS), strict=True)
    units = [(torch.nn.functional.normalize(a), (y[:, None] == y).double()) for a, y in groups]
    return sum(len(a) * (is_same - a @ a.T).square().mean() for a, is_same in units)


@torch.no_grad()
def pull_back(parameters, starts, radius):
    for depth in range(0, len(parameters) - 2, 2):
        pairs = list(zip(parameters[depth : depth + 2], starts[depth:], strict=False))
        length = torch.cat([(now - start).flatten() for now, start in pairs]).norm()
        for now, start in pairs:
            now.lerp_(start, 1 - min(1, radius / length))


def torch_step(parameters, optimiser, X, wanted, row_weights, settings, linear=None):
    if settings.adversarial_length:
        X = moved(parameters, X, wanted.argmax(1), settings.adversarial_length)
    is_adam = settings.optimizer == "adam"
    centres = [is_adam * a.mean(0).detach() for a in outputs_of(parameters, X, linear=linear)[0]]

    @torch.no_grad()
    def shift_biases(sign):
        for centre, weights, bias in zip(centres, parameters[::2], parameters[1::2], strict=True):
            bias += sign * centre @ weights

    shift_biases(1)
    inputs, sums = outputs_of(parameters, X, centres, linear)
    if settings.loss == "cross_entropy":
        losses = torch.nn.functional.cross_entropy(sums, wanted, reduction="none")
    else:
        outputs = sums if settings.loss == "regression" else sums.sigmoid()
        losses = (outputs - wanted).square().sum(1) / 2
    penalty = settings.l2 * sum(weights.square().sum() for weights in parameters[::2])
    penalty += settings.output_l2 * parameters[-2].square().sum()
    penalty += 2 * settings.csm * summed_csm(inputs[-1], wanted.argmax(1)) / settings.batch_size
    if is_adam:  # here ε enters before the bias correction
        n_steps = 1 + float(optimiser.state[parameters[0]].get("step", 0))
        for group in optimiser.param_groups:
            group["eps"] = 1e-8 / (1 - 0.99**n_steps) ** 0.5
    optimiser.zero_grad()
    (losses @ row_weights / settings.batch_size + penalty / 2).backward()
    optimiser.step()
    shift_biases(-1)
    return (losses @ row_weights).item()


def assert_follows_torch(settings, sizes, device="cpu", linear=None):
    rng, rate = np.random.default_rng(0), 0.01
    layers, X, _ = problem(21, sizes, density=0.5)
    if linear is not None:
        layers[linear] = layers[linear]._replace(units=LINEAR)
    wanted = rng.dirichlet(np.ones(sizes[-1]), 21).astype(np.float32)
    targets = Targets(wanted, rng.random(21, np.float32))
    trainer = get_backend(device, 1).minibatch_trainer(layers, Rows(X), settings)
    trainer.set_anchors(layers)
    parameters = tensors(layers)
    groups = [{"params": parameters[:1], "lr": rate * settings.input_gain}]
    groups += [{"params": parameters[1:], "lr": rate}]
    steps = np.arange(1, 16).reshape(3, 5)
    if settings.optimizer == "adam":
        optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99))
        rates = rate * np.sqrt(1 - 0.99**steps) / (1 - 0.9**steps)
    else:
        optimiser, rates = torch.optim.SGD(groups, momentum=0.9), np.full(steps.shape, rate)
    data = [torch.tensor(array, dtype=float) for array in (X, *targets)]
    for of_epoch in rates.astype(np.float32):
        order = rng.integers(21, size=37, dtype=np.int32)
        expected = 0
        for batch in np.split(order, range(8, 37, 8)):
            expected += torch_step(
                parameters, optimiser, *(a[batch] for a in data), settings, linear
            )
            if settings.radius is not None:
                pull_back(parameters, tensors(layers), settings.radius)
        assert trainer.epoch(order, targets, of_epoch) == pytest.approx(expected / 37, rel=1e-3)
    # Above a narrow code the centred gradients nearly cancel, and Adam magnifies their rounding.
    tolerance = 2e-5 if linear is None else 2e-4
    for ours, theirs in zip(tensors(trainer.layers()), parameters, strict=True):
        torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
@pytest.mark.parametrize("sizes", [(5, 2), (6, 9, 5, 3), (70, 33, 19)], ids=str)
def test_steps_follow_torch(changes, sizes):
    assert_follows_torch(replace(ADAM, **changes), sizes)


@pytest.mark.parametrize("loss", ["squared_error", "regression"])
def test_steps_through_a_linear_code_follow_torch(loss):
    assert_follows_torch(replace(ADAM, loss=loss), (19, 9, 2, 9, 19), linear=1)


def test_input_of_several_chunks(monkeypatch):
    monkeypatch.setattr("dbn.backends.rows.CHUNK_VALUES", 100)
    assert_follows_torch(ADAM, (6, 9, 3))


def assert_csm_gradient_matches_autograd(sizes, device="cpu", n_rows=75):
    """One full-batch SGD step at rate 1 is minus the gradient, and Rprop follows its sign."""
    layers, X, labels = problem(n_rows, sizes)
    wanted, parameters = np.eye(sizes[-1], dtype=np.float32)[labels], tensors(layers)
    inputs, sums = outputs_of(parameters, torch.tensor(X, dtype=float))
    y, backend = torch.tensor(labels).long(), get_backend(device, 1)
    (torch.nn.functional.cross_entropy(sums, y) + 5 * summed_csm(inputs[-1], y) / n_rows).backward()

    settings = MinibatchSettings("cross_entropy", csm=5, optimizer="sgd", batch_size=n_rows)
    sgd = backend.minibatch_trainer(layers, Rows(X), settings)
    settings = RpropSettings("cross_entropy", csm=5)
    rprop = backend.rprop_trainer(layers, Rows(X), Targets(labels), settings)
    sgd.epoch(np.arange(n_rows, dtype=np.int32), Targets(wanted), np.ones(1, np.float32))
    rprop.epoch()
    trained = zip(parameters, tensors(sgd.layers()), tensors(rprop.layers()), strict=True)
    for start, by_sgd, by_rprop in trained:
        torch.testing.assert_close(start - by_sgd, start.grad, atol=1e-6, rtol=1e-4)
        is_clear = start.grad.abs() > 1e-6
        assert torch.equal((start - by_rprop).sign()[is_clear], start.grad.sign()[is_clear])


@pytest.mark.parametrize("n_rows", [1, 75, 1100])
@pytest.mark.parametrize("sizes", [(6, 9, 3), (20, 17, 37, 19)], ids=str)
def test_csm_gradient_matches_autograd(sizes, n_rows, monkeypatch):
    monkeypatch.setattr("dbn.backends.rows.CHUNK_VALUES", 100)
    assert_csm_gradient_matches_autograd(sizes, n_rows=n_rows)


def assert_rprop_stays_in_the_ball(radius, sizes, device="cpu"):
    layers, X, labels = problem(30, sizes)
    settings = RpropSettings("cross_entropy", radius=radius)
    trainer = get_backend(device, 1).rprop_trainer(layers, Rows(X), Targets(labels), settings)
    trainer.set_anchors(layers)
    parameters = tensors(layers)
    optimiser = torch.optim.Rprop(parameters, settings.first_step)
    for _ in range(4):
        optimiser.zero_grad()
        (loss := summed_loss(parameters, X, labels, "cross_entropy")).backward()
        optimiser.step()
        pull_back(parameters, tensors(layers), radius)
        assert trainer.epoch() == pytest.approx(loss.item() / 30, rel=1e-4)
    for ours, theirs in zip(tensors(trainer.layers()), parameters, strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=0)


@pytest.mark.parametrize("radius", [0, 1, 100])
def test_rprop_stays_in_the_ball(radius):
    assert_rprop_stays_in_the_ball(radius, (9, 70, 35, 3))


@pytest.mark.parametrize("n_threads", [2, 5])
@pytest.mark.parametrize("penalties", [{}, {"csm": 1, "radius": 0.1}], ids=str)
def test_threads_change_no_bit(eager_threads, n_threads, penalties):
    layers, X, labels = problem(131, (40, 70, 30, 4), density=0.3)
    settings = replace(ADAM, batch_size=64, adversarial_length=0.2, **penalties)
    targets, rates = Targets(np.eye(4, dtype=np.float32)[labels]), np.full(3, 0.01, np.float32)

    def outcome(backend):
        trainer = backend.minibatch_trainer(layers, Rows(X), settings)
        rule = RpropSettings("cross_entropy", **penalties)
        rprop = backend.rprop_trainer(layers, Rows(X), Targets(labels), rule)
        trainer.set_anchors(layers)
        rprop.set_anchors(layers)
        order = np.arange(131, dtype=np.int32)
        losses = [(trainer.epoch(order, targets, rates), rprop.epoch()) for _ in range(3)]
        return losses, trainer.layers(), rprop.layers()

    np.testing.assert_equal(outcome(get_backend("cpu", n_threads)), outcome(get_backend("cpu", 1)))
