"""A ResNet's steps as CUDA graphs, one for each size of batch."""

from collections.abc import Callable

import torch
from torch import Tensor

from dbn.backends.cuda.lanes import Lane, release_memory
from dbn.backends.cuda.replay import Replayer

_EAGER_STEPS = 3  # before a capture, in which cuDNN may not search for its algorithms


class StepGraphs:
    def __init__(self, lane: Lane) -> None:
        torch.backends.cudnn.benchmark = True
        self._lane, self._plans = lane, dict[int, Tensor]()
        self._rate: float | None = None

    def run(self, step: Callable[[Tensor], None], plan: Tensor, rate: float) -> None:
        if rate != self._rate:  # a graph has its rate built in, and no rate comes back
            self._rate, self._replayer = rate, Replayer(self._lane.capture, _EAGER_STEPS)
            release_memory()  # the eager steps need as much as the old graphs had
        if len(plan) not in self._plans:
            self._plans[len(plan)] = torch.empty_like(plan)
        fixed = self._plans[len(plan)].copy_(plan)
        with self._lane.joined():
            self._replayer.run(len(plan), lambda: step(fixed))
