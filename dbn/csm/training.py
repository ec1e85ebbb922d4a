"""The paper's training: a stepped learning rate, and the network of the best validation epoch."""

import math
import time
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dbn import progress
from dbn.backends.cuda.device import memory_errors, require_gpu
from dbn.errors import DivergenceError

from .batches import Images
from .checkpoints import Checkpoint, State
from .resnet import ResNet
from .trainer import Settings, Trainer

# On a GPU, writing a checkpoint can take as long as an epoch.
_SECONDS_BETWEEN_CHECKPOINTS = {"cpu": 0, "cuda": 10}
_KEPT_FEATURES = 500  # test images, for t-SNE


class Trained(NamedTuple):
    network: ResNet  # as it was after `best_epoch`
    best_epoch: int  # from 1
    curves: dict[str, list[float]]
    features: np.ndarray  # of the first test images
    seconds: float


def learning_rate(settings: Settings, epoch: int) -> float:
    """A tenth after every 100 of 350 epochs. A shorter run scales that schedule."""
    return settings.learning_rate * 0.1 ** (epoch * 350 // (100 * settings.epochs))


@memory_errors()
def train(
    network: ResNet,
    training: Images,
    validation: Images,
    test: Images,
    settings: Settings,
    checkpoint: Checkpoint | None = None,
) -> Trained:
    start = written = time.perf_counter()
    _normalise(network, training.pixels)
    work = forward_work(tuple(network.arguments.items()), training.pixels.shape[1:])
    trainer = Trainer(network, training, settings)
    held_out = {
        name: (torch.tensor(x, device=settings.device), torch.tensor(y, device=settings.device))
        for name, (x, y) in [("validation", validation), ("test", test)]
    }
    curves: dict[str, list[float]] = {name: [] for name in ("loss", "training", *held_out)}
    best: dict[str, Tensor] = {}
    if checkpoint and (state := checkpoint.read()):
        network.load_state_dict(state.network)
        for name, velocity in state.velocity.items():
            trainer.velocity[name].copy_(velocity)
        best, curves, start = state.best, state.curves, start - state.seconds
        n_passes = 3 * len(training.labels) + len(validation.labels) + len(test.labels)
        progress.report(len(curves["loss"]) * n_passes * work)

    for epoch in range(len(curves["loss"]), settings.epochs):
        rng = np.random.default_rng([settings.seed, epoch])
        loss, accuracy = trainer.epoch(learning_rate(settings, epoch), rng, 3 * work)
        if not math.isfinite(loss):
            raise DivergenceError("The ResNet diverged. Use a smaller λ or learning rate.")
        curves["loss"].append(loss)
        curves["training"].append(accuracy)
        for name, (images, labels) in held_out.items():
            curves[name].append(trainer.accuracy(images, labels, work))
        if np.argmax(curves["validation"]) == epoch:
            best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        now = time.perf_counter()
        if checkpoint and now - written >= _SECONDS_BETWEEN_CHECKPOINTS[settings.device]:
            checkpoint.write(
                State(network.state_dict(), trainer.velocity, best, curves, now - start)
            )
            written = time.perf_counter()

    network.load_state_dict(best)
    features = trainer.features(held_out["test"][0][:_KEPT_FEATURES]).cpu().numpy()
    best_epoch = 1 + int(np.argmax(curves["validation"]))
    return Trained(network, best_epoch, curves, features, time.perf_counter() - start)


@cache
def forward_work(arguments: tuple[tuple[str, object], ...], shape: tuple[int, ...]) -> float:
    """The floating-point operations for one image, in the `ResNet` with these arguments."""
    counts = []
    with torch.device("meta"):
        network = ResNet(**dict(arguments)).eval()  # type: ignore[arg-type]
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.register_forward_hook(
                    lambda conv, _, output: counts.append(
                        2 * output.numel() * conv.weight[0].numel()
                    )
                )
        network(torch.zeros(1, *shape))
    return float(sum(counts))


def check_device(device: str) -> None:
    if device == "cuda":
        require_gpu()


def _normalise(network: ResNet, pixels: np.ndarray) -> None:
    for channel in range(pixels.shape[1]):
        network.mean[channel] = pixels[:, channel].mean(dtype=float)
        network.deviation[channel] = pixels[:, channel].std(dtype=float) or 1
