"""A fitted network as a torch module."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from dbn.data.columns.encoding import Encoding, encoder_of
from dbn.errors import InputError
from dbn.layers import Operation

_ACTIVATIONS: dict[str, type[nn.Module]] = {
    "bernoulli": nn.Sigmoid,
    "relu": nn.ReLU,
    "gaussian": nn.Identity,
}


def _convolve(x: torch.Tensor, *constants: torch.Tensor, strides: Any = 1) -> torch.Tensor:
    return getattr(functional, f"conv{x.ndim - 2}d")(x, *constants, stride=strides)


def _pool(kind: str, x: torch.Tensor, kernel_shape: Any, strides: Any = 1) -> torch.Tensor:
    return getattr(functional, f"{kind}_pool{x.ndim - 2}d")(x, kernel_shape, strides)


# By their names in ONNX.
_OPERATORS: dict[str, Callable[..., torch.Tensor]] = {
    **{name: getattr(torch, name.lower()) for name in ("Add", "Sub", "Mul", "Div", "Sqrt")},
    "Identity": lambda x: x,
    "Sigmoid": torch.sigmoid,
    "Relu": torch.relu,
    "Gemm": lambda x, weights, bias: x @ weights + bias,
    "Reshape": lambda x, shape: x.reshape(shape.tolist()),
    "Flatten": lambda x: x.flatten(1),
    "Conv": _convolve,
    "MaxPool": partial(_pool, "max"),
    "AveragePool": partial(_pool, "avg"),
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


class Operator(nn.Module):
    """One of a fixed layer's operations. Its constants are not trained."""

    def __init__(self, operation: Operation) -> None:
        super().__init__()
        self.operator, self.attributes = operation.operator, dict(operation.attributes)
        if self.operator not in _OPERATORS:
            raise InputError(f"to_torch knows {', '.join(_OPERATORS)}, but not {self.operator}.")
        for number, constant in enumerate(operation.constants):
            self.register_buffer(f"constant_{number}", torch.tensor(np.array(constant)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return _OPERATORS[self.operator](x, *self.buffers(), **self.attributes)


class TorchNetwork(nn.Module):
    """Gives a classifier's logits, or a regressor's targets in their own units."""

    def __init__(self, model: Any, encoding: Encoding | None) -> None:
        super().__init__()
        *hidden, top = model.dense_layers()
        self.encoder, self.scaling = encoder_of(model, encoding), Affine()
        if scaling := model.scaling_:
            kind = OneHot if scaling.is_one_hot else Affine
            self.scaling = kind(scaling.low, scaling.factor, scaling.columns)
        fixed = getattr(model, "fixed_layers_", [])
        self.fixed = nn.Sequential(*(Operator(step) for own in fixed for step in own.export()))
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
        x = self.fixed(x.to(self.head.weight.dtype)) if len(self.fixed) else x
        return self.hidden(self.scaling(x).to(self.head.weight.dtype))

    def forward(self, x: Any) -> torch.Tensor:
        return self.link(self.head(self.features(x))).to(self.head.weight.dtype)


def _linear(weights: Any, bias: Any) -> nn.Linear:
    layer = nn.utils.skip_init(nn.Linear, *weights.shape)  # which leaves torch's seed alone
    layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
    return layer
