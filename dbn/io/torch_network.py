"""A fitted network as a torch module."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from dbn.backends.interface import Layer
from dbn.backends.rows import Scaling
from dbn.data.columns.encoding import Encoding, encoder_of
from dbn.errors import InputError
from dbn.layers import Fork, Operation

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
    "MatMul": torch.matmul,
    "Transpose": lambda x, perm: x.permute(perm),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Slice": lambda x, start, stop, axis: x.narrow(int(axis), int(start), int(stop - start)),
    "Flatten": lambda x: x.flatten(1),
    "Conv": _convolve,
    "MaxPool": partial(_pool, "max"),
    "AveragePool": partial(_pool, "avg"),
}


class InDoubles(nn.Module):
    """A fixed step in double precision. Apple's GPUs have none, so it does not move to them."""

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        return self if fn(torch.empty(0)).is_mps else super()._apply(fn, recurse)


class Affine(InDoubles):
    """(x - shift) · factor + offset, on these columns."""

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


class Clip(InDoubles):
    limits: torch.Tensor

    def __init__(self, limits: Any) -> None:
        super().__init__()
        self.register_buffer("limits", torch.tensor(limits))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.clamp(self.limits[0], self.limits[1])


class Asinh(Affine):
    """Of the features whose factor is not 0."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.where(self.factor > 0, super().forward(x.asinh()), x)


class Exp(Affine):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x.exp())


class Operator(nn.Module):
    """One of a fixed layer's operations. Its constants are not trained."""

    def __init__(self, operation: Operation | Fork) -> None:
        super().__init__()
        self.operator, self.attributes = operation.operator, dict(operation.attributes)
        if self.operator not in _OPERATORS:
            raise InputError(f"to_torch knows {', '.join(_OPERATORS)}, but not {self.operator}.")
        if other := self.attributes.keys() - {"strides", "kernel_shape", "perm", "axis"}:
            raise InputError(f"to_torch does not know {self.operator}'s attribute {min(other)}.")
        branches = getattr(operation, "branches", ())
        self.branches = nn.ModuleList(nn.Sequential(*map(Operator, steps)) for steps in branches)
        for number, constant in enumerate(getattr(operation, "constants", ())):
            self.register_buffer(f"constant_{number}", torch.tensor(np.array(constant)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        inputs = [branch(x) for branch in self.branches] or [x, *self.buffers()]
        return _OPERATORS[self.operator](*inputs, **self.attributes)


class TorchNetwork(nn.Module):
    """Gives a classifier's logits, or targets or reconstructions in their own units."""

    def __init__(self, model: Any, encoding: Encoding | None) -> None:
        super().__init__()
        hidden = model._hidden_dense()
        *decoding, top = model.dense_layers()[len(hidden) :]
        self.encoder, self.scaling = encoder_of(model, encoding), _scaling(model.scaling_)
        self.linear_path: nn.Linear | None = None
        if path := getattr(model, "linear_path_", None):
            self.linear_scaling, self.linear_path = _scaling(path.scaling), _linear(path.weights)
        fixed = getattr(model, "fixed_layers_", [])
        self.fixed = nn.Sequential(*(Operator(step) for own in fixed for step in own.export()))
        self.hidden, self.decoding = _dense(hidden), _dense(decoding)
        self.head = _linear(*top.arrays)
        self.link: nn.Module = nn.Identity()
        if outputs := getattr(model, "outputs_", None):
            unscaling = Affine(0, outputs.units, None, outputs.scaling.low)
            self.link = nn.Sequential(_ACTIVATIONS[top.units.name](), unscaling)
        elif model.loss_name_ == "regression":
            self.link = nn.Sequential(Affine(0, model.target_scale_, None, model.target_mean_))
            if not model.target_mean_.ndim:
                self.link.append(nn.Flatten(0))
            if (shift := getattr(model, "log_shift_", None)) is not None:
                self.link.append(Exp(shift))
            if np.isfinite(limits := getattr(model, "target_limits_", np.inf)).any():
                self.link.append(Clip(limits))
        elif model.loss_name_ == "squared_error":
            self.link = nn.LogSigmoid()

    def encode(self, table: Any) -> torch.Tensor:
        """What `predict` takes, as the tensor that `forward` takes."""
        rows = self.encoder(table)
        rows = np.array(rows, np.float32 if rows.dtype == np.float32 else float)
        return _beside(self.scaling, torch.from_numpy(rows))

    def features(self, x: Any) -> torch.Tensor:
        """The top hidden layer's activations, as from `transform`."""
        return self.hidden(self._through(self.scaling, self._unscaled(x)))

    def forward(self, x: Any) -> torch.Tensor:
        x = self._unscaled(x)
        outputs = self.head(self.decoding(self.hidden(self._through(self.scaling, x))))
        if self.linear_path is not None:
            outputs = outputs + self.linear_path(self._through(self.linear_scaling, x))
        return self._through(self.link, outputs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "head" and hasattr(self, "head"):  # the path was fitted for the old outputs
            self.linear_path = None
        super().__setattr__(name, value)

    def _unscaled(self, x: Any) -> torch.Tensor:
        x = x if isinstance(x, torch.Tensor) else self.encode(x)
        return self.fixed(self._like_weights(x.flatten(1))) if len(self.fixed) else x

    def _through(self, steps: nn.Module, x: torch.Tensor) -> torch.Tensor:
        return self._like_weights(steps(_beside(steps, x)))

    def _like_weights(self, x: torch.Tensor) -> torch.Tensor:
        return x.to(self.head.weight.dtype).to(self.head.weight.device)


def _beside(steps: nn.Module, x: torch.Tensor) -> torch.Tensor:
    """On the device of their constants."""
    return x.to(next(steps.buffers(), x).device)


def _scaling(scaling: Scaling | None) -> nn.Module:
    if scaling is None:
        return Affine()
    kind = OneHot if scaling.is_one_hot else Affine
    steps: list[nn.Module] = [kind(scaling.low, scaling.factor, scaling.columns)]
    if scaling.limits is not None:
        steps.append(Clip(scaling.limits))
    if scaling.bend is not None:
        gain, shift = scaling.bend.of_all(len(scaling.low))
        steps.append(Asinh(factor=gain, offset=shift))
    return nn.Sequential(*steps) if steps[1:] else steps[0]


def _dense(layers: list[Layer]) -> nn.Sequential:
    pairs = ((_linear(*layer.arrays), _ACTIVATIONS[layer.units.name]()) for layer in layers)
    return nn.Sequential(*(module for pair in pairs for module in pair))


def _linear(weights: Any, bias: Any = None) -> nn.Linear:
    # skip_init leaves torch's seed alone.
    layer = nn.utils.skip_init(nn.Linear, *weights.shape, bias=bias is not None)
    state = {"weight": weights.T} | ({} if bias is None else {"bias": bias})
    layer.load_state_dict({name: torch.tensor(values) for name, values in state.items()})
    return layer
