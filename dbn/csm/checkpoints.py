"""All that one epoch hands to the next. Random numbers derive from the epoch, and need no state."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from dbn.errors import InputError
from dbn.io.atomic import write_atomically

from .network_files import container, on_host

Tensors = dict[str, Tensor]


class State(NamedTuple):
    network: Tensors
    velocity: Tensors
    best: Tensors  # the network after its best epoch so far
    curves: dict[str, list[float]]
    seconds: float


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    settings: dict[str, Any]  # of the run that it belongs to

    def read(self) -> State | None:
        if not self.path.exists():
            return None
        _, facts, tensors = container("checkpoint").read(self.path)
        theirs = facts["settings"]
        if differing := [name for name, ours in self.settings.items() if theirs.get(name) != ours]:
            raise InputError(
                f"{self.path} is a checkpoint from other settings ({', '.join(differing)}). "
                "Move it away, or choose another --out."
            )
        parts: dict[str, Tensors] = {"network": {}, "velocity": {}, "best": {}}
        for key, tensor in tensors.items():
            part, _, name = key.partition("/")
            parts[part][name] = tensor
        return State(**parts, curves=facts["curves"], seconds=facts["seconds"])

    def write(self, state: State) -> None:
        parts = {"network": state.network, "velocity": state.velocity, "best": state.best}
        tensors = {f"{part}/{k}": v for part, values in parts.items() for k, v in values.items()}
        facts = {"settings": self.settings, "curves": state.curves, "seconds": state.seconds}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, container("checkpoint").encode(facts, on_host(tensors)))
        except OSError as error:  # the run is worth more than its checkpoint
            warnings.warn(f"Cannot write {self.path}: {error.strerror}.", stacklevel=1)
