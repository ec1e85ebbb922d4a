"""Model files: a fitted estimator as JSON and tensors. docs/reference/models.md has the format."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from dbn.errors import InputError

from .atomic import write_file
from .container import Container

Kind = TypeVar("Kind", bound=type)

MODELS = Container("dbn_format", 2, "model", "a dbn model")

# All that a file can make `read_model` build. These names are part of the format.
_CLASSES: dict[str, type] = {}
_FITTED: dict[type, tuple[str, ...]] = {}
_OF_THE_MACHINE = ("device", "n_threads")


@dataclass
class Stored:
    """An object as a file has it. Its parts are already built, and upgraded."""

    class_name: str
    arguments: dict[str, Any]
    fitted: dict[str, Any]


Upgrade = Callable[[Stored], None]
_UPGRADES: list[tuple[int, tuple[str, ...], Upgrade]] = []


class _Unknown(Exception):
    """A part of an undamaged file that this version has no name for."""


def storable(*fitted: str) -> Callable[[Kind], Kind]:
    """Let files hold this class, as its constructor's arguments and these attributes."""

    def register(kind: Kind) -> Kind:
        _CLASSES[kind.__name__], _FITTED[kind] = kind, fitted
        return kind

    return register


def upgrades(*class_names: str, from_format: int) -> Callable[[Upgrade], Upgrade]:
    """The function changes an object of that format or an older one, in place, to the next."""

    def register(upgrade: Upgrade) -> Upgrade:
        _UPGRADES.append((from_format, class_names, upgrade))
        _UPGRADES.sort(key=lambda entry: entry[0])
        return upgrade

    return register


def write_model(model: Any, path: Path) -> None:
    tensors: dict[str, np.ndarray] = {}
    write_file(path, MODELS.encode(_encode(model, tensors), tensors))


def read_model(path: Path) -> Any:
    version, description, tensors = MODELS.read(path)
    try:
        return _decode(description, tensors, version)
    except _Unknown as error:
        raise InputError(
            f"{path} is not a dbn model that this version knows: it has {error}. It was probably "
            "written by a newer dbn. Upgrade dbn-toolkit."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise MODELS.damaged(path) from error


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
        elif is_dataclass(value):
            arguments = {field.name: getattr(value, field.name) for field in fields(value)}
        else:
            arguments = value._asdict()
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


def _decode(value: Any, tensors: dict[str, np.ndarray], version: int) -> Any:
    def each(values: Any) -> list[Any]:
        return [_decode(item, tensors, version) for item in values]

    def by_name(values: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(values, each(values.values()), strict=True))

    match value:
        case list():
            return each(value)
        case {"class": name, "arguments": dict(arguments), "fitted": dict(fitted)}:
            return _built(Stored(name, by_name(arguments), by_name(fitted)), version)
        case {"tensor": name, "transposed": is_transposed}:
            return tensors[name].T if is_transposed else tensors[name]
        case {"array": items, "dtype": dtype}:
            return np.array(each(items), dtype)
        case {"tuple": items}:
            return tuple(each(items))
        case {"dict": pairs}:
            return dict(each(pairs))
        case {"float": text}:
            return float(text)
        case {"generator": state}:
            generator = np.random.Generator(np.random.PCG64())
            generator.bit_generator.state = state
            return generator
        case dict():
            raise _Unknown(f"a value with the keys {list(value)}")
    return value


def _built(stored: Stored, version: int) -> Any:
    for from_format, class_names, upgrade in _UPGRADES:
        if version <= from_format and stored.class_name in class_names:
            upgrade(stored)
    if (kind := _CLASSES.get(stored.class_name)) is None:
        raise _Unknown(f"the class {stored.class_name!r}")
    if unknown := (stored.arguments.keys() - inspect.signature(kind).parameters) | (
        stored.fitted.keys() - _FITTED[kind]
    ):
        raise _Unknown(f"{stored.class_name}.{min(unknown)}")
    result = kind(**stored.arguments)
    for name, value in stored.fitted.items():
        setattr(result, name, value)
    return result
