"""The convolution's kernels against torch's conv2d."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from dbn.backends import get_backend
from dbn.backends.interface import Filters, Pooling, Windows
from dbn.errors import DivergenceError, InputError

# images, height, width, channels; the kernel; filters
PROBLEMS = [
    ((3, 9, 7, 1), (3, 3), 5),
    ((2, 6, 11, 3), (5, 2), 33),
    ((2, 1, 40, 2), (1, 9), 16),
    ((1, 4, 4, 70), (2, 2), 64),
    ((2, 3, 3, 2), (3, 3), 1),
]


def problem(shape, kernel, n_filters):
    rng = np.random.default_rng(0)
    images = rng.standard_normal(shape, np.float32)
    images[0, :, : shape[2] // 2] = 0.5  # flat patches
    weights = rng.standard_normal((*kernel, shape[3], n_filters), np.float32)
    filters = Filters(weights, rng.standard_normal(n_filters, np.float32), 0.1)

    def windows(side, count):
        length = rng.integers(1, side + 1)
        starts = rng.integers(side - length + 1, size=count)
        return Windows(starts, rng.random((count, length), np.float32))

    sides = np.subtract(shape[1:3], kernel) + 1
    return filters, [Pooling(*map(windows, sides, n)) for n in [(2, 3), (1, 5)]], images


def assert_matches_conv2d(shape, kernel, n_filters, device="cpu"):
    filters, poolings, images = problem(shape, kernel, n_filters)
    x = torch.tensor(images).double().permute(0, 3, 1, 2)
    sums = functional.conv2d(x, torch.tensor(filters.weights).double().permute(3, 2, 0, 1))
    variances = functional.unfold(x, kernel).var(1, correction=0).view_as(sums[:, :1])
    bias = torch.tensor(filters.bias)[:, None, None]
    maps = (sums / (variances + filters.floor).sqrt() + bias).relu().numpy()
    found = get_backend(device).convolve(filters, poolings, images)
    for pooling, pooled in zip(poolings, found, strict=True):
        down, across = (np.zeros(size) for size in zip(pooling.shape, maps.shape[2:], strict=True))
        for matrix, (starts, weights) in zip((down, across), pooling, strict=True):
            np.put_along_axis(matrix, starts[:, None] + np.arange(weights.shape[1]), weights, 1)
        expected = np.einsum("ay,nfyx,bx->nabf", down, maps, across)
        np.testing.assert_allclose(pooled**2, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("case", PROBLEMS, ids=str)
def test_odd_shapes_match_conv2d(case):
    assert_matches_conv2d(*case)


def test_neither_threads_nor_other_images_change_a_bit():
    filters, poolings, images = problem((301, 20, 20, 3), (5, 5), 40)
    one, three = (get_backend("cpu", n).convolve(filters, poolings, images) for n in (1, 3))
    np.testing.assert_equal(one, three)
    alone = get_backend("cpu").convolve(filters, poolings, images[7:8])
    np.testing.assert_equal(alone, [pooled[7:8] for pooled in one])


def test_what_would_read_beyond_an_image_is_refused():
    filters, (pooling, _), images = problem(*PROBLEMS[0])
    beyond = pooling._replace(down=pooling.down._replace(starts=pooling.down.starts + 7))
    for arguments in [
        (filters, [beyond], images),
        (filters, [pooling], images[:, :2]),
        (filters, [pooling], images.repeat(2, axis=3)),
        (filters._replace(bias=filters.bias[1:]), [pooling], images),
    ]:
        with pytest.raises(InputError):
            get_backend("cpu").convolve(*arguments)
    with pytest.raises(DivergenceError):
        get_backend("cpu").convolve(filters._replace(bias=np.nan * filters.bias), [pooling], images)
