"""What a stack asks of a layer. docs/reference/extending.md builds one of its own."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

from .backends.interface import Layer as Dense
from .backends.rows import Floats, Rows

__all__ = ["Cost", "Fork", "Layer", "Operation", "Rows"]

_ACTIVATIONS = {"bernoulli": "Sigmoid", "relu": "Relu", "gaussian": "Identity"}


class Cost(NamedTuple):
    work: float  # floating-point operations of one pass of pretraining over the rows
    memory: int  # bytes


class Operation(NamedTuple):
    """An ONNX operator, applied to the rows and then to these constants."""

    operator: str
    constants: tuple[Any, ...] = ()
    attributes: Mapping[str, Any] = {}


class Fork(NamedTuple):
    """An ONNX operator, applied to what each branch makes of the rows."""

    operator: str
    branches: tuple["Steps", ...]
    attributes: Mapping[str, Any] = {}


Steps = list[Operation | Fork]


@runtime_checkable
class Layer(Protocol):
    """A map from rows to rows, learned without labels. An RBM is one."""

    def size(self, n_inputs: int) -> int:
        """The number of features that it makes of so many."""

    def cost(self, n_rows: int, n_inputs: int) -> Cost:
        """Asked before any training, to refuse what will not fit the memory."""

    def pretrain(self, rows: Rows, learns: bool = True) -> Self:
        """Unless it `learns`, it keeps its first weights, as the twin without pretraining does."""

    def forward(self, X: Floats) -> Floats:
        """From (rows, inputs) to (rows, size)."""

    def export(self) -> Steps:
        """The same as `forward`, for ONNX and torch."""


def operations_of(layer: Dense) -> Steps:
    return [Operation("Gemm", layer.arrays), Operation(_ACTIVATIONS[layer.units.name])]
