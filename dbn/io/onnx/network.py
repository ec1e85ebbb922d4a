"""A network, from its raw input to its prediction or its reconstruction."""

import json
from typing import Any

import numpy as np
from onnx import helper

from dbn import __version__
from dbn.backends.rows import Scaling
from dbn.data.columns.encoding import Encoding
from dbn.errors import InputError
from dbn.layers import Fork, Steps, operations_of

from .columns import inputs_of
from .graph import DOUBLE, FLOAT, Graph, as_array

_OPSET, _IR_VERSION = 20, 9  # the first with RegexFullMatch
_LAYOUT_VERSION = 1  # of the inputs, the outputs and the metadata
_MOST_BYTES = 2**31 - 2**24  # of a protocol buffer


def to_onnx(model: Any, encoding: Encoding | None) -> bytes:
    if sum(weights.nbytes for weights in model.coefs_) > _MOST_BYTES:
        raise InputError("An ONNX file holds 2 GB of weights at most. Train smaller layers.")
    graph, values, names = inputs_of(model, encoding)
    for layer in getattr(model, "fixed_layers_", []):
        values = graph.cast(_applied(graph, graph.cast(values, FLOAT), layer.export()), DOUBLE)
    unscaled, values = values, _scaled(graph, values, model.scaling_)
    for layer in (hidden := model._hidden_dense()):
        values = _applied(graph, values, operations_of(layer))
    features = values
    for layer in model.dense_layers()[len(hidden) :]:
        values = _applied(graph, values, operations_of(layer))
    if path := getattr(model, "linear_path_", None):
        linear = graph.apply("MatMul", _scaled(graph, unscaled, path.scaling), path.weights)
        values = graph.apply("Add", values, linear)

    facts = {"dbn_layout": _LAYOUT_VERSION, "columns": names}
    if hasattr(model, "outputs_"):
        _add_reconstruction(graph, values, unscaled, model.outputs_)
        facts["reconstruction"] = list(encoding.feature_names) if encoding else names
    elif model.loss_name_ == "regression":
        _add_targets(graph, values, model)
    else:
        facts["classes"] = _add_classes(graph, values, model)
    graph.output("features", features, FLOAT, [model._n_features_out])
    whole = helper.make_model(
        helper.make_graph(graph.nodes, "dbn", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="dbn-toolkit",
        producer_version=__version__,
    )
    helper.set_model_props(whole, {key: json.dumps(value) for key, value in facts.items()})
    return whole.SerializeToString()


def _scaled(graph: Graph, values: str, scaling: Scaling | None) -> str:
    if scaling is None:
        return graph.cast(values, FLOAT)
    if scaling.columns is not None:
        values = graph.apply("Gather", values, scaling.columns, axis=1)
    if scaling.is_one_hot:
        return graph.cast(graph.apply("Equal", values, scaling.low), FLOAT)
    values = graph.apply("Mul", graph.apply("Sub", values, scaling.low), scaling.factor)
    values = graph.cast(_clipped(graph, values, scaling.limits), FLOAT)
    if scaling.bend is None:
        return values
    gain, shift = scaling.bend.of_all(len(scaling.low)).astype(np.float32)
    bent = graph.apply("Add", graph.apply("Mul", graph.apply("Asinh", values), gain), shift)
    return graph.apply("Where", gain > 0, bent, values)


def _clipped(graph: Graph, values: str, limits: Any) -> str:
    """Not by Min and Max, which some runtimes let swallow a NaN."""
    for operator, limit in zip(("Less", "Greater"), () if limits is None else limits, strict=False):
        if np.isfinite(limit).any():
            values = graph.apply("Where", graph.apply(operator, values, limit), limit, values)
    return values


def _applied(graph: Graph, values: str, steps: Steps) -> str:
    for step in steps:
        if isinstance(step, Fork):
            inputs = [_applied(graph, values, branch) for branch in step.branches]
        else:
            inputs = [values, *step.constants]
        values = graph.apply(step.operator, *inputs, **step.attributes)
    return values


def _add_reconstruction(graph: Graph, decoded: str, rows: str, outputs: Any) -> None:
    low = outputs.scaling.low
    rebuilt = graph.apply(
        "Add", graph.apply("Mul", graph.cast(decoded, DOUBLE), outputs.units), low
    )
    graph.output("reconstruction", rebuilt, DOUBLE, low.shape)
    errors = graph.apply("Mul", graph.apply("Sub", rows, rebuilt), outputs.weights)
    graph.output("error", graph.apply("ReduceSumSquare", errors, [1], keepdims=0), DOUBLE)


def _add_targets(graph: Graph, outputs: str, model: Any) -> None:
    shape = model.target_mean_.shape
    outputs = graph.apply("Reshape", graph.cast(outputs, DOUBLE), [-1, *shape])
    targets = graph.apply(
        "Add", graph.apply("Mul", outputs, model.target_scale_), model.target_mean_
    )
    if (shift := getattr(model, "log_shift_", None)) is not None:
        targets = graph.apply("Sub", graph.apply("Exp", targets), shift)
    targets = _clipped(graph, targets, getattr(model, "target_limits_", None))
    graph.output("prediction", targets, DOUBLE, shape)


def _add_classes(graph: Graph, logits: str, model: Any) -> list[Any]:
    classes = as_array(model.classes_.tolist())
    classes = classes if classes.dtype.kind in "bif" else classes.astype(str).astype(object)
    best = graph.apply("Gather", classes, graph.apply("ArgMax", logits, axis=1, keepdims=0))
    graph.output("prediction", best, helper.np_dtype_to_tensor_dtype(classes.dtype))
    if model.loss_name_ != "cross_entropy":  # log σ(x)
        logits = graph.apply("Neg", graph.apply("Softplus", graph.apply("Neg", logits)))
    graph.output("probabilities", graph.apply("Softmax", logits, axis=1), FLOAT, [len(classes)])
    return classes.tolist()
