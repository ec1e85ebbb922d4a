"""A `preact18` epoch of 40,000 images on a GPU, beside a plain DataLoader loop."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.utils.data import DataLoader

from dbn.csm import ResNet
from dbn.csm.batches import Images
from dbn.csm.trainer import Settings, Trainer


class Augmented:
    """Crops and flips one image at a time on the host, as most training scripts do."""

    def __init__(self, images: Images) -> None:
        self.images = images

    def __len__(self) -> int:
        return len(self.images.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = torch.nn.functional.pad(torch.from_numpy(self.images.pixels[index]), [4] * 4)
        top, left, is_flipped = torch.randint(9, (3,)).tolist()
        image = image[:, top : top + 32, left : left + 32].float() / 255
        return image.flip(2) if is_flipped % 2 else image, int(self.images.labels[index])


def plain_loop(images: Images) -> Callable[[], None]:
    network = ResNet("preact18").cuda()
    optimiser = torch.optim.SGD(network.parameters(), 0.01, 0.9)
    workers = {"num_workers": 8, "persistent_workers": True, "pin_memory": True}
    loader = DataLoader(Augmented(images), 128, shuffle=True, **workers)

    def epoch() -> None:
        for pixels, labels in loader:
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(pixels.cuda()), labels.cuda()).backward()
            optimiser.step()

    return epoch


def our_loop(images: Images, weight: float, losses: list[float]) -> Callable[[], None]:
    network, rng = ResNet("preact18", seed=0), np.random.default_rng(0)
    network.mean[:], network.deviation[:] = 128, 64
    trainer = Trainer(network, images, Settings(weight=weight, device="cuda"))
    return lambda: losses.append(trainer.epoch(0.01, rng)[0])


def median_seconds(epoch: Callable[[], None], n_warming: int) -> float:
    times = []
    for _ in range(n_warming + 3):
        start = time.perf_counter()
        epoch()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[n_warming:])


def resnet_epoch() -> dict:
    """The images are noise, brighter by their class, so that a working loop must learn."""
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=40_000)
    noise = rng.integers(100, size=(40_000, 3, 32, 32), dtype=np.uint8)
    images, losses = Images(noise + 15 * labels.astype(np.uint8)[:, None, None, None], labels), []
    # The short last batch comes once in an epoch, and is captured on its fourth.
    plain, with_csm = (median_seconds(our_loop(images, weight, losses), 4) for weight in (0, 1))
    loader = median_seconds(plain_loop(images), 1)
    return {
        "learns": losses[-1] < 0.5,
        "seconds": with_csm,
        "dataloader_seconds": loader,
        "speedup": loader / with_csm,
        "csm_share": with_csm / plain - 1,
    }
