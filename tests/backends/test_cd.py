"""The back end's CD epochs against the reference."""

from dataclasses import replace

import numpy as np
import pytest
import reference

from dbn.backends import get_backend
from dbn.backends.interface import CDSettings, CDState, RBMParameters
from dbn.backends.rows import Rows
from dbn.units import BERNOULLI, CATEGORICAL, GAUSSIAN, RECTIFIED, SPIN, Span, UnitLayer

CD_1 = CDSettings(0.1, 0.5, 0.01, 20, cd_steps=1, persistent=False, noise=0, steepness=1)
VARIANTS = [
    {},
    {"cd_steps": 3},
    {"persistent": True},
    {"persistent": True, "cd_steps": 2, "noise": 0.5, "steepness": 1.5},
    {"momentum": 0, "weight_decay": 0, "batch_size": 1},
    {"batch_size": 150},
    {"centred": True},
    {"centred": True, "persistent": True, "batch_size": 1},
    {"visible": GAUSSIAN},
    {"visible": GAUSSIAN, "cd_steps": 2, "steepness": 0.7},
    {"visible": SPIN, "persistent": True},
    {"visible": CATEGORICAL},
    {"visible": CATEGORICAL, "persistent": True, "centred": True, "steepness": 1.5},
    {"binarise": True, "persistent": True, "restart": 0.3},
    {"hidden": RECTIFIED},
    {
        "hidden": RECTIFIED,
        "visible": RECTIFIED,
        "cd_steps": 2,
        "centred": True,
        "learning_rate": 0.01,
    },
]


def problem(n_rows, n_visible, n_hidden, settings, density=1.0, deviation=0.1):
    rng = np.random.default_rng(n_visible)
    X = rng.random((n_rows, n_visible), np.float32) * (rng.random((n_rows, n_visible)) < density)
    X[::7] = 0

    def parameters(scale):
        shapes = [(n_visible, n_hidden), n_visible, n_hidden]
        return RBMParameters(*(scale * rng.standard_normal(s, np.float32) for s in shapes))

    chain = (rng.random((settings.batch_size, n_hidden)) < 0.5).astype(np.float32)
    return X, CDState(parameters(deviation), parameters(0.01), chain)


def train(X, state, settings, n_threads=1, device="cpu"):
    trainer = get_backend(device, n_threads).cd_trainer(state, Rows(X), settings)
    errors = [trainer.epoch(order_of(X, epoch), seed=epoch) for epoch in range(2)]
    return trainer.state(), errors


def order_of(X, epoch):
    return np.random.default_rng(epoch).permutation(len(X)).astype(np.int32)


def assert_matches_reference(X, state, settings, atol=5e-6, device="cpu"):
    actual, errors = train(X, state, settings, device=device)
    expected = reference.CD(state, settings)
    expected_errors = [expected.epoch(X, order_of(X, epoch), epoch) for epoch in range(2)]
    np.testing.assert_allclose(errors, expected_errors, rtol=1e-4)
    np.testing.assert_allclose(actual.chain, expected.chain, atol=1e-4)
    ours = [*vars(actual.parameters).values(), *vars(actual.velocity).values()]
    theirs = [expected.W, expected.b, expected.c, *expected.velocity]
    if not settings.momentum:  # then no step reads the weights' velocity
        del ours[3], theirs[3]
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, atol=atol, rtol=1e-5)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_every_variant(changes):
    settings = replace(CD_1, **changes)
    assert_matches_reference(*problem(47, 21, 35, settings), settings)


@pytest.mark.parametrize("density", [0.1, 1.0])
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (16, 32), (33, 17), (301, 139)])
def test_odd_shapes_with_a_short_last_batch(shape, density):
    assert_matches_reference(*problem(43, *shape, CD_1, density), CD_1)


@pytest.mark.parametrize("changes", [{}, {"persistent": True, "centred": True}], ids=str)
def test_visible_units_of_several_types(changes):
    spans = Span(BERNOULLI, 0, 3), Span(GAUSSIAN, 3, 37), Span(CATEGORICAL, 37, 41)
    settings = replace(CD_1, visible=UnitLayer(spans), **changes)
    assert_matches_reference(*problem(47, 41, 35, settings), settings)


def test_saturated_units():
    assert_matches_reference(*problem(43, 30, 90, CD_1, deviation=30), CD_1, atol=1e-4)


def test_input_of_several_chunks(monkeypatch):
    monkeypatch.setattr("dbn.backends.rows.CHUNK_VALUES", 1000)
    assert_matches_reference(*problem(133, 21, 35, CD_1), CD_1)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
@pytest.mark.parametrize("n_threads", [2, 5])
def test_threads_change_no_bit(eager_threads, changes, n_threads):
    settings = replace(CD_1, **changes)
    X, state = problem(170, 75, 210, settings, density=0.2)
    (one, errors), (many, same_errors) = (train(X, state, settings, n) for n in (1, n_threads))
    assert errors == same_errors
    np.testing.assert_equal(vars(one.parameters), vars(many.parameters))


def test_a_share_of_the_batches_gives_the_error_and_changes_no_weight(monkeypatch):
    settings = replace(CD_1, persistent=True, restart=0.1, learning_rate=0.001)
    X, state = problem(3001, 21, 35, settings)
    sampled, estimates = train(X, state, settings)
    monkeypatch.setattr("dbn.backends.cpu.cd._MEASURED_ROWS", len(X))
    whole, errors = train(X, state, settings)
    np.testing.assert_array_equal(sampled.parameters.weights, whole.parameters.weights)
    assert estimates != errors == pytest.approx(estimates, rel=0.05)
