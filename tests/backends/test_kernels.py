"""The CPU back end's small pieces, each on its own."""

import numpy as np
import pytest
import reference
from hypothesis import example, given
from hypothesis import strategies as st
from numba import njit
from scipy import stats
from scipy.special import expit, logit

from dbn.backends.cpu import units
from dbn.backends.cpu.engine import products
from dbn.backends.cpu.engine.functions import cos_of_turn, log, unit_numbers
from dbn.backends.cpu.engine.matrix import Arena, load, store
from dbn.backends.cpu.engine.products import Block
from dbn.backends.cpu.engine.simd import where
from dbn.backends.cpu.engine.team import Team
from dbn.units import BERNOULLI


@njit
def multiply_kernel(worker, a, flip, b, c, keep):
    products.multiply(worker, a, flip, b, c, Block((0, c.rows), (0, c.columns), (0, b.rows)), keep)


@njit
def transpose_kernel(source, target):
    products.transpose(source, (0, source.rows), (0, source.columns), target, (0, 0))


@njit
def activate_kernel(matrix, bias, layer):
    units.activate(layer, matrix, bias, (0, matrix.rows), (0, matrix.columns))


@njit
def sample_kernel(matrix, bias, layer, key):
    units.sample(layer, matrix, bias, (0, matrix.rows), (0, matrix.columns), matrix, key)


@njit
def noise_kernel(matrix, key):
    units.add_noise(matrix, 1.0, key, matrix.rows, (0, matrix.columns))


def multiply(a, b, c, flip=False, keep=0.0):
    arena = Arena()
    result = arena.pack(c)
    Team(1, arena).run(
        multiply_kernel, arena.pack(a.T if flip else a), flip, arena.pack(b), result, keep
    )
    return arena.unpack(result)


def in_place(kernel, values, *arguments):
    arena = Arena()
    matrix = arena.pack(values)
    kernel(matrix, *(arena.pack(a) if isinstance(a, np.ndarray) else a for a in arguments))
    return arena.unpack(matrix)


def activated(x, bias, steepness):
    layer = units.pack_units(_arena := Arena(), BERNOULLI, x.shape[1], steepness)
    return in_place(activate_kernel, x, bias, layer)


def sampled(p, key):
    layer = units.pack_units(_arena := Arena(), BERNOULLI, p.shape[1])
    return in_place(sample_kernel, logit(p), np.zeros(p.shape[1], np.float32), layer, key)


def key(seed, draw):
    return np.uint64(reference.draw_key(seed, draw)).astype(np.int64)


sizes = st.integers(1, 300)


@given(sizes, sizes, sizes, st.sampled_from([0, 0.1, 1]), st.booleans(), st.sampled_from([0, 0.5]))
@example(131, 531, 203, 0.1, True, 0.5)
@example(131, 531, 203, 1, False, 0)
def test_product_matches_numpy(rows, depth, columns, density, flip, keep):
    rng = np.random.default_rng(rows)
    a = rng.standard_normal((rows, depth), np.float32) * (rng.random((rows, depth)) < density)
    b = rng.standard_normal((depth, columns), np.float32)
    c = rng.standard_normal((rows, columns), np.float32)
    expected = keep * c + a.astype(float) @ b
    np.testing.assert_allclose(multiply(a, b, c, flip, float(keep)), expected, atol=1e-4)


def test_skipping_zeros_changes_no_bit(rng):
    a = rng.random((40, 300), np.float32) * (rng.random((40, 300)) < 0.1)
    b, c = rng.standard_normal((300, 200), np.float32), np.zeros((40, 200), np.float32)
    mostly_dense = np.ones_like(a)
    mostly_dense[7] = a[7]
    np.testing.assert_array_equal(multiply(a, b, c)[7], multiply(mostly_dense, b, c)[7])


@pytest.mark.parametrize("flip", [False, True])
def test_zeros_are_skipped_only_in_sparse_input(flip):
    b, c = np.ones((64, 200), np.float32), np.zeros((32, 200), np.float32)
    b[40] = np.nan  # reaches the result only if the zeros in front of it are multiplied
    a = np.ones((32, 64), np.float32)
    a[:, 40] = 0
    assert np.isnan(multiply(a, b, c, flip)).all()
    a[:, 5:] = 0
    assert (multiply(a, b, c, flip) == 5).all()


@pytest.mark.parametrize("depth", [1, 7, 8, 113, 131])
def test_a_sparse_product_keeps_a_nan_and_ignores_what_lies_past_the_last_column(depth):
    a, arena = np.zeros((9, depth + 9), np.float32), Arena()
    a[3, depth - 1], a[5, 0], a[:, depth:] = np.nan, 2, np.inf
    b, c = arena.pack(np.ones((depth, 200), np.float32)), arena.zeros(9, 200)
    Team(1, arena).run(multiply_kernel, arena.pack(a), False, b, c, 0.0)
    np.testing.assert_array_equal(arena.unpack(c)[:, -1], a[:, :depth].sum(axis=1))


def test_product_overwrites_what_is_not_finite():
    a = np.ones((3, 3), np.float32)
    assert (multiply(a, a, np.full((3, 3), np.nan, np.float32)) == 3).all()


@given(sizes, sizes)
def test_transpose(rows, columns):
    values = np.arange(rows * columns, dtype=np.float32).reshape(rows, columns)
    arena = Arena()
    target = arena.zeros(columns, rows)
    transpose_kernel(arena.pack(values), target)
    np.testing.assert_array_equal(arena.unpack(target), values.T)


@pytest.mark.parametrize("steepness", [1.0, 0.3, 2.0])
def test_sigmoid_is_accurate_to_rounding(steepness):
    x = np.linspace(-14, 14, 37 * 1000, dtype=np.float32).reshape(1000, 37)
    bias = np.linspace(-0.5, 0.5, 37, dtype=np.float32)
    actual = activated(x, bias, steepness)
    expected = expit(steepness * (x + bias).astype(float))
    np.testing.assert_allclose(actual, expected, rtol=3e-6)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-7)


def test_sigmoid_saturates_without_denormals_and_keeps_nan():
    x = np.array([[-np.inf, -1e30, -100, 100, 1e30, np.inf, np.nan]], np.float32)
    y = activated(x, np.zeros(7, np.float32), 1.0)[0]
    assert np.all((y[:3] ** 2 > np.finfo(np.float32).tiny) & (y[:3] < 1e-12))
    assert np.all(y[3:6] == 1)
    assert np.isnan(y[6])


@njit
def log_and_cos_kernel(matrix):
    for row in range(matrix.rows):
        x = load(matrix, row, 0)
        store(matrix, row, 0, where(unit_numbers(0) < 1, log(x), cos_of_turn(x)))


def test_the_logarithm_and_the_cosine_are_accurate_to_rounding():
    x = np.geomspace([2.0**-24, 1e-6], [1e19, 1], 50_000).astype(np.float32)
    logs, cosines = in_place(log_and_cos_kernel, x).T
    np.testing.assert_allclose(logs, np.log(x[:, 0], dtype=float), rtol=3e-7, atol=2e-7)
    np.testing.assert_allclose(cosines, np.cos(2 * np.pi * x[:, 1].astype(float)), atol=5e-7)


def test_reference_key_is_splitmix64():
    assert reference.draw_key(0, 0) == 0xE220A8397B1DCDAF


def test_sampler_and_noise_match_reference(rng):
    p = rng.random((50, 37), np.float32)
    expected = reference.uniform(reference.draw_key(1, 2), p.shape) < p
    np.testing.assert_array_equal(sampled(p, key(1, 2)), expected)
    expected = p + reference.normal(reference.draw_key(1, 2), p.shape)
    np.testing.assert_allclose(in_place(noise_kernel, p, key(1, 2)), expected, atol=1e-5)


def test_sampler_frequencies():
    p, n = np.array([0, 0.001, 0.1, 0.5, 0.75, 0.999, 1], np.float32), 200_000
    frequencies = sampled(np.tile(p, (n, 1)), key(0, 0)).mean(axis=0, dtype=float)
    assert np.all(np.abs(frequencies - p) <= 4 * np.sqrt(p * (1 - p) / n))


@pytest.mark.parametrize("axis", [0, 1, 2], ids=["draws", "rows", "units"])
def test_samples_are_independent(axis):
    half = np.full((64, 64), 0.5, np.float32)
    bits = np.stack([sampled(half, key(7, draw)) for draw in range(64)])
    lines = np.moveaxis(bits, axis, -1).reshape(-1, 64)
    octets = reference.state_numbers(lines.reshape(-1, 8))
    assert stats.chisquare(np.bincount(octets, minlength=256)).pvalue > 1e-3
    correlations = np.corrcoef(lines.T)[np.triu_indices(64, 1)]
    assert np.abs(correlations).max() < 4.8 / np.sqrt(len(lines))


def test_noise_is_standard_normal():
    noise = in_place(noise_kernel, np.zeros((1000, 100), np.float32), key(3, 0))
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3
