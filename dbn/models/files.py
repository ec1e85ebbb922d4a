"""Model files: safetensors, with a description in JSON. docs/models.md has the format."""

import inspect
import json
import math
import os
import zlib
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .. import __version__
from ..backends.interface import RBMParameters
from ..backends.rows import Scaling
from ..data.encoding import Column, Encoding
from ..errors import InputError
from ..files import write_file
from .autoencoder import Autoencoder
from .classifier import DBNClassifier
from .rbm import RBM
from .regressor import DBNRegressor
from .stack import DBN
from .table_model import TableModel

FORMAT = 1

_INPUT = ("n_features_in_", "feature_names_in_")
_RBM = (*_INPUT, "components_", "intercept_hidden_", "intercept_visible_", "h_samples_")
_STACK = (*_INPUT, "visible_units_", "scaling_", "rbms_")
_CURVES = ("top_loss_curve_", "loss_curve_", "validation_loss_curve_")
_NETWORK: tuple[str, ...] = (*_STACK, *_CURVES, "coefs_", "intercepts_", "l2_", "loss_name_")
_NETWORK += ("self_trained_", "is_constant_")

# All that a file can make `load` build. These names are part of the format.
_FITTED: dict[Any, tuple[str, ...]] = {
    RBM: (*_RBM, "reconstruction_errors_", "_velocity", "_rng"),
    Autoencoder: (*_RBM, "reconstruction_errors_"),
    DBN: _STACK,
    DBNClassifier: (*_NETWORK, "classes_"),
    DBNRegressor: (*_NETWORK, "target_mean_", "target_scale_"),
    TableModel: ("encoding_", "estimator_"),
}
_CLASSES = {
    kind.__name__: kind
    for kind in (*_FITTED, FrozenEstimator, RBMParameters, Scaling, Encoding, Column)
}
_OF_THE_MACHINE = ("device", "n_threads")


class _Unknown(Exception):
    """A part of an undamaged file that this version has no name for."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    check_is_fitted(model)
    tensors: dict[str, np.ndarray] = {}
    description = json.dumps(_encode(model, tensors), allow_nan=False)
    metadata = {
        "dbn_format": str(FORMAT),
        "dbn_version": __version__,
        "model": description,
        "crc32": _checksum(description, tensors),
    }
    write_file(Path(path), safetensors.numpy.save(tensors, metadata))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or `dbn fit` wrote. It runs no code from the file."""
    Path(path).open("rb").close()  # a missing file gets Python's own error
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if "dbn_format" not in metadata:
                raise InputError(f"{path} is a safetensors file, but not a dbn model.")
            if int(metadata["dbn_format"]) > FORMAT:
                raise InputError(f"{path} was written by a newer dbn. Upgrade dbn-toolkit.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["crc32"] != _checksum(metadata["model"], tensors):
            raise ValueError("wrong checksum")
        return _decode(json.loads(metadata["model"]), tensors)
    except _Unknown as error:
        raise InputError(
            f"{path} is not a dbn model that this version knows: it has {error}. It was probably "
            "written by a newer dbn. Upgrade dbn-toolkit."
        ) from None
    except InputError:
        raise
    except (SafetensorError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a dbn model, or is cut short or damaged. Copy or fit it again."
        ) from error


def _checksum(description: str, tensors: dict[str, np.ndarray]) -> str:
    crc = zlib.crc32(description.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].tobytes(), crc)
    return f"{crc:08x}"


def _encode(value: Any, tensors: dict[str, np.ndarray]) -> Any:
    """JSON's own values stand for themselves; an object's first key says what else it is."""

    def each(values: Any) -> list[Any]:
        return [_encode(item, tensors) for item in values]

    def by_name(values: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(values, each(values.values()), strict=True))

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) in _CLASSES.values():
        if hasattr(value, "get_params"):
            arguments = value.get_params(deep=False)
            arguments = {k: v for k, v in arguments.items() if k not in _OF_THE_MACHINE}
        else:
            arguments = vars(value) if is_dataclass(value) else value._asdict()
        names = [name for name in _FITTED.get(type(value), ()) if name in vars(value)]
        fitted = {name: getattr(value, name) for name in names}
        return {
            "class": type(value).__name__,
            "arguments": by_name(arguments),
            "fitted": by_name(fitted),
        }
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            items = value.astype(str) if value.dtype.kind in "SMm" else value
            return {"array": each(items.tolist()), "dtype": value.dtype.str}
        is_transposed = value.ndim == 2 and not value.flags.c_contiguous
        tensors[name := str(len(tensors))] = np.array(
            value.T if is_transposed else value, order="C"
        )
        return {"tensor": name, "transposed": is_transposed}
    if isinstance(value, list):
        return each(value)
    if isinstance(value, tuple | range):
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": [each(pair) for pair in value.items()]}
    if isinstance(value, np.random.Generator):
        return {"generator": value.bit_generator.state}
    if isinstance(value, np.random.RandomState):
        return None  # the fit has used it up
    raise InputError(f"A model file cannot hold a {type(value).__name__}. Use pickle instead.")


def _decode(value: Any, tensors: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_decode(item, tensors) for item in value]
    match value:
        case {"class": name, "arguments": dict(arguments), "fitted": dict(fitted)}:
            if (kind := _CLASSES.get(name)) is None:
                raise _Unknown(f"the class {name!r}")
            if unknown := (arguments.keys() - inspect.signature(kind).parameters) | (
                fitted.keys() - _FITTED.get(kind, ())
            ):
                raise _Unknown(f"{name}.{min(unknown)}")
            result = kind(**{key: _decode(item, tensors) for key, item in arguments.items()})
            for key in fitted:
                setattr(result, key, _decode(fitted[key], tensors))
            return result
        case {"tensor": name, "transposed": is_transposed}:
            return tensors[name].T if is_transposed else tensors[name]
        case {"array": items, "dtype": dtype}:
            return np.array(_decode(items, tensors), dtype)
        case {"tuple": items}:
            return tuple(_decode(items, tensors))
        case {"dict": pairs}:
            return dict(_decode(pairs, tensors))
        case {"float": text}:
            return float(text)
        case {"generator": state}:
            generator = np.random.Generator(np.random.PCG64())
            generator.bit_generator.state = state
            return generator
        case dict():
            raise _Unknown(f"a value with the keys {list(value)}")
    return value
