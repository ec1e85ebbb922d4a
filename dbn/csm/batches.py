"""Images that stay on the device, and are cropped and flipped there."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Images(NamedTuple):
    pixels: NDArray[Any]  # (rows, channels, height, width)
    labels: NDArray[np.integer]


class Augmenter:
    """Pads with zeros by an eighth of the side, which is 4 pixels for CIFAR and Fashion-MNIST."""

    def __init__(self, images: Images, flip: bool, device: str, crop: bool = True) -> None:
        height, width = images.pixels.shape[2:]
        self._margin, self._flip = round(min(height, width) / 8) if crop else 0, flip
        padded = torch.nn.functional.pad(torch.tensor(images.pixels), [self._margin] * 4)
        self._pixels = padded.permute(0, 2, 3, 1).contiguous().to(device)
        self._labels = torch.tensor(images.labels, dtype=torch.int64, device=device)
        self._ys, self._xs = (torch.arange(side, device=device) for side in (height, width))

    def plan(self, rng: np.random.Generator) -> Tensor:
        """An epoch, with a row for each image: its number, top, left, and whether it is flipped."""
        n = len(self._labels)
        corners = rng.integers(2 * self._margin + 1, size=(2, n))
        plan = np.column_stack([rng.permutation(n), *corners, rng.integers(1 + self._flip, size=n)])
        return torch.tensor(plan, device=self._labels.device)

    def batch(self, plan: Tensor) -> tuple[Tensor, Tensor]:
        """One gather crops and flips them all, and leaves them channels-last."""
        numbers, top, left, is_flipped = plan.T[:, :, None]
        xs = left + torch.where(is_flipped > 0, self._xs.flip(0), self._xs)
        pixels = self._pixels[numbers[:, None], (top + self._ys)[:, :, None], xs[:, None]]
        return pixels.permute(0, 3, 1, 2), self._labels[plan[:, 0]]
