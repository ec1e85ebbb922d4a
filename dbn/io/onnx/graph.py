"""Building an ONNX graph one operator at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOAT, DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE
INTEGER, STRING = TensorProto.INT64, TensorProto.STRING


def as_array(values: Any) -> np.ndarray:
    """ONNX wants integers of 64 bits, and NumPy 1 on Windows gives Python's only 32."""
    array = np.asarray(values)
    return array.astype(np.int64) if array.dtype.kind == "i" else array


class Graph:
    """A value in it is its name. Any other argument of an operator becomes a constant."""

    def __init__(self, input_names: Sequence[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self._taken = set(input_names)

    def input(self, name: str, kind: int, shape: Sequence[int] = ()) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return name

    def output(self, name: str, value: str, kind: int, shape: Sequence[int] = ()) -> None:
        name = self._unused(name)
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))

    def apply(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        names = [a if isinstance(a, str) else self._constant(a) for a in arguments]
        result = self._unused(f"{operator}/{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def cast(self, value: str, kind: int) -> str:
        return self.apply("Cast", value, to=kind)

    def _constant(self, value: Any) -> str:
        name = self._unused(f"constant/{len(self.constants)}")
        array = value if isinstance(value, np.ndarray | np.generic) else as_array(value)
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
