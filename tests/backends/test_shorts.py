"""Products in 16-bit integers, and the Gibbs steps and persistent CD that are built on them."""

from dataclasses import replace

import numpy as np
import pytest
import reference
import test_cd
from hypothesis import example, given
from hypothesis import strategies as st
from numba import njit

from dbn.backends import get_backend
from dbn.backends.cpu import CPUBackend
from dbn.backends.cpu.engine.jit import inlined
from dbn.backends.cpu.engine.matrix import Arena
from dbn.backends.cpu.engine.shorts import (
    ONE,
    corner,
    multiply_shorts,
    new_shorts,
    transpose_shorts,
)
from dbn.backends.cpu.short_cd import ShortCDTrainer
from dbn.backends.interface import Machine, RBMParameters
from dbn.backends.rounding import LARGEST_SHORT, in_steps, rounded
from dbn.backends.rows import Rows
from dbn.rbm.inference import partition
from dbn.units import BERNOULLI, GAUSSIAN, UnitLayer

PCD = replace(test_cd.CD_1, persistent=True)
VARIANTS = [
    {},
    {"momentum": 0, "weight_decay": 0, "batch_size": 1},
    {"centred": True, "steepness": 1.5},
    {"centred": True, "cd_steps": 3, "binarise": True, "restart": 0.3},
    {"batch_size": 150},
]
sizes = st.integers(1, 600)


@pytest.fixture
def any_size(monkeypatch):
    for module in ("rounding", "cpu.short_cd"):
        monkeypatch.setattr(f"dbn.backends.{module}.FEWEST_WEIGHTS", 1)


@njit
def product_kernel(a, b, c, shape, adds):
    multiply_shorts(corner(a, 0, 0), corner(b, 0, 0), corner(c, 0, 0), shape, adds)


@njit
def transpose_kernel(source, shape, target):
    transpose_shorts(corner(source, 0, 0), shape, corner(target, 0, 0))


def last_of(arena, shorts, shape):
    width = shorts["row_bytes"] // 2
    return arena._kept[-1][: shape[0] * width].reshape(-1, width)[:, : shape[1]]


@given(st.integers(1, 5), sizes, sizes, st.booleans())
@example(2, 1100, 64, True)
def test_product_matches_numpy(n_rows, n_columns, depth, adds):
    rng, arena = np.random.default_rng(depth), Arena()
    a = rng.integers(-ONE, ONE, (n_rows, depth + 9)) * (rng.random((n_rows, depth + 9)) < 0.3)
    b, c = (rng.integers(-50, 50, (n, n_columns)) for n in (depth + 9, n_rows))
    packed = [new_shorts(arena, *values.shape, values) for values in (a, b, c)]
    product_kernel(*packed, (n_rows, n_columns, depth), adds)
    terms = np.floor(a[:, :depth, None] * b[:depth] / 2**15 + 0.5)
    np.testing.assert_array_equal(last_of(arena, packed[2], c.shape), adds * c + terms.sum(1))


def test_a_product_of_constant_shape_is_not_optimised_away():
    @inlined
    def small_product(a, b, c):
        multiply_shorts(corner(a, 0, 0), corner(b, 0, 0), corner(c, 0, 0), (1, 2, 3), False)

    arena = Arena()
    packed = [new_shorts(arena, 3, 3, value) for value in (ONE, 5, 0)]
    njit(lambda a, b, c: small_product(a, b, c))(*packed)
    np.testing.assert_array_equal(last_of(arena, packed[2], (1, 2)), [[15, 15]])


@given(sizes, sizes)
def test_transpose(n_rows, n_columns):
    values, arena = np.random.default_rng(0).integers(-ONE, ONE, (n_rows, n_columns)), Arena()
    source, target = new_shorts(arena, *values.shape, values), new_shorts(arena, *values.T.shape)
    transpose_kernel(source, values.shape, target)
    np.testing.assert_array_equal(last_of(arena, target, values.T.shape), values.T)


def binary_machine(shape, deviation=0.3, mean=0.0):
    rng = np.random.default_rng(0)
    W, *biases = [deviation * rng.standard_normal(s, np.float32) for s in (shape, *shape, *shape)]
    parameters, visible = RBMParameters(W + mean, *biases[:2]), UnitLayer.of(BERNOULLI, shape[0])
    return Machine(parameters, visible, BERNOULLI, 1.3, tuple(biases[2:]))


@given(sizes, sizes, st.sampled_from([1e-6, 0.1, 1]), st.sampled_from([0, 0.25, -0.5]))
def test_no_sum_of_rounded_weights_overflows(n_visible, n_hidden, deviation, mean):
    machine = binary_machine((n_visible + 128, n_hidden + 128), deviation, mean)
    if (quick := rounded(machine)) is not machine:
        steps, step = in_steps(quick.parameters.weights)
        np.testing.assert_array_equal(steps * step, quick.parameters.weights)
        for part in (steps.clip(min=0), -steps.clip(max=0)):
            assert max(part.sum(axis, int).max() for axis in (0, 1)) <= LARGEST_SHORT


def test_what_would_lose_too_much_or_does_not_fit_is_not_rounded():
    gaussian = replace(binary_machine((200, 200)), visible=UnitLayer.of(GAUSSIAN, 200))
    for machine in (gaussian, *(binary_machine((200, 200), d) for d in (30, 1e30, np.nan))):
        assert rounded(machine) is machine
    assert in_steps(np.full((128, 2), 255.0, np.float32)) is not None
    assert in_steps(np.full((128, 2), 257.0, np.float32)) is None


@pytest.mark.parametrize("is_clamped", [False, True])
@pytest.mark.parametrize(
    ("shape", "mean"), [((3, 1), 0), ((70, 45), 0), ((600, 530), 0), ((600, 40), 0.4)]
)
def test_chains_in_integers_equal_those_in_floats(
    any_size, eager_threads, rng, shape, mean, is_clamped
):
    machine = rounded(binary_machine(shape, 0.1, mean))
    start, betas = np.float32(rng.random((7, shape[0])) < 0.5), rng.random((9, 7))
    clamp = rng.random(start.shape) < 0.3 if is_clamped else None

    def outcome(n_threads, has_steps):
        sampler = CPUBackend(n_threads).sampler(machine)
        assert sampler.steps is not None
        sampler.steps = sampler.steps if has_steps else None
        chains = sampler.chains(start, clamp)
        work = [chains.gibbs(b, 3) for b in (betas, np.ones((5, 1)))]
        return work, chains.visible(), chains.hidden(), chains.means()

    np.testing.assert_equal(outcome(1, True), in_floats := outcome(1, False))
    np.testing.assert_equal(outcome(3, True), in_floats)


def test_annealing_estimates_the_real_weights_however_coarse_the_rounding(any_size, monkeypatch):
    monkeypatch.setattr("dbn.backends.rounding._FINEST_SCALE", 2)
    monkeypatch.setattr("dbn.backends.rounding._MOST_SQUARED_ERROR", np.inf)
    machine, rng = binary_machine((6, 5), 0.1, 0.1), np.random.default_rng(0)
    backend, exact = get_backend("cpu"), partition.exact(machine).log_partition
    assert abs(partition.exact(rounded(machine)).log_partition - exact) > 0.5
    forwards = partition.annealed(backend, machine, 2000, 100, rng)
    assert forwards.log_partition == pytest.approx(exact, abs=4 * forwards.standard_error)
    chains = backend.sampler(machine).chains(np.zeros((2000, 6)))
    chains.gibbs(np.ones((50, 1)), 0)
    backwards = partition.reverse_estimates(backend, machine, chains.visible(), 100, rng)
    assert -np.log(np.exp(-backwards).mean()) == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_every_variant_of_persistent_cd(any_size, changes):
    settings = replace(PCD, **changes)
    test_cd.assert_matches_reference(*test_cd.problem(27, 21, 13, settings), settings, atol=1e-4)


@pytest.mark.parametrize("mean", [3, -3])
@pytest.mark.parametrize("shape", [(700, 33), (33, 700)])
def test_the_largest_sums_do_not_overflow(shape, mean):
    """All weights have one sign and all units are on, or would be if a sum wrapped around."""
    settings = replace(PCD, momentum=0, weight_decay=0)
    X, state = test_cd.problem(40, *shape, settings)
    state.parameters.weights[:] += mean
    X[:], state.chain[:] = 1, 1
    test_cd.assert_matches_reference(X, state, settings, atol=1e-4)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_threads_change_no_bit(eager_threads, changes):
    settings = replace(PCD, **changes)
    X, state = test_cd.problem(90, 610, 70, settings, density=0.2)
    (one, errors), (many, same_errors) = (test_cd.train(X, state, settings, n) for n in (1, 3))
    assert errors == same_errors
    np.testing.assert_equal(vars(one.parameters), vars(many.parameters))


def test_the_gradient_of_a_wide_layer_matches_the_reference():
    """With biases that leave no draw to chance."""
    settings = replace(PCD, centred=True, learning_rate=0.01)
    X, state = test_cd.problem(43, 610, 70, settings, density=0.2)
    state.parameters.visible_bias[:] = np.where(np.arange(610) % 3, -40, 40)
    actual, _ = test_cd.train(X, state, settings)
    expected = reference.CD(state, settings)
    for epoch in range(2):
        expected.epoch(X, test_cd.order_of(X, epoch), epoch)
    np.testing.assert_allclose(actual.parameters.weights, expected.W, atol=2e-4)


def test_only_values_from_0_to_1_are_taken_for_shares():
    X, state = test_cd.problem(30, 200, 100, PCD)
    trainers = (CPUBackend(1).cd_trainer(state, Rows(v), PCD) for v in (X, 1.1 * X, X - 0.1))
    assert [isinstance(trainer, ShortCDTrainer) for trainer in trainers] == [True, False, False]
