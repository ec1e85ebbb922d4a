"""The ResNets' parts of check.py. On the device cpu, each is a tiny rehearsal."""

import gc
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.utils.data import DataLoader

from dbn.csm import ResNet
from dbn.csm.batches import Images
from dbn.csm.trainer import Settings, Trainer
from dbn.csm.training import train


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


def graded_noise(n_images: int) -> Images:
    """Brighter by their class, so that a working loop must learn."""
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=n_images)
    noise = rng.integers(100, size=(n_images, 3, 32, 32), dtype=np.uint8)
    return Images(noise + 15 * labels.astype(np.uint8)[:, None, None, None], labels)


def network_for(device: str, width: float = 1) -> ResNet:
    network = ResNet("preact18", width=width if device == "cuda" else 0.05, seed=0)
    network.mean[:], network.deviation[:] = 128, 64
    return network


def plain_loop(images: Images, device: str) -> Callable[[], None]:
    network = ResNet(**network_for(device).arguments).to(device)
    optimiser = torch.optim.SGD(network.parameters(), 0.01, 0.9)
    workers = {"num_workers": 8, "persistent_workers": True, "pin_memory": True}
    loader = DataLoader(Augmented(images), 128, shuffle=True, **workers if device == "cuda" else {})

    def epoch() -> None:
        for pixels, labels in loader:
            optimiser.zero_grad()
            loss = torch.nn.functional.cross_entropy(network(pixels.to(device)), labels.to(device))
            loss.backward()
            optimiser.step()
        loss.item()  # waits for the device

    return epoch


def our_loop(images: Images, settings: Settings, losses: list[float]) -> Callable[[], None]:
    trainer, rng = Trainer(network_for(settings.device), images, settings), np.random.default_rng(0)
    return lambda: losses.append(trainer.epoch(0.01, rng)[0])


def median_seconds(epoch: Callable[[], None], n_warming: int) -> float:
    times = []
    for _ in range(n_warming + 3):
        start = time.perf_counter()
        epoch()
        times.append(time.perf_counter() - start)
    return statistics.median(times[n_warming:])


def resnet_epoch(device: str) -> dict:
    """A `preact18` epoch of 40,000 images, beside a plain DataLoader loop."""
    images, losses = graded_noise(40_000 if device == "cuda" else 16), []
    # The short last batch comes once in an epoch, and is captured on its fourth.
    plain, with_csm = (
        median_seconds(our_loop(images, Settings(weight=weight, device=device), losses), 4)
        for weight in (0, 1)
    )
    loader = median_seconds(plain_loop(images, device), 1)
    learns = losses[-1] < (0.5 if device == "cuda" else losses[-7])
    return {
        "passed": learns,
        "learns": learns,
        "seconds": with_csm,
        "dataloader_seconds": loader,
        "speedup": loader / with_csm,
        "csm_share": with_csm / plain - 1,
    }


def resnet_replay(device: str) -> dict:
    """Replayed steps must end far nearer to eager ones than steps that miss a change of rate."""
    torch.backends.cudnn.deterministic = True
    images, settings = graded_noise(40), Settings(batch_size=16, device=device)

    def weights(later_rate: float, is_replayed: bool) -> torch.Tensor:
        trainer = Trainer(network_for(device, 0.25), images, settings)
        trainer.graphs = trainer.graphs if is_replayed else None
        for epoch, rate in enumerate([0.01] * 6 + [later_rate] * 6):
            trainer.epoch(rate, np.random.default_rng(epoch))
        return torch.cat(
            [parameter.detach().flatten() for parameter in trainer.network.parameters()]
        )

    eager = weights(0.001, False)
    replayed, missed = (float(w.dist(eager)) for w in (weights(0.001, True), weights(0.01, False)))
    return {"passed": replayed < missed / 10, "distance": replayed, "at_the_old_rate": missed}


def resnet_memory(device: str) -> dict:
    """After each of four whole runs, with no help from Python's collector."""
    gc.disable()
    images, reserved = graded_noise(1024 if device == "cuda" else 8), []
    for _ in range(4):
        train(network_for(device), images, images, images, Settings(epochs=4, device=device))
        reserved.append(torch.cuda.memory_reserved() / 2**20)
    return {"passed": reserved[-1] < 1.25 * reserved[0] + 256, "reserved_mib": reserved}
