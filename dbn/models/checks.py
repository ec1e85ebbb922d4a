"""Settings are checked here, once, for the estimators and the command line alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
import psutil

from ..errors import InputError

Rule = tuple[Callable[[Any], bool], str]

MOST_REPETITIONS = 100_000_000


def _is_number(value: Any, kind: Any = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and abs(value) < 1e38


def _repetitions(least: int, example: int) -> Rule:
    return (
        lambda value: _is_number(value, Integral) and least <= value <= MOST_REPETITIONS,
        f"a whole number from {least} to {MOST_REPETITIONS:,}, such as {example}",
    )


def _whole_from(least: int, example: int) -> Rule:
    return (
        lambda value: _is_number(value, Integral) and value >= least,
        f"a whole number of at least {least}, such as {example}",
    )


def _positive(example: float) -> Rule:
    return lambda value: _is_number(value) and value > 0, f"above 0, such as {example}"


def _not_negative(example: float) -> Rule:
    return lambda value: _is_number(value) and value >= 0, f"0 or more, such as {example}"


def _one_of(*names: str) -> Rule:
    return (
        lambda value: isinstance(value, str) and value in names,
        f"{', '.join(names[:-1])} or {names[-1]}",
    )


_FLAG: Rule = (lambda value: isinstance(value, bool | np.bool_), "True or False")
_RULES: dict[str, Rule] = {
    "n_components": _whole_from(1, 256),
    "batch_size": _whole_from(1, 100),
    "cd_steps": _repetitions(1, 1),
    "n_threads": _whole_from(1, 4),
    "n_iter": _repetitions(0, 10),
    "cd_epochs": _repetitions(0, 300),
    "epochs": _repetitions(0, 150),
    "top_epochs": _repetitions(0, 150),
    "pretrain_layers": _whole_from(0, 1),
    "learning_rate": _positive(0.1),
    "steepness": _positive(1.0),
    "weight_decay": _not_negative(0.001),
    "noise": _not_negative(0.2),
    "l2": (lambda v: v == "auto" or (_is_number(v) and v >= 0), "0 or more, such as 0.01"),
    "validation_fraction": (lambda v: _is_number(v) and 0 < v < 1, "between 0 and 1, such as 0.1"),
    "n_iter_no_change": _whole_from(1, 20),
    "visible_units": _one_of("bernoulli", "gaussian", "auto"),
    "pretrain": (
        _one_of("rbm", "autoencoder")[0],
        "rbm or autoencoder (pretrain_layers=0 is none)",
    ),
    "optimizer": _one_of("rprop", "sgd", "adam"),
    "method": _one_of("exact", "ais", "auto"),
    "corruption": (lambda v: _is_number(v) and 0 <= v < 1, "from 0 to below 1, such as 0.3"),
    "fine_tuning_rate": _positive(0.01),
    "csm": _not_negative(1.0),
    "output_penalty": _not_negative(0.001),
    "radius": _not_negative(5.0),
    "n_samples": _whole_from(1, 100),
    "n_chains": _repetitions(2, 100),
    "n_steps": _repetitions(1, 1000),
    "learning_rate_decay": _FLAG,
    "early_stopping": _FLAG,
    "momentum": (lambda v: _is_number(v) and 0 <= v < 1, "from 0 to below 1, such as 0.5"),
    "persistent": _FLAG,
    "centred": _FLAG,
    "scale": _FLAG,
}
_SHOWN_AS = {"learning_rate": "learning_rate (α)"}

# Rprop holds the weights, their transpose, two gradients, steps and signs; callers hold two more.
_COPIES_OF_WEIGHTS = 8
_COPIES_OF_BATCH = 6


def check_settings(settings: Mapping[str, Any]) -> None:
    """Check those of the settings that have a rule. `n_threads` may be None."""
    for name, value in settings.items():
        if name in _RULES and not (name == "n_threads" and value is None):
            is_valid, expected = _RULES[name]
            if not is_valid(value):
                raise InputError(f"{_SHOWN_AS.get(name, name)} must be {expected}; got {value!r}.")


def check_layers(sizes: Any) -> tuple[int, ...]:
    layers = tuple(sizes) if isinstance(sizes, Iterable) else (sizes,)
    if not all(_is_number(size, Integral) and size >= 1 for size in layers):
        raise InputError(
            f"Every hidden layer needs a whole number of units, at least 1; got {sizes!r}. "
            "For example: (60, 45, 30)."
        )
    return tuple(map(int, layers))


def memory_needed(n_rows: int, sizes: Sequence[int], batch_size: int) -> int:
    """Bytes to train layers of these sizes, the input first, beyond the input itself."""
    n_weights = sum(a * b for a, b in pairwise(sizes))
    n_activations = (n_rows + _COPIES_OF_BATCH * batch_size) * max(sizes[1:], default=0)
    n_activations += 2 * batch_size * sizes[0]
    return 4 * (_COPIES_OF_WEIGHTS * n_weights + n_activations)


def memory_available() -> int:
    return psutil.virtual_memory().available


def check_memory(n_rows: int, sizes: Sequence[int], batch_size: int) -> None:
    needed, available = memory_needed(n_rows, sizes, batch_size), memory_available()
    if needed > available:
        raise InputError(
            f"Layers {'-'.join(map(str, sizes[1:]))} on {sizes[0]} features need about "
            f"{needed // 2**20:,} MiB of memory, and {available // 2**20:,} MiB are free. "
            "Use smaller layers, such as 500-200, and a batch such as 100."
        )
