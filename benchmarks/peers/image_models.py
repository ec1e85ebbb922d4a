"""What a convolutional DBN is compared with: a CNN from scratch, and filters from k-means."""

from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import nn

from dbn import DBN, RBM, DBNClassifier
from dbn.backends.rows import Rows
from dbn.config.shapes import geometries, image_shape_of
from dbn.convolution.layer import Convolution

Array = np.ndarray

_EPOCHS, _FEWEST_STEPS, _BATCH = 12, 500, 64


class KMeansFilters(RBM):
    """Spherical k-means (Coates & Ng 2012) in the place of a convolution's RBM."""

    def pretrain(self, rows: Rows, *_: object, **__: object) -> Self:
        X, rng = rows.take(slice(None)), np.random.default_rng(self.random_state)
        centres = rng.standard_normal((self.n_components, X.shape[1]), np.float32)
        for _ in range(10):
            centres /= np.linalg.norm(centres, axis=1, keepdims=True)
            likeness = X @ centres.T
            centres += (likeness * (likeness == likeness.max(axis=1, keepdims=True))).T @ X
        self.components_, self.reconstruction_errors_ = centres, []
        return self


def k_means(
    layers: str, unlabelled: Array, X: Array, y: Array, X_test: Array, seed: int
) -> np.ndarray:
    """All else is the DBN's. Images are (rows, channels, height, width)."""
    own = [
        Convolution(geometry, KMeansFilters(geometry.n_filters, random_state=seed + depth))
        for depth, geometry in enumerate(
            geometries(layers.split("-"), image_shape_of(X.shape[1:], X[0].size))
        )
    ]
    stack = DBN(own, random_state=seed).fit(unlabelled)
    return DBNClassifier(own, pretrained=stack, random_state=seed).fit(X, y).predict(X_test)


def cnn(X: Array, y: Array, X_test: Array, seed: int) -> np.ndarray:
    """Three blocks with batch normalisation, under AdamW. Like the DBN, it sees no distortions."""
    torch.manual_seed(seed)
    X, X_test = (
        torch.tensor((part - X.mean()) / X.std(), dtype=torch.float32) for part in (X, X_test)
    )
    widths, y, network = (
        (X.shape[1], 32, 64, 128),
        torch.tensor(y, dtype=torch.long),
        nn.Sequential(),
    )
    for inputs, outputs in pairwise(widths):
        network.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(2)])
        network.extend([nn.BatchNorm2d(outputs), nn.ReLU()])
    network.extend([nn.Flatten(), nn.Dropout(0.5), nn.LazyLinear(int(y.max()) + 1)])
    network(X[:2])  # which sizes the last layer
    network.to(memory_format=torch.channels_last)
    n_steps = max(_FEWEST_STEPS, _EPOCHS * len(X) // _BATCH)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, n_steps)
    order = torch.cat([torch.randperm(len(X)) for _ in range(1 + n_steps * _BATCH // len(X))])
    for batch in order.split(_BATCH)[:n_steps]:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(X[batch]), y[batch], label_smoothing=0.1).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        return torch.cat([network.eval()(some).argmax(1) for some in X_test.split(200)]).numpy()
