"""As many different 8×8 digits as are wanted, from the bundled MNIST-10k."""

import numpy as np
import torch
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample

from benchmarks import inputs

_TRAINING_IMAGES, _TEST_ROWS = 7500, 20_000
_DISTORTION, _ZOOM = 0.08, 0.8  # the deviation of an affine map's entries; it crops the margin


def distorted_digits(n_rows: int, seed: int) -> tuple[np.ndarray, ...]:
    """Training rows, their labels, test rows and their labels. No image lends itself to both."""
    X, y = inputs.mnist_784()
    rng, images = np.random.default_rng(seed), torch.tensor(X).view(-1, 1, 28, 28)
    training = rng.permutation(n_rows) % _TRAINING_IMAGES
    test = _TRAINING_IMAGES + np.arange(_TEST_ROWS) % (len(y) - _TRAINING_IMAGES)

    def distorted(which: np.ndarray) -> np.ndarray:
        parts = []
        for part in np.array_split(which, 1 + len(which) // 1000):
            maps = _ZOOM * np.eye(2, 3) + _DISTORTION * rng.normal(size=(len(part), 2, 3))
            grid = affine_grid(torch.tensor(maps).float(), [len(part), 1, 16, 16], False)
            moved = grid_sample(images[part], grid, align_corners=False)
            parts.append(avg_pool2d(moved, 2).flatten(1).numpy())
        return np.concatenate(parts)

    return distorted(training), y[training], distorted(test), y[test]
