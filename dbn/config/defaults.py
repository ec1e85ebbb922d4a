"""What "auto" comes to, for data of a given size and type."""

import math
from dataclasses import replace
from typing import Any

from .rules import check_layers
from .settings import LayerSettings, Settings

_WIDE = range(256, 10_000)  # features, as of images; beyond them a first layer takes gigabytes
_EPOCHS = 40
_INPUT_DROPOUT = 0.2
_FEWEST_UPDATES, _MOST_UPDATES = 2500, 50_000  # for each layer
_FEWEST_BATCHES = 20  # that an epoch counts for, so that a few rows are not learned by heart
_MOST_DECAY, _DECAY_TIMES_ROWS = 0.002, 3.0


def hidden_layers(given: Any, recipe: str, n_features: int) -> tuple[int, ...]:
    if not (given is None or (isinstance(given, str) and given == "auto")):
        return check_layers(given)
    if recipe == "paper":
        return (256, 128)
    if recipe == "generative":
        return (500, max(1000, n_features)) if n_features in _WIDE else (200, max(200, n_features))
    return (500, 500, 1000) if n_features in _WIDE else (256,)


def for_rows(settings: Settings, n_rows: int) -> Settings:
    """Pretraining on few rows needs more passes, and more decay."""
    return replace(
        settings,
        cd_epochs=epochs(settings.cd_epochs, settings, n_rows),
        weight_decay=weight_decay(settings.weight_decay, n_rows),
    )


def epochs(given: int | str, settings: LayerSettings, n_rows: int) -> int:
    if not isinstance(given, str):
        return given
    n_batches = math.ceil(n_rows / settings.batch_size)
    if settings.n_updates:
        return math.ceil(settings.n_updates / max(n_batches, _FEWEST_BATCHES))
    return math.ceil(min(max(_FEWEST_UPDATES, _EPOCHS * n_batches), _MOST_UPDATES) / n_batches)


def weight_decay(given: float | str, n_rows: int) -> float:
    return min(_MOST_DECAY, _DECAY_TIMES_ROWS / n_rows) if isinstance(given, str) else given


def for_input(settings: Settings, visible_units: str, n_features: int) -> Settings:
    """Persistent chains pay where all units are binary. On measurements they wander off."""
    chosen: dict[str, Any] = {}
    if settings.persistent == "auto":
        chosen["persistent"] = visible_units != "gaussian" and settings.hidden_units == "bernoulli"
    if settings.input_dropout == "auto":
        chosen["input_dropout"] = _INPUT_DROPOUT * is_like_images(visible_units, n_features)
    return replace(settings, **chosen)


def is_like_images(visible_units: str, n_features: int) -> bool:
    """Such rows have features to spare, and their classes are seldom noisy."""
    return visible_units == "bernoulli" and n_features >= _WIDE.start
