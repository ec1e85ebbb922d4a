"""SGD steps on a ResNet. On a GPU they are mixed-precision, and replayed as CUDA graphs."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dbn import progress
from dbn.backends.cuda.lanes import lane_of_this_thread

from .batches import Augmenter, Images
from .checkpoints import Tensors
from .loss import csm_loss
from .resnet import ResNet
from .step_graphs import StepGraphs

_EVALUATION_ROWS = {"cpu": 128, "cuda": 1024}


@dataclass(frozen=True, kw_only=True)
class Settings:
    weight: float = 1.0  # λ
    targets: str = "labels"  # CSM's Y: or "predictions", or those "detached"
    epochs: int = 350
    batch_size: int = 128
    learning_rate: float = 0.1
    momentum: float = 0.9
    flip: bool = True
    crop: bool = True
    device: str = "cpu"
    seed: int = 0


class Trainer:
    def __init__(self, network: ResNet, images: Images, settings: Settings) -> None:
        self._settings, device = settings, settings.device
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._augmenter = Augmenter(images, settings.flip, device, settings.crop)
        self._optimiser = torch.optim.SGD(
            network.parameters(), settings.learning_rate, settings.momentum, fused=True
        )
        self.velocity: Tensors = {}
        for name, parameter in network.named_parameters():
            self.velocity[name] = torch.zeros_like(parameter)
            self._optimiser.state[parameter]["momentum_buffer"] = self.velocity[name]
        self._totals = torch.zeros(2, device=device)  # loss and hits, read once per epoch
        self._is_mixed = device == "cuda" and torch.cuda.is_bf16_supported(False)
        self.graphs = StepGraphs(lane_of_this_thread()) if device == "cuda" else None

    def epoch(self, rate: float, rng: np.random.Generator, work: float = 0) -> tuple[float, float]:
        """The mean loss and the accuracy, on the augmented images. `work` is that of one image."""
        self.network.train()
        self._optimiser.param_groups[0]["lr"] = rate
        self._totals.zero_()
        # Batch normalisation cannot learn from a single image.
        plans = [
            p for p in self._augmenter.plan(rng).split(self._settings.batch_size) if len(p) > 1
        ]
        for plan in plans:
            if self.graphs:
                self.graphs.run(self.step, plan, rate)
            else:
                self.step(plan)
            progress.report(work * len(plan))
        loss, n_right = self._totals.tolist()
        return loss / sum(map(len, plans)), n_right / sum(map(len, plans))

    def step(self, plan: Tensor) -> None:
        images, labels = self._augmenter.batch(plan)
        with self._precision():
            features = self.network.features(images)
            logits = self.network.head(features).float()
        loss = torch.nn.functional.cross_entropy(logits, labels)
        if self._settings.weight:
            targets = labels if self._settings.targets == "labels" else logits.softmax(1)
            targets = targets.detach() if self._settings.targets == "detached" else targets
            loss = loss + self._settings.weight * csm_loss(features, targets)
        loss.backward()
        self._optimiser.step()
        self._optimiser.zero_grad()  # a graph may leave no tensor behind
        self._totals += torch.stack([loss.detach() * len(plan), (logits.argmax(1) == labels).sum()])

    @torch.no_grad()
    def features(self, images: Tensor, work: float = 0) -> Tensor:
        self.network.eval()
        parts = []
        for part in images.split(_EVALUATION_ROWS[self._settings.device]):
            with self._precision():
                part = part.contiguous(memory_format=torch.channels_last)
                parts.append(self.network.features(part).float())
            progress.report(work * len(part))
        return torch.cat(parts)

    @torch.no_grad()
    def accuracy(self, images: Tensor, labels: Tensor, work: float) -> float:
        predicted = self.network.head(self.features(images, work)).argmax(1)
        return int((predicted == labels).sum()) / len(labels)

    def _precision(self) -> AbstractContextManager[Any]:
        """bfloat16 has float32's range, so no loss scaling is needed."""
        device = self._settings.device
        return torch.autocast(device, torch.bfloat16, enabled=self._is_mixed, cache_enabled=False)
