"""A fitted network as a torch module."""

from typing import Any

import numpy as np
import torch
from torch import nn

from dbn.data.columns.encoding import Encoding, encoder_of

_ACTIVATIONS: dict[str, type[nn.Module]] = {
    "bernoulli": nn.Sigmoid,
    "relu": nn.ReLU,
    "gaussian": nn.Identity,
}


class Affine(nn.Module):
    """(x - shift) · factor + offset, on these columns. It is fixed, and in double precision."""

    shift: torch.Tensor
    factor: torch.Tensor
    offset: torch.Tensor
    columns: torch.Tensor | None

    def __init__(
        self, shift: Any = 0, factor: Any = 1, columns: Any = None, offset: Any = 0
    ) -> None:
        super().__init__()
        for name, values in {"shift": shift, "factor": factor, "offset": offset}.items():
            self.register_buffer(name, torch.tensor(np.array(values, float)))
        self.register_buffer("columns", None if columns is None else torch.tensor(columns))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x if self.columns is None else x[:, self.columns]
        return (x - self.shift) * self.factor + self.offset


class OneHot(Affine):
    """Whether each of these columns holds the code `shift`."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x[:, self.columns] == self.shift


class TorchNetwork(nn.Module):
    """Gives a classifier's logits, or a regressor's targets in their own units."""

    def __init__(self, model: Any, encoding: Encoding | None) -> None:
        super().__init__()
        *hidden, top = model._layers()
        self.encoder, self.scaling = encoder_of(model, encoding), Affine()
        if scaling := model.scaling_:
            kind = OneHot if scaling.is_one_hot else Affine
            self.scaling = kind(scaling.low, scaling.factor, scaling.columns)
        self.hidden = nn.Sequential()
        for layer in hidden:
            self.hidden.extend([_linear(*layer.arrays), _ACTIVATIONS[layer.units.name]()])
        self.head = _linear(*top.arrays)
        self.link: nn.Module = nn.Identity()
        if model.loss_name_ == "regression":
            self.link = nn.Sequential(Affine(0, model.target_scale_, None, model.target_mean_))
            if not model.target_mean_.ndim:
                self.link.append(nn.Flatten(0))
        elif model.loss_name_ == "squared_error":
            self.link = nn.LogSigmoid()

    def encode(self, table: Any) -> torch.Tensor:
        """What `predict` takes, as the tensor that `forward` takes."""
        rows = self.encoder(table)
        rows = np.array(rows, np.float32 if rows.dtype == np.float32 else float)
        return torch.from_numpy(rows).to(self.head.weight.device)

    def features(self, x: Any) -> torch.Tensor:
        """The top hidden layer's activations, as from `transform`."""
        x = x if isinstance(x, torch.Tensor) else self.encode(x)
        return self.hidden(self.scaling(x).to(self.head.weight.dtype))

    def forward(self, x: Any) -> torch.Tensor:
        return self.link(self.head(self.features(x))).to(self.head.weight.dtype)


def _linear(weights: Any, bias: Any) -> nn.Linear:
    layer = nn.utils.skip_init(nn.Linear, *weights.shape)  # which leaves torch's seed alone
    layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
    return layer
